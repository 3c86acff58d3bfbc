"""Write files that tasks produce a piece at a time, so that no file need fit in memory."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial

import pyarrow as pa

from textclf_spark.engine.attempts import AttemptFile
from textclf_spark.engine.partitioning import Tables
from textclf_spark.storage.location import Location

_PIECE = pa.schema({"name": pa.string(), "content": pa.large_binary(), "last": pa.bool_()})

Written = list[tuple[str, Location]]
"""The name of each file, and where an attempt wrote it."""


def piece(name: str, content: bytes, *, last: bool) -> pa.Table:
    """Return the next bytes of the file at the relative path `name`.

    One task yields all the pieces of a file, in order. It may have several files open at once.
    """
    return pa.table([[name], [content], [last]], schema=_PIECE)


def write(
    run: Callable[[Callable[[Tables], Written]], Sequence[Written]], folder: Location
) -> list[str]:
    """Write the files into `folder`, and return their names. `run` gives pieces to each task."""
    attempts = folder / "_attempts"
    attempts.make_folder()
    written = [file for task in run(partial(_write_pieces, attempts)) for file in task]
    names = [name for name, _ in written]
    assert len(set(names)) == len(names), "a file was written twice"
    for parent in {(folder / name).parent for name in names}:
        assert parent
        parent.make_folder()
    for name, attempt in written:
        attempt.move_to(folder / name)
    attempts.delete()
    return names


def _write_pieces(folder: Location, pieces: Tables) -> Written:
    written: Written = []
    unfinished: dict[str, AttemptFile] = {}
    with ExitStack() as closing:
        for table in pieces:
            name = table["name"][0].as_py()
            if name not in unfinished:
                unfinished[name] = closing.enter_context(AttemptFile(folder))
            unfinished[name].stream.write(table["content"][0].as_buffer())
            if table["last"][0].as_py():
                with unfinished.pop(name) as file:
                    written.append((name, file.location))
    return written
