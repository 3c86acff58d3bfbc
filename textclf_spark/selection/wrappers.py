"""Search for the subset of a shortlist that a classifier does best with, on inner folds.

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
_PROMISING = 12
_POPULATION, _GENERATIONS, _PATIENCE = 32, 80, 15


def inner_loss(kind: str | None, x: sparse.csr_array, truth: Ints, fold: Ints) -> Loss:
    """The Brier score of Naive Bayes over the folds, from presence x (documents, shortlist).

    Accuracy moves in steps, so most subsets would tie. Bernoulli stands in for the kinds
    that are too slow to fit thousands of times.
    """
    fit = _LEARNERS.get(kind or "", naive_bayes.bernoulli)
    member = indicator(np.arange(len(truth)), truth, (len(truth), truth.max(initial=0) + 1))
    folds = []
    for held in (fold == number for number in np.unique(fold)):
        if not held.all():
            train = member[~held].astype(float)
            by_term = x[held].T.toarray().astype(np.uint8, order="C")
            folds.append(((x[~held].T @ train).tocsr(), train.sum(axis=0), by_term, truth[held]))

    @cache
    def loss(subset: Subset) -> float:
        own, total = sorted(subset), 0.0
        for n, docs, by_term, answers in folds:
            held = by_term[own].astype(float).T
            scores = fit(n[own], docs, 1.0).scores(held, held.sum(axis=1))
            # Classes first: sums along a short last axis are several times as slow.
            odds = np.ascontiguousarray(scores.T)
            odds = np.exp(odds - odds.max(axis=0))
            error = odds / odds.sum(axis=0)
            error[answers, np.arange(len(answers))] -= 1
            total += np.vdot(error, error)
        return round(total, 6)

    return loss


def forward(loss: Loss, terms: int, k: int | None, seed: int) -> Subset:
    """Add the term that helps most, until there are k; with no k, until none helps.

    Gains change slowly, so most steps try only the terms that promised most when last tried.
    """
    # With one term alone, multinomial Naive Bayes learns nothing, so the filter has the first say.
    chosen, gain = frozenset([0]), np.zeros(terms)
    gain[0] = -np.inf
    while len(chosen) < (k or terms):
        left = np.argsort(-gain, kind="stable")[: terms - len(chosen)]
        thorough = len(chosen) < 4 or len(chosen).bit_count() == 1
        tried = left if thorough else left[:_PROMISING]
        gain[tried] = [loss(chosen) - loss(chosen | {term}) for term in tried.tolist()]
        if k is None and gain[tried].max() <= 0:
            tried = left
            gain[tried] = [loss(chosen) - loss(chosen | {term}) for term in tried.tolist()]
            if gain[tried].max() <= 0:
                break
        term = int(tried[gain[tried].argmax()])
        chosen, gain[term] = chosen | {term}, -np.inf
    return chosen


def genetic(loss: Loss, terms: int, k: int | None, seed: int) -> Subset:
    """Breed subsets of k terms; with no k, of any size. The filter's own choice starts in it."""
    random = np.random.default_rng(seed)
    appeal = 1 / np.sqrt(np.arange(1, terms + 1))

    def draw(among: Subset, count: int) -> Subset:
        own = np.array(sorted(among), int)
        order = np.argsort(random.exponential(size=len(own)) / appeal[own])
        return frozenset(own[order[:count]].tolist())

    def child(first: Subset, second: Subset) -> Subset:
        size = k or int(np.clip((len(first) + len(second)) // 2 + random.integers(-2, 4), 1, terms))
        genes = (first & second) | draw(first ^ second, len(first ^ second) // 2)
        kept = max(min(size, len(genes)) - 1 - random.binomial(size, 0.02), 0)
        genes = frozenset(random.permutation(sorted(genes))[:kept].tolist())
        return genes | draw(everything - genes, size - len(genes))

    everything = frozenset(range(terms))
    sizes = [k or math.ceil(terms * (1 - i / _POPULATION)) for i in range(_POPULATION)]
    people = [frozenset(range(sizes[0])), *(draw(everything, size) for size in sizes[1:])]
    history: list[float] = []
    for _ in range(_GENERATIONS):
        people = sorted(dict.fromkeys(people), key=loss)[:_POPULATION]
        history.append(loss(people[0]))
        if len(history) > _PATIENCE and history[-1] == history[-1 - _PATIENCE]:
            break
        # Each parent is the better of two.
        parents = random.integers(len(people), size=(_POPULATION, 2, 2)).min(axis=2)
        people += [child(people[first], people[second]) for first, second in parents]
    return min(people, key=loss)


SEARCHES: dict[str, Callable[[Loss, int, int | None, int], Subset]] = {
    "forward": forward,
    "genetic": genetic,
}
