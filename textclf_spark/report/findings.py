"""What the audit found wrong with the data, in plain words."""

from collections.abc import Iterator

from textclf_spark.core.text import pluralise, printable, truncate
from textclf_spark.report.run import Row
from textclf_spark.storage.location import Location

_CARDS = {
    "Possible leaks": "leaks",
    "Copies across splits": "duplicates",
    "Conflicting labels": "duplicates",
    "Exact copies": "duplicates",
    "Near-duplicates": "duplicates",
}
"""The card for each finding, by the words before its colon."""
_DRIFT_VERDICTS = {
    "drifted": "The input has drifted from the training data.",
    "stable": "No drift was found.",
    "untested": "Drift could not be tested.",
}


def describe_findings(manifest: Row) -> Iterator[str]:
    """Yield a sentence or two for each type of finding, from the manifest's counts alone."""
    counts = manifest.get("findings", {})
    if counts.get("leaks"):
        yield (
            f"Possible leaks: {counts['leaks']:,} of the top {counts['checked_terms']:,} terms. "
            "Boilerplate, or terms of one period or group, flatter the scores: see features.drop."
        )
    if counts.get("test_copies"):
        yield (
            f"Copies across splits: {pluralise(counts['test_copies'], 'test document')} also in "
            "training, which flatters the test score."
        )
    if counts.get("conflicting_texts"):
        texts = pluralise(counts["conflicting_texts"], "text")
        yield f"Conflicting labels: {texts} with copies that disagree."
    if counts.get("duplicated_texts"):
        texts = pluralise(counts["duplicated_texts"], "text")
        documents = pluralise(counts["duplicated_texts"] + counts["copies"], "document")
        yield f"Exact copies: {texts} repeated, in {documents}."
    if counts.get("near_groups"):
        grouped = manifest["settings"]["evaluate"].get("group_near_duplicates")
        yield (
            f"Near-duplicates: {pluralise(counts['near_documents'], 'document')} "
            f"({counts['near_documents'] / manifest['documents']:.1%}) in "
            f"{pluralise(counts['near_groups'], 'group')}."
            + (
                ""
                if grouped or "classes" not in manifest
                else " evaluate.group_near_duplicates keeps each in one fold."
            )
        )


def list_findings(manifest: Row) -> Iterator[tuple[str, str]]:
    """Yield each finding with the key of the card that shows it, or with ""."""
    for text in describe_findings(manifest):
        yield text, _CARDS.get(text.partition(":")[0], "")


def describe_drift(drift: Row) -> list[str]:
    """Return the verdict of `predict.drift` as a sentence, followed by its reasons."""
    sentences = [_DRIFT_VERDICTS[drift["verdict"]], *drift["reasons"]]
    if (accuracy := drift["estimated_accuracy"]) is not None:
        caveat = " After drift, the true figure is usually lower."
        sentences.append(
            f"The model's probabilities put its accuracy at {accuracy:.1%}."
            + (caveat if drift["verdict"] == "drifted" else "")
        )
    return sentences


def findings(folder: Location, manifest: Row) -> list[str]:
    """Return the terminal summary's section on the data, or no lines if nothing was found."""
    lines, counts = list(describe_findings(manifest)), manifest.get("findings", {})
    if counts.get("leaks"):
        terms = (folder / "leaks").read_table(columns=["term"])["term"].unique().to_pylist()
        lines.insert(1, f"  {truncate(', '.join(terms), 90)}")
    if counts.get("suspects"):
        suspects = pluralise(counts["suspects"], "document")
        lines += [f"Suspects: {suspects} may have the wrong label. The likeliest come first."]
        for row in (folder / "confused_pairs").read_table().slice(0, 1).to_pylist():
            pair = f"{truncate(row['label'], 40)} taken for {truncate(row['predicted'], 40)}"
            lines.append(f"Most confused: {pair}, {pluralise(row['count'], 'time')}.")
    return ["Checks of the data", *(f"  {printable(line)}" for line in lines)] if lines else []
