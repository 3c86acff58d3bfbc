import json
import re

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from textclf_spark.config.base import parse_toml
from textclf_spark.config.input import Input, Limits
from textclf_spark.formats.input_source import locate
from textclf_spark.formats.tasks import plan_tasks, read_task


@pytest.fixture(scope="session")
def tables():
    """The clean tables of a source, read as tasks would read them, but with no engine."""

    def tables(source, *, labelled=True, document_mb=16, **settings):
        limits = Limits(document_mb=document_mb)
        located = locate(source, Input(**settings), limits, labelled=labelled)
        tasks = plan_tasks(located.files)
        return [
            table
            for task in tasks
            for table in read_task(task, located.options, located.passthrough_types)
        ]

    return tables


@pytest.fixture(scope="session")
def read(tables):
    """The clean rows, as tuples of the named columns, or as values if one is named."""

    def read(source, columns="label text_0", **settings):
        names = columns.split()
        rows = [row for table in tables(source, **settings) for row in table.to_pylist()]
        return [tuple(map(row.get, names)) if names[1:] else row[columns] for row in rows]

    return read


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(params=["jsonl", "parquet", "orc"])
def typed(request, write):
    """Write records in each format that has nested values."""

    def typed(rows):
        path = write(f"rows.{request.param}", "".join(json.dumps(row) + "\n" for row in rows))
        if request.param != "jsonl":
            (orc if request.param == "orc" else pq).write_table(pa.Table.from_pylist(rows), path)
        return path

    return typed


@pytest.fixture(scope="session")
def advised():
    """The settings that a message tells the user to set, as `input.name = value` in TOML."""

    def advised(message):
        value = r"""("(?:[^"\\]|\\.)*"|'[^']*'|true|false|\[.*?\])"""
        found = re.findall(rf"(?:[Ss]et|and|with|,) input\.(\w+) = {value}", str(message))
        return parse_toml("\n".join(f"{name} = {text}" for name, text in dict(found[::-1]).items()))

    return advised
