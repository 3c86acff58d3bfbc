"""What every step of a command is given: the engine, the folder for results, and the log."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone

from textclf_spark.engine.base import Engine
from textclf_spark.storage.location import Location

logger = logging.getLogger("textclf_spark")


@dataclass(frozen=True)
class RunLog:
    """Logs a run's steps and warnings, and keeps their times and texts for the manifest."""

    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    started: datetime = field(default_factory=lambda: datetime.now(timezone.utc))

    @contextmanager
    def step(
        self, name: str, message: str, progress: Callable[[], object] | None = None
    ) -> Iterator[None]:
        """Log `message`, and add the block's time to `name`. A terminal polls `progress`."""
        logger.info(message, extra={"progress": progress})
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)

    def warn(self, message: str) -> None:
        """Log a warning, unless this run has already given it."""
        if message not in self.warnings:
            self.warnings.append(message)
            logger.warning(message)


@dataclass(frozen=True)
class RunContext:
    engine: Engine
    results: Location
    """Where steps write their tables. It is published only if the whole command succeeds."""
    log: RunLog
    table_prefix: str | None = None
    """How the names start, if the results also go to catalog tables."""

    def step(self, name: str, message: str) -> AbstractContextManager[None]:
        """Log and time a step, with the engine's progress."""
        return self.log.step(name, message, self.engine.progress)
