"""Write `contexts`: a few short excerpts around each top term and leak, from its class."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.contexts.locating import LocatedTokens, Span
from textclf_spark.auditing.terms.tables import TOP_TERMS, first_k_of_runs, top_terms
from textclf_spark.core.arrays import Floats, Ints, as_array
from textclf_spark.core.buffers import run_boundaries
from textclf_spark.corpus.documents import texts, usable
from textclf_spark.corpus.fold_plan import TEST, FoldPlan
from textclf_spark.corpus.label_counts import text_hash
from textclf_spark.counting.term_counting import CountedCorpus
from textclf_spark.engine.partitioning import Tables
from textclf_spark.features import marks
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.character_ngrams import CharacterNgrams
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.storage.location import Location

EXCERPTS = 3  # For each term and class.
_MAX_TOP_TERMS, _MIN_TERMS_PER_CLASS = 5_000, 5
_SAMPLED_DOCS = 12  # A sample that is expected to have so many has under 3 once in 2,000 times.
_SIDE_LENGTH, _MAX_GAPS = 60, 200  # Characters: on each side, and between a term's words.
_FIRST_PIECE, _LAST_PIECE = re.compile(r"\A\S{0,20}\s+"), re.compile(r"\s+\S{0,20}\Z")

_EXCERPT_COLUMNS = ["before", "match", "after"]
SCHEMA = pa.schema(dict.fromkeys(["term", "id", "label", *_EXCERPT_COLUMNS], pa.string()))


def write_contexts(counted: CountedCorpus, top: pa.Table, results: Location) -> None:
    """Write the table. `top` has the `term_classes` rows of the top terms and of all leaks.

    Each term gets its documents of lowest hash, so only a sample is analysed: the commoner the
    term, the smaller its share. The sample can miss a term whose documents are copies of a few
    texts, and those terms are then sought in all documents.
    """
    wanted = _wanted_terms(top, len(counted.plan.classes), results)
    rows = _find_excerpts(counted, wanted, np.minimum(_SAMPLED_DOCS / wanted["a"].to_numpy(), 1))
    missed = wanted.join(rows.select(["term", "label"]), ["term", "label"], join_type="left anti")
    rows = pa.concat_tables([rows, _find_excerpts(counted, missed, np.ones(len(missed)))])
    (results / "contexts").write_table(rows.filter(rows["match"].is_valid()))


def _wanted_terms(top: pa.Table, n_classes: int, results: Location) -> pa.Table:
    """Return the `term`, `label` and `a` of the terms to quote. Topics and tags are not written."""
    per_class = min(TOP_TERMS, max(_MIN_TERMS_PER_CLASS, _MAX_TOP_TERMS // max(n_classes, 1)))
    columns = ["term", "label", "a"]
    rows = top_terms(per_class, top).select(columns)
    if (results / "leaks").is_folder():
        leaks = (results / "leaks").read_table(columns=["term", "label"])
        leaking = top.select(columns).join(leaks, ["term", "label"], join_type="left semi")
        rows = pa.concat_tables([rows, leaking]).group_by(columns).aggregate([])
    is_word_ngram = ~pc.match_substring(pc.field("term"), marks.prefix(""))
    return rows.filter(is_word_ngram | pc.match_substring(pc.field("term"), marks.CHARACTERS))


def _find_excerpts(counted: CountedCorpus, wanted: pa.Table, shares: Floats) -> pa.Table:
    """Return rows of `SCHEMA`, from this share of the documents for each of the wanted terms."""
    families = tuple(f for f in counted.analyser.families if isinstance(f, CharacterNgrams))
    analyser = replace(counted.analyser, families=families)
    quote = partial(_quote, counted.plan, analyser, wanted, shares)
    rows = counted.corpus.docs.aggregate(quote, _first_documents) if len(wanted) else None
    if not rows:
        return SCHEMA.empty_table()
    for name in ("term", "label"):
        rows = rows.append_column(name, wanted[name].take(rows["wanted"]))
    order = [(name, "ascending") for name in ("label", "term", "draw")]
    return rows.sort_by(order).select(SCHEMA.names).cast(SCHEMA)


def _first_documents(rows: pa.Table) -> pa.Table:
    """Keep the lowest draws of each wanted term. Copies share a draw, and count once."""
    rows = rows.sort_by([(name, "ascending") for name in ("wanted", "draw", "id")])
    wanted, draw = rows["wanted"].to_numpy(), rows["draw"].to_numpy()
    distinct = np.flatnonzero((run_boundaries(wanted) | run_boundaries(draw))[:-1])
    return rows.take(distinct[first_k_of_runs(wanted[distinct], EXCERPTS)])


def _quote(
    plan: FoldPlan, analyser: Analyser, wanted: pa.Table, shares: Floats, tables: Tables
) -> Tables:
    """Yield each table's first excerpts. `match` is null if the term cannot be located."""
    terms, names = as_array(wanted["term"]).dictionary_encode(), wanted["term"].to_pylist()
    vocabulary = Vocabulary(terms.dictionary)
    label_of_wanted = pc.index_in(wanted["label"], pa.array(plan.labels)).to_numpy()
    keys = pa.array(label_of_wanted.astype(np.int64) << 32 | terms.indices.to_numpy())
    class_shares = np.zeros(len(plan.labels))
    np.maximum.at(class_shares, label_of_wanted, shares)
    for docs in filter(len, map(usable, tables)):
        draw = text_hash(docs) / 2.0**64
        doc, label = plan.mode.pairs(docs["label"], plan.labels)
        sampled = (draw[doc] <= class_shares[label]) & (plan.parts(docs)[0, doc] != TEST)
        if not sampled.any():
            continue
        distinct, row = np.unique(doc[sampled], return_inverse=True)
        has_term = vocabulary.vectorise(analyser, texts(docs.take(distinct)))[row].tocoo()
        doc, label = doc[sampled][has_term.row], label[sampled][has_term.row]
        found = pc.index_in(pa.array(label.astype(np.int64) << 32 | has_term.col), keys)
        index = found.fill_null(-1).to_numpy()
        keep = (index >= 0) & (draw[doc] <= shares[index])
        if not len(doc := doc[keep]):
            continue
        columns = {"wanted": index[keep], "draw": draw[doc], "id": docs["id"].take(doc), "doc": doc}
        rows = _first_documents(pa.table(columns))
        quoted = [names[i] for i in rows["wanted"].to_pylist()]
        excerpts = _excerpts(analyser, docs, rows["doc"].to_numpy(), quoted)
        for name, column in zip(_EXCERPT_COLUMNS, zip(*excerpts, strict=True), strict=True):
            rows = rows.append_column(name, pa.array(column, pa.string()))
        yield rows.drop_columns("doc")


