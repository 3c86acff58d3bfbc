"""Run the wrappers' searches as tasks: one for each training set, problem and selection."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.core import arrays
from textclf_spark.core.hashing import mix
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import texts
from textclf_spark.corpus.fold_plan import FoldPlan
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.partitioning import KeyedTables, Tables
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.selection.filters import Parts, Selection
from textclf_spark.selection.selected import SelectedTerms
from textclf_spark.selection.term_scores import METHODS
from textclf_spark.selection.training_sample import TrainingSample, training_mask
from textclf_spark.selection.wrappers import INNER_FOLDS, SEARCHES, inner_loss


class Search(NamedTuple):
    parts: Parts
    problem: int
    selection: Selection


def run_wrappers(
    sample: TrainingSample, filtered: SelectedTerms, selections: Sequence[Selection]
) -> SelectedTerms:
    """Replace each wrapper's shortlist in `filtered` with the subset that its search finds."""
    plan = filtered.plan
    order = [
        Search(fold.train, problem, selection)
        for fold in plan.folds
        for problem in range(plan.layout.n_problems)
        for selection in selections
    ]
    pairs = zip(order, filtered.column_lists, strict=True)
    lists = {search: rows.values.to_numpy() for search, rows in pairs}
    searches = [
        search
        for search, rows in lists.items()
        if search.selection.method in SEARCHES and len(rows) > (search.selection.k or 1)
    ]
    if searches:
        ranked = [_sort_by_score(filtered, search, lists[search]) for search in searches]
        used = np.unique(np.concatenate(ranked))
        shortlists = pa.table({"columns": [np.searchsorted(used, rows) for rows in ranked]})
        terms = pa.table({"term": filtered.counts.terms.take(used)})
        broadcast = sample.docs.engine.broadcast([terms, shortlists])
        scatter = partial(_scatter_sample, plan, sample.analyser, searches, broadcast)
        run = partial(_run_search, searches, list(map(len, ranked)), sample.seed)
        results = sample.docs.shuffle(scatter, run, sample.partitions(len(searches)))
        for table in results.collect():
            key = table["search"][0].as_py()
            lists[searches[key]] = np.sort(ranked[key][table["position"].to_numpy()])
    return SelectedTerms.from_lists(plan, selections, filtered.counts, [lists[s] for s in order])


def _sort_by_score(filtered: SelectedTerms, search: Search, rows: arrays.Ints) -> arrays.Ints:
    training = filtered.counts.take(rows).by_class(filtered.plan.layout, search.parts)
    counts = training.problem(search.problem)
    return rows[np.argsort(-METHODS[search.selection.filter](counts), kind="stable")]


def _scatter_sample(
    plan: FoldPlan,
    analyser: Analyser,
    searches: Sequence[Search],
    broadcast: Broadcast,
    samples: Tables,
) -> KeyedTables:
    """Send each search its training documents, as the shortlisted terms that each contains."""
    terms, shortlists = broadcast.tables()
    for docs in samples:
        x = Vocabulary(arrays.as_array(terms["term"])).vectorise(analyser, texts(docs))
        # Copies and groups stay together in the inner folds too.
        truth, fold = plan.truth(docs), mix(~label_counts.group_hash(docs)) % np.uint64(INNER_FOLDS)
        for key, (parts, problem, selection) in enumerate(searches):
            mask = training_mask(plan, docs, parts, selection.sample)
            features = x[mask][:, shortlists["columns"][key].values.to_numpy()]
            labels = truth[mask, problem] if plan.mode.multilabel else truth[mask]
            rows = {"truth": labels.astype(np.int32), "fold": fold[mask].astype(np.int8)}
            yield (
                key,
                pa.table({"columns": arrays.csr_to_lists(features, features.indices), **rows}),
            )


def _run_search(
    searches: Sequence[Search], widths: Sequence[int], seed: int, key: int, tables: Tables
) -> Tables:
    """Run one search, and yield the positions in its shortlist of the terms that it keeps."""
    docs, selection = next(tables), searches[key].selection
    ones = np.ones(len(arrays.flat_values(docs["columns"])))
    x = arrays.lists_to_csr(ones, docs["columns"], widths[key])
    loss = inner_loss(selection.classifier, x, docs["truth"].to_numpy(), docs["fold"].to_numpy())
    subset = sorted(SEARCHES[selection.method](loss, widths[key], selection.k, seed))
    yield pa.table({"position": subset, "search": [key] * len(subset)})
