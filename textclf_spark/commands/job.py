"""What every command does around its own steps: check, time, warn, and publish or clean up."""

import logging
import platform as python
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from functools import cached_property, partial
from importlib import import_module
from importlib.metadata import version
from typing import Any

from textclf_spark import __version__
from textclf_spark.config import Config, settings
from textclf_spark.corpus import messages
from textclf_spark.corpus.documents import Corpus
from textclf_spark.engine.spark import platform
from textclf_spark.engine.spark.session import session
from textclf_spark.errors import raised_on_executor
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.located import InputSource, locate
from textclf_spark.model.grid import Candidate
from textclf_spark.report.page import write_report
from textclf_spark.storage.location import Location
from textclf_spark.storage.run_folder import FORMAT_VERSION, RunFolder

# Imported while the JVM starts, when Python would only wait.
_NEEDED_LATER = "pandas", "scipy.special", "pyarrow.dataset", "textclf_spark.report.drawing"
log = logging.getLogger("textclf_spark")


@dataclass
class Job:
    config: Config
    analyser: Analyser
    results: Location
    corpus: Corpus = field(init=False)
    facts: dict[str, Any] = field(default_factory=dict)
    """For the manifest."""
    warnings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    started: datetime = field(default_factory=partial(datetime.now, timezone.utc))

    @cached_property
    def grid(self) -> list[Candidate]:
        """Read once, so that a file of rules which changes meanwhile does not change the run."""
        return settings.grid(self.config)

    def reconfigure(self, config: Config) -> None:
        self.config = config
        vars(self).pop("grid", None)

    @contextmanager
    def step(self, name: str, doing: str) -> Iterator[None]:
        tasks = partial(platform.tasks, self.corpus.spark) if hasattr(self, "corpus") else None
        log.info(doing, extra={"tasks": tasks})
        start = time.perf_counter()
        yield
        self.seconds[name] = round(self.seconds.get(name, 0) + time.perf_counter() - start, 3)

    def warn(self, message: str) -> None:
        self.warnings.append(message)
        log.warning(message)

    def read(self, located: InputSource, scratch: Location) -> None:
        with self.step("start", "Starting Spark"), ThreadPoolExecutor(1) as meanwhile:
            for module in _NEEDED_LATER:
                meanwhile.submit(import_module, module)
            spark = session(located.frame)
        with self.step("read", "Reading the input"):
            self.corpus = Corpus.stage(spark, located, scratch, self.config.limits.classes)
        if located.options.email:
            messages.report_damaged(self)

    def conclude(self, command: str, source: str) -> dict[str, Any]:
        """Draw the report, and give the manifest."""
        versions = {"textclf_spark": __version__, "spark": self.corpus.spark.version}
        versions |= {name: version(name) for name in ("numpy", "scipy", "pyarrow")}
        manifest = {
            "format_version": FORMAT_VERSION,
            "command": command,
            "input": source,
            "started": self.started.isoformat(timespec="seconds"),
            **self.facts,
            "warnings": self.warnings,
            "seconds": self.seconds,
            "settings": self.config.model_dump(mode="json"),
            "versions": versions | {"python": python.python_version()},
        }
        write_report(self.results, manifest)
        return manifest


@contextmanager
def plain_refusals() -> Iterator[None]:
    """Raise an executor's InputError as itself, without the Spark failure around it."""
    try:
        yield
    except Exception as error:
        if refusal := raised_on_executor(error):
            raise refusal from None
        raise


@contextmanager
def job(
    command: str,
    source: object,
    out: Location,
    config: Config,
    overwrite: bool,
    model: tuple[Location, Analyser] | None = None,
) -> Iterator[Job]:
    """Stage `source`. If the block ends well, its results replace those in `out`."""
    saved, analyser = model or (None, settings.analyser(config))
    others = analyser.other_columns
    located = locate(source, config.input, config.limits, labelled=not model, others=others)
    output = RunFolder(out, overwrite, located.places, saved)
    this = Job(config, analyser, output.results)
    try:
        with plain_refusals():
            this.read(located, output.scratch)
            yield this
        output.publish(this.conclude(command, located.description))
    except BaseException:
        output.discard()
        raise
