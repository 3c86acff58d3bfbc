"""All sections together, the rules between them, and messages for what breaks a rule."""

import itertools
from collections.abc import Iterator
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.config.audit import Audit
from textclf_spark.config.base import Section
from textclf_spark.config.features import Features
from textclf_spark.config.features import analyser as analyser_of
from textclf_spark.config.input import Input, Limits
from textclf_spark.config.model import Model, rule_sets
from textclf_spark.config.retrain import Retrain
from textclf_spark.config.sections import Decision, Evaluate
from textclf_spark.config.select import Select
from textclf_spark.core import extras
from textclf_spark.errors import InputError, listed, nearest
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.options import loose
from textclf_spark.model.grid import Candidate, candidates

MULTILABEL_K = (100, 1_000)


class Config(Section):
    """`Config(model={"alpha": [0.1, 1]})`: each argument is a section, as in the TOML file."""

    input: Input = Input()
    features: Features = Features()
    select: Select = Select()
    model: Model = Model()
    evaluate: Evaluate = Evaluate()
    decision: Decision = Decision()
    audit: Audit = Audit()
    retrain: Retrain = Retrain()
    limits: Limits = Limits()

    def __init__(self, /, **sections: Any) -> None:
        try:
            super().__init__(**sections)
        except ValidationError as error:
            raise InputError(_explain(error.errors()[0])) from None
        for message in _conflicts(self):
            raise InputError(message)
        costed = self.decision.costs or self.decision.reject_cost is not None
        if costed and "metric" not in self.evaluate.model_fields_set:
            # Whoever states costs wants the cheapest candidate.
            by_cost = self.evaluate.model_copy(update={"metric": "expected_cost"})
            by_cost.model_fields_set.discard("metric")  # A store records only what was given.
            object.__setattr__(self, "evaluate", by_cost)


def fields() -> dict[str, FieldInfo]:
    """Every setting, by its dotted name."""
    return {
        f"{section}.{name}": field
        for section, holder in Config.model_fields.items()
        for name, field in type(holder.default).model_fields.items()
    }


def grid(config: Config) -> list[Candidate]:
    """At most one more than the limit, so that a vast grid is refused at once."""
    axes = dict(config.features) | dict(config.select) | dict(config.model)
    return list(
        itertools.islice(candidates(axes, rule_sets(config.model)), config.limits.candidates + 1)
    )


def idle(config: Config) -> list[str]:
    """Settings that differ from their defaults, and that no candidate reads."""
    read = {axis for candidate in grid(config) for axis in candidate.params}
    return [
        f"{section}.{name}"
        for section, own in (("select", config.select), ("model", config.model))
        for name, value in own
        if name not in read and value != type(own).model_fields[name].default
    ]


def analyser(config: Config) -> Analyser:
    for kind in config.model.kind:
        if needs := KINDS[kind].needs:
            extras.require(*needs, f"model.kind = {kind}")
    return analyser_of(config.features, config.input, _rule_columns(config))


def _rule_columns(config: Config) -> list[str]:
    """Those that rules read, beyond the text."""
    named = (name for candidate in grid(config) for name in candidate.columns)
    return [name for name in named if name not in config.input.text_columns]


def for_multilabel(config: Config) -> Config:
    """With a selection for each class, the usual default of k would multiply beyond any budget."""
    if "k" in config.select.model_fields_set:
        return config
    return config.model_copy(
        update={"select": config.select.model_copy(update={"k": MULTILABEL_K})}
    )


def _conflicts(config: Config) -> Iterator[str]:
    features, evaluate, limits = config.features, config.evaluate, config.limits
    if features.min_n > min(features.max_n):
        yield f"features.min_n = {features.min_n} is above features.max_n = {min(features.max_n)}."
    if max(features.max_n) > limits.max_n:
        yield (
            f"features.max_n = {max(features.max_n)} is over the limit of {limits.max_n}. "
            "Lower it, or raise limits.max_n."
        )
    if "rules" in config.model.kind and None in config.model.rules:
        yield 'model.kind = "rules" needs a TOML file of rules. Name it in model.rules.'
    if "rules" not in config.model.kind and any(config.model.rules):
        yield 'model.rules is for model.kind = "rules". Add that kind, or use model.overrides.'
    if loose(config.input.label) in map(loose, _rule_columns(config)):
        yield f"{listed([config.input.label])} holds the labels, so no rule may read it."
    if len(grid(config)) > limits.candidates:
        yield (
            f"The grid has over {limits.candidates:,} candidates. "
            "Shorten its lists, or raise limits.candidates."
        )
    if config.input.fold and config.input.time:
        yield "input.fold and input.time each decide the folds. Set only one."
    for name in ("fold", "time"):
        if getattr(config.input, name) and evaluate.repeats > 1:
            yield f"evaluate.repeats needs random folds, but input.{name} decides them."
    for name in ("fold", "split"):
        if getattr(config.input, name) and evaluate.holdout:
            yield f"evaluate.holdout cannot be set with input.{name}. Mark test rows in a column."


def _explain(error: Any) -> str:
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden" and name in fields():
        section, key = name.split(".")
        return f'Settings are nested: write {{"{section}": {{"{key}": ...}}}}, not "{name}".'
    if error["type"] == "extra_forbidden":
        return unknown(name, is_section=isinstance(error["input"], dict))
    if error["type"] == "model_type":
        return f"{name} is a section, not a setting. Did you mean {nearest(name, fields())}?"
    if error["type"] == "too_short":
        return f"{name} is an empty list. Give at least one value."
    if error["type"] == "dict_type" and name.startswith("decision.costs"):
        return f"{name} needs a true and a predicted label: decision.costs.TRUE.PREDICTED = 10."
    given, is_list = error["input"], isinstance(error["loc"][-1], int)
    if is_list and isinstance(given, str) and "," in given:
        return f"{name} = {listed([given])} is not one value. Write a list in brackets: [a, b]."
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{name} = {listed([error['input']])} {reason.partition(', unable')[0]}."


def unknown(name: str, is_section: bool = False) -> str:
    if is_section and "." not in name:
        return f"There is no section [{name}]. Did you mean [{nearest(name, Config.model_fields)}]?"
    # The right name in the wrong section is a likelier slip than a look-alike in this one.
    moved = [valid for valid in fields() if valid.endswith("." + name.rpartition(".")[2])]
    return f"There is no setting {name}. Did you mean {nearest(name, moved or fields())}?"
