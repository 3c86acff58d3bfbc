"""Make something happen just before a command's n-th change to storage."""

import itertools
import multiprocessing
import os
import signal

import pytest
from pyarrow import fs

from textclf_spark.cli import main
from textclf_spark.storage import location

_WRITES = ("write_bytes", "write_table", "move_to", "delete")


class _NoRenaming(fs.SubTreeFileSystem):
    def move(self, source, target):
        raise OSError("This file system cannot rename.")


def mock_object_store(patch):
    """mock:///path is then the local /path."""
    system = _NoRenaming("/", fs.LocalFileSystem())
    patch.setattr(location, "_connect", lambda root: (system, "/"))


def _kind(name, arguments):
    place = str(arguments[0])
    if "/scratch" in place:
        return "scratch"
    small = name == "write_table" and "/model/" not in place
    return "table" if small or "/_attempts" in place else None


def before_write(patch, number, happen):
    """Gives a list, which holds the write's name once `happen` has been called.

    Of a row of writes to scratch, or of small tables, only the first counts: the rest fare alike.
    """
    writes, reached, kinds = itertools.count(), [], [None]

    def watched(write):
        def call(*arguments):
            kinds.append(_kind(write.__name__, arguments))
            if not (kinds[-1] and kinds[-1] == kinds[-2]) and next(writes) == number:
                reached.append(write.__name__)
                happen()
            return write(*arguments)

        return call

    for name in _WRITES:
        patch.setattr(location.Location, name, watched(getattr(location.Location, name)))
    return reached


def _driver(words, number):
    patch = pytest.MonkeyPatch()
    mock_object_store(patch)
    before_write(patch, number, lambda: os.kill(os.getpid(), signal.SIGKILL))
    main(words)


def killed(words, number):
    """Run a command in a process of its own. False if it ended before that write."""
    context = multiprocessing.get_context("forkserver")
    loaded = ["textclf_spark.retraining.commands", "textclf_spark.report.drawing"]
    context.set_forkserver_preload([__name__, "pandas", *loaded])
    process = context.Process(target=_driver, args=(words, number))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def failed(words, number):
    """The same with a write that fails, in this process."""

    def fail():
        raise OSError("No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        reached = before_write(patch, number, fail)
        try:
            main(words)
        except (OSError, SystemExit):
            assert reached
    return bool(reached)
