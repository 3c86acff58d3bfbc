"""A pool of worker processes.

The pools of `multiprocessing`, and the libraries built on them, either import the user's script
again, or fork a process that has threads, or refuse to start inside a daemon process. These workers
are plain subprocesses, so they do none of that.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, TypeVar, cast

from textclf_spark.engine import machine
from textclf_spark.errors import InputError, WorkerDied

T = TypeVar("T")

# Ctrl-C reaches the workers too, but it is the driver that stops them. The import path is the
# driver's, so that they run the same code, even from a zip.
_BOOTSTRAP = """
import sys
sys.path[:] = sys.argv[2:]
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from textclf_spark.engine.local.worker import serve
serve(int(sys.argv[1]))
"""
# There is a worker for each core, so threads of their own would only compete.
_ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_BYTES_PER_EARLY_WORKER = 1 << 20


class _Worker:
    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, str(theirs.fileno()), *machine.import_path()],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**_ONE_THREAD, **machine.WORKER_ENVIRONMENT, **os.environ},
            )

    def send(self, pickled_task: bytes, argument: Any) -> None:
        try:
            self.connection.send((pickled_task, argument))
        except OSError:
            raise self._died() from None

    def receive(self) -> Any:
        """Return the task's result, or raise its exception."""
        try:
            result, error, traceback = self.connection.recv()
        except (EOFError, OSError):
            raise self._died() from None
        if isinstance(error, InputError):
            raise error
        if error is not None:
            raise error from RuntimeError(f"In a worker process:\n{traceback}")
        return result

    def stop(self) -> None:
        """Kill the process, and wait for it, so that it writes nothing afterwards."""
        self.process.kill()
        self.process.wait()
        self.connection.close()

    def _died(self) -> WorkerDied:
        status = self.process.wait()
        how = f"by signal {-status}" if status < 0 else f"with exit status {status}"
        hint = " Its own message, if it gave one, is on standard error."
        if status == -signal.SIGKILL:
            hint = " The system does that when memory runs out."
        return WorkerDied(f"A worker process was ended {how}.{hint} Nothing was changed.")


_early_workers: list[_Worker] = []


@contextmanager
def starting_early(inputs: Iterable[str]) -> Iterator[None]:
    """Start workers for these input files now, for the next pool to take over.

    They then import their libraries while this process imports its own, and not afterwards.
    """
    size = sum(map(os.path.getsize, filter(os.path.isfile, inputs)))
    workers = machine.worker_count(machine.memory(), machine.cores())
    try:
        _early_workers.extend(
            _Worker() for _ in range(min(workers, size // _BYTES_PER_EARLY_WORKER))
        )
        yield
    finally:
        stop_early_workers()


def stop_early_workers() -> None:
    while _early_workers:
        _early_workers.pop().stop()


class WorkerPool:
    """Starts up to `size` workers as they are needed, and keeps them until `close`."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._workers: dict[Connection, _Worker] = {}

    @property
    def started(self) -> bool:
        return bool(self._workers)

    def map_unordered(
        self, task: Callable[[Any], T], inputs: Sequence[Any]
    ) -> Iterator[tuple[int, T]]:
        """Yield each input's position and result as it finishes. Any failure stops all workers."""
        pickled_task, waiting = pickle.dumps(task), deque(enumerate(inputs))
        running: dict[Connection, int] = {}
        try:
            while len(self._workers) < min(self._size, len(inputs)):
                worker = _early_workers.pop() if _early_workers else _Worker()
                self._workers[worker.connection] = worker
            while waiting or running:
                for connection, worker in self._workers.items():
                    if waiting and connection not in running:
                        running[connection], argument = waiting.popleft()
                        worker.send(pickled_task, argument)
                for connection in cast(list[Connection], wait(list(running))):
                    yield running.pop(connection), self._workers[connection].receive()
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].stop()
