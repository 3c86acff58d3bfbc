"""Write `suspects` and `confused_pairs`, from the winner's held-out predictions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies
from textclf_spark.auditing.excerpts import LONG, excerpts
from textclf_spark.auditing.mistakes import confused_pairs
from textclf_spark.auditing.mistakes.confused_pairs import Pair
from textclf_spark.auditing.mistakes.label_errors import find_mistakes
from textclf_spark.auditing.terms.passes import AuditedTerms
from textclf_spark.auditing.terms.tables import top_terms
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.corpus.documents import Corpus, usable
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.engine.base import Broadcast
from textclf_spark.engine.dataset import Checkpoint, Dataset
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.winner import HeldOutWinner
from textclf_spark.storage.location import Location

MAX_QUOTED = 10_000
"""How many suspects have an excerpt. Their ids and excerpts pass through the driver."""

_SUSPECTS = pa.schema(
    dict.fromkeys(["id", "label", "predicted"], pa.string())
    | dict.fromkeys(["probability", "score", "label_probability"], pa.float64())
    | {"split": pa.string(), "rank": pa.int32(), "text": pa.string()}
)

_Document = tuple[str, str]
"""An id and a label."""


def write_mistakes(
    buckets: TermBuckets,
    audited: AuditedTerms,
    winner: HeldOutWinner,
    confusion: pa.Table,
    quote: bool,
    results: Location,
) -> dict[str, int]:
    """Write both tables and count the suspects. `confusion` is the winner's; `quote` adds texts."""
    corpus, mistakes = winner.vectorised.corpus, find_mistakes(winner)
    if corpus.mode.multilabel:  # With several labels, one is not mistaken for another.
        confusion = confusion.slice(0, 0)
    pairs = confused_pairs.most_confused_pairs(confusion.filter(pc.field("split") == "cv"))
    suspects = _first_suspects(mistakes.label_errors) if quote else []
    worst = _worst_of_pairs(mistakes.rows, list(pairs)) if quote else {}
    texts = _look_up_excerpts(corpus, [*suspects, *(doc for pair in worst for doc in worst[pair])])

    by_rank = pa.table({"text": pa.array(map(texts.get, suspects), pa.string())})
    has_probabilities = bool(winner.candidate.kind.posterior or winner.rules.final.calibration)
    to_rows = partial(_suspect_rows, corpus.engine.broadcast([by_rank]), has_probabilities)
    rows = mistakes.label_errors.map_partitions(to_rows)
    corpus.engine.write_table(rows, _SUSPECTS, results / "suspects")

    terms = _find_separating_terms(buckets, audited, list(pairs)) if pairs else {}
    examples = {
        pair: list(dict.fromkeys(texts[doc] for doc in docs if doc in texts))
        for pair, docs in worst.items()
    }
    (results / "confused_pairs").write_table(confused_pairs.pairs_table(pairs, terms, examples))
    return {"suspects": mistakes.label_errors.num_rows}


def _first_suspects(label_errors: Checkpoint) -> list[_Document]:
    first = label_errors.on_driver_if_small().aggregate(partial(map, _to_quote), _to_quote)
    return [(row["id"], row["label"]) for row in first.sort_by("rank").to_pylist()] if first else []


def _to_quote(suspects: pa.Table) -> pa.Table:
    return suspects.select(["id", "label", "rank"]).filter(pc.field("rank") <= MAX_QUOTED)


def _worst_of_pairs(mistakes: Dataset, pairs: Sequence[Pair]) -> dict[Pair, list[_Document]]:
    of_pairs = partial(map, partial(confused_pairs.mistakes_of_pairs, pairs))
    rows = mistakes.aggregate(of_pairs, confused_pairs.worst_of_each_pair) if pairs else None
    worst: dict[Pair, list[_Document]] = {pair: [] for pair in pairs}
    for row in rows.to_pylist() if rows else []:
        worst[pairs[row["pair"]]].append((row["id"], row["label"]))
    return worst


def _suspect_rows(excerpts: Broadcast, has_probabilities: bool, tables: Tables) -> Tables:
    texts = excerpts.tables()[0]["text"]  # In order of rank.
    for rows in tables:
        index = rows["rank"].to_numpy() - 1
        columns = {name: rows[name] for name in _SUSPECTS.names[:-1]}
        columns["text"] = texts.take(pa.array(index, mask=index >= len(texts)))
        if not has_probabilities:  # A margin ranks the suspects, but is no probability.
            columns["label_probability"] = pa.nulls(len(rows), pa.float64())
        yield pa.table(columns)


def _look_up_excerpts(corpus: Corpus, docs: Sequence[_Document]) -> dict[_Document, str]:
    """Return the start of each document's text, unless several texts have its id and label."""
    if not docs:
        return {}
    ids = pa.array({doc_id for doc_id, _ in docs}, pa.string())
    ranges = corpus.docs.aggregate(partial(_excerpt_ranges, ids), _min_max)
    rows = ranges.to_pylist() if ranges else []
    return {(row["id"], row["label"]): row["min"] for row in rows if row["min"] == row["max"]}


def _excerpt_ranges(ids: pa.Array, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        if len(docs := docs.filter(pc.is_in(docs["id"], ids))):
            text = excerpts(docs, copies.normalised_text(docs), LONG)
            label = copies.join_labels(docs["label"])
            yield pa.table({"id": as_array(docs["id"]), "label": label, "min": text, "max": text})


def _min_max(rows: pa.Table) -> pa.Table:
    """Keep the first and last excerpt, in sort order, of each id and label: ids may repeat."""
    ranges = rows.group_by(["id", "label"]).aggregate([("min", "min"), ("max", "max")])
    return ranges.select(["id", "label", "min_min", "max_max"]).rename_columns(rows.column_names)


def _find_separating_terms(
    buckets: TermBuckets, audited: AuditedTerms, pairs: Sequence[Pair]
) -> dict[Pair, list[str]]:
    """Return, for each pair and its reverse, the terms that most favour its first class."""
    both_ways = list(dict.fromkeys([*pairs, *((second, first) for first, second in pairs)]))
    indices = np.array([[audited.plan.classes.index(name) for name in pair] for pair in both_ways])
    keep_top = partial(top_terms, confused_pairs.MAX_TERMS, by="pair")
    top = buckets.tables.aggregate(partial(_score_buckets, audited, indices), keep_top)
    terms: dict[Pair, list[str]] = defaultdict(list)
    for row in top.to_pylist() if top else []:
        terms[both_ways[row["pair"]]].append(row["term"])
    return terms


def _score_buckets(audited: AuditedTerms, pairs: Ints, buckets: Tables) -> Tables:
    for groups in audited.groups(buckets):
        yield confused_pairs.separating_terms(pairs, groups)
