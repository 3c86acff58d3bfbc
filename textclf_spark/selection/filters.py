"""Filter selection: its settings, and the top k terms of one training set by a term score."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields, replace
from typing import Annotated, Any

import numpy as np

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.stored import Stored, from_stored, stored_names
from textclf_spark.corpus.cell_layout import CellLayout
from textclf_spark.counting.counts import ClassCounts, Counts
from textclf_spark.selection.lookup import TermLookup
from textclf_spark.selection.term_groups import TermGroups
from textclf_spark.selection.term_scores import METHODS, SCORES, ContingencyTable, critical_chi2

STRENGTH = "term_strength"
WRAPPERS = "forward", "genetic"

Parts = tuple[int, ...]  # A training set: the parts that a fold trains on.


@dataclass(frozen=True)
class Selection:
    """One way to select terms. Stored names are those of the settings and a candidate's params."""

    method: Annotated[str, Stored("method")]
    k: Annotated[int | None, Stored("k")]  # None keeps all terms, or lets a wrapper decide.
    max_n: Annotated[int, Stored("max_n")]
    min_df: Annotated[int, Stored("min_df")]
    max_df: Annotated[float, Stored("max_df")] = 1.0
    significance: Annotated[float, Stored("significance")] = 1.0
    correction: Annotated[str, Stored("correction")] = "none"
    per_class: Annotated[bool, Stored("per_class")] = False
    filter: Annotated[str, Stored("filter")] = "chi2"
    shortlist: Annotated[int, Stored("shortlist")] = 300
    sample: Annotated[int, Stored("sample")] = 4000
    related: Annotated[float, Stored("related")] = 10.0
    classifier: Annotated[str | None, Stored("kind")] = None  # The one a wrapper searches for.
    terms: Annotated[str, Stored("terms")] = "all"

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> Selection:
        saved = {key: params[key] for key in stored_names(Selection).values() if key in params}
        classifier = params.get("kind") if params["method"] in WRAPPERS else None
        k = None if params["k"] == "all" else params["k"]
        return from_stored(cls, saved, k=k, classifier=classifier)

    @property
    def needs_only_counts(self) -> bool:
        """Whether summed counts are enough. Other methods also read a sample of the text."""
        return self.method in METHODS

    @property
    def as_filter(self) -> Selection:
        """The filter that gives a wrapper its shortlist. A filter returns itself."""
        if self.method not in WRAPPERS:
            return self
        return replace(self, method=self.filter, k=self.shortlist, classifier=None)

    @property
    def test_family(self) -> Selection:
        """A key shared by selections that run the same significance test on the same terms."""
        limits = self.max_n, self.min_df, self.max_df
        test = self.significance, self.correction
        return Selection("chi2", None, *limits, *test, terms=self.terms)

    def with_bucket_quota(self, buckets: int) -> Selection:
        """Lower k to a quota that one bucket's part of the top k will almost never reach."""
        if self.k is None:
            return self
        mean = self.k / buckets  # Terms hash at random, so the variance is about the same.
        return replace(self, k=min(self.k, math.ceil(mean + 7 * math.sqrt(mean) + 10)))


class UnlabelledSelection(Selection):
    """A selection for which the unlabelled rows count too. It equals no plain `Selection`."""


