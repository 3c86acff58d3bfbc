"""Write the HTML report into a run's folder."""

import logging
from typing import Any

from textclf_spark.storage.location import Location

PAGE = "report.html"
UNDRAWN = f"{PAGE} could not be drawn"
log = logging.getLogger("textclf_spark")


def write_page(folder: Location, manifest: dict[str, Any]) -> None:
    """Draw `folder`/report.html from the tables beside it."""
    # Imported here, so that a driver without the page's libraries can still finish a run.
    from textclf_spark.report.drawing import draw

    (folder / PAGE).write_bytes(draw(folder, manifest))


def write_report(folder: Location, manifest: dict[str, Any]) -> None:
    """Write the page at the end of a run. A failure becomes a warning, so the results survive."""
    try:
        write_page(folder, manifest)
    except Exception as error:
        manifest["warnings"].append(
            f"{UNDRAWN} ({type(error).__name__}: {error}). The other results are whole, and "
            "`textclf report DIR` tries again."
        )
        log.warning(manifest["warnings"][-1])
