"""Save and load the stages. Spark opens the files, so any path that it reaches will do.

A stage's folder has MLlib's `metadata`. A model's also has `data`: a Parquet table of the numbered
pieces of the model's archive.
"""

from contextlib import suppress
from typing import Any

from pyspark.ml.util import DefaultParamsReader, DefaultParamsWriter
from pyspark.sql.utils import is_remote

from textclf_spark.errors import InputError
from textclf_spark.integrations.archive import ArchivedModel
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.spark_paths import literal_pattern

_PIECE_BYTES = 4 << 20


class Writer(DefaultParamsWriter):
    """Writes a stage's Params, and its model if it has one."""

    def __init__(self, stage: Any, archive: ArchivedModel | None = None) -> None:
        super().__init__(stage)
        self._archive = archive

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        if self._archive:
            content = self._archive.content
            starts = enumerate(range(0, len(content), _PIECE_BYTES))
            pieces = [(number, content[start : start + _PIECE_BYTES]) for number, start in starts]
            frame = self.sparkSession.createDataFrame(pieces, "piece int, content binary")
            frame.write.parquet(f"{path}/data")

    def _handleOverwrite(self, path: str) -> None:
        if is_remote():  # The inherited method needs a JVM.
            from pyspark.ml.connect.readwrite import RemoteMLWriter

            RemoteMLWriter.handleOverwrite(path, True)
        else:
            super()._handleOverwrite(path)


class ModelReader(DefaultParamsReader):  # type: ignore[type-arg]
    """Reads a saved stage, or makes one of any model that `Model.load` opens."""

    def load(self, path: PathLike) -> Any:
        if _is_own_folder(path):
            return self.cls()._with_model(ArchivedModel.of(path))  # type: ignore[attr-defined]
        stage = super().load(str(path))
        frame = self.sparkSession.read.parquet(literal_pattern(f"{path}/data"))
        pieces = sorted(frame.select("piece", "content").collect())
        return stage._with_model(ArchivedModel.from_bytes(b"".join(row[1] for row in pieces)))


def _is_own_folder(path: PathLike) -> bool:
    """Return whether `path` is a folder that Spark ML did not write."""
    with suppress(InputError, OSError):  # Under Connect, only the server may be able to open it.
        folder = Location.of(path)
        return folder.is_folder() and not (folder / "metadata").exists()
    return False
