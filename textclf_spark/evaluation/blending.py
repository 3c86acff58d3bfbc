"""Fit a blend's weights for each fold, on a bounded sample of its members' held-out scores."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby

import numpy as np
import pyarrow as pa

from textclf_spark.classifiers.scores import Scores
from textclf_spark.core.arrays import Bools, flat_values
from textclf_spark.core.tables import table_from_rows
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.fold_plan import Fold, FoldPlan
from textclf_spark.decision import cross_fitting
from textclf_spark.decision.cross_fitting import N_SPLITS
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.blocks import ScoringSpec
from textclf_spark.evaluation.held_out import HeldOut, WeightsByFold
from textclf_spark.evaluation.vectorised import VectorisedCorpus
from textclf_spark.model.blend_weights import BlendWeights, scale_by_length
from textclf_spark.model.grid import Candidate

_TYPES = {"candidate": pa.string(), "member": pa.string(), "weight": pa.float64()}


def fit_blend_weights(vectorised: VectorisedCorpus, members: Sequence[int]) -> WeightsByFold:
    """Return each fold's weights. The members must have been fitted on the first repeat's folds."""
    plan = vectorised.spec.plan
    n_problems, n_answers = plan.mode.score_shape(len(plan.classes))
    size, sample = cross_fitting.sample_size(len(members) * len(plan.classes)), None
    if n_held_out := sum(map(plan.held_out_size, plan.first_repeat)):
        draw = partial(_sample_scores, vectorised.spec, members, 1.2 * size / n_held_out)
        sample = vectorised.blocks.aggregate(draw, partial(cross_fitting.truncate_sample, size))
    if sample is None:
        return dict.fromkeys(plan.folds, (BlendWeights([1.0] * len(members)),))
    scores = flat_values(sample["scores"]).reshape(len(sample), n_problems, len(members), n_answers)
    truth = flat_values(sample["truth"]).reshape(len(sample), -1)[:, :n_problems].astype(int)

    def fit(rows: Bools) -> BlendWeights:
        by_problem = scores[rows].reshape(-1, len(members), n_answers)
        return BlendWeights.fit(by_problem, truth[rows].ravel(), plan.mode.multilabel)

    return {fold: tuple(map(fit, _rows_to_fit_on(plan, fold, sample))) for fold in plan.folds}


def _rows_to_fit_on(plan: FoldPlan, fold: Fold, sample: pa.Table) -> Iterator[Bools]:
    """Yield a mask of the sample for each of a fold's sets of weights: one, as a rule."""
    part = sample[f"part_{fold.repeat}"].to_numpy()
    in_training = np.isin(part, fold.train)
    if in_training.any() or fold == plan.final:
        yield in_training
        return
    # No fold scored the documents that train for a validation split, or for the first period.
    # Each split of the held-out documents then gets its weights from the other splits.
    split = sample["identity"].to_numpy() % N_SPLITS
    yield from ((part == fold.held_out) & (split != number) for number in range(N_SPLITS))


def _sample_scores(
    spec: ScoringSpec, members: Sequence[int], fraction: float, blocks: Tables
) -> Tables:
    """Yield the members' scaled scores of a random `fraction` of documents, with their parts."""
    to_score = dict.fromkeys(spec.plan.first_repeat, members)
    scores = spec.score(to_score, label_counts.random_fraction(blocks, fraction))
    for _, of_fold in groupby(scores, lambda item: item.held_out.fold):
        by_documents: dict[HeldOut, dict[int, Scores]] = {}
        for held_out, member, scored in of_fold:
            scaled = scale_by_length(spec.grid[member], scored)
            by_documents.setdefault(held_out, {})[member] = scaled
        for held_out, by_member in by_documents.items():
            first, docs = by_member[members[0]], held_out.docs
            side_by_side = np.concatenate([by_member[m].scores for m in members], axis=2)
            table = cross_fitting.sample_table(
                Scores(side_by_side, first.length, first.known_terms),
                held_out.truth,
                label_counts.text_hash(docs),
                held_out.identity,
            )
            for repeat, part in enumerate(spec.plan.parts(docs)):
                table = table.append_column(f"part_{repeat}", pa.array(part))
            yield table


def weights_table(grid: Sequence[Candidate], final: Mapping[int, BlendWeights]) -> pa.Table:
    """Return the table `blend`, given the final model's weights by the blend's position."""
    rows = [
        (grid[position].name, member.name, weight)
        for position, fitted in final.items()
        for member, weight in zip(grid[position].members, fitted.weights, strict=True)
    ]
    return table_from_rows(rows, _TYPES)
