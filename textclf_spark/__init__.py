"""Exact, fast text classification and feature audits on Apache Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textclf_spark.errors import InputError

if TYPE_CHECKING:
    from textclf_spark.commands.compare import compare
    from textclf_spark.commands.learning import audit, evaluate, run, train
    from textclf_spark.commands.predict import predict
    from textclf_spark.commands.result import Result
    from textclf_spark.config import Config
    from textclf_spark.model.model import Model
    from textclf_spark.retraining.commands import forget, retrain
    from textclf_spark.retraining.maintenance import history, prune, rollback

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
    "Model": "model.model",
    "Result": "commands.result",
    **dict.fromkeys(["audit", "evaluate", "run", "train"], "commands.learning"),
    "compare": "commands.compare",
    "predict": "commands.predict",
    **dict.fromkeys(["forget", "retrain"], "retraining.commands"),
    **dict.fromkeys(["history", "prune", "rollback"], "retraining.maintenance"),
}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    # Lazy, because executors import this package without pydantic, and Model without pyspark.
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
