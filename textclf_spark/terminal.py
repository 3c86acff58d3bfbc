"""Show the log on standard error: as progress in a terminal, as plain lines under a scheduler."""

import logging
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich import progress
from rich.console import Console

from textclf_spark.core.text import printable


class _ProgressHandler(logging.Handler):
    """Show the current step as one live line. Warnings are left to the summary."""

    def __init__(self, bar: progress.Progress) -> None:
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


class _PrintableFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


@contextmanager
def _open_handler() -> Iterator[logging.Handler]:
    if not sys.stderr.isatty():
        plain = logging.StreamHandler()
        plain.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
        yield plain
        return
    line = progress.SpinnerColumn(), "{task.description}", progress.BarColumn()
    # Duplicate the descriptor, because standard error is redirected while the JVM starts.
    with (
        os.fdopen(os.dup(sys.stderr.fileno()), "w", encoding=sys.stderr.encoding) as screen,
        progress.Progress(
            *line, progress.TimeElapsedColumn(), console=Console(file=screen), transient=True
        ) as bar,
    ):
        live, done = _ProgressHandler(bar), threading.Event()
        threading.Thread(target=live.poll, args=[done], daemon=True).start()
        try:
            yield live
        finally:
            done.set()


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
