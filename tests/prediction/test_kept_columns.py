from datetime import date

import pyarrow as pa
import pytest

import textclf_spark
from tests.samples import plain, topical
from textclf_spark import InputError
from textclf_spark.formats import kept_columns, tasks

ANSWERS = ["id", "predicted", "score", "probability", "known_terms"]


@pytest.fixture
def kept(predict):
    """A function that returns the kept columns of the Parquet table."""

    def kept(source, keep="*", **settings):
        table = predict(source, input={"keep": keep, **settings}).table("predictions")
        return table.drop_columns(ANSWERS)

    return kept


def test_json_values_get_the_type_that_all_records_share(kept, shards):
    records = [
        {"text": "a", "n": 160, "x": 1, "ok": True, "meta": {"lang": "en"}, "tags": [], "any": 1},
        {"text": "b", "x": 2.5, "meta": {"size": 3, "in": {}}, "tags": ["p"], "any": {"k": [1]}},
        {"text": "c", "huge": 2**70, "any": "1", "none": None, "day": "2024-01-31"},
    ]
    table = kept(shards(a_jsonl=records))
    assert table.to_pydict() == {
        "text": ["a", "b", "c"],
        "n": [160, None, None],
        "x": [1, 2.5, None],
        "ok": [True, None, None],
        "meta": [
            {"lang": "en", "size": None, "in": None},
            {"lang": None, "size": 3, "in": "{}"},
            None,
        ],
        "tags": [[], ["p"], None],
        "any": ["1", '{"k": [1]}', "1"],
        "huge": [None, None, str(2**70)],
        "none": [None] * 3,
        "day": [None, None, "2024-01-31"],
    }
    assert (table["n"].type, table["none"].type) == (pa.int64(), pa.string())


def test_a_named_json_column_stays_text(kept, shards):
    source = shards(a_jsonl=[{"text": "a", "n": 160, "meta": {"size": 3}}])
    assert kept(source, ["n", "meta"]).to_pylist() == [{"n": "160", "meta": '{"size": 3}'}]
    assert kept(source, ["meta.size", "*", "text"]).to_pylist() == [
        {"meta.size": "3", "n": 160, "meta": {"size": 3}, "text": "a"}
    ]


def test_a_key_of_the_last_record_of_a_split_file_is_found(kept, shards, monkeypatch):
    monkeypatch.setattr(tasks, "_MIN_TASK_BYTES", 50_000)
    records = [{"text": f"w{n}", "n": n} for n in range(5000)] + [{"text": "w", "late": [1.5]}]
    table = kept(shards(a_jsonl=records))
    assert table["n"].to_pylist() == [*range(5000), None]
    assert table["late"].drop_null().to_pylist() == [[1.5]]


def test_names_are_exact_and_never_paths(kept, shards):
    records = [{"text": "a", "a.b": 1, "URL": "big"}, {"text": "b", "a": {"b": 2}, "url": "small"}]
    assert kept(shards(a_jsonl=records)).drop_columns("text").to_pydict() == {
        "a.b": [1, None],
        "URL": ["big", None],
        "a": [None, {"b": 2}],
        "input_url": [None, "small"],
    }


def test_repeated_and_missing_names_lose_no_column(kept, shards):
    source = shards(a_csv="A title\n\n,id,note,text,note\n0,7,first,w1,second\n")
    assert kept(source).to_pylist() == [
        {"unnamed": "0", "input_id": "7", "note": "first", "text": "w1", "input_note": "second"}
    ]


def test_shards_of_other_formats_and_types_are_joined(kept, shards):
    first = {"text": ["a"], "n": pa.array([1], pa.int8()), "s": [{"p": 1}], "d": [date(2024, 1, 2)]}
    source = shards(
        a_parquet=pa.table(first | {"odd": [[1]]}),
        b_parquet=[{"n": 2.5, "text": "b", "s": {"q": "x"}, "odd": 3}],
        c_jsonl=[{"text": "c", "n": 3, "s": {"p": 2}}],
        d_csv="text,extra\nd,e\n",
    )
    assert kept(source).to_pydict() == {
        "text": list("abcd"),
        "n": [1, 2.5, 3, None],
        "s": [{"p": 1, "q": None}, {"p": None, "q": "x"}, {"p": 2, "q": None}, None],
        "d": [date(2024, 1, 2), None, None, None],
        "odd": ["[1]", "3", None, None],
        "extra": [None, None, None, "e"],
    }