def expand_selections(axes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield each distinct selection of the grid as a candidate's params, which omit defaults."""
    keys = stored_names(Selection)
    defaults = {keys[f.name]: f.default for f in fields(Selection) if f.name != "classifier"}
    choices = [dict.fromkeys(axes.get(key, [default])) for key, default in defaults.items()]
    seen = []
    for values in itertools.product(*choices):
        params = _drop_unused_params(dict(zip(defaults, values, strict=True)))
        params = {k: v for k, v in params.items() if defaults[k] is MISSING or v != defaults[k]}
        if params not in seen:
            seen.append(params)
            yield params


def _drop_unused_params(params: dict[str, Any]) -> dict[str, Any]:
    """Drop the settings that have no effect, so that equivalent selections compare equal."""
    is_wrapper, is_strength = params["method"] in WRAPPERS, params["method"] == STRENGTH
    if is_wrapper and params["k"] != "all" and params["k"] >= params["shortlist"]:
        params["k"] = "all"
    is_used = {
        "correction": params["significance"] < 1,
        "per_class": not is_wrapper and params["k"] != "all",
        "filter": is_wrapper,
        "shortlist": is_wrapper,
        "sample": is_wrapper or is_strength,
        "related": is_strength,
    }
    return {name: value for name, value in params.items() if is_used.get(name, True)}


CriticalValues = Mapping[tuple[Parts, int, Selection], float]
"""The lowest chi2 that Benjamini-Hochberg accepts, by training set, problem and test family."""
StrengthKey = tuple[Parts, int, float]  # A training set, `select.sample` and `select.related`.


@dataclass(frozen=True)
class GlobalStatistics:
    """The statistics that some selections need and that no single bucket can compute."""

    critical_values: CriticalValues
    strengths: Mapping[StrengthKey, TermLookup]


def top_k_indices(scores: Floats, k: int) -> Ints:
    """Return the indices of the k highest scores, ascending. Ties go to the lower index."""
    if k >= len(scores):
        return np.arange(len(scores))
    lowest = np.partition(scores, -k)[-k]
    # Only scores this close to the kth can be rounded to the same value.
    candidates = np.flatnonzero(scores >= lowest * (1 - np.sign(lowest) * 2.0**-34))
    if len(candidates) == k:
        return candidates
    # Round to 36 bits, so that equal scores tie whatever order they were summed in.
    fraction, exponent = np.frexp(np.append(scores[candidates], lowest))
    rounded = np.ldexp(np.round(fraction * 2.0**36), exponent)
    scores, kth_score = rounded[:-1], rounded[-1]
    in_top = scores > kth_score
    in_top[np.flatnonzero(scores == kth_score)[: k - in_top.sum()]] = True
    return np.asarray(candidates[in_top])


def in_df_range(training: ClassCounts, min_df: int, max_df: float) -> Bools:
    """Mark the terms whose document frequency is in range. A `max_df` up to 1 is a fraction."""
    df = training.total_df
    return (df >= min_df) & ((df / max(training.size, 1) if max_df <= 1 else df) <= max_df)


def eligible_terms(groups: TermGroups, selection: Selection) -> Ints:
    """Return the indices of the grouped terms that pass `min_df`, `max_df`, `max_n` and `terms`."""
    counts = groups.counts
    passes = counts.ngram_lengths <= selection.max_n
    if selection.terms != "all":
        passes &= counts.is_character_ngram == (selection.terms == "characters")
    in_range = in_df_range(groups.by_group, selection.min_df, selection.max_df)
    return np.flatnonzero(passes[groups.rows] & in_range[groups.group_of])


@dataclass
class _Ranker:
    """Ranks terms for one problem of one training set. Selections share its cached scores."""

    groups: TermGroups
    parts: Parts
    problem: int
    statistics: GlobalStatistics
    _cache: dict[str, Floats] = field(default_factory=dict)

    def scores(self, selection: Selection) -> Floats:
        method, groups = selection.method, self.groups
        if method == STRENGTH:
            strengths = self.statistics.strengths[self.parts, selection.sample, selection.related]
            return strengths.values(groups.counts.terms)[groups.rows]
        if method not in self._cache:
            by_group = METHODS[method](groups.by_group.problem(self.problem))
            self._cache[method] = by_group[groups.group_of]
        return self._cache[method]

    def top_lists(self, selection: Selection, eligible: Ints) -> list[Ints]:
        """Return the top k of the eligible, significant terms: one list, or one for each class."""
        if selection.significance < 1:
            family = selection.test_family
            if selection.correction == "none":
                critical = critical_chi2(selection.significance)
            else:
                critical = self.statistics.critical_values[self.parts, self.problem, family]
            eligible = eligible[self.scores(family)[eligible] >= critical]
        # In multi-label mode each class is already a separate problem.
        if selection.k and selection.per_class and not self.groups.layout.mode.multilabel:
            return list(self._top_per_class(selection, eligible, selection.k))
        if selection.k is None or selection.k >= len(eligible):
            return [eligible]
        return [eligible[top_k_indices(self.scores(selection)[eligible], selection.k)]]

    def _top_per_class(self, selection: Selection, eligible: Ints, k: int) -> Iterator[Ints]:
        """Yield each class's top k, among the terms that favour that class."""
        counts = self.groups.by_term.take(eligible)
        tables = ContingencyTable.from_counts(counts)
        term, label = eligible[counts.term_of], counts.column_of
        if score := SCORES.get(selection.method.removesuffix("_avg")):
            scores = score(tables)
        else:  # Term strength ignores classes, and "df" counts the documents of the class.
            scores = self.scores(selection)[term] if selection.method == STRENGTH else tables.a
        entries = np.flatnonzero(tables.favours)
        entries = entries[np.argsort(label[entries], kind="stable")]
        for of_class in np.split(entries, np.bincount(label[entries]).cumsum()[:-1]):
            yield term[of_class[top_k_indices(scores[of_class], k)]]


def top_terms(
    counts: Counts,
    layout: CellLayout,
    parts: Parts,
    selections: Sequence[Selection],
    statistics: GlobalStatistics,
) -> Iterator[list[Ints]]:
    """Yield the top k on `parts` for each problem, then selection: one list, or one per class.

    The lists hold rows of `counts`, ascending. `counts` is sorted by term, which breaks ties.
    """
    groups = TermGroups.of(counts, layout, parts)
    if not groups.has_few_groups:  # Otherwise rare terms cost less to score than to drop.
        groups = groups.filter(groups.by_group.total_df >= min(s.min_df for s in selections))
    families = {selection.test_family for selection in selections}
    eligible = {family: eligible_terms(groups, family) for family in families}
    for problem in range(layout.n_problems):
        ranker = _Ranker(groups, parts, problem, statistics)
        for selection in selections:
            tops = ranker.top_lists(selection, eligible[selection.test_family])
            yield [groups.rows[top].astype(np.int32) for top in tops]
