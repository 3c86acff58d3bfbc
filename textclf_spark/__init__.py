"""Exact, fast text classification and feature audits on Apache Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textclf_spark.errors import InputError

if TYPE_CHECKING:
    from textclf_spark.config import Config
    from textclf_spark.models.model import Model
    from textclf_spark.pipeline.commands import audit, evaluate, run, train
    from textclf_spark.pipeline.comparing import compare
    from textclf_spark.pipeline.predicting import predict
    from textclf_spark.pipeline.result import Result
    from textclf_spark.pipeline.retraining.commands import forget, retrain
    from textclf_spark.pipeline.retraining.keeping import history, prune, rollback

__version__ = "0.1.0"
__all__ = [
    "Config",
    "InputError",
    "Model",
    "Result",
    "audit",
    "compare",
    "evaluate",
    "forget",
    "history",
    "predict",
    "prune",
    "retrain",
    "rollback",
    "run",
    "train",
]

_HOMES = {
    "Config": "config",
    "Model": "models.model",
    "Result": "pipeline.result",
    **dict.fromkeys(["audit", "evaluate", "run", "train"], "pipeline.commands"),
    "compare": "pipeline.comparing",
    "predict": "pipeline.predicting",
    **dict.fromkeys(["forget", "retrain"], "pipeline.retraining.commands"),
    **dict.fromkeys(["history", "prune", "rollback"], "pipeline.retraining.keeping"),
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    # Lazy, because executors import this package without pydantic, and Model without pyspark.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
