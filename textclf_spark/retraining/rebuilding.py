"""Train from rows, as `train` does: for a new store, and wherever counts are not enough."""

from functools import partial
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.commands.manifest import StepResults
from textclf_spark.commands.training import prepare_task, train_best, train_only_candidate
from textclf_spark.config import Config, recorded
from textclf_spark.config.sections import Decision
from textclf_spark.core.arrays import as_array
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.sampling import bottom_k
from textclf_spark.corpus.documents import Corpus
from textclf_spark.corpus.steps import can_make_folds, require_two_classes
from textclf_spark.drift import measures
from textclf_spark.engine.partitioning import reduce_tables
from textclf_spark.evaluation.steps import read_confusion
from textclf_spark.model.predictor import Predictor
from textclf_spark.report.run import Scan
from textclf_spark.retraining import gate_statistics, holding_out
from textclf_spark.retraining.update import (
    StoreUpdate,
    analyser_digest,
    narrowed_settings,
    store_analyser,
)
from textclf_spark.storage.location import Location

_MARGIN_SAMPLE = 20_000


class NewModel(NamedTuple):
    """A model saved in the next version's folder, with the baselines for checking later batches."""

    predictor: Predictor
    errors: gate_statistics.ErrorCounts
    low_margin: float | None
    results: StepResults


def rebuild_reason(update: StoreUpdate, current: Predictor, config: Config) -> str | None:
    """Return why a model must be trained from rows, or None if summed counts suffice."""
    if changed := recorded.changed_settings(narrowed_settings(update.state), config):
        return f"settings changed ({', '.join(changed)})"
    if not counts_suffice(current, config):
        return f"counts alone do not give {current.candidate.name}"
    if analyser_digest(store_analyser(update.state, config)) != analyser_digest(current.analyser):
        return "the text columns or a list of words changed"
    return None


def counts_suffice(model: Predictor, config: Config) -> bool:
    return model.candidate.needs_only_counts and not config.features.topics


def rebuild(
    update: StoreUpdate, config: Config, corpus: Corpus, counts_to: Location | None = None
) -> NewModel:
    """Train on a corpus. Even a single candidate is evaluated if it can be, for its error rate."""
    context = update.context
    analyser = store_analyser(update.state, config)
    task = prepare_task(context, corpus, config, analyser)
    require_two_classes(task.label_counts)
    if len(task.grid) == 1 and not can_make_folds(task.label_counts, config):
        results = train_only_candidate(context, task, counts_to)
        return NewModel(update.load_model(context.results), {}, None, results)
    results = train_best(context, task, counts_to)
    predictor = update.load_model(context.results)
    confusion = read_confusion(context.results, predictor.candidate, config)
    errors = gate_statistics.count_errors(confusion.filter(pc.field("split") == "cv"), corpus.mode)
    # Only where the score is a log posterior does the table give the margins.
    has_margins = predictor.candidate.kind.posterior
    low_margin = _sample_low_margin(context.results / "predictions") if has_margins else None
    return NewModel(predictor, errors, low_margin, results)


def train_challenger(update: StoreUpdate, config: Config, corpus: Corpus) -> Predictor | None:
    """Train the only candidate in a scratch folder. Return None if there are too few classes."""
    context = update.in_scratch()
    analyser = store_analyser(update.state, config)
    task = prepare_task(context, corpus, config, analyser)
    classes = task.label_counts.training["label"].unique().drop_null()
    if len(classes) < corpus.mode.min_classes:
        return None
    train_only_candidate(context, task)
    return update.load_model(context.results)


def train_without(
    update: StoreUpdate, config: Config, corpus: Corpus, left_out: pa.Table
) -> Predictor | None:
    """Train a model that can score `left_out` fairly. Its decision rule is not fitted."""
    config = config.model_copy(update={"decision": Decision(calibrate=False)})
    rest = holding_out.without_copies(corpus, left_out)
    return train_challenger(update, config, rest) if rest.docs.num_rows else None


def _sample_low_margin(predictions: Location) -> float | None:
    """Estimate the low margin from a bounded sample of the out-of-fold predictions."""

    def margins(rows: Any) -> pa.Table:
        margin = measures.margins(rows["score"].to_numpy(), rows["known_terms"].to_numpy())
        draw = hash_strings(as_array(rows["id"].cast(pa.string())))
        return pa.table({"draw": draw, "margin": margin})

    tables = map(margins, Scan(predictions).batches("id", "score", "known_terms"))
    sample = next(reduce_tables(tables, partial(bottom_k, _MARGIN_SAMPLE, ["draw", "margin"])))
    return measures.low_margin(sample["margin"].to_numpy())
