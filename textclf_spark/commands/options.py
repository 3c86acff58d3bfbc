"""Where a command runs and keeps its files: the arguments that are not settings of the model."""

from __future__ import annotations

import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from textclf_spark.config.input import Input, Limits
from textclf_spark.engine import choice
from textclf_spark.errors import InputError, listed
from textclf_spark.formats.input_source import InputSource, for_spark_reader, locate
from textclf_spark.formats.options import Options
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.spark_paths import NeedsSpark

_TABLE_PREFIX = re.compile(r"([^.\x00-\x1f]+\.){0,2}\w*", re.ASCII)


@dataclass(frozen=True)
class RunOptions:
    """A command's `engine`, `io`, `scratch` and `tables`, as the user gave them."""

    engine: str | None = None
    io: str | None = None
    scratch: PathLike | None = None
    tables: str | None = None

    def prepare(self, source: object, *paths: object) -> RunOptions:
        """Check the options, and start Spark now if the paths may depend on it."""
        if self.tables is not None and not (self.tables and _TABLE_PREFIX.fullmatch(self.tables)):
            raise InputError(
                f"--tables is {listed([self.tables])}. Give the start of the tables' names, as in "
                "reports.textclf_: a database, a dot, and then letters, digits and underscores."
            )
        for path in paths:
            if isinstance(path, str) and path.startswith("table:"):
                raise InputError(
                    f"{listed([path])} names a table, where a folder is needed. To also save "
                    "results in the catalog, pass a prefix, as in --tables reports.textclf_"
                )
        engine = self.engine
        if self.tables:
            engine = choice.require_spark(engine, "save tables in a catalog (--tables)")
        if choice.requested_io(self.io) == "spark" and self.io:
            engine = choice.require_spark(engine, "read and write for tasks (--io spark)")
        inputs = source if isinstance(source, list | tuple) else [source]
        if not hasattr(type(source), "mapInArrow"):
            engine = choice.start_early(engine, [*inputs, *paths, self.scratch])
        return replace(self, engine=engine)

    def locate_input(
        self,
        source: object,
        settings: Input,
        limits: Limits,
        labelled: bool,
        others: Sequence[str],
        slices: Sequence[str] = (),
    ) -> InputSource:
        """Find the input. A Delta table goes to Spark, if that is running and can read it."""
        if folder := choice.delta_table_for_spark(self.engine, source):
            options = Options.from_settings(
                settings, limits, labelled=labelled, others=others, slices=slices
            )
            return for_spark_reader("delta", [folder], settings, options, labelled)
        find = partial(
            locate, source, settings, limits, labelled=labelled, others=others, slices=slices
        )
        try:
            return find()
        except NeedsSpark:  # Such as a file that only Spark decompresses.
            if choice.requested_engine(self.engine) == "local":
                raise
        choice.start_spark()
        return find()

    @contextmanager
    def scratch_folder(
        self, default: Location, output: Location, inputs: Iterable[Location]
    ) -> Iterator[Location]:
        """Yield `default`, which its owner deletes, or a new folder in `scratch` until the end."""
        parent = None if self.scratch is None else choice.locate_output(self.engine, self.scratch)
        if parent is None or parent == output:
            yield default
            return
        for other in (output, *inputs):
            if other.contains(parent):
                raise InputError(f"--scratch is inside {other}. Choose another folder.")
        folder = parent / f"_textclf-scratch-{uuid.uuid4().hex[:12]}"
        try:
            folder.make_folder()
        except OSError as error:
            raise InputError(f"Cannot write to {parent} (--scratch): {error}") from error
        try:
            yield folder
        finally:
            with suppress(OSError):  # The command's own outcome matters more.
                folder.delete()
