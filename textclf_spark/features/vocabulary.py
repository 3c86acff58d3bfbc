"""A fixed list of terms, which turns documents into a (documents, terms) count matrix."""

import operator
from functools import cached_property, reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import SMALL_INPUT, concat_ranges, offsets_of, sort_by_key
from textclf_spark.core.hashing import short_hashes
from textclf_spark.features.analyser import AnalysedBatch, Analyser, Columns
from textclf_spark.features.ngrams import Postings
from textclf_spark.kernel import library, native
from textclf_spark.kernel.structures import NgramSpec

_LOW_HALF = (1 << 32) - 1


class Vocabulary:
    """Distinct terms, with the indexes that find them. Each is built when it is first needed."""

    def __init__(self, terms: pa.Array) -> None:
        self.terms = terms
        self._ngram_indexes: dict[NgramSpec, native.NgramIndex] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Vocabulary, (self.terms,)  # The kernel's indexes cannot be pickled.

    def vectorise(self, analyser: Analyser, columns: Columns) -> scipy.sparse.csr_array:
        """Analyse one batch of documents, and return its counts (documents, terms)."""
        return self.count_matrix(analyser.prepare(columns))

    def count_matrix(self, batch: AnalysedBatch) -> scipy.sparse.csr_array:
        """Return the counts (documents, terms) of the known terms, with sorted indices."""
        if not library.load():
            return self._known_postings(batch.all_postings(), batch.n_documents)
        matrices = [
            self.ngram_index(texts.spec).vectorise(
                texts.tokens, texts.doc_offsets(batch.n_documents)
            )
            for texts in batch.tokenized
        ]
        if len(batch.postings.terms) or not matrices:
            matrices.append(self._known_postings(batch.postings, batch.n_documents))
        return reduce(operator.add, matrices)

    def ngram_index(self, spec: NgramSpec) -> native.NgramIndex:
        if spec not in self._ngram_indexes:
            self._ngram_indexes[spec] = native.NgramIndex(self.terms, spec)
        return self._ngram_indexes[spec]

    def lookup(self, terms: pa.Array) -> tuple[Ints, Ints]:
        """Return the indices of the known `terms` and their columns, in order of column."""
        return self._hash_index.lookup(terms)

    @cached_property
    def _hash_index(self) -> "_HashIndex":
        return _HashIndex(self.terms)

    def _known_postings(self, postings: Postings, n_documents: int) -> scipy.sparse.csr_array:
        rows, columns = self.lookup(postings.terms)
        # Transposing sorts each document's entries by row, and these rows are in column order.
        counts, indices, offsets = _transpose_rows(postings, rows, n_documents)
        csr = counts, columns.take(indices), offsets.astype(np.int32, copy=False)
        return scipy.sparse.csr_array(csr, shape=(n_documents, len(self.terms)))


class _HashIndex:
    """Finds whole terms by their hashes. Arrow's `index_in` would rebuild this on every call."""

    def __init__(self, terms: pa.Array) -> None:
        self.terms = terms
        # Sorting packed (hash, column) pairs is several times as fast as an argsort.
        packed = np.sort(short_hashes(terms).astype(np.int64) << 32 | np.arange(len(terms)))
        self._hashes = (packed >> 32).astype(np.int32)
        self._columns = (packed & _LOW_HALF).astype(np.int32)
        # A slot is the top bits of a hash, and there are more slots than terms.
        self._shift = 31 - len(terms).bit_length()
        sizes = np.bincount(self._hashes >> self._shift, minlength=1 << (31 - self._shift))
        self._slot_offsets = offsets_of(sizes).astype(np.int32)

    def lookup(self, terms: pa.Array) -> tuple[Ints, Ints]:
        hashes = short_hashes(terms)
        slots = (hashes >> self._shift).astype(np.intp)
        starts = self._slot_offsets.take(slots)
        sizes = self._slot_offsets[1:].take(slots) - starts
        rows = (sizes > 0).nonzero()[0]
        entries, _ = concat_ranges(starts.take(rows), sizes := sizes.take(rows))
        rows = rows.repeat(sizes)
        matches = (self._hashes.take(entries) == hashes.take(rows)).nonzero()[0]
        packed = np.sort(self._columns[entries[matches]].astype(np.int64) << 32 | rows[matches])
        rows, columns = packed & _LOW_HALF, (packed >> 32).astype(np.int32)
        # Hashes can collide, so compare the strings too.
        same = pc.equal(terms.take(rows), self.terms.take(columns)).to_numpy(zero_copy_only=False)
        return rows[same], columns[same]


def _transpose_rows(postings: Postings, rows: Ints, n_documents: int) -> tuple[Ints, Ints, Ints]:
    """Group some terms' entries by document. Return counts, indices into `rows`, and offsets."""
    if len(postings.documents) >= SMALL_INPUT:
        csc = postings.matrix(n_documents)[rows].tocsc()
        return csc.data, csc.indices, csc.indptr
    entries, offsets = concat_ranges(offsets_of(postings.df)[rows], postings.df[rows])
    return sort_by_key(postings.counts[entries], postings.documents[entries], offsets, n_documents)
