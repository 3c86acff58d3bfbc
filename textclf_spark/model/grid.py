"""The grid of candidates that settings span."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from textclf_spark.classifiers.kinds import KINDS, Kind, RuleBasedClassifier
from textclf_spark.classifiers.rules import RuleSet
from textclf_spark.classifiers.weighting import WEIGHTINGS, Weighting
from textclf_spark.selection.filters import Selection, selection_params

_TFIDF = asdict(WEIGHTINGS["tfidf"])
QUIET: dict[str, Any] = {**_TFIDF, "weight_norm": False, "overrides": None}
"""At these values an axis is left out of a candidate's params, and so of its name."""
QUIET |= dict.fromkeys(KINDS["vader"].axes)
RULE_AXES = "rules", "overrides"


@dataclass(frozen=True)
class Candidate:
    params: Mapping[str, Any]
    """`kind`, then a value for each axis that the kind has."""
    rule_sets: Mapping[str, RuleSet] = field(default_factory=dict)
    """By axis: what the files that `params` names hold."""

    @property
    def name(self) -> str:
        (_, kind), *axes = self.params.items()
        return " ".join([kind, *(f"{axis}={value}" for axis, value in axes)])

    @property
    def kind(self) -> Kind:
        return KINDS[self.params["kind"]]

    @property
    def weighting(self) -> Weighting:
        variant = {axis: value for axis, value in self.params.items() if axis in _TFIDF}
        return replace(WEIGHTINGS[self.params.get("weighting", "binary")], **variant)

    @property
    def arguments(self) -> dict[str, Any]:
        values = {**QUIET, **self.params, **self.rule_sets}
        return {axis: values[axis] for axis in self.kind.axes if axis != "weighting"}

    @property
    def reader(self) -> RuleBasedClassifier | None:
        return self.kind.rule_based(**self.arguments) if self.kind.rule_based else None

    @property
    def readers(self) -> list[RuleBasedClassifier]:
        return [reader for reader in (self.reader, self.rule_sets.get("overrides")) if reader]

    @property
    def columns(self) -> list[str]:
        """Those that its rules read."""
        return [name for rules in self.rule_sets.values() for name in rules.columns]

    @property
    def selection(self) -> Selection:
        """A reader has no use for terms, so it asks for next to none."""
        return Selection("df", 1, 2**31, 1) if self.kind.rule_based else Selection.of(self.params)

    @property
    def needs_matrix(self) -> bool:
        return not (self.kind.rule_based or (self.kind.from_counts and self.weighting.is_additive))

    @property
    def from_counts(self) -> bool:
        """Whether summed counts are all that it takes to select its terms and to fit it."""
        return not (self.needs_matrix or self.readers) and self.selection.from_counts


def candidates(
    axes: Mapping[str, Sequence[Any]], rule_sets: Mapping[str, RuleSet]
) -> Iterator[Candidate]:
    """Each distinct point of the grid, given the values of every axis and the rules by file."""
    for kind in dict.fromkeys(axes["kind"]):
        for own in _points(axes, (*KINDS[kind].axes, "overrides")):
            for variant in _points(axes, list(_TFIDF) if own.get("weighting") == "tfidf" else ()):
                files = {axis: rule_sets[own[axis]] for axis in RULE_AXES if axis in own}
                for selection in [{}] if KINDS[kind].rule_based else selection_params(axes):
                    yield Candidate({"kind": kind, **own, **variant, **selection}, files)


def _points(axes: Mapping[str, Sequence[Any]], names: Sequence[str]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*(dict.fromkeys(axes[name]) for name in names)):
        pairs = zip(names, values, strict=True)
        yield {name: value for name, value in pairs if name not in QUIET or QUIET[name] != value}
