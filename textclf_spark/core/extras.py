"""The check for optional dependencies, which only some settings need."""

from importlib.util import find_spec

from textclf_spark.errors import InputError


def require(module: str, extra: str, setting: str) -> None:
    """Raise an InputError if `module` is not installed. It is not imported, as that is slow."""
    if find_spec(module) is None:
        raise InputError(
            f'{setting} needs the module {module}. Run: pip install "textclf-spark[{extra}]"'
        )
