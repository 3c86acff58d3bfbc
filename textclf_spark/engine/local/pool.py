"""A pool of worker processes.

The pools of `multiprocessing`, and the libraries built on them, either import the user's script
again, or fork a process that has threads, or refuse to start inside a daemon process. These workers
come from a plain subprocess, their `supervisor`, so they do none of that.
"""

import os
import pickle
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, TypeVar, cast

from textclf_spark.engine import machine
from textclf_spark.engine.local.supervisor import SIGNAL_STATUS
from textclf_spark.errors import InputError, WorkerDied

T = TypeVar("T")

# Ctrl-C reaches the workers too, but it is the driver that stops them. The import path is the
# driver's, so that they run the same code, even from a zip.
_BOOTSTRAP = """
import sys
sys.path[:] = sys.argv[1:-1]
import signal
signal.signal(signal.SIGINT, signal.SIG_IGN)
from textclf_spark.engine.local.supervisor import start
start([int(descriptor) for descriptor in sys.argv[-1].split(",")])
"""
_ONE_THREAD = {
    # There is a worker for each core, so threads of their own would only compete.
    **dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"),
    # Arrow would start a thread for an allocator that workers do not use, and so rule out forking.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
}
_BYTES_PER_EARLY_WORKER = 1 << 20


class _WorkerGroup:
    """Workers that share a supervisor. If one of them ends, they all do."""

    def __init__(self, size: int) -> None:
        self.connections, theirs = zip(*(Pipe() for _ in range(size)), strict=True)
        with ExitStack() as closing:
            descriptors = [closing.enter_context(end).fileno() for end in theirs]
            arguments = *machine.import_path(), ",".join(map(str, descriptors))
            self.process = subprocess.Popen(
                [sys.executable, "-c", _BOOTSTRAP, *arguments],
                stdin=subprocess.DEVNULL,
                pass_fds=descriptors,
                env={**_ONE_THREAD, **machine.WORKER_ENVIRONMENT, **os.environ},
            )

    def send(self, worker: Connection, pickled_task: bytes, argument: Any) -> None:
        try:
            worker.send((pickled_task, argument))
        except OSError:
            raise self._died() from None

    def receive(self, worker: Connection) -> Any:
        """Return the task's result, or raise its exception."""
        try:
            result, error, traceback = worker.recv()
        except (EOFError, OSError):
            raise self._died() from None
        if isinstance(error, InputError):
            raise error
        if error is not None:
            raise error from RuntimeError(f"In a worker process:\n{traceback}")
        return result

    def stop(self) -> None:
        """Kill the workers, and wait for them, so that they write nothing afterwards."""
        # A supervisor must live to end its workers. A lone worker has none.
        self.process.send_signal(signal.SIGTERM if len(self.connections) > 1 else signal.SIGKILL)
        for connection in self.connections:
            connection.close()
        self.process.wait()

    def _died(self) -> WorkerDied:
        status = self.process.wait()
        if SIGNAL_STATUS < status < SIGNAL_STATUS + signal.NSIG:
            status = SIGNAL_STATUS - status
        how = f"by signal {-status}" if status < 0 else f"with exit status {status}"
        hint = " Its own message, if it gave one, is on standard error."
        if status == -signal.SIGKILL:
            hint = " The system does that when memory runs out."
        return WorkerDied(f"A worker process was ended {how}.{hint} Nothing was changed.")


_early_workers: list[_WorkerGroup] = []


@contextmanager
def starting_early(inputs: Iterable[str]) -> Iterator[None]:
    """Start workers for these input files now, for the next pool to take over.

    They then import their libraries while this process imports its own, and not afterwards.
    """
    size = sum(map(os.path.getsize, filter(os.path.isfile, inputs)))
    workers = machine.worker_count(machine.memory(), machine.cores())
    try:
        if count := min(workers, size // _BYTES_PER_EARLY_WORKER):
            _early_workers.append(_WorkerGroup(count))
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
        self._workers: dict[Connection, _WorkerGroup] = {}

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
            while (missing := min(self._size, len(inputs)) - len(self._workers)) > 0:
                group = _early_workers.pop() if _early_workers else _WorkerGroup(missing)
                room = self._size - len(self._workers)
                self._workers |= dict.fromkeys(group.connections[:room], group)
            while waiting or running:
                for worker, group in self._workers.items():
                    if waiting and worker not in running:
                        running[worker], argument = waiting.popleft()
                        group.send(worker, pickled_task, argument)
                for worker in cast(list[Connection], wait(list(running))):
                    yield running.pop(worker), self._workers[worker].receive(worker)
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        groups, self._workers = set(self._workers.values()), {}
        for group in groups:
            group.stop()
