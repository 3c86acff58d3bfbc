"""Choose a varied few of some texts, by the words that they have."""

import heapq

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from textclf_spark.classifiers.scores import row_slices
from textclf_spark.core.arrays import Bools, Floats, Ints, ratio, row_of_entries, with_values
from textclf_spark.core.buffers import sizes_of
from textclf_spark.features.tokenizers import TOKENIZERS

NEAR_COPY = 0.7  # Texts are near-copies if they share this much of their distinct words (Jaccard).


def word_sets(texts: pa.Array) -> sparse.csr_array:
    """Return which words each text has, as 0 or 1. All numbers are one word, as in a template."""
    masked = pc.replace_substring_regex(texts, r"\b[0-9]+\b", "0").cast(pa.large_string())
    words, ids, offsets = TOKENIZERS["words"].tokenize(masked)
    x = sparse.csr_array((np.ones(len(ids)), ids.copy(), offsets.copy()), (len(texts), len(words)))
    x.sum_duplicates()
    return x.sign()


def near_copies(texts: pa.Array, others: pa.Array) -> Bools:
    """Return which `texts` are near-copies of any of the `others`."""
    x = word_sets(pa.concat_arrays([texts, others]))
    ours, theirs = x[: len(texts)], x[len(texts) :]
    by_word, sizes, found = theirs.T.tocsr(), sizes_of(theirs.indptr), []
    for rows in row_slices(len(texts), len(others)):
        part = ours[rows]
        shared = (part @ by_word).toarray()
        found.append(_are_near(shared, sizes_of(part.indptr)[:, None], sizes).any(axis=1))
    return np.concatenate(found)


def _are_near(shared: Floats, sizes: Ints, other_sizes: Ints) -> Bools:
    return np.asarray(shared >= NEAR_COPY * (sizes + other_sizes - shared))


def choose_varied(texts: pa.Array, weights: Floats, count: int) -> list[int]:
    """Return up to `count` texts that together resemble all the rest, and include no near-copies.

    This is greedy facility location: each next text adds the most to the weighted sum, over all
    texts, of the tf-idf cosine with the nearest chosen one. A text's gain can only fall, so it is
    computed again only when it reaches the top of the heap (Minoux's lazy evaluation).
    """
    has_word = word_sets(texts)
    cosines, weights32 = _cosines(has_word), weights.astype(np.float32)
    by_word, sizes = has_word.T.tocsr(), sizes_of(has_word.indptr)
    heap, chosen = [(-np.inf, row) for row in range(len(texts))], list[int]()
    nearest, is_copy = np.zeros(len(texts), np.float32), np.zeros(len(texts), bool)
    while heap and len(chosen) < count:
        if is_copy[row := heapq.heappop(heap)[1]]:
            continue
        entry = -float(weights32 @ np.maximum(cosines[row] - nearest, 0)), row
        if heap and entry > heap[0]:
            heapq.heappush(heap, entry)
            continue
        chosen.append(row)
        nearest = np.maximum(nearest, cosines[row])
        is_copy |= _are_near((has_word[[row]] @ by_word).toarray()[0], sizes, sizes[row])
    return chosen


def _cosines(has_word: sparse.csr_array) -> NDArray[np.float32]:
    """Return the cosine of every pair of texts, which takes 4 bytes each."""
    x, n_texts = _unit_tfidf(has_word).astype(np.float32), has_word.shape[0]
    by_word, cosines = x.T.tocsr(), np.empty((n_texts, n_texts), np.float32)
    for rows in row_slices(n_texts, n_texts):
        cosines[rows] = (x[rows] @ by_word).toarray()
    return cosines


def _unit_tfidf(has_word: sparse.csr_array) -> sparse.csr_array:
    df = np.bincount(has_word.indices, minlength=has_word.shape[1])
    values = np.log((1 + has_word.shape[0]) / df[has_word.indices])
    rows = row_of_entries(has_word)
    return with_values(has_word, ratio(values, np.sqrt(np.bincount(rows, values**2))[rows]))
