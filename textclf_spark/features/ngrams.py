"""Word n-gram counting on integer ids. Strings are built only for the distinct n-grams.

An n-gram is a pair: its prefix, which is an (n - 1)-gram, and its last word. Tokens start in
document order, so a stable sort by word and then by prefix groups each n-gram's occurrences, still
in document order. No ids are packed into a key that could overflow. Each sort carries along the
values that the next step needs, which is faster than looking them up.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from textclf_spark.core import buffers
from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.buffers import concat_strings, offsets_of, sizes_of, sort_by_key
from textclf_spark.kernel import library, native
from textclf_spark.kernel.structures import NgramSpec, Tokens


class Postings(NamedTuple):
    """An inverted index of one batch: a (terms, documents) count matrix in CSR form."""

    terms: pa.Array  # distinct strings
    df: Ints  # (terms,): how many documents have each term
    documents: Ints  # (entries,): ascending within a term
    counts: Ints  # (entries,): how often the term occurs in that document

    def prefixed(self, prefix: str) -> "Postings":
        return self._replace(terms=concat_strings(prefix, self.terms)) if prefix else self

    def matrix(self, n_documents: int) -> scipy.sparse.csr_array:
        csr = self.counts, self.documents, offsets_of(self.df).astype(np.int32)
        return scipy.sparse.csr_array(csr, shape=(len(self.terms), n_documents))


class TokenizedTexts(NamedTuple):
    """Tokens whose n-grams are terms. The kernel counts or looks them up without spelling each."""

    spec: NgramSpec
    tokens: Tokens
    doc_ids: Ints  # (texts,): the document of each text, ascending

    def doc_offsets(self, n_documents: int) -> Ints:
        """Return where each document's texts start, and then their number."""
        return self.doc_ids.searchsorted(np.arange(n_documents + 1))

    def postings(self, n_documents: int) -> Iterator[Postings]:
        prefix, separator, min_n, max_n = self.spec
        if not library.load():
            by_length = count_ngrams(self.tokens, self.doc_ids, min_n, max_n, separator)
            yield from (postings.prefixed(prefix) for postings in by_length)
            return
        each_alone = scipy.sparse.csc_array(scipy.sparse.identity(n_documents, np.int8, "csc"))
        terms, offsets, documents, tf, _ = native.count_ngrams(
            self.spec, self.tokens, self.doc_offsets(n_documents), each_alone
        )
        yield Postings(terms, sizes_of(offsets), documents, tf)


def count_terms(terms: Sequence[str] | pa.Array, doc_ids: Ints) -> Postings:
    """Count occurrences, where terms[i] occurs in document doc_ids[i]. `doc_ids` must ascend."""
    return count_ids(*buffers.factorize(pa.array(terms, pa.large_string())), doc_ids)


def count_ids(terms: pa.Array, ids: Ints, doc_ids: Ints) -> Postings:
    """Like `count_terms`, for `ids` that index distinct `terms`. Every term must occur."""
    docs_by_term, _, offsets = sort_by_key(doc_ids, ids, np.array([0, len(ids)]), len(terms))
    return _to_postings(terms, _offsets_to_mask(offsets), docs_by_term)


def count_ngrams(
    tokens: Tokens, doc_ids: Ints, min_n: int, max_n: int, separator: str = " "
) -> Iterator[Postings]:
    """Yield the postings for each n in turn. `doc_ids` gives each text's document, ascending."""
    words, ids, offsets = tokens
    doc_offsets = offsets[doc_ids.searchsorted(np.arange(doc_ids.max(initial=0) + 2))]

    def sort_by_word(values: Ints) -> tuple[Ints, Ints, Ints]:
        return sort_by_key(values, ids, doc_offsets, len(words))

    prefixes, docs_by_word, word_offsets = sort_by_word(_previous_ids(ids, offsets, len(words)))
    if min_n == 1:
        yield _to_postings(words, _offsets_to_mask(word_offsets), docs_by_word)

    terms, endings = words, concat_strings(separator, words)
    positions = sort_by_word(np.arange(len(ids), dtype=np.int32))[0] if max_n > 2 else ids[:0]
    # On entry, `terms` holds the (n - 1)-grams, and for each token in order of word, `prefixes`
    # holds the (n - 1)-gram before it. In "a b c" with n = 3, that is "a b" for c, and none else.
    for n in range(2, max_n + 1):
        by_prefix = prefixes, word_offsets, len(terms) + 1
        docs_by_ngram, last_words, prefix_offsets = sort_by_key(docs_by_word, *by_prefix)
        # Drop the last key, which holds the tokens too near a text's start to have a prefix.
        prefix_offsets, total = prefix_offsets[:-1], prefix_offsets[-2]
        is_start = _offsets_to_mask(prefix_offsets) | buffers.run_boundaries(last_words[:total])
        starts = is_start.nonzero()[0]
        prefix_ids = np.arange(len(terms)).repeat(sizes_of(starts.searchsorted(prefix_offsets)))
        terms = _build_strings(terms, prefix_ids, endings, last_words.take(starts[:-1]))
        if n >= min_n:
            yield _to_postings(terms, is_start, docs_by_ngram[:total])
        if n < max_n:
            # For each position, the index in `terms` of the n-gram that ends there.
            ngram_ids = np.full(len(ids), len(terms), np.int32)
            ngram_ids[sort_by_key(positions, *by_prefix)[0][:total]] = is_start[:-1].cumsum() - 1
            prefixes = _previous_ids(ngram_ids, offsets, len(terms)).take(positions)


def _previous_ids(ids: Ints, offsets: Ints, sentinel: int) -> Ints:
    """Return the id before each position, or `sentinel` at the start of a text."""
    previous = np.empty(len(ids) + 1, np.int32)
    previous[1:] = ids
    previous[offsets] = sentinel
    return previous[:-1]


def _offsets_to_mask(offsets: Ints) -> Bools:
    mask = np.zeros(offsets[-1] + 1, np.bool_)
    mask[offsets] = True
    return mask


def _to_postings(terms: pa.Array, is_term_start: Bools, doc_ids: Ints) -> Postings:
    """Merge occurrences, sorted by term and document, into one entry per (term, document)."""
    entry_offsets = (is_term_start | buffers.run_boundaries(doc_ids)).nonzero()[0]
    df = sizes_of(is_term_start.take(entry_offsets).nonzero()[0])
    return Postings(terms, df, doc_ids.take(entry_offsets[:-1]), sizes_of(entry_offsets))


def _build_strings(terms: pa.Array, term_ids: Ints, endings: pa.Array, word_ids: Ints) -> pa.Array:
    """Return terms[term_ids[i]] + endings[word_ids[i]]. An ending is a separator and a word."""
    parts = pa.concat_arrays([endings, terms])
    # Taking the halves in turn and dropping every other offset joins them in a single copy.
    halves = np.empty(2 * len(word_ids), np.int32)
    halves[0::2] = term_ids + len(endings)
    halves[1::2] = word_ids
    offsets, data = buffers.string_buffers(parts.take(halves))
    return buffers.from_buffers(offsets[::2], data)
