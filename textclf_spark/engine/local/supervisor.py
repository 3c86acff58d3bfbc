"""The process that imports the libraries once, forks the workers, and ends them together."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from textclf_spark.engine.imports import without_garbage_collection
from textclf_spark.engine.local.worker import serve

SIGNAL_STATUS = 128
"""As in a shell, the exit status is this plus the number of the signal that ended a worker."""
# What nearly every job's tasks need. Arrow imports pandas when it first converts a NumPy array,
# and Acero when it first groups rows.
_PRELOADED = "textclf_spark.evaluation.rule_fitting", "pandas", "pyarrow.acero"


def start(descriptors: Sequence[int]) -> NoReturn:
    """Run a worker on each socket. For a single socket, this process is the worker."""
    if len(descriptors) == 1:
        _preload()
        serve(descriptors[0])
    if not _may_have_threads():  # Or else no worker would share the imports.
        _preload()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # If it were ignored, statuses would be lost.
    workers = [_fork(own, descriptors[at + 1 :]) for at, own in enumerate(descriptors)]
    os._exit(_supervise(workers))


def _preload() -> None:
    with without_garbage_collection():
        for name in _PRELOADED:
            import_module(name)


def _fork(own: int, others: Sequence[int]) -> int:
    """Hand the socket `own` over to a new worker, and return that worker's process id."""
    if _may_have_threads():  # A copy could inherit a lock that is held, so start afresh.
        closing = [(os.POSIX_SPAWN_CLOSE, other) for other in others]
        command = [*sys.orig_argv[:-1], str(own)]  # The last argument lists the sockets.
        worker = os.posix_spawn(sys.executable, command, os.environ, file_actions=closing)
    elif not (worker := os.fork()):
        for other in others:
            os.close(other)
        serve(own)
    os.close(own)
    return worker


def _may_have_threads() -> bool:
    threads = Path("/proc/self/task")
    return not threads.is_dir() or len(list(threads.iterdir())) > 1


def _supervise(workers: list[int]) -> int:
    """Wait for SIGTERM, or for any worker to end. End them all, and return the first's status."""

    def kill_all(*_: object) -> None:
        for worker in workers:
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)

    signal.signal(signal.SIGTERM, kill_all)
    first, status = os.wait()
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    workers.remove(first)
    kill_all()
    for worker in workers:
        os.waitpid(worker, 0)
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else SIGNAL_STATUS - code
