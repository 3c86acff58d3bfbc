"""A fixed list of terms, and documents as rows of counts over it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy.sparse

from textclf_spark.core.arrays import Ints
from textclf_spark.core.buffers import FEW, offsets_of, ranges, transposed
from textclf_spark.core.hashing import short_hashes
from textclf_spark.features.analyser import Analyser, Columns
from textclf_spark.features.ngrams import Postings

_LOW_HALF = (1 << 32) - 1


class Vocabulary:
    """Distinct terms with a hash index, which Arrow's `index_in` would rebuild on every call."""

    def __init__(self, terms: pa.Array) -> None:
        self.terms = terms
        # Sorting packed pairs is several times as fast as an argsort.
        packed = np.sort(short_hashes(terms).astype(np.int64) << 32 | np.arange(len(terms)))
        self._hashes = (packed >> 32).astype(np.int32)
        self._columns = (packed & _LOW_HALF).astype(np.int32)
        # A slot is the top bits of a hash, and there are more slots than terms.
        self._shift = 31 - len(terms).bit_length()
        sizes = np.bincount(self._hashes >> self._shift, minlength=1 << (31 - self._shift))
        self._slot_offsets = offsets_of(sizes).astype(np.int32)

    def vectorise(self, analyser: Analyser, columns: Columns) -> scipy.sparse.csr_array:
        return self.restrict(analyser.postings(columns), len(columns[0]))

    def restrict(
        self, postings: Postings, documents: int, hashes: Ints | None = None
    ) -> scipy.sparse.csr_array:
        """Counts (documents, terms) of one batch, with sorted indices. Unknown terms drop out."""
        rows, known = self.find(postings.terms, hashes)
        # Transposing sorts each document's entries by row, and these rows are in column order.
        counts, indices, offsets = _transposed(postings, rows, documents)
        csr = counts, known.take(indices), offsets.astype(np.int32, copy=False)
        return scipy.sparse.csr_array(csr, shape=(documents, len(self.terms)))

    def find(self, terms: pa.Array, hashes: Ints | None = None) -> tuple[Ints, Ints]:
        """The indices of those terms that are known, and their columns, which ascend.

        `hashes` are their `short_hashes`, for a caller that has them.
        """
        hashes = short_hashes(terms) if hashes is None else hashes
        slots = (hashes >> self._shift).astype(np.intp)
        starts = self._slot_offsets.take(slots)
        sizes = self._slot_offsets[1:].take(slots) - starts
        rows = (sizes > 0).nonzero()[0]
        entries, _ = ranges(starts.take(rows), sizes := sizes.take(rows))
        rows = rows.repeat(sizes)
        alike = (self._hashes.take(entries) == hashes.take(rows)).nonzero()[0]
        packed = np.sort(self._columns[entries[alike]].astype(np.int64) << 32 | rows[alike])
        rows, columns = packed & _LOW_HALF, (packed >> 32).astype(np.int32)
        # Hashes do collide, so the strings have the last word.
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
