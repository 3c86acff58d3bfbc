"""What the audit found wrong with the data, in plain words."""

from collections.abc import Iterator
from typing import Any

from textclf_spark.core.text import clipped, counted, printable
from textclf_spark.storage.location import Location

Row = dict[str, Any]


def sentences(manifest: Row) -> list[str]:
    """One for each kind of finding, from the manifest's counts alone."""
    return list(_sentences(manifest.get("findings", {}), manifest))


def _sentences(found: dict[str, int], manifest: Row) -> Iterator[str]:
    if found.get("leaks"):
        yield (
            f"Possible leaks: {found['leaks']:,} of the top {found['checked_terms']:,} terms. "
            "Boilerplate, or terms of one period or group, flatter the scores: see features.drop."
        )
    if found.get("test_copies"):
        yield (
            f"Copies across splits: {counted(found['test_copies'], 'test document')} also in "
            "training, which flatters the test score."
        )
    if found.get("conflicting_texts"):
        texts = counted(found["conflicting_texts"], "text")
        yield f"Conflicting labels: {texts} with copies that disagree."
    if found.get("duplicated_texts"):
        texts = counted(found["duplicated_texts"], "text")
        documents = counted(found["duplicated_texts"] + found["copies"], "document")
        yield f"Exact copies: {texts} repeated, in {documents}."
    if found.get("near_groups"):
        grouped = manifest["settings"]["evaluate"].get("group_near_duplicates")
        yield (
            f"Near-duplicates: {counted(found['near_documents'], 'document')} "
            f"({found['near_documents'] / manifest['documents']:.1%}) in "
            f"{counted(found['near_groups'], 'group')}."
            + ("" if grouped else " evaluate.group_near_duplicates keeps each in one fold.")
        )


def findings(folder: Location, manifest: Row) -> list[str]:
    """Lines for the terminal, or none."""
    lines, found = sentences(manifest), manifest.get("findings", {})
    if found.get("leaks"):
        terms = (folder / "leaks").read_table(columns=["term"])["term"].unique().to_pylist()
        lines.insert(1, f"  {clipped(', '.join(terms), 90)}")
    if found.get("suspects"):
        lines.append(
            "Suspects: the table lists the winner's mistakes, likeliest label errors first."
        )
        for row in (folder / "confused_pairs").read_table().slice(0, 1).to_pylist():
            label, predicted = clipped(row["label"], 40), clipped(row["predicted"], 40)
            lines.append(
                f"Most confused: {label} taken for {predicted}, {counted(row['count'], 'time')}."
            )
    return ["Checks of the data", *(f"  {printable(line)}" for line in lines)] if lines else []
