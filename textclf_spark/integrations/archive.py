"""A model's folder as the bytes of a zip file, for objects that must outlive that folder.

Pickles and saved pipelines hold these bytes. Inside is the usual stored form, with its versions and
digests, so they open in later releases as any model does.
"""

import io
import tempfile
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from textclf_spark.errors import InputError
from textclf_spark.model.model import Model
from textclf_spark.storage import run_folder
from textclf_spark.storage.location import Location, PathLike


@dataclass(frozen=True, repr=False)
class ArchivedModel:
    """A loaded model, and the files that it came from."""

    model: Model
    content: bytes

    @classmethod
    def of(cls, path: PathLike) -> "ArchivedModel":
        """Read the model at any path that `Model.load` takes."""
        given = Location.of(path)
        inner = run_folder.locate_output(given, "model") if given.is_folder() else given
        folder = inner if inner.is_folder() else given
        model, content = Model.load(str(folder)), io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, file in _files(folder):
                archive.writestr(zipfile.ZipInfo(name), file.read_bytes())
        return cls(model, content.getvalue())

    @classmethod
    def from_bytes(cls, content: bytes) -> "ArchivedModel":
        with tempfile.TemporaryDirectory(prefix="textclf-") as folder:
            extract(content, folder)
            return cls(Model.load(folder), content)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickles record this name, so neither it nor the module may change.
        return ArchivedModel.from_bytes, (self.content,)


def extract(content: bytes, folder: PathLike) -> None:
    """Write an archive's files into a local folder."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            archive.extractall(folder)
    except zipfile.BadZipFile as error:
        raise InputError(
            f"The saved model is damaged: {error}. Restore it, or train it again."
        ) from error


def _files(folder: Location, prefix: str = "") -> Iterator[tuple[str, Location]]:
    for name in folder.names():
        if (folder / name).is_folder():
            yield from _files(folder / name, f"{prefix}{name}/")
        else:
            yield prefix + name, folder / name
