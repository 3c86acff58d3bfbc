"""Run each contender in a process of its own, and keep the medians."""

import os
import pickle
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import median

import psutil

TIMES = 10


@dataclass(frozen=True)
class Work:
    """What a contender reports. It times itself, to leave out imports and any warming up."""

    seconds: float
    accuracy: float | None = None
    steps: dict[str, float] = field(default_factory=dict)
    text_bytes: int = 0


@dataclass(frozen=True)
class Result:
    """What the contender reported, and what was measured of its process from outside."""

    work: Work
    process_seconds: float
    peaks: dict[str, float]
    """In MB: its own `python`, its `jvm`, its largest `worker`, `all` at once, and `disk`."""
    finished: bool = True
    """If not, it was stopped at its time limit, and its figures are lower bounds."""


class ContenderError(Exception):
    """A contender's process failed. The message ends with the last of its output."""


Contender = Callable[..., Work]


@dataclass
class Bench:
    """The corpora of one benchmark, and every contender's results so far."""

    corpus: Path
    unspaced: Path
    folder: Path
    """For the corpora that are made from `corpus`, which later runs use again."""
    round: int = 1
    """A contender runs once in each round, so that a change in the host's load reaches all."""
    runs: dict[str, list[Result]] = field(default_factory=dict)

    @property
    def results(self) -> dict[str, Result]:
        return {name: _medians(runs) for name, runs in self.runs.items()}

    def grown(self, times: int = TIMES) -> Path:
        """Return the path of the corpus, grown to so many times its size."""
        from benchmarks.growing import grow  # Not at the top, where every contender would pay.

        return self.derived_corpus(f"x{times}.parquet", lambda path: grow(self.corpus, path, times))

    def derived_corpus(self, name: str, make: Callable[[Path], object]) -> Path:
        """Return the path of a corpus that `make` writes, unless an earlier run wrote it."""
        path = self.folder / f"{self.corpus.stem}-{self.corpus.stat().st_size}" / name
        if not path.exists():
            print(f"Making {path}", file=sys.stderr)
            path.parent.mkdir(parents=True, exist_ok=True)
            make(pending := path.with_name(f"pending-{name}"))
            pending.rename(path)
        return path

    def run(
        self, contender: Contender, *args: object, on: Path | None = None, limit: float = 7200
    ) -> Result:
        """Run `contender(corpus, *args)` if this round has not yet, and return its medians."""
        name = contender.__name__ + (f" on {on.name}" if on else "")
        name += "".join(f", {arg}" for arg in args if isinstance(arg, str))
        runs = self.runs.get(name, [])
        if len(runs) < self.round:
            print(f"Round {self.round}: running {name}", file=sys.stderr)
            call = contender, (on or self.corpus, *args)
            self.runs[name] = [*runs, _run_once(call, limit)]
        return self.results[name]


def use_one_core() -> None:
    """Hold this thread, and the threads and processes that it starts, to one core. Linux only."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def _medians(runs: list[Result]) -> Result:
    first = runs[0]
    shared = [name for name in first.work.steps if all(name in run.work.steps for run in runs)]
    steps = {name: median(run.work.steps[name] for run in runs) for name in shared}
    return Result(
        replace(first.work, seconds=median(run.work.seconds for run in runs), steps=steps),
        median(run.process_seconds for run in runs),
        {name: median(run.peaks[name] for run in runs) for name in first.peaks},
        all(run.finished for run in runs),
    )


def _run_once(call: tuple[Contender, tuple[object, ...]], limit: float) -> Result:
    with tempfile.TemporaryDirectory(prefix="textclf-bench-") as folder:
        message, log = Path(folder, "message"), Path(folder, "log")
        message.write_bytes(pickle.dumps(call))
        command = [sys.executable, "-c", f"from {__name__} import serve; serve()", message]
        # A file, not a pipe: a JVM holds a pipe open until it has shut down, after the answer.
        with log.open("wb") as output:
            start = time.perf_counter()
            process = psutil.Popen(command, stdout=output, stderr=output)
            status, peaks = _watch(process, start + limit)
            seconds = time.perf_counter() - start
        if status:
            last_output = log.read_text(errors="replace")[-3000:]
            raise ContenderError(f"{call[0].__name__} failed with status {status}:\n{last_output}")
        work = Work(seconds) if status is None else pickle.loads(message.read_bytes())
    time.sleep(2)  # That shutdown must not compete with the next contender.
    return Result(work, seconds, peaks, status is not None)


def _watch(process: psutil.Popen, deadline: float) -> tuple[int | None, dict[str, float]]:
    """Return the exit status, or None at the deadline, and the peaks of memory and of disk."""
    peaks = dict.fromkeys(["python", "jvm", "worker", "all", "disk"], 0.0)
    used_before = shutil.disk_usage(tempfile.gettempdir()).used
    while True:
        tree, total = [process, *process.children(recursive=True)], 0.0
        for member in tree:
            with suppress(psutil.Error):
                size = member.memory_info().rss / 1e6
                child_role = "jvm" if member.name() == "java" else "worker"
                role = "python" if member is process else child_role
                peaks[role], total = max(peaks[role], size), total + size
        peaks["all"] = max(peaks["all"], total)
        growth = shutil.disk_usage(tempfile.gettempdir()).used - used_before
        peaks["disk"] = max(peaks["disk"], growth / 1e6)
        with suppress(psutil.TimeoutExpired):
            return process.wait(0.2), peaks
        if time.perf_counter() > deadline:
            for member in tree:
                with suppress(psutil.Error):
                    member.kill()
            return None, peaks


def serve() -> None:
    """The contender's process: replace the call in the message file with its answer."""
    message = Path(sys.argv[1])
    contender, args = pickle.loads(message.read_bytes())
    message.write_bytes(pickle.dumps(contender(*args)))
