"""`Config`, which holds all sections: its cross-section checks, its grid and its error messages."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.config import rule_files
from textclf_spark.config.base import Section
from textclf_spark.config.features import Features, make_analyser
from textclf_spark.config.input import Input, Limits
from textclf_spark.config.members import member_configs
from textclf_spark.config.output import Output
from textclf_spark.config.sections import Audit, Decision, Evaluate, Model, Predict, Retrain, Select
from textclf_spark.core import extras
from textclf_spark.embedding.encoder import require_runtime
from textclf_spark.errors import InputError, is_near, listed, nearest
from textclf_spark.features.analyser import Analyser
from textclf_spark.formats.paths import normalise_name
from textclf_spark.model.grid import (
    Candidate,
    blends_of,
    distinct,
    iter_candidates,
    with_members,
    without_unused_terms,
)

MULTILABEL_K = (100, 1_000)


class Config(Section):
    """All settings. Each argument is a TOML section: `Config(model={"alpha": [0.1, 1]})`."""

    input: Input = Input()
    features: Features = Features()
    select: Select = Select()
    model: Model = Model()
    evaluate: Evaluate = Evaluate()
    decision: Decision = Decision()
    audit: Audit = Audit()
    predict: Predict = Predict()
    output: Output = Output()
    retrain: Retrain = Retrain()
    limits: Limits = Limits()

    def __init__(self, /, **sections: Any) -> None:
        try:
            super().__init__(**sections)
        except ValidationError as error:
            raise InputError(_describe_error(error.errors()[0])) from None
        if self.model.members and "k" not in self.select.model_fields_set:
            # Each of a list of candidates would otherwise come twice.
            self._change_default("select", "k", self.select.k[-1:])
        try:
            member_configs(self)
        except ValidationError as error:
            raise InputError(f"In model.members, {_describe_error(error.errors()[0])}") from None
        for message in _find_conflicts(self):
            raise InputError(message)
        has_costs = self.decision.costs or self.decision.reject_cost is not None
        if has_costs and "metric" not in self.evaluate.model_fields_set:
            # A user who gives costs wants the candidate with the lowest cost.
            self._change_default("evaluate", "metric", "expected_cost")

    def _change_default(self, section: str, name: str, value: object) -> None:
        changed = getattr(self, section).model_copy(update={name: value})
        changed.model_fields_set.discard(name)  # A store records only what was given.
        object.__setattr__(self, section, changed)


def all_settings() -> dict[str, FieldInfo]:
    """Return every setting's field, by its dotted name."""
    return {
        f"{section}.{name}": field
        for section, section_field in Config.model_fields.items()
        for name, field in type(section_field.default).model_fields.items()
    }


def expand_grid(config: Config, *, characters: bool = True) -> list[Candidate]:
    """List the candidates, stopping at one over the limit so that a vast grid fails quickly.

    Without `characters`, those that read only character n-grams are left out.
    """
    spanned = itertools.chain.from_iterable(map(_span_axes, member_configs(config)))
    singles = distinct(itertools.islice(spanned, config.limits.candidates + 1))
    singles = [c for c in singles if characters or c.params.get("terms") != "characters"]
    groups = (blends_of(singles) if blend else singles for blend in config.model.blend)
    return distinct(itertools.chain.from_iterable(groups))


def _span_axes(config: Config) -> Iterator[Candidate]:
    axes = dict(config.features) | dict(config.select) | dict(config.model)
    paths = filter(None, [*config.model.rules, *config.model.overrides])
    rule_sets = {p: rule_files.read(p, needs_default=p in config.model.rules) for p in paths}
    return iter_candidates(axes, rule_sets)


def unused_settings(config: Config) -> list[str]:
    """Return the settings that differ from their defaults, but that no candidate uses."""
    used = {axis for candidate in with_members(expand_grid(config)) for axis in candidate.params}
    used |= {"blend", "members", "unlabelled"}
    return [
        f"{section}.{name}"
        for section, values in (("select", config.select), ("model", config.model))
        for name, value in values
        if name not in used and value != type(values).model_fields[name].default
    ]


def build_analyser(config: Config) -> Analyser:
    """Build the analyser, after checking that the classifiers' optional packages are there."""
    members, grid = member_configs(config), expand_grid(config)
    for kind in (kind for member in members for kind in member.model.kind):
        if needs := KINDS[kind].needs:
            extras.require(*needs, f"model.kind = {kind}")
    if any(candidate.encoder for candidate in with_members(grid)):
        require_runtime("model.encoder")
    if not config.features.char_n and any("characters" in m.select.terms for m in members):
        raise InputError('select.terms = "characters" needs features.char_n, such as 5.')
    analyser = make_analyser(config.features, config.input, _rule_columns(config))
    longest = max(n for member in members for n in member.features.max_n)
    return without_unused_terms(replace(analyser, max_n=longest), grid)


def _rule_columns(config: Config) -> list[str]:
    """Return the columns that rules read, other than the text columns."""
    names = (name for candidate in expand_grid(config) for name in candidate.rule_columns)
    return [name for name in names if name not in config.input.text_columns]


