"""The report command."""

import pyarrow as pa

from textclf_spark.commands.result import Result
from textclf_spark.engine.choice import requested_engine
from textclf_spark.errors import InputError
from textclf_spark.report.page import PAGE, UNDRAWN, write_page
from textclf_spark.storage.location import MANIFEST, Location, PathLike


def report(path: PathLike, *, engine: str | None = None) -> str:
    """Draw a finished run's page again, with no JVM, and say where it is."""
    requested_engine(engine)  # Only checked: drawing runs no pass.
    run = Result(path)
    folder, found = Location.of(run.path), run.manifest
    # A page that the manifest did not list would count as someone else's file, and so
    # stand in the way of --overwrite.
    manifest = found | {
        "outputs": sorted({*found["outputs"], PAGE}),
        "warnings": [text for text in found["warnings"] if not text.startswith(UNDRAWN)],
    }
    try:
        write_page(folder, manifest)
        if manifest != found:
            (folder / MANIFEST).write_json(manifest)
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"Cannot draw the report of {folder}: {error}") from error
    return str(folder / PAGE)
