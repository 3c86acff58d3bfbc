"""Counting n-grams as integers. Strings are built only for the distinct ones.

An n-gram is a pair: the (n - 1)-gram that is its prefix, and its last word. Positions start in
order of document, so sorting them stably by word and then by prefix brings each n-gram's
occurrences together, in order of document. Nothing is packed into a key that could overflow, and
each sort carries along what the next step needs, which is faster than looking it up.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy.sparse

from textclf_spark.core.arrays import Bools, Ints
from textclf_spark.core.buffers import (
    changes,
    joined,
    number,
    offsets_of,
    sizes_of,
    string_buffers,
    strings_from,
    transposed,
)
from textclf_spark.features.tokenizers import Tokens


class Postings(NamedTuple):
    """Some rows of a terms-by-documents matrix, in compressed sparse row form."""

    terms: pa.Array  # distinct strings
    lengths: Ints  # (terms,): how many documents have each term
    documents: Ints  # (entries,): ascending within a term
    counts: Ints  # (entries,)

    def prefixed(self, prefix: str) -> "Postings":
        return self._replace(terms=joined(prefix, self.terms)) if prefix else self

    def matrix(self, documents: int) -> scipy.sparse.csr_array:
        csr = self.counts, self.documents, offsets_of(self.lengths).astype(np.int32)
        return scipy.sparse.csr_array(csr, shape=(len(self.terms), documents))


def count_terms(terms: Sequence[str] | pa.Array, documents: Ints) -> Postings:
    """The postings of single occurrences, each with its document, ascending."""
    return count_ids(*number(pa.array(terms, pa.large_string())), documents)


def count_ids(terms: pa.Array, ids: Ints, documents: Ints) -> Postings:
    """The same, for indices into distinct terms, each of which occurs."""
    by_term, _, offsets = transposed(documents, ids, np.array([0, len(ids)]), len(terms))
    return _postings(terms, _edges(offsets), by_term)


def count_ngrams(
    tokens: Tokens, owners: Ints, min_n: int, max_n: int, space: str = " "
) -> Iterator[Postings]:
    """The postings for each n in turn. `owners` (texts,) gives each text's document, ascending."""
    words, ids, offsets = tokens
    by_document = offsets[owners.searchsorted(np.arange(owners.max(initial=0) + 2))]

    def by_word(values: Ints) -> tuple[Ints, Ints, Ints]:
        return transposed(values, ids, by_document, len(words))

    prefixes, documents, word_offsets = by_word(_before(ids, offsets, len(words)))
    if min_n == 1:
        yield _postings(words, _edges(word_offsets), documents)

    terms, endings = words, joined(space, words)
    positions = by_word(np.arange(len(ids), dtype=np.int32))[0] if max_n > 2 else ids[:0]
    for n in range(2, max_n + 1):
        by_prefix = prefixes, word_offsets, len(terms) + 1
        found, last_words, prefix_offsets = transposed(documents, *by_prefix)
        prefix_offsets, total = prefix_offsets[:-1], prefix_offsets[-2]
        edges = _edges(prefix_offsets) | changes(last_words[:total])
        firsts = edges.nonzero()[0]
        prefix_ids = np.arange(len(terms)).repeat(sizes_of(firsts.searchsorted(prefix_offsets)))
        terms = _spell(terms, prefix_ids, endings, last_words.take(firsts[:-1]))
        if n >= min_n:
            yield _postings(terms, edges, found[:total])
        if n < max_n:
            # For each position, the index in `terms` of the n-gram that ends there.
            grams = np.full(len(ids), len(terms), np.int32)
            grams[transposed(positions, *by_prefix)[0][:total]] = edges[:-1].cumsum() - 1
            prefixes = _before(grams, offsets, len(terms)).take(positions)


def _before(grams: Ints, offsets: Ints, none: int) -> Ints:
    """What ends just before each position of a text. `none` sorts last, and is cut off."""
    before = np.empty(len(grams) + 1, np.int32)
    before[1:] = grams
    before[offsets] = none
    return before[:-1]


def _edges(offsets: Ints) -> Bools:
    """Offsets as a mask."""
    edges = np.zeros(offsets[-1] + 1, np.bool_)
    edges[offsets] = True
    return edges


def _postings(terms: pa.Array, term_edges: Bools, documents: Ints) -> Postings:
    """Merge occurrences, sorted by term and document, into one entry for each of those pairs."""
    entries = (term_edges | changes(documents)).nonzero()[0]
    lengths = sizes_of(term_edges.take(entries).nonzero()[0])
    return Postings(terms, lengths, documents.take(entries[:-1]), sizes_of(entries))


def _spell(prefixes: pa.Array, prefix_ids: Ints, endings: pa.Array, word_ids: Ints) -> pa.Array:
    """Each chosen prefix, then the chosen word's ending: a space and the word."""
    parts = pa.concat_arrays([endings, prefixes])
    # Taking the halves in turn and dropping every other offset joins them in a single copy.
    halves = np.empty(2 * len(word_ids), np.int32)
    halves[0::2] = prefix_ids + len(endings)
    halves[1::2] = word_ids
    offsets, data = string_buffers(parts.take(halves))
    return strings_from(offsets[::2], data)
