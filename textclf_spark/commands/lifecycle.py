"""What every command does around its steps: check, start the engine, read, publish or clean up."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module

from textclf_spark.commands.manifest import StepResults, finish_run
from textclf_spark.config import Config, settings
from textclf_spark.context import RunContext, RunLog
from textclf_spark.corpus.documents import Corpus, read_corpus
from textclf_spark.engine.choice import choose_engine, start_engine
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.input_source import InputSource, locate
from textclf_spark.storage.location import Location, PathLike
from textclf_spark.storage.run_folder import RunFolder

_NEEDED_LATER = "pandas", "scipy.special", "pyarrow.dataset", "textclf_spark.report.drawing"


@dataclass(frozen=True)
class Run:
    """A command whose input has been read."""

    context: RunContext
    config: Config
    analyser: Analyser
    corpus: Corpus
    publish: Callable[[StepResults], None]  # Adds the report and manifest, and replaces `out`.


@contextmanager
def start_run(
    command: str,
    source: object,
    out: PathLike,
    config: Config,
    overwrite: bool,
    engine: str | None,
    model: tuple[Location, Analyser] | None = None,
) -> Iterator[Run]:
    """Read `source`: labelled, or as `model` reads it. A failure leaves `out` as it was."""
    model_folder, analyser = model or (None, settings.build_analyser(config))
    others = analyser.other_columns
    located = locate(source, config.input, config.limits, labelled=not model, others=others)
    engine = choose_engine(engine, located)
    folder = RunFolder(Location.of(out), overwrite, located.locations, model_folder)
    try:
        with open_context(engine, located, folder.scratch, folder.results) as context:

            def publish(results: StepResults) -> None:
                folder.publish(finish_run(context, command, located.description, results))

            corpus = read_corpus(context, located, config.limits.classes)
            yield Run(context, config, analyser, corpus, publish)
    except BaseException as error:
        folder.discard(error)
        raise


@contextmanager
def open_context(
    engine: str, source: InputSource | None, scratch: Location, results: Location
) -> Iterator[RunContext]:
    """Start the engine of that name, and stop it when the block ends."""
    log = RunLog()
    with log.step("start", f"Starting the {engine} engine"), ThreadPoolExecutor(1) as meanwhile:
        if engine == "spark":  # Python would only wait while the JVM starts.
            meanwhile.map(import_module, _NEEDED_LATER)
        started = start_engine(engine, scratch, source)
    with closing(started):
        yield RunContext(started, results, log)
