"""Write one of `predict`'s tables in the format that [output] names."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import pyarrow as pa

from textclf_spark.context import RunContext
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.formats.kept_values import from_json_text, holds_json_text
from textclf_spark.prediction import json_lines, sheet_cells, sheet_files
from textclf_spark.prediction.sheet_cells import Cell, Sheet
from textclf_spark.storage.location import PARQUET_COPY, Location

if TYPE_CHECKING:
    from textclf_spark.config.output import Output

EXTENSIONS = {"gzip": "gz", "zstd": "zst", "bz2": "bz2", "xz": "xz"}  # Of compressed text.
KEPT_PREFIX = "keep_"


@dataclass(frozen=True)
class Export:
    """A table to write. Its rows' kept columns come last, and are named with `KEPT_PREFIX`."""

    context: RunContext
    name: str
    layout: Sheet
    output: Output

    @property
    def _extension(self) -> str | None:
        return EXTENSIONS.get(self.output.compression or "")

    @property
    def is_for_excel(self) -> bool:
        """Whether Excel's limits apply. It does not open a compressed file."""
        return self.output.format in ("csv", "xlsx") and not self._extension

    def write(self, rows: Dataset, *, shorten: bool = False) -> None:
        """Write the table. With `shorten`, a text too long for a cell is cut, and not refused."""
        schema, folder = self.layout.schema, self.context.results / self.name
        if self.output.format == "parquet":
            self.write_parquet(rows, folder, self.output.compression)
            return
        # Each format is written from these, so that no document is scored twice.
        computed = rows.checkpoint((KEPT_PREFIX,))
        if self.output.format != "jsonl":
            self._write_sheet(computed, shorten)
            self.write_parquet(computed, folder)
        else:
            typed = computed.map_partitions(partial(map, partial(_as_held, schema)))
            json_lines.write(typed, schema, folder, self._extension)
            if self.context.table_prefix:  # The catalog's table is made from the Parquet.
                self.write_parquet(computed, folder / PARQUET_COPY)
            else:
                own = pa.schema(list(schema)[: self.layout.n_own])
                answers = computed.without_bulky_columns()
                self.context.engine.write_table(answers, own, folder / PARQUET_COPY)
        computed.release()

    def write_parquet(self, rows: Dataset, folder: Location, codec: str | None = None) -> None:
        schema = self.layout.schema
        if any(map(holds_json_text, schema)):
            rows = rows.map_partitions(partial(map, partial(_parse_json_columns, schema)))
            schema = pa.schema(field.remove_metadata() for field in schema)
        self.context.engine.write_table(rows, schema, folder, codec)

    def _write_sheet(self, computed: Checkpoint, shorten: bool) -> None:
        sheet, results = self.layout, self.context.results
        rows = sheet.rows(_as_held(sheet.schema, table) for table in computed.collect())
        if self.is_for_excel:
            sheet.check_size(computed.num_rows)
            rows = self._shortening(rows) if shorten else sheet.refusing_long_cells(rows)
        if self.output.format == "xlsx":
            sheet_files.write_xlsx(sheet.header, rows, results / f"{self.name}.xlsx", self.name)
        else:
            name = ".".join(filter(None, [self.name, "csv", self._extension]))
            sheet_files.write_csv(sheet.header, rows, results / name, self._extension)

    def _shortening(self, rows: Iterable[tuple[Cell, ...]]) -> Iterator[tuple[Cell, ...]]:
        def fit(cell: Cell) -> Cell:
            if not (isinstance(cell, str) and sheet_cells.is_too_long(cell)):
                return cell
            self.context.log.warn(
                f"Some texts in {self.name}.{self.output.format} are cut to fit a cell in Excel, "
                f'and end in "…". The table {self.name} has them whole.'
            )
            return sheet_cells.shortened(cell)

        return (tuple(map(fit, row)) for row in rows)


def _as_held(schema: pa.Schema, table: pa.Table) -> pa.Table:
    """Give columns the schema's types, but for JSON text. Spark's times come in its own zone."""
    held = pa.schema(f.with_type(pa.string()) if holds_json_text(f) else f for f in schema)
    return pa.table(table.columns, schema=held)


def _parse_json_columns(schema: pa.Schema, table: pa.Table) -> pa.Table:
    columns = [
        from_json_text(column, field.type) if holds_json_text(field) else column
        for field, column in zip(schema, table.columns, strict=True)
    ]
    return pa.table(columns, names=table.column_names)
