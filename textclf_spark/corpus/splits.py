"""The ways to split a corpus into folds. Each turns `LabelCounts` into a `FoldPlan`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.corpus import fold_assignment
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.errors import InputError

MAX_FOLDS = 1000


def k_fold(counts: LabelCounts, folds: int, repeats: int, holdout: float, seed: int) -> FoldPlan:
    """Plan repeated stratified k-fold. With 0 folds, there is only the final model."""
    bins = counts.matrix()
    training: Ints = np.arange(len(counts.keys))
    if holdout:
        side = fold_assignment.stratified(bins, np.array([1 - holdout, holdout]), seed)
        training = _training_keys(side == 0, holdout)
    if len(training) < folds:
        raise InputError(
            f"Cannot make {folds} folds from {len(training)} distinct training documents or groups "
            "(copies of a text share a fold). Lower evaluate.folds, or add documents."
        )
    parts = np.full((repeats if folds else 1, len(counts.keys)), TEST)
    parts[:, training] = 0
    cv_folds: list[Fold] = []
    for repeat in range(repeats if folds else 0):
        part = fold_assignment.stratified(bins[training], np.full(folds, 1 / folds), seed + repeat)
        parts[repeat, training] = repeat * folds + part
        numbers = range(repeat * folds, (repeat + 1) * folds)
        cv_folds += [replace(fold, repeat=repeat) for fold in _hold_out_each(numbers, numbers)]
    return FoldPlan.of(counts, parts, cv_folds)


def predefined(counts: LabelCounts) -> FoldPlan:
    """Plan the folds of `input.fold`. Integer names are kept, and others numbered in order."""
    names = counts.keys.to_pylist()
    if not 2 <= len(names) <= MAX_FOLDS:
        raise InputError(
            f"input.fold has {len(names):,} distinct value(s) among training rows. "
            f"It needs from 2 to {MAX_FOLDS:,}."
        )
    numbered = all(re.fullmatch("0|-?[1-9][0-9]{0,8}", name) for name in names)
    numbers = [int(name) for name in names] if numbered else range(len(names))
    folds = sorted(_hold_out_each(range(len(names)), numbers), key=lambda fold: fold.number or 0)
    return FoldPlan.of(counts, np.arange(len(names))[None], folds)


def validation(counts: LabelCounts) -> FoldPlan:
    """Plan one fold, which holds out the validation split. The final model trains on it too."""
    if len(counts.keys) < 2:
        raise InputError("input.split marks rows as validation, but none as train.")
    return FoldPlan.of(counts, np.array([[0, 1]]), [Fold("cv", 0, (0,), 1)])


def forward(counts: LabelCounts, folds: int, holdout: float) -> FoldPlan:
    """Plan forward validation: of folds + 1 periods, fold i trains on 0..i and holds out i + 1."""
    sizes = _key_sizes(counts)
    training: Ints = np.arange(len(sizes))
    if holdout:
        training = _training_keys(~_is_latest(sizes, holdout), holdout)
    if len(training) <= folds:
        raise InputError(
            f"Forward validation with {folds} folds needs {folds + 1} distinct times, and "
            f"input.time has {len(training)}. Lower evaluate.folds."
        )
    parts = np.full((1, len(sizes)), TEST)
    parts[0, training] = fold_assignment.consecutive(sizes[training], folds + 1)
    cv_folds = [Fold("cv", i, tuple(range(i + 1)), i + 1) for i in range(folds)]
    return FoldPlan.of(counts, parts, cv_folds)


def split_in_two(counts: LabelCounts, share: float, seed: int, by_time: bool) -> FoldPlan:
    """Plan two parts and no folds. Part 1 is about `share` of the documents, and may be empty."""
    if by_time:
        in_second = _is_latest(_key_sizes(counts), share)
    else:
        shares = np.array([1 - share, share])
        in_second = fold_assignment.stratified(counts.matrix(), shares, seed) == 1
    return FoldPlan.of(counts, (in_second & ~in_second.all()).astype(int)[None], [])


def with_learning_curve(plan: FoldPlan) -> FoldPlan:
    """Add folds that train on only the latest 1, 2, 4... of each fold's training parts."""
    curve_folds = []
    for fold in plan.first_repeat:
        order = tuple(sorted(fold.train, key=lambda part: (part < fold.held_out, part)))
        for power in range((len(order) - 1).bit_length()):
            curve_folds.append(replace(fold, split="learning", train=order[-(2**power) :]))
    return replace(plan, folds=(*plan.folds[:-1], *curve_folds, plan.final))


def _key_sizes(counts: LabelCounts) -> Ints:
    """Count the training documents of each key."""
    return np.asarray(counts.matrix()[:, counts.mode.document_columns].sum(axis=1))


def _is_latest(sizes: Ints, share: float) -> Bools:
    """Mark the keys, in time order, whose midpoint is in the last `share` of the documents."""
    return np.asarray(np.cumsum(sizes) - sizes / 2 >= (1 - share) * sizes.sum())


def _hold_out_each(parts: Sequence[int], numbers: Sequence[int]) -> list[Fold]:
    return [
        Fold("cv", number, tuple(part for part in parts if part != held_out), held_out)
        for held_out, number in zip(parts, numbers, strict=True)
    ]


def _training_keys(is_training: Bools, holdout: float) -> Ints:
    if is_training.all() or not is_training.any():
        raise InputError(
            f"evaluate.holdout = {holdout} leaves no documents on one side. "
            "Change it, or add documents."
        )
    return np.flatnonzero(is_training)
