"""Check that a batch fits its store, write its rows, and split it in two for the gate."""

from typing import NamedTuple

from textclf_spark.commands.training import LearningTask, prepare_task
from textclf_spark.config import Config
from textclf_spark.corpus import splits
from textclf_spark.corpus.documents import Corpus, check_class_count
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.cell_values import check_labels
from textclf_spark.formats.input_source import InputSource
from textclf_spark.retraining import stored_rows
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage.location import Location
from textclf_spark.storage.store import edits
from textclf_spark.storage.store.state import State, StoredBatch


class NewBatch(NamedTuple):
    name: str
    task: LearningTask
    gate_plan: FoldPlan  # two parts: what the challenger learns from, and what is held out


def check_name(name: object) -> None:
    if not (isinstance(name, str) and name.strip() and name.isprintable()):
        raise InputError(f"--batch is {listed([name])}. Give a name, such as the batch's date.")


def stored_columns(located: InputSource, store: Location, state: State | None) -> dict[str, str]:
    """Return the input's columns to store, as role: name. Refuse input that does not fit."""
    for location in located.locations:
        if store.contains(location) or location.contains(store):
            raise InputError(f"The store {store} overlaps {location}. Keep the input elsewhere.")
    stored = [
        c for c in located.options.clean_columns if c.setting not in ("input.id", "input.keep")
    ]
    columns = {column.role: column.name for column in stored}
    if state and columns.keys() != state.columns.keys():
        role = min(columns.keys() ^ state.columns.keys()).partition("_")[0]
        raise InputError(
            f"input.{role} does not match the store, whose rows have "
            f"{listed(state.columns.values())}. Every batch needs a column for each, and no more."
        )
    return columns


def check_mode(corpus: Corpus, state: State) -> None:
    if corpus.mode.multilabel != state.multilabel:
        raise InputError("This batch has lists of labels, and the store has one label for each.")


def store_batch(
    update: StoreUpdate, name: str, digest: str, corpus: Corpus, config: Config, analyser: Analyser
) -> NewBatch:
    """Write the batch's rows, add it to the state, and choose its held-out documents."""
    context, state = update.context, update.state
    folder = update.change.folder_name("rows", name)
    with context.step("store", "Storing the rows"):
        optional = stored_rows.write(corpus, update.schema, update.change.store / folder)
    task = prepare_task(context, corpus, config, analyser)
    counts = task.label_counts
    by_time = bool(config.input.time) and "validation" not in counts.splits
    gate_plan = splits.split_in_two(counts, config.retrain.holdout, config.evaluate.seed, by_time)
    earlier = state.current_version.batches if state.versions else []
    labels = {*gate_plan.classes, *update.labels(earlier)}
    check_class_count(labels, config.limits.classes)
    if not config.input.exact_labels:
        check_labels(sorted(labels))
    sizes = gate_plan.layout.class_sizes(gate_plan.final.train).tolist()
    classes = dict(zip(gate_plan.classes, sizes, strict=True))
    documents, rows = sum(counts.splits.values()), update.change.record_table(folder)
    batch = StoredBatch(digest, documents, gate_plan.size, classes, rows, optional_columns=optional)
    update.state = edits.put_batch(state, name, batch)
    return NewBatch(name, task, gate_plan)
