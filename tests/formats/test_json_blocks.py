"""The quick reader of JSON Lines gives exactly the rows and errors of the strict one."""

import json
from dataclasses import replace

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from textclf_spark.config.input import Input, Limits
from textclf_spark.errors import InputError
from textclf_spark.formats import json_blocks
from textclf_spark.formats.clean import clean_tables
from textclf_spark.formats.json_files import read_json
from textclf_spark.formats.listing import list_files
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import RawBatch, batch_records
from textclf_spark.formats.tasks import plan_tasks

GOOD = '{"text": "good", "label": "a", "meta": {"n": 1}}'
ODD_VALUES = [
    *("null", "true", "-0", "1.10", "2.0", "1e2", "12345678901234567890123", "NaN", "Inf", "01"),
    *('"2024-01-31"', '"2024-01-31 10:00:00"', '"\\ud83d"', '"\\udc00"', '"\\ud83d\\ude00"'),
    *('"\\u0000"', '"a\tb"', '"\udcff"', '" é\u2028"', '""', "[]", "[null]", '[null, "a"]', "{}"),
    *('["a", "b"]', "[1, 2]", '[["a"]]', '["2024-01-31"]', '{"n": 2}', '{"N": 3}', '{"n": null}'),
    *('{"n": 1, "n": 2}', '{"n": "2024-01-31"}', '[{"n": 1}]', "[" * 3000 + "]" * 3000),
]
KEYS = ["text", "label", "id", "meta", "other", "Text", "meta.n", "\udcff"]
ODD_LINES = ["", "  ", "null", "[]", "{", "}", "{}", GOOD + GOOD, f"\ufeff{GOOD}", f"{GOOD}\0}}"]
pairs = st.tuples(st.sampled_from(KEYS), st.sampled_from(ODD_VALUES))
objects = st.lists(pairs, min_size=1, max_size=3).map(
    lambda items: "{" + ", ".join(f'"{key}": {value}' for key, value in items) + "}"
)
lines = st.tuples(
    objects | st.just(GOOD) | st.sampled_from(ODD_LINES),
    st.sampled_from(["\n"] * 6 + ["\r\n", "\r"]),
).map("".join)


def open_file(path, **given):
    (file,) = list_files([str(path)], mail=False)[1]
    return replace(file, format="jsonl"), Options.from_settings(
        Input(**given), Limits(), labelled=True
    )


def outcome(records, options):
    try:
        tables = clean_tables(batch_records(records, options), options)
        return [(row, table.schema) for table in tables for row in table.to_pylist()]
    except InputError as error:
        return str(error)


def read_parts(file, options, parts):
    for part in range(parts):
        yield from json_blocks.read_json_quickly(replace(file, part=part, parts=parts), options)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(
    body=st.lists(lines, min_size=1, max_size=5),
    block_bytes=st.sampled_from([1, 60]),
    parts=st.sampled_from([1, 1, 3]),
    on_error=st.sampled_from(["stop", "skip"]),
    multilabel=st.sampled_from([{}, {"multilabel": True}]),
)
def test_both_readers_agree(tmp_path_factory, body, block_bytes, parts, on_error, multilabel):
    path = tmp_path_factory.getbasetemp() / "blocks.jsonl"
    path.write_bytes("".join([f"{GOOD}\n"] * 2 + body).encode(errors="surrogateescape"))
    file, options = open_file(path, on_error=on_error, keep="meta.n", **multilabel)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_blocks, "_FIRST_BLOCK_BYTES", block_bytes)
        quick = outcome(read_parts(file, options, parts), options)
    strict = outcome(read_json(file, options), options)
    if isinstance(strict, str) and quick != strict:
        # Of two faults either may be met first, since the readers' batches differ.
        assert isinstance(quick, str) and "has a list of labels" in quick
    else:
        assert quick == strict


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.jsonl.zst"])
def test_arrow_reads_ordinary_lines(write, name):
    rows = ({"id": n, "text": f"é {n**5}", "label": "2024-01-31", "p": n / 3} for n in range(5000))
    content = "".join(json.dumps(row) + "\r\n" for row in rows).encode()
    if codec := {"gz": "gzip", "zst": "zstd"}.get(name.rpartition(".")[2]):
        content = pa.compress(content, codec, asbytes=True)
    file, options = open_file(write(name, content))
    batches = list(json_blocks.read_json_quickly(file, options))
    assert all(isinstance(batch, RawBatch) for batch in batches)
    assert outcome(batches, options) == outcome(read_json(file, options), options)


def test_parts_cover_each_line_once_and_errors_name_the_line(write):
    content = [json.dumps({"text": "x" * (n % 50), "label": "a", "id": n}) for n in range(3000)]
    file, options = open_file(write("a.jsonl", "\n".join(content)))
    rows = outcome(read_parts(file, options, 7), options)
    assert [row["id"] for row, _ in rows] == list(map(str, range(3000)))
    content[2500] = "{"
    file, options = open_file(write("a.jsonl", "\n".join(content)))
    assert "line 2501, is not valid JSON" in outcome(read_parts(file, options, 7), options)


def test_only_an_uncompressed_file_is_shared_between_tasks(write):
    file, _ = open_file(write("a.jsonl", GOOD))
    assert len(plan_tasks([replace(file, size=30_000_000)])) == 4
    assert len(plan_tasks([replace(file, size=30_000_000, name="a.jsonl.gz")])) == 1
