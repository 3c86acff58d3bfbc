"""The card on terms: each class's top terms, and an index in which to look up any usual term."""

from collections import defaultdict

import pyarrow as pa

from textclf_spark.auditing.terms.tables import TOP_TERMS, top_terms
from textclf_spark.report.cards.card import Card, shorten
from textclf_spark.report.cards.excerpts import term_excerpts
from textclf_spark.report.run import Row, Run, column
from textclf_spark.selection.term_scores import critical_chi2

_MAX_CLASSES, _MAX_TOP_TERMS, _MIN_PER_CLASS = 2000, 10_000, 5
_MAX_STRONG_TERMS, _MAX_CLASSES_PER_TERM, _MAX_INDEX_ROWS = 4000, 25, 30_000
_LEVEL = 0.001
"""A term points to a class only at this p-value, since each term is tried against every class."""
_COLUMNS = "term", "label", "a", "c", "chi2"


def terms(run: Run) -> Card | None:
    labels = run.largest_classes(int(_MAX_CLASSES * run.term_share))
    scan = run["top_terms"].where(label=labels)
    if not (batches := list(scan.batches(*_COLUMNS, "low_expected", "folds_selected"))):
        return None
    per_class = max(_MIN_PER_CLASS, int(_MAX_TOP_TERMS * run.term_share) // len(labels))
    top = top_terms(per_class, pa.concat_tables(batches)).to_pylist()
    chart = {"kind": "terms", "documents": run.manifest["training_documents"]}
    chart |= {"classes": _classes(run, labels, top), "critical": round(critical_chi2(_LEVEL), 2)}
    chart["index"] = _index(run, labels, top)
    caption = (
        "Type a term to see the classes that it points to, or a class's name to see its terms. "
        "Inside and outside count the documents that have the term, in the class and in the "
        "others. The higher chi2 is, the less likely the gap is to be chance."
    )
    note = (
        f"The look-up has the {len(chart['index']):,} commonest and strongest terms, and the table "
        f"term_classes has them all. {run.classes_note(len(labels))}"
    )
    if per_class < TOP_TERMS:
        note += f" Each class lists {per_class} terms, and the table top_terms has more."
    if any(row.get("low_expected") for row in top):
        note += " A chi2 in italics rests on too few documents to be read as a test."
    return Card("top-terms", "Look up a term", caption, chart, note=note)


def _classes(run: Run, labels: list[str], top: list[Row]) -> list[Row]:
    """Return each class with its top terms, in the form that `classTable` in terms.js reads."""
    leaks, listed = set(column(run["leaks"].rows("term"), "term")), defaultdict(list)
    for row in top:
        counts = row["a"], row["c"], round(row["chi2"], 1), row.get("folds_selected")
        flags = int(row["term"] in leaks), int(row.get("low_expected", False))
        listed[row["label"]].append([shorten(row["term"]), *counts, *flags])
    return [
        {"label": shorten(label), "size": run.classes[label], "terms": listed[label]}
        for label in labels
    ]


def _index(run: Run, labels: list[str], top: list[Row]) -> list[list[object]]:
    """Return a row for each term: itself, its df, its classes, and any excerpts.

    A class is its position in `labels`, its documents with the term, and chi2. Strongest is first.
    """
    strongest = run.highest_terms("chi2", int(_MAX_STRONG_TERMS * run.term_share))
    by_strength = sorted(top, key=lambda row: -row["chi2"])
    df = {row["term"]: row["a"] + row["c"] for row in by_strength} | run.commonest_terms
    df |= {row["term"]: row["df"] for row in strongest}
    pointers: dict[str, dict[str, tuple[int, float]]] = {term: {} for term in df}
    for row in [*top, *_significant_rows(run, labels, list(df))]:
        pointers[row["term"]][row["label"]] = row["a"], round(row["chi2"], 1)
    position = {label: i for i, label in enumerate(labels)}
    ranked = {
        term: sorted(by_label, key=lambda label: (-by_label[label][1], label))
        for term, by_label in pointers.items()
    }
    excerpts, index, room = term_excerpts(run, ranked), [], _MAX_INDEX_ROWS * run.term_share
    for term, by_label in pointers.items():
        # Terms come in order of need. One that does not fit is left out whole, never in part.
        if (room := room - len(by_label)) < 0:
            break
        classes = [[position[label], *by_label[label]] for label in ranked[term]]
        quoted = [excerpts[term]] if term in excerpts else []
        index.append([shorten(term), df[term], classes, *quoted])
    return index


def _significant_rows(run: Run, labels: list[str], wanted: list[str]) -> list[Row]:
    """Return the rows of `term_classes` in which a wanted term favours a class beyond chance."""
    # Conditions apply in order, and this one leaves few rows for the slower match on terms.
    scan = run["term_classes"].at_least("chi2", critical_chi2(_LEVEL))
    kept: list[pa.Table] = []
    for rows in scan.where(favours=True, term=wanted, label=labels).batches(*_COLUMNS):
        kept = [top_terms(_MAX_CLASSES_PER_TERM, pa.concat_tables([*kept, rows]), by="term")]
    return kept[0].to_pylist() if kept else []
