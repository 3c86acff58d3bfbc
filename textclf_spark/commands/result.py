"""The public `Result` class, which reads the folder of a finished run."""

import os
from typing import Any

import pyarrow as pa

from textclf_spark.errors import InputError, listed
from textclf_spark.model.model import Model
from textclf_spark.prediction import json_lines
from textclf_spark.report.summary import summarise
from textclf_spark.storage import run_folder
from textclf_spark.storage.location import Location

_NOT_TABLES = "model", "kept", "dropped"


def table_names(outputs: list[str]) -> list[str]:
    """Return those of a run's outputs that are tables. A name with a dot is a single file."""
    return [name for name in outputs if name not in _NOT_TABLES and "." not in name]


class Result:
    """The output of a finished run, or of a store's current version. It needs no JVM.

    Commands return one, and `Result(path)` opens an earlier one. Print it for a summary. `path` is
    its folder, and `manifest` is its manifest.json as a dict.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._folder = run_folder.resolve_store(Location.of(path))
        if (manifest := run_folder.read_manifest(self._folder)) is None:
            raise InputError(f"{self._folder} holds no finished run: it has no manifest.json.")
        self.manifest: dict[str, Any] = manifest
        self.path = str(self._folder)

    @property
    def tables(self) -> list[str]:
        """The names that `table` accepts."""
        return table_names(self.manifest["outputs"])

    def table(self, name: str) -> pa.Table:
        """Read a whole table into memory, as Arrow. Read a large one with Spark instead."""
        if name not in self.tables:
            raise InputError(f"{self.path} has no table {name}. It has {listed(self.tables)}.")
        folder = self._folder / name
        return json_lines.read(folder) if json_lines.holds_table(folder) else folder.read_table()

    def pandas(self, name: str) -> Any:
        """Return `table(name)` as a pandas DataFrame."""
        return self.table(name).to_pandas()

    def model(self) -> Model:
        """Load the model that the run saved."""
        return Model.load(self.path)

    def __str__(self) -> str:
        return summarise(self._folder, self.manifest)

    def __repr__(self) -> str:
        return f"<Result of {self.manifest['command']} in {self.path}: {', '.join(self.tables)}>"
