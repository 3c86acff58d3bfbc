"""Inject a fault just before a command's n-th change to storage."""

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
    """Make mock:///path stand for the local /path, on a file system that cannot rename."""
    system = _NoRenaming("/", fs.LocalFileSystem())
    patch.setattr(location, "_connect", lambda root: (system, "/"))


def _write_group(name, arguments):
    path = str(arguments[0])
    if "/scratch" in path:
        return "scratch"
    small = name == "write_table" and "/model/" not in path
    return "table" if small or "/_attempts" in path else None


def before_write(patch, number, action):
    """Call `action` before the n-th write. Return a list that then holds that write's name.

    Of consecutive writes to scratch, or of small tables, only the first counts: the rest are alike.
    """
    writes, reached, groups = itertools.count(), [], [None]

    def watched(write):
        def call(*arguments):
            groups.append(_write_group(write.__name__, arguments))
            if not (groups[-1] and groups[-1] == groups[-2]) and next(writes) == number:
                reached.append(write.__name__)
                action()
            return write(*arguments)

        return call

    for name in _WRITES:
        patch.setattr(location.Location, name, watched(getattr(location.Location, name)))
    return reached


def _run_until_killed(argv, number):
    patch = pytest.MonkeyPatch()
    mock_object_store(patch)
    before_write(patch, number, lambda: os.kill(os.getpid(), signal.SIGKILL))
    main(argv)


def killed(argv, number):
    """Run a command in a new process, and kill it at that write. False if it ended earlier."""
    context = multiprocessing.get_context("forkserver")
    loaded = ["textclf_spark.retraining.commands", "textclf_spark.report.drawing"]
    context.set_forkserver_preload([__name__, "pandas", *loaded])
    process = context.Process(target=_run_until_killed, args=(argv, number))
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return bool(process.exitcode)


def failed(argv, number):
    """Run a command in this process, and make that write fail. False if it ended earlier."""

    def fail():
        raise OSError("No space left on device")

    with pytest.MonkeyPatch.context() as patch:
        reached = before_write(patch, number, fail)
        try:
            main(argv)
        except (OSError, SystemExit):
            assert reached
    return bool(reached)