@pytest.mark.parametrize("extension", ["parquet", "jsonl", "csv"])
def test_a_named_column_is_null_where_a_shard_lacks_it(kept, shards, extension):
    def content(record):
        return (
            "\n".join(map(",".join, [record, record.values()])) if extension == "csv" else [record]
        )

    # Only the fourth of twenty has it, and the first look at the input passes that one over.
    records = [{"text": "a", "url": "u"} if n == 4 else {"text": "a"} for n in range(20)]
    source = shards(**{f"{n:02}_{extension}": content(row) for n, row in enumerate(records)})
    assert kept(source, "url")["url"].to_pylist() == [row.get("url") for row in records]
    with pytest.raises(
        InputError, match=r'no column "uri" \(input.keep\).*No other file has "uri"'
    ):
        kept(source, "uri")


def test_a_path_that_a_shard_lacks_keeps_its_type(kept, shards):
    source = shards(a_parquet=[{"text": "a"}], b_parquet=[{"text": "b", "meta": {"n": 1}}])
    assert kept(source, "meta.n").to_pydict() == {"meta.n": [None, 1]}


def test_a_slip_is_refused_though_documents_are_long(kept, shards):
    with pytest.raises(InputError, match='no column "uri"'):
        kept(shards(a_jsonl=[{"text": "word " * 200_000, "url": "u"}] * 10), "uri")


def test_partitions_documents_and_messages_have_columns_too(kept, tmp_path):
    files = {
        "table/day=1/a.csv": "text\nw1\n",
        "documents/c0/a.txt": "w1",
        "documents/c1/b.txt": "w2",
        "mail/inbox/a.eml": "From: a@b.example\nSubject: hi\n\nw1",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text(content)
    assert kept(tmp_path / "table").to_pylist() == [{"text": "w1", "day": "1"}]
    first = kept(tmp_path / "documents").to_pylist()[0]
    assert first == {"input_id": "c0/a.txt", "text": "w1", "label": "c0"}
    (message,) = kept(tmp_path / "mail", format="email", text="body").to_pylist()
    assert (message["subject"], message["sender_domain"]) == ("hi", "b.example")


def test_skipped_records_and_rows_left_out_do_no_harm(kept, shards):
    lines = '{"text": "a", "n": 1, "in": true}\n{oops\n{"text": "b", "n": 2, "in": false}\n'
    table = kept(shards(a_jsonl=lines), on_error="skip", where={"in": True})
    assert table["n"].to_pylist() == [1, None]


def test_endless_keys_are_refused(kept, shards, monkeypatch):
    monkeypatch.setattr(kept_columns, "_MAX_JSON_KEYS", 5)
    with pytest.raises(InputError, match='key "k4" that follows 5 others'):
        kept(shards(a_jsonl=[{"text": "a", f"k{n}": n} for n in range(9)]))


def test_an_evaluation_keeps_every_column(shards, out):
    data = topical(40)
    records = [
        {"text": t, "label": c, "n": [len(t)]}
        for t, c in zip(data["text"], data["label"], strict=True)
    ]
    config = plain(input={"keep": "*"}, evaluate={"folds": 2}, output={"format": "csv"})
    result = textclf_spark.evaluate(shards(a_jsonl=records), out(), config)
    for row in result.table("predictions").to_pylist():
        assert (row["input_label"], row["n"]) == (row["label"], [len(row["text"])])
    assert any("output.format is for predict" in text for text in result.manifest["warnings"])


def test_a_long_integer_is_not_rounded_to_share_a_column_with_fractions(kept, shards):
    long = 2**53 + 1
    first = {"text": "a", "id": long, "n": long, "meta": {"n": [long], "id": -long}}
    second = {"text": "b", "id": 1, "n": 0.5, "meta": {"n": [0.5], "id": 2}}
    for source in shards(a_jsonl=[first, second]), shards(a_jsonl=[second], b_jsonl=[first]):
        assert kept(source).sort_by("text").drop_columns("text").to_pydict() == {
            "input_id": [long, 1],
            "n": [str(long), "0.5"],
            "meta": [{"n": [str(long)], "id": -long}, {"n": ["0.5"], "id": 2}],
        }
    source = shards(a_parquet=[{"text": "a", "n": long}], b_parquet=[{"text": "b", "n": 0.5}])
    with pytest.raises(InputError, match="Name it beside"):
        kept(source)
    assert kept(source, ["*", "n"])["n"].to_pylist() == [str(long), "0.5"]
