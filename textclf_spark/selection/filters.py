"""Choose the top k terms of each fold, exactly, from terms that are spread over buckets."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.counting.counts import ClassCounts, Counts
from textclf_spark.selection.lookup import Lookup
from textclf_spark.selection.term_scores import METHODS, SCORES, Cells
from textclf_spark.selection.term_tests import least_chi2
from textclf_spark.topics.ownership import permitted

STRENGTH = "term_strength"
WRAPPERS = "forward", "genetic"

Parts = tuple[int, ...]


@dataclass(frozen=True)
class Selection:
    """The fields are the settings of the same names."""

    method: str
    k: int | None
    """None keeps all, or lets a wrapper decide."""
    max_n: int
    min_df: int
    max_df: float = 1.0
    significance: float = 1.0
    correction: str = "none"
    per_class: bool = False
    filter: str = "chi2"
    shortlist: int = 300
    sample: int = 4000
    related: float = 10.0
    kind: str | None = None
    """The classifier that a wrapper searches for."""

    @classmethod
    def of(cls, params: Mapping[str, Any]) -> Selection:
        own = {part.name: params[part.name] for part in fields(cls) if part.name in params}
        own["k"] = None if params["k"] == "all" else params["k"]
        own["kind"] = params.get("kind") if params["method"] in WRAPPERS else None
        return cls(**own)

    @property
    def from_counts(self) -> bool:
        """Whether summed counts are all that it takes. Otherwise it reads a sample of the text."""
        return self.method in METHODS

    @property
    def as_filter(self) -> Selection:
        """For a wrapper, what gives it its shortlist."""
        if self.method not in WRAPPERS:
            return self
        return replace(self, method=self.filter, k=self.shortlist, kind=None)

    @property
    def family(self) -> Selection:
        """Equal for selections that test the same terms in the same way."""
        own = self.max_n, self.min_df, self.max_df, self.significance, self.correction
        return Selection("chi2", None, *own)

    def share(self, buckets: int) -> Selection:
        """The same with a k that one of `buckets` is all but sure not to need in full.

        Terms fall into buckets at random, so each holds close to k / buckets of the best.
        """
        if self.k is None:
            return self
        mean = self.k / buckets
        return replace(self, k=min(self.k, math.ceil(mean + 7 * math.sqrt(mean) + 10)))


def selection_params(axes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Each distinct selection that the settings span, as it appears in a candidate's params."""
    defaults = {part.name: part.default for part in fields(Selection) if part.name != "kind"}
    own = {name: dict.fromkeys(axes.get(name, [default])) for name, default in defaults.items()}
    seen = []
    for values in itertools.product(*own.values()):
        params = _with_a_say(dict(zip(own, values, strict=True)))
        params = {k: v for k, v in params.items() if defaults[k] is MISSING or v != defaults[k]}
        if params not in seen:
            seen.append(params)
            yield params


def _with_a_say(params: dict[str, Any]) -> dict[str, Any]:
    wraps, strength = params["method"] in WRAPPERS, params["method"] == STRENGTH
    if wraps and params["k"] != "all" and params["k"] >= params["shortlist"]:
        params["k"] = "all"
    has_say = {
        "correction": params["significance"] < 1,
        "per_class": not wraps and params["k"] != "all",
        "filter": wraps,
        "shortlist": wraps,
        "sample": wraps or strength,
        "related": strength,
    }
    return {name: value for name, value in params.items() if has_say.get(name, True)}


@dataclass(frozen=True)
class Evidence:
    """What some selections need to know, and no one bucket can tell."""

    cuts: Mapping[tuple[Parts, int, Selection], float] = field(default_factory=dict)
    """The least chi2 that Benjamini-Hochberg accepts, by training set, problem and family."""
    strengths: Mapping[tuple[Parts, int, float], Lookup] = field(default_factory=dict)
    """By training set, `sample` and `related`."""


def best(scores: Floats, k: int) -> Ints:
    """The positions of the k highest scores, ascending. Ties go to the earlier position."""
    if k >= len(scores):
        return np.arange(len(scores))
    # Scores that are equal on paper must tie, whatever order their parts were summed in.
    fraction, exponent = np.frexp(scores)
    scores = np.ldexp(np.round(fraction * 2.0**36), exponent)
    cut = np.partition(scores, -k)[-k]
    chosen = scores > cut
    chosen[np.flatnonzero(scores == cut)[: k - chosen.sum()]] = True
    return np.flatnonzero(chosen)


