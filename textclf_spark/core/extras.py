"""Libraries that only some settings need."""

from importlib.util import find_spec

from textclf_spark.errors import InputError


def require(module: str, extra: str, setting: str) -> None:
    """Refuse before Spark starts, without paying for the import."""
    if find_spec(module) is None:
        raise InputError(
            f'{setting} needs the module {module}. Run: pip install "textclf-spark[{extra}]"'
        )
