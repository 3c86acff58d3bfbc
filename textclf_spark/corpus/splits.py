"""The ways to split a corpus. Each turns a census into a plan."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.corpus import fold_assignment
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.corpus.label_counts import LabelCounts
from textclf_spark.errors import InputError

MOST_FOLDS = 1000


def k_fold(census: LabelCounts, folds: int, repeats: int, holdout: float, seed: int) -> FoldPlan:
    """Stratified. With no folds, there is only the final model."""
    bins = census.matrix()
    kept: Ints = np.arange(len(census.keys))
    if holdout:
        pile = fold_assignment.stratified(bins, np.array([1 - holdout, holdout]), seed)
        kept = _check_holdout(pile == 0, holdout)
    if len(kept) < folds:
        raise InputError(
            f"Cannot make {folds} folds from {len(kept)} distinct training documents or groups "
            "(copies of a text share a fold). Lower evaluate.folds, or add documents."
        )
    parts = np.full((repeats if folds else 1, len(census.keys)), TEST)
    parts[:, kept] = 0
    every: list[Fold] = []
    for repeat in range(repeats if folds else 0):
        pile = fold_assignment.stratified(bins[kept], np.full(folds, 1 / folds), seed + repeat)
        parts[repeat, kept] = repeat * folds + pile
        own = range(repeat * folds, (repeat + 1) * folds)
        every += [replace(fold, repeat=repeat) for fold in _each_held_out(own, own)]
    return FoldPlan.of(census, parts, every)


def given(census: LabelCounts) -> FoldPlan:
    """The user's own folds. Whole numbers keep their value; other names are numbered in order."""
    names = census.keys.to_pylist()
    if not 2 <= len(names) <= MOST_FOLDS:
        raise InputError(
            f"input.fold has {len(names):,} distinct value(s) among training rows. "
            f"It needs from 2 to {MOST_FOLDS:,}."
        )
    numbered = all(re.fullmatch("0|-?[1-9][0-9]{0,8}", name) for name in names)
    numbers = [int(name) for name in names] if numbered else range(len(names))
    folds = _each_held_out(range(len(names)), numbers)
    return FoldPlan.of(
        census, np.arange(len(names))[None], sorted(folds, key=lambda f: f.number or 0)
    )


def validation(census: LabelCounts) -> FoldPlan:
    """One fold: train on `train` and hold out `validation`. The final model learns from both."""
    if len(census.keys) < 2:
        raise InputError("input.split marks rows as validation, but none as train.")
    return FoldPlan.of(census, np.array([[0, 1]]), [Fold("cv", 0, (0,), 1)])


def forward(census: LabelCounts, folds: int, holdout: float) -> FoldPlan:
    """Cut time into folds + 1 periods. Each but the first is held out from all before it."""
    sizes = _sizes(census)
    kept: Ints = np.arange(len(sizes))
    if holdout:
        kept = _check_holdout(np.cumsum(sizes) - sizes / 2 < (1 - holdout) * sizes.sum(), holdout)
    if len(kept) <= folds:
        raise InputError(
            f"Forward validation with {folds} folds needs {folds + 1} distinct times, and "
            f"input.time has {len(kept)}. Lower evaluate.folds."
        )
    parts = np.full((1, len(sizes)), TEST)
    parts[0, kept] = fold_assignment.consecutive(sizes[kept], folds + 1)
    return FoldPlan.of(
        census, parts, [Fold("cv", i, tuple(range(i + 1)), i + 1) for i in range(folds)]
    )


def in_two(census: LabelCounts, share: float, seed: int, by_time: bool) -> FoldPlan:
    """No folds, but a part 1 with about this share: the latest, or stratified. It may be empty."""
    if by_time:
        sizes = _sizes(census)
        later = np.cumsum(sizes) - sizes / 2 >= (1 - share) * sizes.sum()
    else:
        later = fold_assignment.stratified(census.matrix(), np.array([1 - share, share]), seed) == 1
    return FoldPlan.of(census, (later & ~later.all()).astype(int)[None], [])


def with_learning_curve(plan: FoldPlan) -> FoldPlan:
    """Add folds that train on only the latest 1, 2, 4... of each fold's training parts."""
    smaller = [
        replace(fold, split="learning", train=order[-(2**power) :])
        for fold in plan.first_repeat
        for order in [tuple(sorted(fold.train, key=lambda part: (part < fold.held, part)))]
        for power in range((len(fold.train) - 1).bit_length())
    ]
    return replace(plan, folds=(*plan.folds[:-1], *smaller, plan.final))


def _sizes(census: LabelCounts) -> Ints:
    """Training documents by key."""
    return np.asarray(census.matrix()[:, census.mode.document_columns].sum(axis=1))


def _each_held_out(parts: Sequence[int], numbers: Sequence[int]) -> list[Fold]:
    return [
        Fold("cv", number, tuple(part for part in parts if part != held), held)
        for held, number in zip(parts, numbers, strict=True)
    ]


def _check_holdout(kept: Bools, holdout: float) -> Ints:
    if kept.all() or not kept.any():
        raise InputError(
            f"evaluate.holdout = {holdout} leaves no documents on one side. "
            "Change it, or add documents."
        )
    return np.flatnonzero(kept)
