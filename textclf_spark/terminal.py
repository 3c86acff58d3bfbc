"""Show the log on standard error: as progress in a terminal, as plain lines under a scheduler."""

import logging
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from textclf_spark.core.text import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_LINE_SECONDS = 10  # Between the lines that a long step writes where there is no terminal.


class _ProgressHandler(logging.Handler):
    """Show the current step as one live line. Warnings are left to the summary."""

    def __init__(self, bar: "Progress") -> None:
        super().__init__()
        self._bar = bar
        self._count_tasks: Callable[[], tuple[int, int] | None] | None = None
        self._line = bar.add_task("", total=None)

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self._count_tasks = getattr(record, "progress", None)
            self._bar.update(self._line, description=record.getMessage(), completed=0)

    def poll(self, done: threading.Event) -> None:
        """Update the bar from the step's (finished, total) tasks, until `done` is set."""
        while not done.wait(0.5):
            with suppress(Exception):  # A display must never end a run.
                if self._count_tasks and (tasks := self._count_tasks()) and tasks[1]:
                    # Stay short of the total, because rich stops the clock of a full bar.
                    self._bar.update(self._line, completed=tasks[0], total=tasks[1] + 0.5)


class _LineHandler(logging.StreamHandler):  # type: ignore[type-arg]
    """Write each record as a line, and repeat a long step's line with its share of tasks done."""

    _step: logging.LogRecord | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO:
            self._step = record
        super().emit(record)

    def poll(self, done: threading.Event) -> None:
        while not done.wait(_LINE_SECONDS):
            with suppress(Exception), self.lock:  # type: ignore[union-attr]
                self._repeat_step()

    def _repeat_step(self) -> None:
        step, count_tasks = self._step, getattr(self._step, "progress", None)
        is_long = step and time.time() - step.created >= _LINE_SECONDS
        if step and is_long and count_tasks and (tasks := count_tasks()) and tasks[0] < tasks[1]:
            message = f"{step.getMessage()}: {tasks[0]:,} of {tasks[1]:,} tasks done"
            super().emit(logging.makeLogRecord({"levelname": step.levelname, "msg": message}))


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def _polling(poll: Callable[[threading.Event], None]) -> Iterator[None]:
    """Run `poll` in a thread, and set its event when the block ends."""
    done = threading.Event()
    threading.Thread(target=poll, args=[done], daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def _open_handler() -> Iterator[logging.Handler]:
    if not sys.stderr.isatty():
        plain = _LineHandler()
        plain.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
        with _polling(plain.poll):
            yield plain
        return
    from rich import progress  # Slow to import, and only a terminal needs it.
    from rich.console import Console

    line = progress.SpinnerColumn(), "{task.description}", progress.BarColumn()
    # Duplicate the descriptor, because standard error is redirected while the JVM starts.
    with (
        os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding) as screen,
        progress.Progress(
            *line, progress.TimeElapsedColumn(), console=Console(file=screen), transient=True
        ) as bar,
    ):
        live = _ProgressHandler(bar)
        with _polling(live.poll):
            yield live


@contextmanager
def showing_log() -> Iterator[None]:
    """Send the package's log to standard error for the length of the block."""
    log = logging.getLogger("textclf_spark")
    level, propagate = log.level, log.propagate
    with _open_handler() as handler:
        log.addHandler(handler)
        log.setLevel(logging.INFO)
        log.propagate = False
        try:
            yield
        finally:
            log.removeHandler(handler)
            log.setLevel(level)
            log.propagate = propagate
