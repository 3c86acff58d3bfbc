"""Run the wrappers' searches on the executors: one for each training set, problem and selection."""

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
from textclf_spark.selection.training_sample import TrainingSample, trained_on
from textclf_spark.selection.wrappers import INNER_FOLDS, SEARCHES, inner_loss


class Search(NamedTuple):
    parts: Parts
    problem: int
    selection: Selection


def refine(
    sample: TrainingSample, filtered: SelectedTerms, selections: Sequence[Selection]
) -> SelectedTerms:
    """`filtered` holds each of `selections` as a filter. Wrappers now choose among its terms."""
    plan = filtered.plan
    order = [
        Search(fold.train, problem, selection)
        for fold in plan.folds
        for problem in range(plan.layout.problems)
        for selection in selections
    ]
    lists = dict(zip(order, (rows.values.to_numpy() for rows in filtered.chosen), strict=True))
    searches = [
        search
        for search, rows in lists.items()
        if search.selection.method in SEARCHES and len(rows) > (search.selection.k or 1)
    ]
    if searches:
        ranked = [_best_first(filtered, search, lists[search]) for search in searches]
        used = np.unique(np.concatenate(ranked))
        shortlists = pa.table({"columns": [np.searchsorted(used, rows) for rows in ranked]})
        terms = pa.table({"term": filtered.counts.terms.take(used)})
        broadcast = sample.docs.engine.broadcast([terms, shortlists])
        scatter = partial(_scatter, plan, sample.analyser, searches, broadcast)
        search = partial(_search, searches, list(map(len, ranked)), sample.seed)
        found = sample.docs.shuffle(scatter, search, sample.partitions(len(searches)))
        for table in found.collect():
            key = table["search"][0].as_py()
            lists[searches[key]] = np.sort(ranked[key][table["position"].to_numpy()])
    return SelectedTerms.of(plan, selections, filtered.counts, [lists[search] for search in order])


def _best_first(filtered: SelectedTerms, search: Search, rows: arrays.Ints) -> arrays.Ints:
    training = filtered.counts.take(rows).by_class(filtered.plan.layout, search.parts)
    counts = training.problem(search.problem)
    return rows[np.argsort(-METHODS[search.selection.filter](counts), kind="stable")]


def _scatter(
    plan: FoldPlan,
    analyser: Analyser,
    searches: Sequence[Search],
    broadcast: Broadcast,
    samples: Tables,
) -> KeyedTables:
    terms, shortlists = broadcast.tables()
    for docs in samples:
        x = Vocabulary(arrays.as_array(terms["term"])).vectorise(analyser, texts(docs))
        # Copies and groups stay together in the inner folds too.
        truth, fold = plan.truth(docs), mix(~label_counts.identity(docs)) % np.uint64(INNER_FOLDS)
        for key, (parts, problem, selection) in enumerate(searches):
            own = trained_on(plan, docs, parts, selection.sample)
            seen = x[own][:, shortlists["columns"][key].values.to_numpy()]
            answers = truth[own, problem] if plan.mode.multilabel else truth[own]
            rows = {"truth": answers.astype(np.int32), "fold": fold[own].astype(np.int8)}
            yield key, pa.table({"columns": arrays.csr_to_lists(seen, seen.indices), **rows})


def _search(
    searches: Sequence[Search], widths: Sequence[int], seed: int, key: int, tables: Tables
) -> Tables:
    docs, selection = next(tables), searches[key].selection
    x = arrays.lists_to_csr(
        np.ones(len(arrays.flat_values(docs["columns"]))), docs["columns"], widths[key]
    )
    loss = inner_loss(selection.kind, x, docs["truth"].to_numpy(), docs["fold"].to_numpy())
    chosen = sorted(SEARCHES[selection.method](loss, widths[key], selection.k, seed))
    yield pa.table({"position": chosen, "search": [key] * len(chosen)})
