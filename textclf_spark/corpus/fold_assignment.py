"""Deal groups of documents to folds, whole."""

import numpy as np
from scipy import sparse

from textclf_spark.core.arrays import Floats, Ints, ratio, row_of_entries
from textclf_spark.core.hashing import mix


def stratified(bins: sparse.csr_array, shares: Floats, salt: int) -> Ints:
    """The pile of each of bins (bins, classes), so that piles get their share of every class.

    Bins with the rarest classes go first, and large ones before small, which fill the gaps.
    Each goes to the pile that is furthest behind on the bin's own classes.
    """
    class_size, bin_size = bins.sum(axis=0), bins.sum(axis=1)
    rarest = np.full(len(bin_size), np.inf)
    np.minimum.at(rarest, row_of_entries(bins), class_size[bins.indices])
    shuffle = mix(np.arange(len(bin_size), dtype=np.uint64) + np.uint64(salt << 32))
    weight = ratio(1, class_size)
    held, total = np.zeros((len(class_size), len(shares))), np.zeros(len(shares))
    pile = np.zeros(len(bin_size), np.int32)
    starts, all_labels, all_docs = (
        bins.indptr.tolist(),
        bins.indices.astype(np.intp),
        1.0 * bins.data,
    )
    weighted = all_docs * weight[all_labels]
    for index in np.lexsort((shuffle, -bin_size, rarest)).tolist():
        entries = slice(starts[index], starts[index + 1])
        labels, docs = all_labels[entries], all_docs[entries]
        # The growth of sum((held - share * size)^2 / (share * size)), up to a constant.
        growth = weighted[entries].dot(2 * held.take(labels, 0) + docs[:, None]) / shares
        pile[index] = chosen = np.lexsort((total / shares, growth.round(9)))[0]
        held[:, chosen][labels] += docs
        total[chosen] += bin_size[index]
    return pile


def consecutive(sizes: Ints, piles: int) -> Ints:
    """The pile of each of a sequence of bins: runs of about equal size, none empty if it can."""
    ends, pile, start = np.cumsum(sizes), np.zeros(len(sizes), np.int32), 0
    for left in range(min(piles, len(sizes)), 1, -1):
        done = ends[start - 1] if start else 0
        last = np.abs(ends[start : len(sizes) - left + 1] - done - (ends[-1] - done) / left)
        start += int(last.argmin()) + 1
        pile[start:] += 1
    return pile
