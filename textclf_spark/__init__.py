"""Exact, fast text classification and feature audits, on Apache Spark or on one machine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from textclf_spark.errors import InputError

if TYPE_CHECKING:
    from textclf_spark.commands.clean import clean
    from textclf_spark.commands.compare import compare
    from textclf_spark.commands.filter import filter as filter
    from textclf_spark.commands.learning import audit, evaluate, run, train
    from textclf_spark.commands.predict import predict
    from textclf_spark.commands.result import Result
    from textclf_spark.config import Config
    from textclf_spark.integrations.udf import register_udf
    from textclf_spark.model.model import Model
    from textclf_spark.retraining.commands import retrain
    from textclf_spark.retraining.forgetting import forget
    from textclf_spark.retraining.maintenance import history, prune, rollback

__version__ = "0.1.0"
__all__ = [
    "Config",
    "InputError",
    "Model",
    "Result",
    "audit",
    "clean",
    "compare",
    "evaluate",
    "forget",
    "history",
    "predict",
    "prune",
    "register_udf",
    "retrain",
    "rollback",
    "run",
    "train",
]

# The module of each public name, and of the two commands that only the command line has.
_MODULES = {
    "Config": "config",
    "Model": "model.model",
    "Result": "commands.result",
    **dict.fromkeys(["audit", "evaluate", "run", "train"], "commands.learning"),
    **{name: f"commands.{name}" for name in ("compare", "explain", "predict", "report")},
    "register_udf": "integrations.udf",
    **{name: f"commands.{name}" for name in ("clean", "filter")},
    "retrain": "retraining.commands",
    "forget": "retraining.forgetting",
    **dict.fromkeys(["history", "prune", "rollback"], "retraining.maintenance"),
}


def __dir__() -> list[str]:
    # `filter` is public, but not in `__all__`: there, `import *` would hide Python's own.
    return [*__all__, "filter", "__version__"]


def __getattr__(name: str) -> Any:
    if name in ("ml", "mlflow", "sklearn"):
        return import_module(f"{__name__}.{name}")
    if name not in __dir__():
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _load(name)


def _load(name: str) -> Any:
    """Import a name on first use: tasks import this package where pydantic may be missing."""
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
