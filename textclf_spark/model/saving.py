"""Save and load a model's folder: a JSON description and four Parquet tables."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.rules import RuleSet
from textclf_spark.core import extras, packing
from textclf_spark.core.arrays import Ints, as_array
from textclf_spark.core.stored import from_stored, to_stored
from textclf_spark.decision.rule import DecisionRule
from textclf_spark.errors import (
    InputError,
    check_version,
    file_error,
    is_access_denied,
    is_transient,
)
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.words import ANALYSER_VERSION
from textclf_spark.model import validation
from textclf_spark.model.blend import Blend, nest_tables, unnest_tables
from textclf_spark.model.blend_weights import BlendWeights
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier
from textclf_spark.model.embedding import classifier_type
from textclf_spark.model.grid import BLEND, Candidate
from textclf_spark.model.predictor import Predictor
from textclf_spark.model.training_profile import TrainingProfile
from textclf_spark.storage import digests, run_folder
from textclf_spark.storage.location import Location

FORMAT_VERSION = 1
_DESCRIPTION = "model.json"
_TABLES = ("terms", "columns", "weights")
_PROFILE = "training"  # The table that only a drift check reads.
_TABLE_DIGESTS = "tables_sha256"
_MEMBER_KEYS = "params", "rule_sets"  # The rest of a member's description is that of its blend.
# What reading a damaged file can raise. A wrong size in one can ask for any amount of memory.
_DAMAGE = OSError, ValueError, LookupError, TypeError, AttributeError, ArithmeticError, MemoryError


def describe(predictor: Predictor) -> dict[str, Any]:
    """Return the contents of model.json. Its keys are part of the stored format."""
    rule_sets = predictor.candidate.rule_sets
    return {
        "format_version": FORMAT_VERSION,
        "analyser": predictor.analyser.to_json(),
        "analyser_version": predictor.analyser.version,
        "unicode_version": unicodedata.unidata_version,
        "classes": list(predictor.classes),
        "params": dict(predictor.candidate.params),
        "rule_sets": {axis: rules.to_json() for axis, rules in rule_sets.items()},
        "decision": predictor.rule.to_json(),
    } | _describe_blend(predictor)


def _describe_blend(predictor: Predictor) -> dict[str, Any]:
    if not isinstance(blend := predictor.classifier, Blend):
        return {}
    members = [{key: saved[key] for key in _MEMBER_KEYS} for saved in map(describe, blend.members)]
    return {"blend": to_stored(blend.weights), "members": members}


def to_tables(predictor: Predictor) -> list[pa.Table]:
    if isinstance(classifier := predictor.classifier, Blend):
        # A member's terms are not stored: they follow from the blend's terms and columns.
        weights = nest_tables([to_tables(member)[1:] for member in classifier.members])
    else:
        weights = classifier.to_table() if classifier else pa.table({"none": [0]})
    positions = packing.ragged(predictor.columns)
    return [pa.table({"term": predictor.terms}), pa.table({"positions": positions}), weights]


def restore(description: dict[str, Any], tables: list[pa.Table]) -> Predictor:
    """Rebuild a predictor from the results of `describe` and `to_tables`."""
    terms, columns, weights = tables
    rule_sets = {axis: RuleSet.from_json(rules) for axis, rules in description["rule_sets"].items()}
    candidate = Candidate(description["params"], rule_sets)
    rule = DecisionRule.from_json(description["decision"])
    vocabulary = as_array(terms["term"])
    positions = [row.values.to_numpy() for row in columns["positions"]]
    classifier: CountClassifier | MatrixClassifier | Blend | None = None
    if candidate.params["kind"] == BLEND:
        classifier = _restore_blend(description, vocabulary, positions, weights)
        candidate = replace(candidate, members=tuple(m.candidate for m in classifier.members))
    elif candidate.params["kind"] not in KINDS:
        raise InputError(f"The model is of kind {candidate.params['kind']}. Upgrade textclf-spark.")
    if candidate.kind.rule_based and candidate.kind.needs:
        extras.require(*candidate.kind.needs, f"A {candidate.params['kind']} model")
    if candidate.needs_matrix:
        classifier = classifier_type(candidate).from_table(candidate, rule.policy.mode, weights)
    elif not (candidate.rule_classifier or candidate.members):
        classifier = CountClassifier(candidate, packing.unpack(Linear, weights))
    analyser = Analyser.from_json(description["analyser"], description["analyser_version"])
    classes = description["classes"]
    return Predictor(analyser, classes, vocabulary, positions, candidate, classifier, rule)


def _restore_blend(
    description: dict[str, Any], terms: pa.Array, columns: list[Ints], weights: pa.Table
) -> Blend:
    members = []
    for saved, own, tables in zip(
        description["members"], columns, unnest_tables(weights), strict=True
    ):
        for table in tables:
            validation.check_table(table)
        members.append(restore(description | saved, [pa.table({"term": terms.take(own)}), *tables]))
    return Blend(members, from_stored(BlendWeights, description["blend"]))


def save(predictor: Predictor, profile: TrainingProfile, folder: Location) -> None:
    tables = dict(zip(_TABLES, to_tables(predictor), strict=True))
    tables[_PROFILE] = packing.pack([profile])
    written = {name: digests.write_table(table, folder / name) for name, table in tables.items()}
    description = {**describe(predictor), _TABLE_DIGESTS: written}
    # Written last, so that a folder which has this file is complete.
    (folder / _DESCRIPTION).write_json(digests.with_digest(description))


def load(path: Location) -> Predictor:
    """Load the model of a `model` folder, of a run's folder, or of a store's current version."""
    return _load(_locate(path))[0]


def load_with_profile(path: Location) -> tuple[Predictor, TrainingProfile | None]:
    """Load a model, and the profile of its training data. One of release 0.1.0 has none."""
    predictor, recorded = _load(folder := _locate(path))
    if _PROFILE not in recorded:
        return predictor, None
    with _reporting_damage(folder):
        table = digests.read_table(folder / _PROFILE, recorded[_PROFILE])
        return predictor, packing.unpack(TrainingProfile, table)[0]


def _locate(path: Location) -> Location:
    if not path.is_folder():
        raise InputError(f"There is no model at {path}: it is not a folder.")
    folder = path if (path / _DESCRIPTION).exists() else run_folder.locate_output(path, "model")
    if not (folder / _DESCRIPTION).exists():
        raise InputError(
            f"There is no model in {path}. `textclf run` and `textclf train` write one."
        )
    return folder


def _load(folder: Location) -> tuple[Predictor, dict[str, str]]:
    """Return a checked predictor, and the digests of its tables."""
    with _reporting_damage(folder):
        description = (folder / _DESCRIPTION).read_json()
        for name, supported in {"format": FORMAT_VERSION, "analyser": ANALYSER_VERSION}.items():
            check_version(f"The model in {folder}", description[f"{name}_version"], supported, name)
        digests.check_json(description, folder / _DESCRIPTION)
        recorded = description.get(_TABLE_DIGESTS, {})
        tables = [digests.read_table(folder / name, recorded.get(name)) for name in _TABLES]
        for table in tables:
            validation.check_table(table)
        predictor = restore(description, tables)
        validation.check_predictor(predictor)
    return predictor, recorded


@contextmanager
def _reporting_damage(folder: Location) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*_DAMAGE, pa.ArrowException) as error:
        if is_transient(error) or is_access_denied(error):
            raise file_error(f"Cannot read the model in {folder}", error) from error
        cause = error if isinstance(error, ValueError) else repr(error)
        raise InputError(
            f"The model in {folder} is damaged: {cause}. Restore it, or train it again."
        ) from error
