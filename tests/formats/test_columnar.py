import random
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from textclf_spark.errors import InputError

WRITERS = {"parquet": pq.write_table, "orc": orc.write_table}


@pytest.fixture
def store(tmp_path):
    def store(name="a.parquet", **columns):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        WRITERS[path.suffix[1:]](pa.table(columns), path)
        return path

    return store


@pytest.mark.parametrize("extension", WRITERS)
def test_each_file_is_matched_by_its_own_names(read, store, tmp_path, extension):
    store(f"a.{extension}", **{"review.text": ["good"], "other": [[1]], "label": [1]})
    store(f"b.{extension}", **{"LABEL": ["0"], "Review.Text ": ["dull"]})
    assert read(tmp_path, text="review.text") == [("1", "good"), ("0", "dull")]


@pytest.mark.parametrize(
    ("stored", "labels"),
    [
        (pa.array([1, None], pa.int8()), ["1", None]),
        (pa.array([True, False]), ["true", "false"]),
        (pa.array([2.0, float("nan")]), ["2", None]),
        (pa.array([0.1, -0.0], pa.float32()), ["0.1", "0"]),
        (pa.array([Decimal("1.0"), Decimal("1.5")]), ["1", "1.5"]),
        (pa.array([" e\u0301", " "]).dictionary_encode(), ["é", None]),
        (pa.array([b"a", b"b"]), ["a", "b"]),
        (pa.array([[2, 1, 2], []], pa.large_list(pa.int64())), [["2", "1"], []]),
        (pa.array([None, ["a ", None]]), [None, ["a"]]),
    ],
)
def test_labels_of_any_type_become_text(read, store, stored, labels):
    assert read(store(text=["x", "y"], label=stored), "label") == labels


@pytest.mark.parametrize(
    ("stored", "seconds"),
    [
        (pa.array([1_500_000_000], pa.timestamp("ns")), 1.5),
        (pa.array([2_000], pa.timestamp("ms", "Asia/Tokyo")), 2),
        (pa.array([date(1970, 1, 2)]), 86_400),
        (pa.array([2024]), 2024),
        (pa.array([1e-7]), 1e-7),
    ],
)
def test_typed_times_become_seconds(read, store, stored, seconds):
    assert read(store(text=["x"], label=["a"], at=stored), "time", time="at") == [seconds]


def test_partition_folders_are_columns_and_markers_are_not_data(read, store, write, tmp_path):
    store("label=a%2Fb/part-0.snappy.parquet", text=["one"])
    store("label=__HIVE_DEFAULT_PARTITION__/part-0.parquet", text=["two"])
    write("_SUCCESS", "")
    write("_temporary/0/part-1.parquet", "half")
    assert read(tmp_path) == [(None, "two"), ("a/b", "one")]
    assert read(tmp_path / "label=a*/*.parquet") == [("a/b", "one")]


def test_a_delta_table_is_not_read_as_its_files(read, store, write, tmp_path):
    store(text=["deleted since"], label=["a"])
    write("_delta_log/0.json", "{}")
    with pytest.raises(InputError, match=r"Delta.*table:NAME"):
        read(tmp_path)


def test_bytes_that_are_not_text_name_their_row(read, store):
    texts = pa.array([b"fine", b"caf\xe9"])
    for stored in (texts, texts.view(pa.string())):
        path = store(text=stored, label=["a", "b"])
        with pytest.raises(InputError, match=r"a.parquet, row 2, .*not utf-8.*input\.encoding"):
            read(path)
        assert read(path, "text_0", encoding="latin-1") == ["fine", "café"]


def test_a_nested_text_column_is_refused(read, store):
    with pytest.raises(InputError, match=r'struct<.*"text".*one plain value'):
        read(store(text=[[{"a": "b"}]], label=["a"]))


def test_a_large_file_is_split_by_row_groups_and_rows_keep_their_numbers(read, tmp_path):
    texts = [random.Random(row).randbytes(5000).hex() for row in range(1000)]
    table = pa.table({"text": texts, "label": ["a"] * 1000, "set": ["train"] * 999 + ["?"]})
    path = tmp_path / "a.parquet"
    pq.write_table(table, path, row_group_size=150, compression="none")
    assert read(path, "text_0") == texts
    with pytest.raises(InputError, match="row 1000, "):
        read(path, split="set")
