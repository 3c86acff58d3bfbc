"""Wrapper selection: search a shortlist for the subset with the lowest loss on inner folds.

Terms are positions in the shortlist, which is in the filter's order, best first.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy import sparse

from textclf_spark.classifiers import naive_bayes
from textclf_spark.core.arrays import Ints, indicator

Subset = frozenset[int]
Loss = Callable[[Subset], float]

INNER_FOLDS = 3
_LEARNERS = {"multinomial": naive_bayes.multinomial, "complement": naive_bayes.complement}
_TRIES_PER_STEP = 12
_POPULATION, _GENERATIONS, _PATIENCE = 32, 80, 15


def inner_loss(classifier: str | None, x: sparse.csr_array, truth: Ints, fold: Ints) -> Loss:
    """Return a subset's loss: the Brier score of Naive Bayes on binary x (documents, shortlist).

    Accuracy moves in steps, so most subsets would tie. Bernoulli stands in for classifiers
    that are too slow to fit thousands of times.
    """
    fit = _LEARNERS.get(classifier or "", naive_bayes.bernoulli)
    one_hot = indicator(np.arange(len(truth)), truth, (len(truth), truth.max(initial=0) + 1))
    folds = []
    for held in (fold == number for number in np.unique(fold)):
        if not held.all():
            train = one_hot[~held].astype(float)
            by_term = x[held].T.toarray().astype(np.uint8, order="C")
            folds.append(((x[~held].T @ train).tocsr(), train.sum(axis=0), by_term, truth[held]))

    @cache
    def loss(subset: Subset) -> float:
        columns, total = sorted(subset), 0.0
        for df, class_sizes, by_term, labels in folds:
            held_x = by_term[columns].astype(float).T
            scores = fit(df[columns], class_sizes, 1.0).scores(held_x, held_x.sum(axis=1))
            # Classes first: sums along a short last axis are several times as slow.
            odds = np.ascontiguousarray(scores.T)
            odds = np.exp(odds - odds.max(axis=0))
            error = odds / odds.sum(axis=0)
            error[labels, np.arange(len(labels))] -= 1
            total += np.vdot(error, error)
        return round(total, 6)

    return loss


def forward(loss: Loss, terms: int, k: int | None, seed: int) -> Subset:
    """Greedily add the term that lowers the loss most, up to k; with no k, until none does.

    Gains change slowly, so most steps try only the terms that gained most when last tried.
    """
    # With one term alone, multinomial Naive Bayes learns nothing, so start from the filter's best.
    subset, gain = frozenset([0]), np.zeros(terms)
    gain[0] = -np.inf
    while len(subset) < (k or terms):
        remaining = np.argsort(-gain, kind="stable")[: terms - len(subset)]
        try_all = len(subset) < 4 or len(subset).bit_count() == 1
        tried = remaining if try_all else remaining[:_TRIES_PER_STEP]
        gain[tried] = [loss(subset) - loss(subset | {term}) for term in tried.tolist()]
        if k is None and gain[tried].max() <= 0:
            tried = remaining
            gain[tried] = [loss(subset) - loss(subset | {term}) for term in tried.tolist()]
            if gain[tried].max() <= 0:
                break
        term = int(tried[gain[tried].argmax()])
        subset, gain[term] = subset | {term}, -np.inf
    return subset


def genetic(loss: Loss, terms: int, k: int | None, seed: int) -> Subset:
    """Evolve subsets of k terms, or of any size with no k. The filter's top k is the first one."""
    random = np.random.default_rng(seed)
    weights = 1 / np.sqrt(np.arange(1, terms + 1))

    def draw(among: Subset, count: int) -> Subset:
        """Sample without replacement, favouring the terms that the filter ranks higher."""
        pool = np.array(sorted(among), int)
        order = np.argsort(random.exponential(size=len(pool)) / weights[pool])
        return frozenset(pool[order[:count]].tolist())

    def breed(first: Subset, second: Subset) -> Subset:
        """Cross two parents, then mutate: swap at least one term for a random one."""
        size = k or int(np.clip((len(first) + len(second)) // 2 + random.integers(-2, 4), 1, terms))
        genes = (first & second) | draw(first ^ second, len(first ^ second) // 2)
        n_inherited = max(min(size, len(genes)) - 1 - random.binomial(size, 0.02), 0)
        genes = frozenset(random.permutation(sorted(genes))[:n_inherited].tolist())
        return genes | draw(all_terms - genes, size - len(genes))

    all_terms = frozenset(range(terms))
    sizes = [k or math.ceil(terms * (1 - i / _POPULATION)) for i in range(_POPULATION)]
    population = [frozenset(range(sizes[0])), *(draw(all_terms, size) for size in sizes[1:])]
    history: list[float] = []
    for _ in range(_GENERATIONS):
        population = sorted(dict.fromkeys(population), key=loss)[:_POPULATION]
        history.append(loss(population[0]))
        if len(history) > _PATIENCE and history[-1] == history[-1 - _PATIENCE]:
            break
        # Each parent wins a tournament of two. A lower index means a lower loss.
        parents = random.integers(len(population), size=(_POPULATION, 2, 2)).min(axis=2)
        population += [breed(population[i], population[j]) for i, j in parents]
    return min(population, key=loss)


SEARCHES: dict[str, Callable[[Loss, int, int | None, int], Subset]] = {
    "forward": forward,
    "genetic": genetic,
}
