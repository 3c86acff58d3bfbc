"""Log a finished run to MLflow: its settings, metrics, report and model."""

import json
import math
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from importlib import metadata, resources
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark import __version__
from textclf_spark.classifiers.vader import Vader
from textclf_spark.commands.result import Result
from textclf_spark.config import Config
from textclf_spark.core import extras
from textclf_spark.features.grammar import Grammar
from textclf_spark.integrations import archive, pyfunc
from textclf_spark.integrations.columns import argument_names
from textclf_spark.integrations.estimator_settings import reading_options
from textclf_spark.model.model import Model
from textclf_spark.report.page import PAGE
from textclf_spark.storage.location import MANIFEST, Location, PathLike

extras.require("mlflow", "mlflow", "Logging to MLflow")

import mlflow  # noqa: E402
from mlflow.models import ModelSignature  # noqa: E402
from mlflow.types.schema import Array, ColSpec, DataType, Schema  # noqa: E402

__all__ = ["log_run"]
_COUNTS = "documents", "training_documents", "test_documents", "classes", "model_terms"
_MAX_PARAM_LENGTH = 6000  # MLflow's limit. The logged manifest has longer values in full.
_TYPES = {pa.string(): DataType.string, pa.float64(): DataType.double, pa.int32(): DataType.integer}


def log_run(result: Result | PathLike) -> str:
    """Log a result, or a run's folder, to the active MLflow run or a new one. Return the run's id.

    If the result has a model, `mlflow.pyfunc.load_model(f"runs:/{id}/model")` loads it.
    """
    result = result if isinstance(result, Result) else Result(result)
    folder, manifest = Location.of(result.path), result.manifest
    active = mlflow.active_run()
    with nullcontext(active) if active else mlflow.start_run(run_name=folder.name) as run:
        tags = {name: manifest.get(name) for name in ("command", "input", "engine")}
        tags |= {"path": result.path, "version": __version__}
        mlflow.set_tags({f"textclf.{name}": value for name, value in tags.items() if value})
        mlflow.log_params({name: _to_text(value) for name, value in _params(result)})
        mlflow.log_metrics(dict(_metrics(result)))
        with tempfile.TemporaryDirectory(prefix="textclf-") as local:
            for name in {MANIFEST, PAGE} & {MANIFEST, *manifest["outputs"]}:
                Path(local, name).write_bytes((folder / name).read_bytes())
            mlflow.log_artifacts(local)
        if "model" in manifest["outputs"]:
            _log_model(archive.ArchivedModel.of(result.path))
        return str(run.info.run_id)


def _params(result: Result) -> Iterator[tuple[str, Any]]:
    """Yield every setting, then the candidate that won."""
    for section, settings in result.manifest["settings"].items():
        yield from ((f"{section}.{name}", value) for name, value in settings.items())
    if winner := result.manifest.get("winner"):
        yield "winner", winner
    if "candidates" in result.tables:
        for params in result.table("candidates").filter(pc.field("candidate") == winner)["params"]:
            yield from ((f"winner.{k}", v) for k, v in json.loads(params.as_py()).items())


def _to_text(value: Any) -> str:
    value = value[0] if isinstance(value, list) and len(value) == 1 else value
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text[:_MAX_PARAM_LENGTH]


def _metrics(result: Result) -> Iterator[tuple[str, float]]:
    """Yield the run's counts, and the winner's overall metrics as means over the folds."""
    manifest = result.manifest
    yield from ((name, manifest[name]) for name in _COUNTS if name in manifest)
    yield from ((f"findings.{name}", n) for name, n in manifest.get("findings", {}).items())
    if "metrics" in result.tables:
        overall = (pc.field("candidate") == manifest["winner"]) & pc.field("label").is_null()
        groups = result.table("metrics").filter(overall).group_by(["split", "metric"])
        for row in groups.aggregate([("value", "mean")]).to_pylist():
            if row["value_mean"] is not None and math.isfinite(row["value_mean"]):
                yield f"{row['split']}_{row['metric']}", row["value_mean"]


def _log_model(saved: archive.ArchivedModel) -> None:
    """Log the model with a copy of this package, so that serving it needs no Spark installed."""
    signature = _signature(saved.model)
    example = pd.DataFrame([dict.fromkeys(signature.inputs.input_names(), "")])
    with tempfile.TemporaryDirectory(prefix="textclf-") as local:
        data, code = Path(local, "model"), Path(local, "textclf_spark")
        archive.extract(saved.content, data)
        _copy_folder(resources.files("textclf_spark"), code)
        mlflow.pyfunc.log_model(
            name="model",
            loader_module=pyfunc.__name__,
            data_path=str(data),
            code_paths=[str(code)],
            signature=signature,
            input_example=example,
            pip_requirements=_requirements(saved.model),
        )


def _copy_folder(folder: Any, target: Path) -> None:
    """Copy a package's folder, which may be inside a zip file."""
    target.mkdir()
    for entry in folder.iterdir():
        if entry.is_file():
            (target / entry.name).write_bytes(entry.read_bytes())
        elif entry.name != "__pycache__":
            _copy_folder(entry, target / entry.name)


def _signature(model: Model) -> ModelSignature:
    options = reading_options(Config(), model._predictor.analyser)
    inputs = [ColSpec(DataType.string, name) for name in argument_names(options.columns)]
    outputs = [
        ColSpec(_TYPES.get(field.type) or Array(_TYPES[field.type.value_type]), field.name)
        for field in model.predict_table([]).schema
    ]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _requirements(model: Model) -> list[str]:
    """Return the libraries that predicting with this model imports."""
    predictor = model._predictor
    optional = {
        "PyStemmer": predictor.analyser.options.stem,
        "spacy": any(isinstance(family, Grammar) for family in predictor.analyser.families),
        "vaderSentiment": any(isinstance(rules, Vader) for rules in predictor.candidate.all_rules),
        **dict.fromkeys(["onnxruntime", "tokenizers"], predictor.embedding_classifiers),
    }
    pinned = [f"{name}=={metadata.version(name)}" for name in optional if optional[name]]
    # MLflow adds itself, and limits the versions of these four, so a pin could conflict.
    return ["numpy", "scipy", "pyarrow", "pandas", *pinned]
