"""Select each fold's top k terms, exactly, from counts that are spread over buckets.

A small vocabulary goes to the driver whole. Otherwise each bucket sends only a shortlist of its
best terms, so the driver reads a few times k terms. Both routes give the same result.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from textclf_spark.core.arrays import Ints
from textclf_spark.corpus.fold_plan import Fold, FoldPlan
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.counting.counts import Counts, concat_count_tables
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.engine.partitioning import Tables
from textclf_spark.errors import InputError
from textclf_spark.selection.filters import GlobalStatistics, Selection, top_terms
from textclf_spark.selection.global_statistics import TaskStatistics, precompute, training_sets
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.training_sample import TrainingSample
from textclf_spark.selection.wrapper_search import run_wrappers


def select(
    plan: FoldPlan,
    buckets: TermBuckets,
    selections: Sequence[Selection],
    budget_mb: float,
    sample: TrainingSample | None = None,
) -> SelectedTerms:
    """Make every selection on every fold. Wrappers and term strength need `sample`."""
    filters = [selection.as_filter for selection in selections]
    statistics, handle = precompute(plan, buckets, filters, sample)

    def select_from(counts: CheckpointReader) -> SelectedTerms:
        if (size := _driver_bytes(plan, filters, counts)) > budget_mb * 1e6:
            raise InputError(
                f"The selected terms need {size / 1e6:,.2f} MB on the driver, and "
                f"limits.vocabulary_mb is {budget_mb:g}. Lower select.k, raise features.min_df, "
                "or raise that limit."
            )
        if counts.num_rows:
            selected = SelectedTerms.select(plan, filters, _read_counts(plan, counts), statistics)
            if len(selected.counts):
                return selected
        raise InputError(_no_terms_message(selections))

    def shortlist(quotas: Sequence[Selection]) -> CheckpointReader:
        task = partial(_shortlist_buckets, plan, quotas, handle)
        return buckets.tables.map_partitions(task).checkpoint().reader

    whole = buckets.tables.reader if isinstance(buckets.tables, Checkpoint) else None
    fits_driver = whole and _driver_bytes(plan, filters, whole) <= budget_mb * 1e6
    if whole and fits_driver and _keeps_most_terms(whole, filters):
        selected = select_from(whole)
    else:
        quotas = [selection.with_bucket_quota(buckets.count) for selection in filters]
        selected = select_from(shortlist(quotas))
        if _any_quota_reached(selected, quotas, buckets.count, statistics):
            selected = select_from(shortlist(filters))
    return run_wrappers(sample, selected, selections) if sample else selected


def _keeps_most_terms(counts: CheckpointReader, selections: Sequence[Selection]) -> bool:
    """Return whether shortlists would spare the driver too little to pay for their extra pass."""
    return any(counts.num_rows <= 3 * s.k if s.k else s.significance == 1 for s in selections)


def _any_quota_reached(
    selected: SelectedTerms, quotas: Sequence[Selection], buckets: int, statistics: GlobalStatistics
) -> bool:
    """Return whether a bucket's whole quota was selected, so that it may have more good terms."""
    bucket_of_term, plan = selected.counts.buckets(buckets), selected.plan

    def top_lists(fold: Fold, selection: Selection) -> list[Ints]:
        if not selection.per_class:
            return selected.columns(fold, selection)
        problems = top_terms(selected.counts, plan.layout, fold.train, [selection], statistics)
        return [top for problem in problems for top in problem]

    return any(
        np.bincount(bucket_of_term[columns]).max(initial=0) >= quota.k
        for selection, quota in zip(selected.selections, quotas, strict=True)
        if quota.k is not None and quota.k != selection.k
        for fold in plan.folds
        for columns in top_lists(fold, selection)
    )


def _driver_bytes(plan: FoldPlan, selections: Sequence[Selection], counts: CheckpointReader) -> int:
    """Estimate the memory for these counts, and for each fold's int32 lists of selected rows."""
    classes = len(plan.classes) // plan.layout.n_problems
    max_terms = [(s.k or counts.num_rows) * (classes if s.per_class else 1) for s in selections]
    n_selected = sum(min(terms, counts.num_rows) for terms in max_terms)
    return int(counts.sizes.sum()) + 4 * n_selected * len(plan.folds) * plan.layout.n_problems


def _read_counts(plan: FoldPlan, counts: CheckpointReader) -> Counts:
    return Counts.from_table(
        concat_count_tables(counts.read()).sort_by("term"), plan.layout.docs.size
    )


def _no_terms_message(selections: Sequence[Selection]) -> str:
    loosest = min(selections, key=lambda selection: selection.min_df)
    limits = {
        f"passes select.significance = {loosest.significance:g}": loosest.significance < 1,
        f"is within features.max_df = {loosest.max_df:g}": loosest.max_df != 1,
        "favours a class, as select.per_class asks": loosest.per_class,
    }
    cause = f"No term occurs in {loosest.min_df} or more training documents"
    if active := [limit for limit, is_set in limits.items() if is_set]:
        return f"{' and '.join([cause, *active])}. Loosen those settings."
    return f"{cause}. Lower features.min_df, or check input.text and features.drop."


def _shortlist_buckets(
    plan: FoldPlan, selections: Sequence[Selection], handle: TaskStatistics, tables: Tables
) -> Tables:
    """Yield each bucket's counts of the terms that some selection keeps on some training set."""
    statistics = handle.load()
    for table in tables:
        counts = Counts.from_table(table, plan.layout.docs.size)
        shortlisted = np.zeros(len(counts), bool)
        for parts in training_sets(plan):
            for tops in top_terms(counts, plan.layout, parts, selections, statistics):
                shortlisted[np.concatenate(tops)] = True
        if shortlisted.any():
            yield counts.take(np.flatnonzero(shortlisted)).to_table()
