"""Rank the winner's mistakes, to find suspects (likely label errors) and confused classes."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates.copies import join_labels
from textclf_spark.auditing.terms.tables import first_k_of_runs
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.counting.counts import ClassCounts
from textclf_spark.selection.filters import top_k_indices
from textclf_spark.selection.term_scores import ContingencyTable, chi2

MAX_SUSPECTS, MAX_PAIRS, MAX_TERMS, MAX_EXAMPLES = 1000, 20, 10, 3

Pair = tuple[str, str]
"""A label, and the class that was predicted in its place."""

MISTAKES = pa.schema(
    dict.fromkeys(["id", "label", "predicted"], pa.string())
    | dict.fromkeys(["probability", "score", "label_probability"], pa.float64())
    | {"split": pa.string(), "pair": pa.int32()}  # An index into the most confused pairs, or -1.
)
_CONFUSED_PAIRS = pa.schema(
    {"label": pa.string(), "predicted": pa.string(), "count": pa.int64()}
    | dict.fromkeys(["label_terms", "predicted_terms", "examples"], pa.list_(pa.string()))
)


def _count_errors(confusion: pa.Table) -> pa.Table:
    wrong = confusion.filter(pc.field("label") != pc.field("predicted"))
    return wrong.group_by(["label", "predicted"]).aggregate([("count", "sum")])


def label_shares(confusion: pa.Table) -> pa.Table:
    """Return each label's share of the documents that were wrongly predicted as each class."""
    errors = _count_errors(confusion)
    predicted = as_array(errors["predicted"]).dictionary_encode().indices.to_numpy()
    count = errors["count_sum"].to_numpy()
    share = count / np.bincount(predicted, count)[predicted]
    return errors.select(["label", "predicted"]).append_column("share", pa.array(share))


def most_confused_pairs(confusion: pa.Table) -> dict[Pair, int]:
    """Return the pairs with the most mistakes, and how many each has."""
    order = [("count_sum", "descending"), ("label", "ascending"), ("predicted", "ascending")]
    rows = _count_errors(confusion).sort_by(order).slice(0, MAX_PAIRS).to_pylist()
    return {(row["label"], row["predicted"]): row["count_sum"] for row in rows}


def worst_mistakes(pairs: Sequence[Pair], shares: pa.Table, predictions: pa.Table) -> pa.Table:
    """Return the worst `MISTAKES`: predictions that are none of their document's labels."""
    rows = predictions.filter(predictions["predicted"].is_valid())
    if "labels" in rows.column_names:
        labels = as_array(rows["labels"])
        doc, correct = pc.list_parent_indices(labels).to_numpy(), np.zeros(len(rows), bool)
        correct[doc[np.asarray(pc.equal(labels.flatten(), rows["predicted"].take(doc)))]] = True
        rows = rows.filter(~correct)
        rows = rows.drop_columns("label").append_column("label", join_labels(rows["labels"]))
    else:
        rows = rows.filter(pc.field("label") != pc.field("predicted"))
    rows = rows.select([*MISTAKES.names[:5], "split"]).join(shares, ["label", "predicted"])
    from_score = -np.expm1(np.minimum(rows["score"].to_numpy(), 0))
    rest = np.where(rows["probability"].is_valid(), 1 - rows["probability"].to_numpy(), from_score)
    # Ranking by confidence alone would list borderline cases between classes that overlap. So the
    # label gets its share of the rest of the probability, which the predicted class leaves over.
    label_probability = rest * rows["share"].fill_null(1).to_numpy()
    rows = rows.append_column("label_probability", pa.array(label_probability))
    pair_index = np.full(len(rows), -1, np.int32)
    for index, pair in enumerate(pairs):
        wanted = zip(("label", "predicted", "split"), (*pair, "cv"), strict=True)
        pair_index[np.all([pc.equal(rows[name], value) for name, value in wanted], axis=0)] = index
    rows = rows.append_column("pair", pa.array(pair_index))
    return keep_worst(rows.select(MISTAKES.names).cast(MISTAKES))


def keep_worst(mistakes: pa.Table) -> pa.Table:
    """Keep the mistakes with the least probable labels, and the worst few of each pair."""
    # A calibration can be flat in places, where the classifier's score still orders mistakes.
    worst_first = [("label_probability", "ascending"), ("score", "descending")]
    mistakes = mistakes.sort_by([*worst_first, ("id", "ascending"), ("label", "ascending")])
    keep = np.arange(len(mistakes)) < MAX_SUSPECTS
    pair = mistakes["pair"].to_numpy()
    order = np.argsort(pair, kind="stable")
    keep[order[first_k_of_runs(pair[order], MAX_EXAMPLES)]] = True
    return mistakes.filter(keep)


def separating_terms(pairs: Ints, terms: pa.Array, counts: ClassCounts) -> pa.Table:
    """Return the `terms` (sorted) that most favour the first class of each of `pairs` (n, 2)."""
    df, tables = counts.matrix(counts.df).tocsc(), []
    for index, pair in enumerate(pairs):
        (a, c), (first_size, second_size) = df[:, pair].toarray().T, counts.docs[pair]
        rows = np.flatnonzero(a * second_size > c * first_size)
        scores = chi2(
            ContingencyTable(a[rows], first_size - a[rows], c[rows], second_size - c[rows])
        )
        top = top_k_indices(scores, MAX_TERMS)
        columns = {"term": terms.take(rows[top]), "chi2": scores[top]}
        tables.append(pa.table({"pair": np.full(len(top), index), **columns}))
    return pa.concat_tables(tables)


def suspects_table(worst: pa.Table, has_probabilities: bool) -> pa.Table:
    suspects = worst.drop_columns("pair").slice(0, MAX_SUSPECTS)
    if has_probabilities:
        return suspects
    # A margin ranks the suspects, but must not be shown as a probability.
    index = suspects.column_names.index("label_probability")
    return suspects.set_column(index, suspects.field(index), pa.nulls(len(suspects), pa.float64()))


def pairs_table(
    pairs: dict[Pair, int], terms: dict[Pair, list[str]], worst: pa.Table, quote: bool
) -> pa.Table:
    rows = []
    for index, ((label, predicted), count) in enumerate(pairs.items()):
        texts = worst.filter(pc.field("pair") == index)["text"][:MAX_EXAMPLES]
        examples = list(dict.fromkeys(texts.drop_null().to_pylist())) if quote else None
        row = label, predicted, count, terms[label, predicted], terms[predicted, label], examples
        rows.append(dict(zip(_CONFUSED_PAIRS.names, row, strict=True)))
    return pa.Table.from_pylist(rows, _CONFUSED_PAIRS)
