"""What every command does around its steps: check, start the engine, read, publish or clean up."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module

from textclf_spark.commands import catalog
from textclf_spark.commands.manifest import StepResults, finish_run
from textclf_spark.commands.options import RunOptions
from textclf_spark.config import Config, settings
from textclf_spark.context import RunContext, RunLog
from textclf_spark.corpus.documents import Corpus, read_corpus
from textclf_spark.engine.choice import choose_engine, locate_output, start_engine
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.input_source import InputSource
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
    out: str
    publish: Callable[[StepResults], None]  # Adds the report and manifest, and replaces `out`.


@dataclass(frozen=True)
class OpenRun:
    """A command whose engine has started, and whose input is yet to be read."""

    context: RunContext
    out: str
    publish: Callable[[Corpus, StepResults], None]


@contextmanager
def start_run(
    command: str,
    source: object,
    out: PathLike,
    config: Config,
    overwrite: bool,
    options: RunOptions,
    model: tuple[Location, Analyser] | None = None,
) -> Iterator[Run]:
    """Read `source`: labelled, or as `model` reads it. A failure leaves `out` as it was."""
    if not model and command != "audit":
        config.input.require_labels(command)
    model_folder, analyser = model or (None, settings.build_analyser(config))
    options, others = options.prepare(source, out), analyser.other_columns
    slices = () if model else config.evaluate.slices
    located = options.locate_input(source, config.input, config.limits, not model, others, slices)
    is_exported = config.output.format != "parquet"
    if is_exported and command == "predict":
        located = replace(located, options=replace(located.options, keeps_json_text=True))
    elif is_exported:
        warning = f"output.format is for predict. The tables of {command} are Parquet."
        located = replace(located, warnings=(*located.warnings, warning))
    with open_run(command, located, out, overwrite, options, model_folder) as opened:
        corpus = read_corpus(opened.context, located, config.limits.classes)
        publish = partial(opened.publish, corpus)
        yield Run(opened.context, config, analyser, corpus, opened.out, publish)


@contextmanager
def open_run(
    command: str,
    located: InputSource,
    out: PathLike,
    overwrite: bool,
    options: RunOptions,
    model_folder: Location | None = None,
) -> Iterator[OpenRun]:
    """Prepare `out`, and start the engine. A failure leaves `out` as it was."""
    choose_engine(options.engine, located)  # Refuses before anything is written.
    output = locate_output(options.engine, out)
    folder = RunFolder(output, overwrite, located.locations, model_folder)
    try:
        with open_context(options, located, output, folder.scratch, folder.results) as context:

            def publish(corpus: Corpus, results: StepResults) -> None:
                manifest = finish_run(context, command, located.description, results)
                if context.table_prefix:
                    manifest["catalog_run"] = run = catalog.name_of_run(output, manifest, corpus)
                    catalog.save_tables(context, run)
                folder.publish(manifest)

            yield OpenRun(context, str(output), publish)
    except BaseException as error:
        folder.discard(error)
        raise


@contextmanager
def open_context(
    options: RunOptions,
    source: InputSource | None,
    output: Location,
    default_scratch: Location,
    results: Location,
) -> Iterator[RunContext]:
    """Start the engine, and stop it when the block ends. `output` is --out or --store."""
    log, engine = RunLog(), choose_engine(options.engine, source)
    inputs = source.locations if source else ()
    with options.scratch_folder(default_scratch, output, inputs) as scratch:
        with log.step("start", f"Starting the {engine} engine"), ThreadPoolExecutor(1) as meanwhile:
            if engine == "spark":  # Python would only wait while the JVM starts.
                meanwhile.map(import_module, _NEEDED_LATER)
            started = start_engine(engine, scratch, source, results, options.io)
        with closing(started):
            context = RunContext(started, results, log, options.tables)
            catalog.check_catalog(context)
            yield context
