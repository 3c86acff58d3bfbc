"""Write `suspects` and `confused_pairs`, from the winner's held-out predictions."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.duplicates import copies
from textclf_spark.auditing.mistakes import ranking
from textclf_spark.auditing.mistakes.ranking import Pair
from textclf_spark.auditing.terms.passes import AuditedTerms
from textclf_spark.auditing.terms.tables import top_terms
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.corpus.documents import Corpus, usable
from textclf_spark.counting.buckets import TermBuckets
from textclf_spark.engine.partitioning import Tables
from textclf_spark.evaluation.steps import Evaluation
from textclf_spark.storage.location import Location

_PREDICTION_COLUMNS = ["id", "label", "predicted", "probability", "score", "split"]


def write_mistakes(
    corpus: Corpus,
    buckets: TermBuckets,
    audited: AuditedTerms,
    evaluation: Evaluation,
    confusion: pa.Table,
    quote: bool,
    results: Location,
) -> dict[str, int]:
    """Write both tables and count the suspects. `confusion` is the winner's; `quote` adds texts."""
    if corpus.mode.multilabel:  # With several labels, one is not mistaken for another.
        confusion = confusion.slice(0, 0)
    pairs = ranking.most_confused_pairs(confusion.filter(pc.field("split") == "cv"))
    columns = list(dict.fromkeys([*_PREDICTION_COLUMNS, corpus.mode.truth_column]))
    predictions = corpus.engine.read_table([results / "predictions"], columns)
    find_worst = partial(ranking.worst_mistakes, list(pairs), ranking.label_shares(confusion))
    worst = predictions.aggregate(partial(map, find_worst), ranking.keep_worst)
    worst = worst or ranking.MISTAKES.empty_table()
    texts = _look_up_excerpts(corpus, worst) if quote and len(worst) else [None] * len(worst)
    worst = worst.append_column("rank", pa.array(range(1, len(worst) + 1), pa.int32()))
    worst = worst.append_column("text", pa.array(texts, pa.string()))
    has_probabilities = bool(evaluation.candidate.kind.posterior or evaluation.rule.calibration)
    suspects = ranking.suspects_table(worst, has_probabilities)
    (results / "suspects").write_table(suspects)
    terms = _find_separating_terms(buckets, audited, list(pairs)) if pairs else {}
    (results / "confused_pairs").write_table(ranking.pairs_table(pairs, terms, worst, quote))
    return {"suspects": len(suspects)}


def _look_up_excerpts(corpus: Corpus, mistakes: pa.Table) -> list[str | None]:
    """Return the start of each mistake's text, or None if several texts have its id and label."""
    ranges = corpus.docs.aggregate(partial(_excerpt_ranges, pc.unique(mistakes["id"])), _min_max)
    rows = ranges.to_pylist() if ranges else []
    texts = {(row["id"], row["label"]): row["min"] for row in rows if row["min"] == row["max"]}
    return [texts.get((row["id"], row["label"])) for row in mistakes.to_pylist()]


def _excerpt_ranges(ids: pa.Array, tables: Tables) -> Tables:
    for docs in map(usable, tables):
        if len(docs := docs.filter(pc.is_in(docs["id"], ids))):
            text = copies.excerpts(copies.normalised_text(docs), quote=True)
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
    keep_top = partial(top_terms, ranking.MAX_TERMS, by="pair")
    top = buckets.tables.aggregate(partial(_score_buckets, audited, indices), keep_top)
    terms: dict[Pair, list[str]] = defaultdict(list)
    for row in top.to_pylist() if top else []:
        terms[both_ways[row["pair"]]].append(row["term"])
    return terms


def _score_buckets(audited: AuditedTerms, pairs: Ints, buckets: Tables) -> Tables:
    for terms, counts in audited.counts(buckets):
        yield ranking.separating_terms(pairs, terms, counts)
