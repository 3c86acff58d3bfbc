"""A fixed list of terms, and documents as rows of counts over it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from textclf_spark.features.analyser import Analyser, Columns
from textclf_spark.features.arrays import FEW, Ints, offsets_of, ranges, transposed
from textclf_spark.features.hashing import hash_strings
from textclf_spark.features.ngrams import Postings

_LOW_HALF = (1 << 32) - 1


class Vocabulary:
    """Distinct terms with a hash index, which Arrow's `index_in` would rebuild on every call."""

    def __init__(self, terms: pa.Array) -> None:
        self.terms = terms
        # Sorting packed pairs is several times as fast as an argsort.
        packed = np.sort(_fingerprints(terms) << 32 | np.arange(len(terms)))
        self._fingerprints = (packed >> 32).astype(np.int32)
        self._columns = (packed & _LOW_HALF).astype(np.int32)
        # A slot is the top bits of a fingerprint, and there are more slots than terms.
        self._shift = 31 - len(terms).bit_length()
        sizes = np.bincount(self._fingerprints >> self._shift, minlength=1 << (31 - self._shift))
        self._slot_offsets = offsets_of(sizes).astype(np.int32)

    def vectorise(self, analyser: Analyser, columns: Columns) -> scipy.sparse.csr_array:
        return self.restrict(analyser.postings(columns), len(columns[0]))

    def restrict(self, postings: Postings, documents: int) -> scipy.sparse.csr_array:
        """Counts (documents, terms) of one batch, with sorted indices. Unknown terms drop out."""
        rows, known = self.find(postings.terms)
        # Transposing sorts each document's entries by row, and these rows are in column order.
        counts, indices, offsets = _transposed(postings, rows, documents)
        csr = counts, known.take(indices), offsets.astype(np.int32, copy=False)
        return scipy.sparse.csr_array(csr, shape=(documents, len(self.terms)))

    def find(self, terms: pa.Array) -> tuple[Ints, Ints]:
        """The indices of those terms that are known, and their columns, which ascend."""
        fingerprints = _fingerprints(terms)
        slots = fingerprints >> self._shift
        starts = self._slot_offsets[slots]
        sizes = self._slot_offsets[slots + 1] - starts
        entries, _ = ranges(starts, sizes)
        rows = np.arange(len(terms)).repeat(sizes)
        alike = (self._fingerprints[entries] == fingerprints[rows]).nonzero()[0]
        packed = np.sort(self._columns[entries[alike]].astype(np.int64) << 32 | rows[alike])
        rows, columns = packed & _LOW_HALF, (packed >> 32).astype(np.int32)
        # Fingerprints do collide, so the strings have the last word.
        same = pc.equal(terms.take(rows), self.terms.take(columns)).to_numpy(zero_copy_only=False)
        return rows[same], columns[same]


def _transposed(postings: Postings, rows: Ints, documents: int) -> tuple[Ints, Ints, Ints]:
    """By document, the entries of some terms: counts, indices into `rows`, and offsets."""
    if len(postings.documents) >= FEW:
        found = postings.matrix(documents)[rows].tocsc()
        return found.data, found.indices, found.indptr
    lengths = postings.lengths[rows]
    entries, offsets = ranges(offsets_of(postings.lengths)[rows], lengths)
    return transposed(postings.counts[entries], postings.documents[entries], offsets, documents)


def _fingerprints(terms: pa.Array) -> Ints:
    """31 bits of each term's hash."""
    return (hash_strings(terms) >> np.uint64(33)).astype(np.int64)
