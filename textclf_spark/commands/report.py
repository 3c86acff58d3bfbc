"""The report command."""

from typing import Any

import pyarrow as pa

from textclf_spark.commands.result import Result
from textclf_spark.config import Config
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import file_error
from textclf_spark.report.page import PAGE, UNDRAWN, write_page
from textclf_spark.storage.location import MANIFEST, Location, PathLike


def report(path: PathLike, *, engine: str | None = None) -> str:
    """Draw a finished run's report.html again, with no JVM, and return its path."""
    requested_engine(engine)  # Only checked: drawing runs no pass.
    run = Result(path)
    folder, original = Location.of(run.path), run.manifest
    # List the page as an output: --overwrite refuses a folder that has files it does not list.
    manifest = original | {
        "outputs": sorted({*original["outputs"], PAGE}),
        "warnings": [text for text in original["warnings"] if not text.startswith(UNDRAWN)],
    }
    try:
        write_page(folder, {"given_settings": _changed_settings(manifest)} | manifest)
        if manifest != original:
            (folder / MANIFEST).write_json(manifest)
    except (OSError, pa.ArrowInvalid) as error:
        raise file_error(f"Cannot draw the report of {folder}", error) from error
    return str(folder / PAGE)


def _changed_settings(manifest: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return the settings that differ from their defaults: old runs do not say which were given."""
    defaults = Config().model_dump(mode="json")
    return {
        section: {k: v for k, v in values.items() if v != defaults.get(section, {}).get(k)}
        for section, values in manifest["settings"].items()
    }
