"""Assign bins of documents to parts. A bin is the documents of one key, and is never split."""

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints, ratio, row_of_entries
from textclf_spark.core.hashing import mix


def stratified(bins: sparse.csr_array, shares: Floats, seed: int) -> Ints:
    """Return a part for each of `bins` (bins, classes), giving parts their share of every class.

    Greedy, like StratifiedGroupKFold: bins with rare classes go first, then large before small.
    Each goes to the part that is furthest below its share of the bin's classes.
    """
    class_size, bin_size = bins.sum(axis=0), bins.sum(axis=1)
    rarest_class_size = np.full(len(bin_size), np.inf)
    np.minimum.at(rarest_class_size, row_of_entries(bins), class_size[bins.indices])
    tie_break = mix(np.arange(len(bin_size), dtype=np.uint64) + np.uint64(seed << 32))
    assigned, part_size = np.zeros((len(class_size), len(shares))), np.zeros(len(shares))
    part_of_bin = np.zeros(len(bin_size), np.int32)
    offsets = bins.indptr.tolist()
    entry_labels, entry_docs = bins.indices.astype(np.intp), bins.data.astype(float)
    class_fractions = entry_docs * ratio(1, class_size)[entry_labels]
    for index in np.lexsort((tie_break, -bin_size, rarest_class_size)).tolist():
        entries = slice(offsets[index], offsets[index + 1])
        labels, docs = entry_labels[entries], entry_docs[entries]
        # The growth of sum((assigned - share * size)^2 / (share * size)), up to a constant.
        cost = class_fractions[entries].dot(2 * assigned.take(labels, 0) + docs[:, None]) / shares
        part_of_bin[index] = part = np.lexsort((part_size / shares, cost.round(9)))[0]
        assigned[:, part][labels] += docs
        part_size[part] += bin_size[index]
    return part_of_bin


def consecutive(sizes: Ints, n_parts: int) -> Ints:
    """Return a part for each bin, cutting the bins in order into runs of about equal size."""
    ends, part_of_bin, start = np.cumsum(sizes), np.zeros(len(sizes), np.int32), 0
    for parts_left in range(min(n_parts, len(sizes)), 1, -1):
        assigned = ends[start - 1] if start else 0
        run_sizes = ends[start : len(sizes) - parts_left + 1] - assigned  # Later parts need a bin.
        start += int(np.abs(run_sizes - (ends[-1] - assigned) / parts_left).argmin()) + 1
        part_of_bin[start:] += 1
    return part_of_bin
