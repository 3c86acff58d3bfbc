"""Folders that hold more than their live rows: tables, stream sinks, leftovers and our results."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

import textclf_spark
from textclf_spark import InputError
from textclf_spark.config.input import Input, Limits
from textclf_spark.formats.input_source import locate
from textclf_spark.formats.tasks import read_task

ODD_LABEL = "50% a/b=ü"
PLAIN = {
    "features": {"min_df": 1},
    "select": {"k": "all"},
    "model": {"kind": "multinomial", "alpha": 1},
}


def read(source):
    """Return the input's (label, text) pairs, sorted by text."""
    located = locate(source, Input(), Limits(), labelled=True)
    tables = read_task(located.files, located.options, located.passthrough_types)
    rows = [(row["label"], row["text_0"]) for table in tables for row in table.to_pylist()]
    return sorted(rows, key=lambda row: row[1])


def write(path, text="live", **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns or {"label": ["a"]}).append_column("text", [[text]]), path)


@pytest.fixture
def delta(tmp_path):
    """A partitioned table that was overwritten, checkpointed, and then had a row deleted."""
    table = tmp_path / "lake" / "t"
    write_deltalake(table, pa.table({"label": ["a"], "text": ["old"]}), partition_by=["label"])
    rows = {"label": ["a", "a", ODD_LABEL, None], "text": ["one", "gone", "two", "zero"]}
    write_deltalake(table, pa.table(rows), mode="overwrite", partition_by=["label"])
    DeltaTable(table).create_checkpoint()
    DeltaTable(table).delete("text = 'gone'")
    return table


def append_commit(table, *actions):
    version = DeltaTable(table).version() + 1
    (table / f"_delta_log/{version:020}.json").write_text("\n".join(map(json.dumps, actions)))


def protocol(*features):
    versions = {"minReaderVersion": 3, "minWriterVersion": 7}
    return {"protocol": versions | {"readerFeatures": features, "writerFeatures": features}}


def added(path, **more):
    file = {"path": path, "partitionValues": {"label": "a"}, "size": 9, "modificationTime": 0}
    return {"add": file | {"dataChange": True} | more}


@pytest.mark.parametrize("path", ["t", ".", "t/*", "**/*.parquet", "{t,absent}"])
def test_a_delta_table_is_read_as_its_live_rows(delta, path):
    assert read(delta.parent / path) == [("a", "one"), (ODD_LABEL, "two"), (None, "zero")]


def test_a_part_of_a_delta_table_is_read_as_its_live_rows(delta):
    files = list(delta.glob("label=a/*.parquet"))
    assert len(files) == 3
    for source in (delta / "label=a", delta / "label=a/*.parquet", files):
        assert read(source) == [("a", "one")]
    (dead,) = (file for file in files if pq.ParquetFile(file).read()["text"][0].as_py() == "old")
    with pytest.raises(InputError, match="not live in the table"):
        read(dead)


def test_a_delta_table_needs_no_partitions_and_may_be_empty(tmp_path):
    for text in ("old", "new"):
        write_deltalake(tmp_path, pa.table({"label": ["a"], "text": [text]}), mode="overwrite")
    assert read(tmp_path) == [("a", "new")]
    DeltaTable(tmp_path).delete()
    with pytest.raises(InputError, match="input is empty"):
        read(tmp_path)


def test_a_missing_live_file_is_not_passed_over(delta):
    for file in delta.glob("label=a/*"):
        file.unlink()
    with pytest.raises(InputError, match=r"Cannot read .*label=a"):
        read(delta)


def test_deletion_vectors_are_refused_once_one_is_used(delta):
    append_commit(delta, protocol("deletionVectors"))
    assert len(read(delta)) == 3
    # The inline example of the Delta protocol
    inline = "wi5b=000010000siXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    vector = {"storageType": "i", "pathOrInlineDv": inline, "sizeInBytes": 40, "cardinality": 6}
    append_commit(delta, added("label=a/new.parquet", deletionVector=vector))
    with pytest.raises(InputError, match=r"deletion vectors.*table:NAME"):
        read(delta)


@pytest.mark.parametrize(
    ("action", "cause"),
    [(protocol("future"), "future"), (added("s3://box/other.parquet"), "files elsewhere")],
)
def test_a_delta_table_that_is_more_than_its_files_is_refused(delta, action, cause):
    append_commit(delta, action)
    with pytest.raises(InputError, match=cause):
        read(delta)


def test_column_mapping_is_refused(tmp_path):
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path, pa.table({"label": ["a"], "text": ["x"]}), configuration=mapped)
    with pytest.raises(InputError, match="column mapping"):
        read(tmp_path)


