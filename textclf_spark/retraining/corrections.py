"""Find the stored rows that a batch corrects, and test the corrections before they are applied."""

from collections import Counter
from collections.abc import Sequence
from functools import partial, reduce

import pyarrow as pa

from textclf_spark.core.arrays import Bools
from textclf_spark.core.significance import LEVEL, mcnemar
from textclf_spark.core.text import pluralise
from textclf_spark.corpus.documents import TEXT_PREFIXES
from textclf_spark.corpus.label_modes import mode_of
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.errors import listed
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import (
    holding_out,
    joins,
    rebuilding,
    relabelling,
    revisions,
)
from textclf_spark.retraining import summed_counts as summed
from textclf_spark.retraining.count_arithmetic import Sizes
from textclf_spark.retraining.gate import Gate
from textclf_spark.retraining.labelled_predictions import (
    LabelledPredictions,
    has_label_in,
    list_labels,
)
from textclf_spark.retraining.relabelling import NEW_LABEL
from textclf_spark.retraining.revisions import Revision
from textclf_spark.retraining.untestable import MIN_DOCUMENTS
from textclf_spark.retraining.update import StoreUpdate, narrowed_settings

_MAX_SAMPLE = 2000
_NEARLY_ALL = 0.9


def revise(update: StoreUpdate, name: str, corrections: Dataset) -> Revision:
    """Join a batch's rows with their corrections."""
    batch = update.state.batches[name]
    with update.context.step("revise", f"Finding the corrected rows of {listed([name])}"):
        sides = {"rows": revisions.read_rows(update, batch), "corrections": corrections}
        marked = [
            rows.map_partitions(partial(map, partial(joins.on_side, side))).checkpoint()
            for side, rows in sides.items()
        ]
        rows = joins.join(marked[0].union(marked[1]), relabelling.with_corrected_labels)
        return Revision(name, batch, rows.checkpoint(TEXT_PREFIXES))


def check(gate: Gate, revised: Sequence[Revision]) -> None:
    """Fail if a model that has not learned the corrected documents prefers their old labels.

    The current model cannot judge: it has learned the old labels, right or wrong.
    """
    update, window = gate.update, gate.update.state.current_version.batches
    revised = [revision for revision in revised if revision.name in window]
    parts = [
        r.changed_rows.map_partitions(relabelling.comparable_training_rows).checkpoint()
        for r in revised
    ]
    if not (total := sum(part.num_rows for part in parts)):
        return
    changed = reduce(Checkpoint.union, parts)
    size = holding_out.fitting_size(_MAX_SAMPLE, changed.nbytes / total)
    sample = holding_out.sample(changed, size, total)
    assert sample is not None
    known, label_names = gate.current.classes, list_labels(sample[NEW_LABEL], gate.current.classes)
    is_new = has_label_in(sample[NEW_LABEL], label_names[len(known) :])
    sizes = summed.batch_sizes(update, [revision.name for revision in revised])
    if problem := _renaming(sample, is_new, total, sizes, label_names[len(known) :]):
        gate.fail(problem)
    sample = _at_most_half(sample.filter(~is_new), summed.batch_sizes(update, window))
    if len(sample) and (judge := _fit_without(gate, window, sample)):
        _compare_labels(gate, LabelledPredictions.predict(judge, sample), sample)


def _renaming(
    sample: pa.Table, is_new: Bools, total: int, sizes: Sizes, new_labels: list[str]
) -> str | None:
    """Return a reason if corrections to new classes do more than split one off an old class."""
    if is_new.sum() < MIN_DOCUMENTS:
        return None
    moved = Counter(mode_of(sample["label"]).flatten(sample["label"].filter(is_new)).to_pylist())
    scale = total / len(sample)
    emptied = any(scale * count >= _NEARLY_ALL * sizes.classes[c] for c, count in moved.items())
    single = not mode_of(sample["label"]).multilabel
    if not ((emptied and single) or (len(new_labels) > 1 and is_new.mean() > 0.5)):
        return None
    return (
        f"The corrections cannot be tested: they move documents of {listed(sorted(moved), 4)} to "
        f"labels that the store lacks ({listed(new_labels, 4)}). Were the labels exported as "
        "codes, or from the wrong column? To rename a class, set input.label_map."
    )


def _at_most_half(sample: pa.Table, sizes: Sizes) -> pa.Table:
    """Trim a sample so that a model can learn every class from the rest."""
    taken = Counter[str]()
    rows: list[int] = []
    for row, cell in enumerate(sample["label"].to_pylist()):
        labels = cell if isinstance(cell, list) else [cell]
        has_room = all(2 * (taken[label] + 1) <= sizes.classes[label] for label in labels)
        if has_room and 2 * (len(rows) + 1) <= sizes.documents:
            taken.update(labels)
            rows.append(row)
    return sample.take(pa.array(rows, pa.int64()))


def _fit_without(gate: Gate, window: Sequence[str], sample: pa.Table) -> Predictor | None:
    update, current = gate.update, gate.current
    config, fold = narrowed_settings(update.state), summed.HISTORY_WITHOUT_SAMPLE
    if not rebuilding.counts_suffice(current, config):
        return rebuilding.train_without(update, config, update.read_rows(window), sample)
    sums = summed.sum_counts(update, current, window, sample=sample)
    return summed.fit_fold(
        sums.select(update, current, config, [fold]), fold, current, current.rule
    )


def _compare_labels(gate: Gate, predictions: LabelledPredictions, sample: pa.Table) -> None:
    """Run a sign test of whether the predictions are nearer to the old labels than to the new."""
    old, new = (predictions.differences(sample[name]) for name in ("label", NEW_LABEL))
    answered = predictions.scored.known_terms > 0
    for_old, for_new = int((old < new)[answered].sum()), int((new < old)[answered].sum())
    tolerated = gate.config.retrain.label_tolerance * (for_old + for_new)
    failed = for_old - for_new > tolerated and mcnemar(for_old, for_new, tails=1) < LEVEL
    statistics = {"documents": len(sample), "for_old": for_old, "for_new": for_new}
    gate.statistics["corrections"] = statistics | {"failed": failed}
    summary = (
        f"Of {pluralise(len(sample), 'corrected document')}, a model trained without them sides "
        f"with the new label on {for_new:,} and with the old one on {for_old:,}."
    )
    if failed:
        gate.fail(f"{summary} This looks like a copy with wrong labels: check the labels.")
    else:
        gate.reasons.append(summary)
