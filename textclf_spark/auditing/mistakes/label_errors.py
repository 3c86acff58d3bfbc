"""Find the likely label errors: estimate how many there are, and flag that many mistakes.

Nothing here brings a row for each document, or for each mistake, to the driver.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.copies import join_labels
from textclf_spark.auditing.mistakes import confident_learning
from textclf_spark.core.arrays import Ints
from textclf_spark.core.tables import sum_by_key, tables_with_column
from textclf_spark.decision.rule import DecisionRule, Decisions
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import KeyedTables, Tables, hash_partition
from textclf_spark.evaluation.held_out import HeldOutScores
from textclf_spark.evaluation.winner import HeldOutWinner
from textclf_spark.model import prediction_table
from textclf_spark.model.grid import Candidate

# A calibration can be flat in places, where the classifier's score still orders mistakes.
WORST_FIRST = [("label_probability", "ascending"), ("score", "descending")]
WORST_FIRST += [(name, "ascending") for name in ("id", "label", "fingerprint")]
_ROWS_PER_TASK = 1_000_000


@dataclass(frozen=True)
class Mistakes:
    """The held-out documents whose predicted class, before any rejection, is not their label."""

    rows: Dataset
    """Has the columns that `find_label_errors` lists, but `rank`. It is on the driver if small."""
    label_errors: Checkpoint


def find_label_errors(winner: HeldOutWinner, columns: Sequence[str] = ()) -> Checkpoint:
    """Return every flagged document, on the run's engine. Its `num_rows` is their number.

    The columns are `id`, `fingerprint`, `label` (a list is joined), `predicted`, `probability`,
    `score`, `label_probability`, `split` (cv or test), `rank`, and these `columns` of the corpus.
    """
    return find_mistakes(winner, columns).label_errors


def find_mistakes(winner: HeldOutWinner, columns: Sequence[str] = ()) -> Mistakes:
    """Score the held-out documents once. The later passes read only the mistakes."""
    read = partial(_mistakes_and_right_answers, winner.candidate, winner.rules.final, columns)
    both = winner.map_decisions(read).checkpoint().on_driver_if_small()
    rows = both.map_partitions(partial(tables_with_column, "id"))
    right = both.aggregate(partial(tables_with_column, "documents"), sum_by_key)
    classes = confident_learning.RightAnswers.of(right, len(winner.plan.classes))
    judged = rows
    if not winner.plan.mode.multilabel:
        # A model that never recognises a class is no judge of which documents belong to it.
        recognised = pa.array(winner.plan.classes).filter(pa.array(classes.documents > 0))
        judged = rows.map_partitions(partial(_with_labels, recognised))
    wrong = judged.aggregate(partial(map, classes.count_mistakes), sum_by_key)
    flagged = _worst(judged, classes.estimate_label_errors(wrong) if wrong else 0)
    engine = winner.vectorised.corpus.engine
    if flagged.engine is not engine:
        flagged = engine.checkpoint_of(list(flagged.collect()))
    return Mistakes(rows, flagged)


def _mistakes_and_right_answers(
    candidate: Candidate,
    rule: DecisionRule,
    columns: Sequence[str],
    scores: HeldOutScores,
    decided: Decisions,
) -> Tables:
    """Yield the counts of the right answers, and then a row for each mistake."""
    held_out, chosen = scores.held_out, (np.arange(len(decided.chosen)), decided.chosen)
    plan, confidence = held_out.plan, np.exp(decided.log_p[chosen])
    has_class = plan.mode.indicator(held_out.truth, len(plan.classes))
    # With several labels, the most probable class is an answer only if it reaches its threshold.
    answered = decided.predicted[chosen] if plan.mode.multilabel else True
    right = answered & has_class[chosen]
    yield confident_learning.count_right_answers(decided.chosen[right], confidence[right])
    if not len(rows := np.flatnonzero(answered & ~has_class[chosen])):
        return
    decided = Decisions._make(field[rows] for field in decided)
    if plan.mode.multilabel:  # That the document indeed lacks the predicted class.
        label_probability = 1 - confidence[rows]
    else:
        label_probability = (np.exp(decided.log_p) * has_class[rows]).sum(axis=1)
    docs = held_out.docs.select(list(dict.fromkeys(["id", "fingerprint", "label", *columns])))
    docs = docs.take(rows)
    answers = prediction_table.table(
        candidate, rule, plan.classes, scores.scored.take(rows), decided
    )
    mistakes = {
        "label": join_labels(docs["label"]),
        "predicted": pa.array(plan.classes, pa.string()).take(decided.chosen),
        "probability": answers["probability"],
        "score": answers["score"],
        "label_probability": label_probability,
        "split": pa.repeat(held_out.fold.split, len(rows)),
        "chosen": decided.chosen,
        "confidence": confidence[rows],
    }
    yield pa.table({name: docs[name] for name in docs.column_names} | mistakes)


def _with_labels(labels: pa.Array, tables: Tables) -> Tables:
    return (rows.filter(pc.is_in(rows["label"], labels)) for rows in tables)


def _worst(mistakes: Dataset, count: int) -> Checkpoint:
    """Return the first `count` mistakes with their ranks, by a sort on ranges of a histogram."""
    histogram = mistakes.aggregate(partial(map, _count_by_bin), sum_by_key) if count else None
    if not histogram:
        return mistakes.engine.checkpoint_of([])
    bins, sizes = (column.to_numpy() for column in histogram.sort_by("bin").columns)
    before = sizes.cumsum() - sizes
    bins, before = bins[before < count], before[before < count]
    _, firsts = np.unique(before // _ROWS_PER_TASK, return_index=True)
    partition = partial(_partition_by_range, np.append(bins[firsts[1:]], bins[-1] + 1))
    rank = partial(_rank, before[firsts], count)
    return mistakes.shuffle(partition, rank, len(firsts)).checkpoint()


def _bin(mistakes: pa.Table) -> Ints:
    """Return the leading bits of `label_probability`, which sort as the number itself does."""
    return np.asarray(mistakes["label_probability"].to_numpy().astype("f4").view("i4") >> 14)


def _count_by_bin(mistakes: pa.Table) -> pa.Table:
    return pa.table({"bin": _bin(mistakes), "rows": np.ones(len(mistakes), np.int64)})


def _partition_by_range(ends: Ints, tables: Tables) -> KeyedTables:
    """Key each row by the first of `ends` that is above its bin. Later rows are dropped."""
    for rows in filter(len, tables):
        key = np.searchsorted(ends, _bin(rows), "right").astype(np.uint64)
        yield from ((k, t) for k, t in hash_partition(rows, key, len(ends) + 1) if k < len(ends))


def _rank(rows_before: Ints, count: int, key: int, tables: Tables) -> Tables:
    first = int(rows_before[key])
    rows = pa.concat_tables(tables).drop_columns(["chosen", "confidence"])
    rows = rows.sort_by(WORST_FIRST).slice(0, count - first)
    yield rows.append_column("rank", pa.array(first + 1 + np.arange(len(rows)), pa.int32()))