def test_without_the_extra_a_delta_table_is_refused(delta, monkeypatch):
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(InputError, match=r"textclf-spark\[delta\]"):
        read(delta / "label=a")


@pytest.mark.parametrize("path", [".", "t", "t/data", "t/data/d=1/0.parquet", "**/*.parquet"])
@pytest.mark.parametrize(
    ("log", "name"), [("metadata/00001-a.metadata.json", "Iceberg"), (".hoodie/x", "Hudi")]
)
def test_every_part_of_an_iceberg_or_hudi_table_is_refused(tmp_path, path, log, name):
    write(tmp_path / "t/data/d=1/0.parquet")
    write(tmp_path / "t" / log)
    with pytest.raises(InputError, match=f"{name} table {tmp_path}/t,"):
        read(tmp_path / path)


def test_a_stream_sink_is_read_as_its_committed_files(tmp_path):
    (tmp_path / "_spark_metadata").mkdir()
    for name in ("one", "two", "uncommitted"):
        write(tmp_path / f"label=a b/part-{name}.parquet", name, other=[1])
    for batch, name in {"8": "one", "9.compact": "one", "10": "two"}.items():
        entry = {"path": f"file:///moved/label=a%20b/part-{name}.parquet", "size": 1}
        (tmp_path / "_spark_metadata" / batch).write_text(f"v1\n{json.dumps(entry)}")
    for path in (".", "label=a b", "*/*.parquet"):
        assert read(tmp_path / path) == [("a b", "one"), ("a b", "two")]
    (tmp_path / "_spark_metadata/9.compact").unlink()
    with pytest.raises(InputError, match="lacks batch 0"):
        read(tmp_path)


@pytest.mark.slow
def test_a_sink_that_spark_wrote_has_the_rows_that_spark_reads(spark, delta, tmp_path):
    write(tmp_path / "in/0.parquet", label=[ODD_LABEL])
    stream = spark.readStream.schema("label string, text string").parquet(str(tmp_path / "in"))
    writer = stream.writeStream.option("checkpointLocation", str(tmp_path / "checkpoint"))
    sink = tmp_path / "sink"
    writer.partitionBy("label").trigger(availableNow=True).start(str(sink)).awaitTermination()
    write(sink / "label=a/part-9.parquet", "uncommitted", other=[1])
    expected = [(row.label, row.text) for row in spark.read.parquet(str(sink)).collect()]
    assert read(sink) == expected == [(ODD_LABEL, "live")]
    result = textclf_spark.train([sink, delta], tmp_path / "run", PLAIN)
    classes = pq.read_table(f"{result.path}/classes").to_pydict()
    assert dict(zip(classes["label"], classes["documents"], strict=True)) == {"a": 1, ODD_LABEL: 2}


@pytest.mark.parametrize(
    "leftover",
    ["_tmp.-ext-10000/000000_0", "_staging/part-0.parquet", "a.parquet._COPYING_", "__magic/x"],
)
def test_leftovers_of_writers_are_skipped(tmp_path, leftover):
    write(tmp_path / "_day=1/_kept.parquet")
    write(tmp_path / leftover, "leftover")
    assert read(tmp_path) == read(tmp_path / "**/*.parquet") == [("a", "live")]


def test_braces_list_alternatives_unless_a_file_has_that_name(tmp_path):
    for name in ("a", "b", "c/d", "{x,y}"):
        write(tmp_path / f"{name}.parquet", name)
    assert read(tmp_path / "{a,{c/*,a}}.parquet") == [("a", "a"), ("a", "c/d")]
    assert read(tmp_path / "{x,y}.parquet") == [("a", "{x,y}")]
    assert read(tmp_path / f"{{{'absent,' * 50}b}}.parquet") == [("a", "b")]
    with pytest.raises(InputError, match="matches nothing"):
        read(tmp_path / "{p,q}.parquet")


def test_a_pattern_skips_our_results_unless_it_names_them(tmp_path):
    tmp_path /= "predictions"  # A folder above the run does not name the run's table.
    write(tmp_path / "g/a.parquet", "red apple", label=["a"])
    write(tmp_path / "g/b.parquet", "green pear", label=["b"])
    pattern, model, out = tmp_path / "g/**/*.parquet", tmp_path / "g/model", tmp_path / "g/out"
    textclf_spark.train(pattern, model, PLAIN)
    for _ in range(2):
        textclf_spark.predict(pattern, model, out, {"input": {"keep": ["text"]}}, overwrite=True)
        assert len(pq.read_table(out / "predictions")) == 2
    named = locate(tmp_path / "g/*/predictions/*", Input(), Limits(), labelled=False)
    assert [file.folder for file in named.files] == [str(out / "predictions")]