def within(training: ClassCounts, min_df: int, max_df: float) -> Bools:
    df = training.total_df
    return (df >= min_df) & ((df / max(training.size, 1) if max_df <= 1 else df) <= max_df)


def eligible(training: ClassCounts, lengths: Ints, selection: Selection) -> Ints:
    """The terms that compete, given how many words each has."""
    common = within(training, selection.min_df, selection.max_df)
    return np.flatnonzero(common & (lengths <= selection.max_n))


@dataclass
class _Problem:
    """One problem of one training set. Selections share its scores."""

    terms: pa.Array
    rows: Ints
    """Those of `terms` that `training` has."""
    training: ClassCounts
    parts: Parts
    index: int
    evidence: Evidence
    _scores: dict[str, Floats] = field(default_factory=dict)

    def scores(self, selection: Selection) -> Floats:
        method = selection.method
        if method == STRENGTH:
            known = self.evidence.strengths[self.parts, selection.sample, selection.related]
            return known.values(self.terms)[self.rows]
        if method not in self._scores:
            self._scores[method] = METHODS[method](self.training.problem(self.index))
        return self._scores[method]

    def rankings(self, selection: Selection, kept: Ints) -> list[Ints]:
        if selection.significance < 1:
            plain = selection.correction == "none"
            key = self.parts, self.index, selection.family
            cut = least_chi2(selection.significance) if plain else self.evidence.cuts[key]
            kept = kept[self.scores(selection.family)[kept] >= cut]
        if selection.k is None:
            return [kept]
        # With several labels to a document, each class is a problem of its own already.
        if selection.per_class and not self.training.mode.multilabel:
            return list(self._by_class(selection, kept, selection.k))
        if selection.k >= len(kept):
            return [kept]
        return [kept[best(self.scores(selection)[kept], selection.k)]]

    def _by_class(self, selection: Selection, kept: Ints, k: int) -> Iterator[Ints]:
        counts = self.training.take(kept)
        cells, term, label = Cells.stored(counts), kept[counts.term_of], counts.column_of
        if score := SCORES.get(selection.method.removesuffix("_avg")):
            scores = score(cells)
        else:
            scores = self.scores(selection)[term] if selection.method == STRENGTH else cells.a
        entries = np.flatnonzero(cells.favours)
        entries = entries[np.argsort(label[entries], kind="stable")]
        for own in np.split(entries, np.bincount(label[entries]).cumsum()[:-1]):
            yield term[own[best(scores[own], k)]]


def rankings(
    counts: Counts,
    layout: CellLayout,
    parts: Sequence[int],
    selections: Sequence[Selection],
    evidence: Evidence | None = None,
) -> Iterator[list[list[Ints]]]:
    """For each of the layout's problems, each selection's top k: once, or once for each class.

    They are rows of `counts`, ascending. Only the documents of `parts` have a say. `counts` is
    sorted, so that ties go by the term.
    """
    training = counts.by_class(layout, parts)
    common = training.total_df >= min(s.min_df for s in selections)
    rows = np.flatnonzero(common & permitted(counts.terms, layout, parts))
    training, lengths = training.take(rows), counts.lengths[rows]
    kept = {f: eligible(training, lengths, f) for f in {s.family for s in selections}}
    for index in range(layout.problems):
        own = tuple(parts), index, evidence or Evidence()
        problem = _Problem(counts.terms, rows, training, *own)
        yield [
            [rows[top].astype(np.int32) for top in problem.rankings(s, kept[s.family])]
            for s in selections
        ]


def choose(
    counts: Counts,
    layout: CellLayout,
    parts: Sequence[int],
    selections: Sequence[Selection],
    evidence: Evidence | None = None,
) -> Iterator[list[Ints]]:
    """As `rankings`, with the classes' terms pooled."""
    for problem in rankings(counts, layout, parts, selections, evidence):
        yield [tops[0] if len(tops) == 1 else np.unique(np.concatenate(tops)) for tops in problem]
