"""Bring each fold's best terms to the driver, and at most a few times as many others."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from textclf_spark.core.arrays import Ints
from textclf_spark.corpus.fold_plan import Fold, FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts, joined
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError
from textclf_spark.selection.filters import Evidence, Selection, choose, rankings
from textclf_spark.selection.global_statistics import Gathered, gather, training_sets
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.training_sample import TrainingSample
from textclf_spark.selection.wrapper_search import refine


def select(
    plan: FoldPlan,
    buckets: TermBuckets,
    selections: Sequence[Selection],
    budget_mb: float,
    sample: TrainingSample | None = None,
) -> SelectedTerms:
    """`sample` is for the selections that counts alone cannot make."""
    filters = [selection.as_filter for selection in selections]
    evidence, gathered = gather(plan, buckets, filters, sample)

    def choose_from(lists: CheckpointReader) -> SelectedTerms:
        _check_budget(_need(plan, filters, lists), budget_mb)
        selected = lists.num_rows and SelectedTerms.choose(
            plan, filters, _fetched(plan, lists), evidence
        )
        if not (selected and len(selected.counts)):
            raise InputError(_why_none(selections))
        return selected

    def shortlists(asked: Sequence[Selection]) -> CheckpointReader:
        lists = buckets.tables.map_partitions(partial(_shortlists, plan, asked, gathered))
        return lists.checkpoint().reader

    whole = buckets.tables.reader if isinstance(buckets.tables, Checkpoint) else None
    if whole and _mostly_wanted(whole, filters) and _need(plan, filters, whole) <= budget_mb * 1e6:
        selected = choose_from(whole)
    else:
        shares = [selection.share(buckets.count) for selection in filters]
        selected = choose_from(shortlists(shares))
        if _share_ran_out(selected, shares, buckets.count, evidence):
            selected = choose_from(shortlists(filters))
    return refine(sample, selected, selections) if sample else selected


def _mostly_wanted(counts: CheckpointReader, selections: Sequence[Selection]) -> bool:
    """Whether shortlists would spare the driver too little to pay for their own pass."""
    return any(
        counts.num_rows <= 3 * selection.k if selection.k else selection.significance == 1
        for selection in selections
    )


def _share_ran_out(
    selected: SelectedTerms, shares: Sequence[Selection], buckets: int, evidence: Evidence
) -> bool:
    """Whether some bucket's whole share was chosen, so that it may have held back better terms."""
    bucket, plan = selected.counts.buckets(buckets), selected.plan

    def tops(fold: Fold, selection: Selection) -> list[Ints]:
        if not selection.per_class:
            return selected.columns(fold, selection)
        ranked = rankings(selected.counts, plan.layout, fold.train, [selection], evidence)
        return [top for (problem,) in ranked for top in problem]

    return any(
        np.bincount(bucket[columns]).max(initial=0) >= share.k
        for selection, share in zip(selected.selections, shares, strict=True)
        if share.k is not None and share.k != selection.k
        for fold in plan.folds
        for columns in tops(fold, selection)
    )


def _need(plan: FoldPlan, selections: Sequence[Selection], lists: CheckpointReader) -> int:
    """The bytes of these counts, and of each fold's choice among them."""
    each = len(plan.classes) // plan.layout.problems
    most = [(s.k or lists.num_rows) * (each if s.per_class else 1) for s in selections]
    chosen = sum(min(terms, lists.num_rows) for terms in most)
    return int(lists.sizes.sum()) + 4 * chosen * len(plan.folds) * plan.layout.problems


def _fetched(plan: FoldPlan, lists: CheckpointReader) -> Counts:
    return Counts.from_table(joined(lists.read()).sort_by("term"), plan.layout.docs.size)


def _why_none(selections: Sequence[Selection]) -> str:
    first = min(selections, key=lambda selection: selection.min_df)
    limits = {
        f"passes select.significance = {first.significance:g}": first.significance < 1,
        f"is within features.max_df = {first.max_df:g}": first.max_df != 1,
        "favours a class, as select.per_class asks": first.per_class,
    }
    common = f"No term occurs in {first.min_df} or more training documents"
    if any(limits.values()):
        return f"{' and '.join([common, *filter(limits.get, limits)])}. Loosen those settings."
    return f"{common}. Lower features.min_df, or check input.text and features.drop."


def _check_budget(size: int, budget_mb: float) -> None:
    if size > budget_mb * 1e6:
        raise InputError(
            f"The selected terms need {size / 1e6:,.2f} MB on the driver, and limits.vocabulary_mb "
            f"is {budget_mb:g}. Lower select.k, raise features.min_df, or raise that limit."
        )


def _shortlists(
    plan: FoldPlan, selections: Sequence[Selection], gathered: Gathered, tables: Tables
) -> Tables:
    """Of each bucket, the terms that some selection chooses on some training set."""
    evidence = gathered.open()
    for table in tables:
        counts = Counts.from_table(table, plan.layout.docs.size)
        wanted = np.zeros(len(counts), bool)
        for parts in training_sets(plan):
            for chosen in choose(counts, plan.layout, parts, selections, evidence):
                wanted[np.concatenate(chosen)] = True
        if wanted.any():
            yield counts.take(np.flatnonzero(wanted)).to_table()
