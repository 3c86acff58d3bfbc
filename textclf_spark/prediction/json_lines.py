"""Write a table as a folder of JSON Lines, and read it back."""

import io
import json
import uuid
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.engine.dataset import Dataset
from textclf_spark.engine.output_files import piece
from textclf_spark.engine.partitioning import Tables, chunk_by_size
from textclf_spark.formats import json_types
from textclf_spark.formats.files import File, open_text
from textclf_spark.formats.json_text import to_json, to_json_array
from textclf_spark.formats.kept_values import holds_json_text
from textclf_spark.formats.layouts import COMPRESSORS
from textclf_spark.storage.location import PARQUET_COPY, Location

_FILE_BYTES = 64 << 20  # Of Arrow tables, before any compression.
# JSON allows these in a string, but some readers of lines take them for the end of one.
_LINE_ENDS = {end.encode(): json.dumps(end)[1:-1].encode() for end in "\x85\u2028\u2029"}


def write(rows: Dataset, schema: pa.Schema, folder: Location, extension: str | None) -> None:
    """Write files part-00000.jsonl and so on, in order. `extension` names their compression."""
    # A task does not know its place among the others, so the files are numbered afterwards.
    unnumbered, suffix = folder / "_unnumbered", f".jsonl.{extension}" if extension else ".jsonl"
    unnumbered.make_folder()
    files = rows.map_partitions(partial(_to_files, schema, extension))
    names = rows.engine.write_files(files, unnumbered)
    for number, name in enumerate(names):
        (unnumbered / name).move_to(folder / f"part-{number:05}{suffix}")
    unnumbered.delete()
    if not names:
        system, path = (folder / f"part-00000{suffix}").resolve()
        with system.open_output_stream(path, compression=None) as stream:
            stream.write(_encode([], schema, extension))


def _to_files(schema: pa.Schema, extension: str | None, tables: Tables) -> Tables:
    for chunk in chunk_by_size(filter(len, tables), lambda table: table.nbytes, _FILE_BYTES):
        yield piece(uuid.uuid4().hex, _encode(chunk, schema, extension), last=True)


class _Buffer(io.BytesIO):
    def close(self) -> None:
        """Stay readable, though Arrow's compressor closes what it writes to."""


def _encode(tables: list[pa.Table], schema: pa.Schema, extension: str | None) -> bytes:
    with COMPRESSORS[extension](buffer := _Buffer(), "") as stream:
        for table in tables:
            stream.write(_to_lines(table, schema))
    return buffer.getvalue()


def _to_lines(table: pa.Table, schema: pa.Schema) -> bytes:
    parts: list[object] = []
    for field, column in zip(schema, table.columns, strict=True):
        texts = column if holds_json_text(field) else to_json_array(column)
        parts += [f"{',' if parts else '{'}{to_json(field.name)}:", texts.fill_null("null")]
    lines = pc.binary_join_element_wise(*parts, "}\n", "")
    content = b"".join(lines.cast(pa.binary()).to_pylist())
    for raw, escaped in _LINE_ENDS.items():
        content = content.replace(raw, escaped)
    return content


def holds_table(folder: Location) -> bool:
    return PARQUET_COPY in folder.names()


def read(folder: Location) -> pa.Table:
    """Read the whole table into memory. A kept column gets the type that its values share."""
    copy, records = (folder / PARQUET_COPY).read_table(), list[dict[str, object]]()
    for name in (name for name in folder.names() if name.startswith("part-")):
        file = File(folder / name, name, (folder / name).info().size, depth=0, format="jsonl")
        with open_text(file, "utf-8") as lines:
            records += map(json.loads, lines)
    if not records:
        return copy
    known = {field.name: field.type for field in copy.schema if json_types.is_json_type(field.type)}
    columns = {}
    for name in records[0]:
        values = [record[name] for record in records]
        if name not in known:
            found = reduce(json_types.common_type, map(json_types.type_of, values))
            known[name] = json_types.storable(found)
        columns[name] = json_types.to_array(values, known[name])
    return pa.table(columns)
