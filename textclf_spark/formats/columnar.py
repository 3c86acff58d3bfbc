"""Read Parquet and ORC files.

Tasks read them with Arrow, not Spark: the text then never passes through the JVM, batches are cut
by bytes on any version of Spark, and each file's columns are matched by its own names.
"""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from textclf_spark.core.values import clean_label
from textclf_spark.errors import InputError
from textclf_spark.formats import paths
from textclf_spark.formats.files import File, open_bytes
from textclf_spark.formats.options import Options
from textclf_spark.formats.records import BATCH_BYTES, RawBatch
from textclf_spark.formats.schemas import match_columns

# A footer understates the size of repeated texts, so rows are bounded too.
_MAX_BATCH_ROWS = 4096


def read_parquet(file: File, options: Options) -> Iterator[RawBatch]:
    """Yield the row groups of this part of the file, in batches of about BATCH_BYTES."""
    with open_bytes(file) as stream:
        # Spark writes INT96 times, which overflow as nanoseconds outside 1677 to 2262.
        reader = pq.ParquetFile(stream, buffer_size=2**20, coerce_int96_timestamp_unit="us")
        layout = _Layout(reader.schema_arrow, file, options)
        if options.peeking:
            yield from layout.raw_batches([_empty_batch(reader.schema_arrow)], "", 0)
            return
        groups = [reader.metadata.row_group(i) for i in range(reader.num_row_groups)]
        indices = _indices_of_part(len(groups), file)
        first_row = sum(group.num_rows for group in groups[: indices.start])
        for index in indices:
            group = groups[index]
            fitting_rows = BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)
            size = min(max(fitting_rows, 1), _MAX_BATCH_ROWS)
            columns = None if options.originals else layout.in_file
            batches = reader.iter_batches(size, [index], columns, use_threads=False)
            yield from layout.raw_batches(batches, "", first_row)
            first_row += group.num_rows


def read_orc(file: File, options: Options) -> Iterator[RawBatch]:
    from pyarrow import orc  # not in every build of pyarrow

    with open_bytes(file) as stream:
        reader = orc.ORCFile(stream)
        layout = _Layout(reader.schema, file, options)
        if options.peeking:
            yield from layout.raw_batches([_empty_batch(reader.schema)], "", 0)
            return
        # Arrow reads a dot in a name as a path into a struct, so then read every column.
        reads_all = options.originals or any("." in name for name in layout.in_file)
        columns = None if reads_all else layout.in_file
        for index in _indices_of_part(reader.nstripes, file):
            stripe = pa.Table.from_batches([reader.read_stripe(index, columns)])
            batches = stripe.to_batches(_MAX_BATCH_ROWS)
            yield from layout.raw_batches(batches, f"stripe {index + 1}, ", 0)


def read_schema(file: File) -> pa.Schema:
    with open_bytes(file) as stream:
        if file.format == "orc":
            from pyarrow import orc

            return orc.ORCFile(stream).schema
        return pq.read_schema(stream)


def needed_columns(file: File, options: Options) -> pa.Schema:
    """Return those of the file's columns that the settings name, from its footer."""
    schema = read_schema(file)
    return pa.schema(map(schema.field, _Layout(schema, file, options).in_file), schema.metadata)


def _empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, field.type) for field in schema], schema.names)


def _indices_of_part(count: int, file: File) -> range:
    """Return which of `count` row groups or stripes belong to `file.part`."""
    return range(count * file.part // file.parts, count * (file.part + 1) // file.parts)


class _Layout:
    """Where each role's values are in one file."""

    def __init__(self, schema: pa.Schema, file: File, options: Options) -> None:
        self.file, self.from_path = file, dict(file.path_columns)
        self.has_originals = options.originals
        names = [*schema.names, *(name for name in self.from_path if name not in schema.names)]
        matched = match_columns(schema, names, options, file)
        self.sources = {role: (names[index], path) for role, (index, path) in matched.items()}
        used = {name for name, _ in self.sources.values()}
        self.in_file = [name for name in schema.names if name in used]
        has_label = "label" in self.sources
        self.class_names = _class_names(schema, *self.sources["label"]) if has_label else ()
        if has_label and options.label_names is True and not self.class_names:
            raise missing_names_error(file)

    def raw_batches(
        self, batches: Iterable[pa.RecordBatch], prefix: str, first: int
    ) -> Iterator[RawBatch]:
        """Key each batch's columns by role. `prefix` and `first` locate its rows in messages."""
        for batch in batches:
            columns = {
                role: paths.follow_array(batch[name], path)
                if name in batch.schema.names
                else pa.repeat(pa.scalar(self.from_path[name], pa.string()), len(batch))
                for role, (name, path) in self.sources.items()
            }

            def where(row: int, first: int = first) -> str:
                return f"{self.file}, {prefix}row {first + row + 1},"

            originals = batch.to_struct_array() if self.has_originals else None
            yield RawBatch(columns, where, class_names=self.class_names, originals=originals)
            first += len(batch)


def missing_names_error(source: object) -> InputError:
    return InputError(
        f"{source} has no names for its labels in Hugging Face metadata. "
        "Give input.label_names as a list."
    )


def _class_names(schema: pa.Schema, name: str, path: str) -> tuple[str, ...]:
    """Return the names of a Hugging Face ClassLabel, or of a list of them. Otherwise none."""
    try:
        features = json.loads((schema.metadata or {})[b"huggingface"])["info"]["features"]
        feature = _item_feature(features[name])
        for step in path.split(".") if path else ():
            feature = feature if step.lstrip("-").isdecimal() else _item_feature(feature[step])
        names = feature["names"] if feature["_type"] == "ClassLabel" else ()
        return tuple(clean_label(str(name)) or str(index) for index, name in enumerate(names))
    except (LookupError, TypeError, ValueError):
        return ()


def _item_feature(feature: Any) -> Any:
    """Look inside lists, which the metadata writes as [feature] or as {"feature": feature}."""
    if isinstance(feature, list):
        return _item_feature(feature[0])
    return _item_feature(feature["feature"]) if "feature" in feature else feature