def _excerpts(
    analyser: Analyser, docs: pa.Table, rows: Ints, terms: list[str]
) -> list[tuple[str | None, ...]]:
    """Return the text before, of and after each term, in the document at that row."""
    distinct, rows = np.unique(rows, return_inverse=True)
    by_mark = {part.mark: part for part in analyser.batch(texts(docs.take(distinct))).texts}
    located = {mark: LocatedTokens(part) for mark, part in by_mark.items()}

    def excerpt(row: int, term: str) -> tuple[str | None, ...]:
        mark = next((mark for mark in located if term.startswith(mark)), "")
        tokens = located[mark]
        width = len(tokens.strings) // len(distinct)  # A document has a text for each column.
        for text in range(row * width, (row + 1) * width):
            span = tokens.find(text, term.removeprefix(mark))
            if span and span[1] - span[0] <= len(term) + _MAX_GAPS:
                return _around(tokens.strings[text], span)
        return None, None, None

    return list(map(excerpt, rows.tolist(), terms))


def _around(text: str, span: Span) -> tuple[str, str, str]:
    """Split the text around a span. A side that is cut ends at a space, if one is near."""
    start, end = span
    before, after = text[max(start - _SIDE_LENGTH, 0) : start], text[end : end + _SIDE_LENGTH]
    if start > _SIDE_LENGTH:
        before = _FIRST_PIECE.sub("", before)
    if end + _SIDE_LENGTH < len(text):
        after = _LAST_PIECE.sub("", after)
    return before, text[start:end], after
