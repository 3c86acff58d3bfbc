import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from textclf_spark.errors import InputError

GOOD, DULL = '{"label": "pos", "text": "good"}', '{"text": "dull", "n": [1], "label": "neg"}'


@pytest.mark.parametrize(
    "content",
    [
        f"{GOOD}\n{DULL}",
        f"\ufeff{GOOD}\r\n\r\n  \r\n\ufeff{DULL}\r\n",
        f"[{GOOD},{DULL}]",
        f"\ufeff\n [\n  {GOOD} ,\n  {DULL}\n]\n",
        f'{GOOD}\n{{"Text ": "dull", "LABEL": " neg"}}\n',
    ],
)
@pytest.mark.parametrize("name", ["a.json", "a.JSONL"])
def test_lines_and_arrays_read_alike_under_either_name(read, write, name, content):
    assert read(write(name, content)) == [("pos", "good"), ("neg", "dull")]


def test_typed_labels_are_written_as_people_would(read, write):
    labels = ["1", "2.0", "1.10", "true", '"01"', "null", "NaN"]
    path = write("a.jsonl", "".join(f'{{"text": "x", "label": {label}}}\n' for label in labels))
    assert read(path, "label") == ["1", "2", "1.10", "true", "01", None, None]


def test_absent_keys_are_null_but_a_key_that_no_record_has_is_missing(read, write):
    path = write("a.jsonl", '{"text": "x"}\n{"label": "a"}\n')
    assert read(path, "skip") == ["no_label", "no_text"]
    with pytest.raises(InputError, match=r'no column "class".*are: "text", "label"'):
        read(path, label="class")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"label": "neg", "text": "cut', "is not valid JSON"),
        ('{"label": "neg", "text": "a", "text": "b"}', "has the same key twice"),
        ("42", "is not an object"),
        ('{"label": "neg", "text": {"a": "b"}}', 'has a list or an object under "text"'),
        ('{"label": "neg", "text": "\\ud83d"}', "has half of a surrogate pair"),
    ],
)
def test_a_broken_line_stops_the_run_or_is_counted(read, write, line, cause):
    path = write("a.jsonl", f"{GOOD}\n{line}\n{DULL}\n")
    with pytest.raises(InputError, match=f"a.jsonl, line 2, {cause}"):
        read(path)
    assert read(path, "skip", on_error="skip") == [None, "malformed", None]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"[{GOOD}, {DULL}", "record 3, is not valid JSON"),
        (f"[{GOOD} {DULL}]", "record 2, is not valid JSON"),
        (f"[{GOOD}]\n[{DULL}]", "goes on after its JSON array ends"),
    ],
)
def test_a_broken_array_always_stops_the_run(read, write, content, cause):
    with pytest.raises(InputError, match=cause):
        read(write("a.json", content), on_error="skip")


def test_an_array_on_one_long_line_is_streamed(read, write):
    rows = [("a", "é" * size) for size in (*range(2000), 300_000)]
    path = write("a.json", json.dumps([{"label": label, "text": text} for label, text in rows]))
    assert read(path, document_mb=0.7) == rows


def test_lists_of_labels_are_cleaned_and_may_be_empty(read, write):
    labels = [["b ", "a", "b", None], [], "c", None, [1, 2.0]]
    path = write("a.json", json.dumps([{"text": "x", "label": label} for label in labels]))
    assert read(path, "label") == [["b", "a"], [], ["c"], None, ["1", "2"]]
    assert read(path, "skip") == [None, None, None, "no_label", None]


def test_a_first_list_of_labels_far_down_names_the_setting(read, write):
    path = write("a.jsonl", f"{GOOD}\n" * 1500 + '{"text": "x", "label": ["a", "b"]}\n')
    with pytest.raises(InputError, match=r"line 1501, has a list.*input\.multilabel"):
        read(path)
    assert read(path, "label", multilabel=True)[-2:] == [["pos"], ["a", "b"]]


def test_nested_values_are_kept_as_json(read, write):
    path = write("a.jsonl", '{"text": "x", "meta": {"é": [1.5]}}')
    assert read(path, "keep_0", labelled=False, keep="meta") == ['{"é": [1.5]}']


@given(
    rows=st.lists(st.tuples(st.text('ab01"\\é', min_size=1, max_size=4), st.text()), min_size=1),
    array=st.booleans(),
    escaped=st.booleans(),
)
def test_what_json_writes_is_read_back(read, tmp_path_factory, rows, array, escaped):
    records = [{"label": label, "text": text} for label, text in rows]
    lines = [json.dumps(item, ensure_ascii=escaped) for item in ([records] if array else records)]
    path = tmp_path_factory.getbasetemp() / "round-trip.json"
    path.write_bytes("\n".join(lines).encode())
    assert read(path) == rows
