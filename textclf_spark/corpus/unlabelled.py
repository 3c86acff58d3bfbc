"""Choose the rows without a label that may teach, and plan which folds each of them joins.

Such a row goes to the part that a labelled row with its group, fold, time or split would go to,
so a fold leaves it out whenever it holds that part out. A row with no such part joins every fold.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Hashes, Ints
from textclf_spark.corpus import label_counts
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, text_names
from textclf_spark.corpus.fold_plan import TEST, Fold, FoldPlan
from textclf_spark.engine.checkpoint_files import CheckpointReader
from textclf_spark.engine.partitioning import Tables

NO_LABEL = "no_label"  # The reason for which the rows are skipped.
UNLABELLED = ""  # Their class while terms are counted. No real label is blank.


def with_unlabelled_rows(corpus: Corpus, plan: FoldPlan, by_time: bool) -> Corpus:
    """Return the training documents and the unlabelled rows that may join them.

    Each has a `key`: its position in the plan's keys, or the position after the last.
    """
    barred = corpus.without_text().map_partitions(partial(map, partial(_barred_hashes, plan)))
    reader = corpus.engine.share(barred.checkpoint().reader)
    rows = corpus.docs.map_partitions(partial(_training_rows, plan, by_time, reader))
    return replace(corpus, docs=rows.checkpoint(TEXT_PREFIXES))


def extend_plan(plan: FoldPlan, corpus: Corpus) -> FoldPlan:
    """Return the same folds for a corpus from `with_unlabelled_rows`, so that it can be counted."""
    counts = label_counts.count_by(corpus, partial(label_counts.column_key, "key"))
    parts = _part_of_key(plan)
    folds = plan.folds[:-1]
    if counts.keys[-1].as_py() == len(plan.keys):
        folds = tuple(replace(f, train=(*f.train, int(parts[f.repeat, -1]))) for f in folds)
    return FoldPlan.of(counts, parts[:, counts.keys.to_numpy()], folds)


def in_training(plan: FoldPlan, fold: Fold, docs: pa.Table) -> Bools:
    """Mark the rows from `with_unlabelled_rows` that a fold of the original plan trains on."""
    parts = _part_of_key(plan)[fold.repeat]
    return np.isin(parts[docs["key"].to_numpy()], [*fold.train, parts[-1]])


def _part_of_key(plan: FoldPlan) -> Ints:
    """Return (repeats, keys + 1). Each repeat has a new part, for the rows that join every fold."""
    new_parts = len(plan.layout.docs) + np.arange(len(plan.part_of_key))
    return np.column_stack([plan.part_of_key, new_parts])


def _is_test(plan: FoldPlan, docs: pa.Table) -> Bools:
    """Mark the rows that input.split calls test, and the labelled rows that are set aside."""
    is_test = np.zeros(len(docs), bool)
    if "split" in docs.column_names:
        is_test |= np.asarray(pc.equal(docs["split"], "test").fill_null(False))
    if (is_labelled := np.asarray(docs["skip"].is_null())).any():
        is_test[is_labelled] = plan.parts(docs.filter(pa.array(is_labelled)))[0] == TEST
    return is_test


def _barred_hashes(plan: FoldPlan, docs: pa.Table) -> pa.Table:
    """Return the hashes of labelled texts, and of the test documents' texts and groups."""
    is_test, is_labelled = _is_test(plan, docs), np.asarray(docs["skip"].is_null())
    texts, groups = label_counts.text_hash(docs), label_counts.group_hash(docs)
    return pa.table({"hash": np.union1d(texts[is_test | is_labelled], groups[is_test])})


def _training_rows(
    plan: FoldPlan, by_time: bool, barred: CheckpointReader, tables: Tables
) -> Tables:
    hashes: Hashes = np.sort(pa.concat_tables(barred.read())["hash"].to_numpy())
    for docs in filter(len, tables):
        keys = _keys(plan, by_time, docs)
        is_labelled = np.asarray(docs["skip"].is_null())
        joins = _is_complete_but_for_label(docs, by_time) & (_part_of_key(plan)[0, keys] != TEST)
        for own in (label_counts.text_hash(docs), label_counts.group_hash(docs)):
            joins &= hashes.take(hashes.searchsorted(own), mode="clip") != own
        rows = docs.select(["id", "fingerprint", *text_names(docs)])
        rows = rows.append_column("skip", pa.nulls(len(docs), pa.string()))
        rows = rows.append_column("label", docs["label"].fill_null(UNLABELLED))
        rows = rows.append_column("key", pa.array(keys, pa.int64()))
        yield rows.filter(pa.array((is_labelled | joins) & ~_is_test(plan, docs)))


def _is_complete_but_for_label(docs: pa.Table, by_time: bool) -> Bools:
    """Mark the unlabelled rows that have text. `skip` gives only the first reason that applies."""
    columns = [docs[name] for name in docs.column_names if name.startswith("text_")]
    complete = np.any([np.asarray(column.is_valid()) for column in columns], axis=0)
    if by_time:
        complete &= np.asarray(docs["time"].is_valid())
    return np.asarray(complete & np.asarray(pc.equal(docs["skip"], NO_LABEL).fill_null(False)))


def _keys(plan: FoldPlan, by_time: bool, docs: pa.Table) -> Ints:
    if by_time:  # The next labelled time's key, so that no fold learns from its own future.
        later = np.searchsorted(plan.keys.to_numpy(), plan.key(docs).to_numpy())
        return np.asarray(np.minimum(later, len(plan.keys) - 1))
    return np.asarray(pc.index_in(plan.key(docs), plan.keys).fill_null(len(plan.keys)))
