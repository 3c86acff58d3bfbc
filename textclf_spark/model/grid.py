"""A candidate, which is one combination of settings, and the grid of all candidates."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from textclf_spark.classifiers.kinds import KINDS, Kind, RuleBasedClassifier
from textclf_spark.classifiers.rules import RuleSet
from textclf_spark.classifiers.weighting import WEIGHTINGS, Weighting
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.character_ngrams import CharacterNgrams
from textclf_spark.selection.filters import Selection, UnlabelledSelection, expand_selections

_TFIDF = asdict(WEIGHTINGS["tfidf"])
# An axis that has this value is left out of a candidate's params, and so out of its name.
IMPLICIT_DEFAULTS: dict[str, Any] = {**_TFIDF, "weight_norm": False, "overrides": None}
IMPLICIT_DEFAULTS |= dict.fromkeys(KINDS["vader"].axes)  # Those default to None.
_RULE_AXES = "rules", "overrides"
# With unlabelled rows, terms are ranked by df: the few labels say nothing about most of them.
_LABEL_FREE = {"method": ["df"], "per_class": [False], "significance": [1.0]}
BLEND = "blend"  # In place of a kind. `model.blend` asks for one, so it is not among `KINDS`.
_BLEND_KIND = Kind(axes=())


@dataclass(frozen=True)
class Candidate:
    """One point of the grid: a kind of classifier, and a value for each of its axes (settings)."""

    params: Mapping[str, Any]  # `kind` comes first.
    rule_sets: Mapping[str, RuleSet] = field(default_factory=dict)  # Its rule files, by axis.
    members: tuple["Candidate", ...] = ()  # Only a blend has any.

    @property
    def name(self) -> str:
        (_, kind), *axes = self.params.items()
        return " ".join([kind, *(f"{axis}={value}" for axis, value in axes)])

    @property
    def kind(self) -> Kind:
        return _BLEND_KIND if self.members else KINDS[self.params["kind"]]

    @property
    def weighting(self) -> Weighting:
        variant = {axis: value for axis, value in self.params.items() if axis in _TFIDF}
        return replace(WEIGHTINGS[self.params.get("weighting", "binary")], **variant)

    @property
    def arguments(self) -> dict[str, Any]:
        """The keyword arguments with which its kind is fitted or built."""
        values = {**IMPLICIT_DEFAULTS, **self.params, **self.rule_sets}
        return {axis: values[axis] for axis in self.kind.axes if axis != "weighting"}

    @property
    def rule_classifier(self) -> RuleBasedClassifier | None:
        return self.kind.rule_based(**self.arguments) if self.kind.rule_based else None

    @property
    def all_rules(self) -> list[RuleBasedClassifier]:
        """Everything that it applies to raw text: a rule-based classifier, and overrides."""
        own = [rules for rules in (self.rule_classifier, self.rule_sets.get("overrides")) if rules]
        return own + [rules for member in self.members for rules in member.all_rules]

    @property
    def rule_columns(self) -> list[str]:
        """The input columns that its rules read."""
        own = [name for rules in self.rule_sets.values() for name in rules.columns]
        return own + [name for member in self.members for name in member.rule_columns]

    @property
    def encoder(self) -> str | None:
        """The value of `model.encoder` whose vectors it reads in place of terms, if any."""
        return self.params.get("encoder")

    @property
    def reads_terms(self) -> bool:
        return self.kind.reads_terms

    @property
    def selection(self) -> Selection:
        """How its terms are selected. If it reads none, this is a cheap placeholder.

        A blend gives that of its first member with terms.
        """
        if self.members:
            return max(self.members, key=lambda member: member.reads_terms).selection
        if not self.reads_terms:
            return Selection(method="df", k=1, max_n=2**31, min_df=1)
        return (UnlabelledSelection if self.kind.unlabelled else Selection).from_params(self.params)

    @property
    def needs_matrix(self) -> bool:
        """Whether it is itself fitted on the matrix. A blend is not, though its members may be."""
        from_counts = self.kind.from_counts and self.weighting.is_additive
        return not (self.members or self.kind.rule_based or from_counts)

    @property
    def needs_only_counts(self) -> bool:
        """Whether summed counts are enough both to select its terms and to fit it."""
        needs_rows = self.members or self.needs_matrix or self.all_rules
        return not needs_rows and self.selection.needs_only_counts


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    return list({candidate.name: candidate for candidate in candidates}.values())


def with_members(grid: Sequence[Candidate]) -> list[Candidate]:
    """Return the grid, followed by the members of its blends that are not in it themselves."""
    return distinct([*grid, *(member for candidate in grid for member in candidate.members)])


def blends_of(candidates: Sequence[Candidate]) -> Iterator[Candidate]:
    """Yield the candidates' blend for each value of `overrides`, which apply to it as a whole."""
    for path in dict.fromkeys(candidate.params.get("overrides") for candidate in candidates):
        first, *others = (c for c in candidates if c.params.get("overrides") == path)
        members = tuple(map(_without_overrides, [first, *others]))
        params = {"kind": BLEND, "members": len(members)} | ({"overrides": path} if path else {})
        overrides = {"overrides": first.rule_sets["overrides"]} if path else {}
        yield Candidate(params, overrides, members) if others else first


def _without_overrides(candidate: Candidate) -> Candidate:
    params, rule_sets = dict(candidate.params), dict(candidate.rule_sets)
    if params.pop("overrides", None):
        del rule_sets["overrides"]
    return Candidate(params, rule_sets)


def without_unused_terms(analyser: Analyser, grid: Sequence[Candidate]) -> Analyser:
    """Leave out character n-grams, or all else, if `select.terms` keeps them from the grid."""
    used = {c.selection.terms for c in with_members(grid) if c.reads_terms}
    characters = tuple(f for f in analyser.families if isinstance(f, CharacterNgrams))
    if used == {"characters"}:
        return replace(analyser, word_ngrams=False, families=characters)
    if used == {"words"}:
        others = tuple(f for f in analyser.families if not isinstance(f, CharacterNgrams))
        return replace(analyser, families=others)
    return analyser


def iter_candidates(
    axes: Mapping[str, Sequence[Any]], rule_sets: Mapping[str, RuleSet]
) -> Iterator[Candidate]:
    """Yield each distinct candidate, given the values of every axis and the rules by file."""
    for kind in dict.fromkeys(axes["kind"]):
        selecting = {**axes, **_LABEL_FREE} if KINDS[kind].unlabelled else axes
        for point in _points(axes, (*KINDS[kind].axes, "overrides")):
            rules = {axis: rule_sets[point[axis]] for axis in _RULE_AXES if axis in point}
            for variant in _points(axes, list(_TFIDF) if point.get("weighting") == "tfidf" else ()):
                for selection in expand_selections(selecting) if KINDS[kind].reads_terms else [{}]:
                    yield Candidate({"kind": kind, **point, **variant, **selection}, rules)


def _points(axes: Mapping[str, Sequence[Any]], names: Sequence[str]) -> Iterator[dict[str, Any]]:
    """Yield each combination of the named axes' values, leaving out implicit defaults."""
    for values in itertools.product(*(dict.fromkeys(axes[name]) for name in names)):
        pairs = zip(names, values, strict=True)
        yield dict(pair for pair in pairs if pair not in IMPLICIT_DEFAULTS.items())
