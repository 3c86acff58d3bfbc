"""The file that one attempt at a task writes.

Each attempt writes under a new name and returns that name. The driver uses only the names from
attempts that the engine accepted, so a failed or repeated task neither loses nor doubles a table.
"""

import uuid
from contextlib import ExitStack
from functools import cached_property

import pyarrow as pa

from textclf_spark.storage.location import Location


class AttemptFile(ExitStack):
    """A context that opens its file on first use, so that a task with no output leaves none."""

    def __init__(self, folder: Location) -> None:
        super().__init__()
        self.location = folder / uuid.uuid4().hex

    @cached_property
    def stream(self) -> pa.NativeFile:
        system, path = self.location.resolve()
        return self.enter_context(system.open_output_stream(path))