def with_multilabel_defaults(config: Config) -> Config:
    """Lower the default of select.k, since a multi-label task keeps k terms per class.

    Also set input.multilabel: if the manifest said false, its settings would not repeat the run.
    """
    config = config.model_copy(
        update={"input": config.input.model_copy(update={"multilabel": True})}
    )
    if "k" in config.select.model_fields_set:
        return config
    k = MULTILABEL_K[-1:] if config.model.members else MULTILABEL_K
    select = config.select.model_copy(update={"k": k})
    return config.model_copy(update={"select": select})


def _find_conflicts(config: Config) -> Iterator[str]:
    features, evaluate, limits = config.features, config.evaluate, config.limits
    members = member_configs(config)
    max_n = [n for member in members for n in member.features.max_n]
    if features.min_n > min(max_n):
        yield f"features.min_n = {features.min_n} is above features.max_n = {min(max_n)}."
    if max(max_n) > limits.max_n:
        yield (
            f"features.max_n = {max(max_n)} is over the limit of {limits.max_n}. "
            "Lower it, or raise limits.max_n."
        )
    by_rules = [member.model for member in members if "rules" in member.model.kind]
    if any(None in model.rules for model in by_rules):
        yield 'model.kind = "rules" needs a TOML file of rules. Name it in model.rules.'
    if not by_rules and any(any(member.model.rules) for member in members):
        yield 'model.rules is for model.kind = "rules". Add that kind, or use model.overrides.'
    if any("embedding" in m.model.kind and None in m.model.encoder for m in members):
        yield 'The kind "embedding" needs model.encoder, as a folder or a name on Hugging Face.'
    if any("semi_supervised" in m.model.kind for m in members) and not config.model.unlabelled:
        yield 'The kind "semi_supervised" needs model.unlabelled = true.'
    for label in config.input.label_columns:
        if normalise_name(label) in map(normalise_name, _rule_columns(config)):
            yield f"{listed([label])} holds the labels, so no rule may read it."
    if _count_candidates(members, limits.candidates) > limits.candidates:
        yield (
            f"The grid has over {limits.candidates:,} candidates. "
            "Shorten its lists, or raise limits.candidates."
        )
    if config.input.label_from and not config.input.labelled:
        yield "input.label_from gives labels, but input.labelled is false. Set only one."
    if config.input.fold and config.input.time:
        yield "input.fold and input.time each decide the folds. Set only one."
    for name in ("fold", "time"):
        if getattr(config.input, name) and evaluate.repeats > 1:
            yield f"evaluate.repeats needs random folds, but input.{name} decides them."
    for name in ("fold", "split"):
        if getattr(config.input, name) and evaluate.holdout:
            yield f"evaluate.holdout cannot be set with input.{name}. Mark test rows in a column."


def _count_candidates(members: list[Config], limit: int) -> int:
    """Count up to one over the limit, before equal candidates merge and a blend hides them."""
    spanned = itertools.chain.from_iterable(map(_span_axes, members))
    return len(list(itertools.islice(spanned, limit + 1)))


def _describe_error(error: Any) -> str:
    """Reword one of pydantic's errors, naming the setting and the remedy."""
    name = ".".join(part for part in error["loc"] if isinstance(part, str))
    if error["type"] == "extra_forbidden" and name in all_settings():
        section, key = name.split(".")
        return f'Settings are nested: write {{"{section}": {{"{key}": ...}}}}, not "{name}".'
    if error["type"] == "extra_forbidden":
        return describe_unknown(name, is_section=isinstance(error["input"], dict))
    if error["type"] == "model_type":
        return f"{name} is a section, not a setting. Did you mean {nearest(name, all_settings())}?"
    if name.startswith("model.members"):
        return 'model.members is a list of tables, as in [{kind = "svm"}, {kind = "nbsvm", c = 3}].'
    if error["type"] == "too_short":
        return f"{name} is an empty list. Give at least one value."
    if error["type"] == "dict_type" and name.startswith("decision.costs"):
        return f"{name} needs a true and a predicted label: decision.costs.TRUE.PREDICTED = 10."
    value, is_list = error["input"], isinstance(error["loc"][-1], int)
    if is_list and isinstance(value, str) and "," in value:
        return f"{name} = {listed([value])} is not one value. Write a list in brackets: [a, b]."
    reason = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    return f"{name} = {listed([error['input']])} {reason.partition(', unable')[0]}."


def describe_unknown(name: str, is_section: bool = False) -> str:
    if is_section and "." not in name:
        if is_near(name, section := nearest(name, Config.model_fields)):
            return f"There is no section [{name}]. Did you mean [{section}]?"
        return f"There is no section [{name}]. The sections are {', '.join(Config.model_fields)}."
    section, _, key = name.rpartition(".")
    keys = {valid: valid.rpartition(".")[2] for valid in all_settings()}
    siblings = [valid for valid in keys if valid.startswith(f"{section}.")]
    # The right name in the wrong section is a likelier slip than a look-alike in this one.
    same_key = [valid for valid in keys if keys[valid] == key]
    if alike := same_key or [valid for valid in siblings or keys if is_near(key, keys[valid])]:
        return f"There is no setting {name}. Did you mean {nearest(name, alike)}?"
    known = f" [{section}] has {', '.join(keys[valid] for valid in siblings)}." if siblings else ""
    return f"There is no setting {name}.{known}"
