"""Held-out scores as tables, so that later passes need not fit and score again."""

from collections.abc import Iterable, Iterator
from itertools import groupby

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import flat_values
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.evaluation.held_out import CandidatesByFold, HeldOut, HeldOutScores, baseline
from textclf_spark.evaluation.results import BASELINE


def size(plan: FoldPlan, work: CandidatesByFold) -> int:
    """The bytes that these scores take."""
    problems, answers = plan.mode.score_shape(len(plan.classes))
    width = problems * answers + problems + 1  # The fields of `Scores`.
    return 8 * width * sum(plan.held_size(fold) * len(own) for fold, own in work.items())


def tables(pieces: Iterable[HeldOutScores]) -> Iterator[pa.Table]:
    """The documents of each `HeldOut`, with a column for each candidate."""
    for fold, own in groupby(pieces, lambda piece: piece.held.fold):
        found: dict[HeldOut, pa.Table] = {}
        for held, candidate, scored in own:
            if held not in found:
                position = pa.repeat(held.plan.folds.index(fold), len(held.docs))
                found[held] = held.docs.append_column("held_by", position)
            rows = [scored.scores.reshape(len(held.docs), -1), scored.length, scored.known_terms]
            values = np.column_stack(rows)
            column = pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
            found[held] = found[held].append_column(f"settled_{candidate}", column)
        yield from found.values()


def pieces(plan: FoldPlan, work: CandidatesByFold, table: pa.Table) -> Iterator[HeldOutScores]:
    held = HeldOut(plan, plan.folds[table["held_by"][0].as_py()], table)
    problems = plan.layout.problems
    for candidate in work.get(held.fold, ()):
        if candidate == BASELINE:
            yield baseline(held)
            continue
        values = flat_values(table[f"settled_{candidate}"]).reshape(len(table), -1)
        scores, length, known = np.split(values, [-1 - problems, -1], axis=1)
        scores = scores.reshape(len(table), problems, -1)
        yield HeldOutScores(held, candidate, Scores(scores, length, known[:, 0].astype(int)))
