"""The model's folder: Parquet and JSON."""

import unicodedata
from typing import Any

import pyarrow as pa

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.rules import RuleSet
from textclf_spark.core import extras, packing
from textclf_spark.core.arrays import as_array
from textclf_spark.decision.rule import DecisionRule
from textclf_spark.errors import InputError, check_version
from textclf_spark.features.analyser import ANALYSER_VERSION, Analyser
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier
from textclf_spark.model.grid import Candidate
from textclf_spark.model.predictor import Predictor
from textclf_spark.storage import run_folder
from textclf_spark.storage.location import Location

FORMAT_VERSION = 1
_DESCRIPTION = "model.json"
_TABLES = ("terms", "columns", "weights")


def describe(predictor: Predictor) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "analyser": predictor.analyser.to_json(),
        "analyser_version": ANALYSER_VERSION,
        "unicode_version": unicodedata.unidata_version,
        "classes": list(predictor.classes),
        "params": dict(predictor.candidate.params),
        "rule_sets": {axis: own.to_json() for axis, own in predictor.candidate.rule_sets.items()},
        "decision": predictor.rule.to_json(),
    }


def to_tables(predictor: Predictor) -> list[pa.Table]:
    return [
        pa.table({"term": predictor.terms}),
        pa.table({"positions": packing.ragged(predictor.columns)}),
        predictor.classifier.to_table() if predictor.classifier else pa.table({"none": [0]}),
    ]


def restore(description: dict[str, Any], tables: list[pa.Table]) -> Predictor:
    terms, columns, weights = tables
    rule_sets = {axis: RuleSet.from_json(own) for axis, own in description["rule_sets"].items()}
    candidate, rule = (
        Candidate(description["params"], rule_sets),
        DecisionRule.from_json(description["decision"]),
    )
    if candidate.params["kind"] not in KINDS:
        raise InputError(f"The model is of kind {candidate.params['kind']}. Upgrade textclf-spark.")
    if candidate.kind.rule_based and candidate.kind.needs:
        extras.require(*candidate.kind.needs, f"A {candidate.params['kind']} model")
    classifier: CountClassifier | MatrixClassifier | None = None
    if candidate.needs_matrix:
        classifier = MatrixClassifier.from_table(candidate, rule.policy.mode, weights)
    elif not candidate.reader:
        classifier = CountClassifier(candidate, packing.unpack(Linear, weights))
    return Predictor(
        Analyser.from_json(description["analyser"]),
        description["classes"],
        as_array(terms["term"]),
        [own.values.to_numpy() for own in columns["positions"]],
        candidate,
        classifier,
        rule,
    )


def save(predictor: Predictor, folder: Location) -> None:
    for name, table in zip(_TABLES, to_tables(predictor), strict=True):
        (folder / name).write_table(table)
    # Last, so that a folder with this file is whole.
    (folder / _DESCRIPTION).write_json(describe(predictor))


def load(place: Location) -> Predictor:
    if not place.is_folder():
        raise InputError(f"There is no model at {place}: it is not a folder.")
    folder = place if (place / _DESCRIPTION).exists() else run_folder.locate_output(place, "model")
    if not (folder / _DESCRIPTION).exists():
        raise InputError(
            f"There is no model in {place}. `textclf run` and `textclf train` write one."
        )
    try:
        description = (folder / _DESCRIPTION).read_json()
        for name, ours in {"format": FORMAT_VERSION, "analyser": ANALYSER_VERSION}.items():
            check_version(f"The model in {folder}", description[f"{name}_version"], ours, name)
        return restore(description, [(folder / name).read_table() for name in _TABLES])
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"The model in {folder} is damaged: {error!r}") from error
