"""The words and the cards for a run of `filter`."""

from collections.abc import Iterator

from textclf_spark.core.text import align_columns, pluralise, truncate
from textclf_spark.report.cards.card import (
    Card,
    axis,
    lines,
    percent,
    prose,
    series,
    share_cell,
    shorten,
    table,
)
from textclf_spark.report.run import Row, Run, column

_GROUPS = {
    "highest": "highest",
    "just_kept": "just kept",
    "just_dropped": "just dropped",
    "lowest": "lowest",
}
_CARD_TERMS, _SUMMARY_TERMS = 20, 10
_NOTABLE_LENGTH_RATIO = 1.5


def describe_request(manifest: Row) -> str:
    asked = manifest["filter"]
    label = shorten(asked["label"])
    if asked["top"] is not None:
        return f"Keep the {100 * asked['top']:.10g}% that score highest for {label}."
    return f"Keep those whose probability of {label} is at least {asked['min_probability']:g}."


def describe_outcome(manifest: Row) -> Iterator[str]:
    """Yield the headline, and the sentences that follow it."""
    found, size = manifest["filter"], manifest["documents"]
    share = percent(found["kept"] / size)
    yield f"Kept {found['kept']:,} of {pluralise(size, 'document')} ({share})."
    if found["kept"] and found["dropped"]:
        yield (
            f"The lowest {found['ranked_by']} that is kept is {found['lowest_kept']:.6g}, and the "
            f"highest that is dropped {found['highest_dropped']:.6g}."
        )
        lengths = kept, dropped = found["kept_characters"], found["dropped_characters"]
        differ = max(lengths) > _NOTABLE_LENGTH_RATIO * min(lengths)
        yield (
            f"The median kept document has {kept:,} characters, and the median dropped one "
            f"{dropped:,}" + (", so the filter also selects by length." if differ else ".")
        )
    yield f"The kept rows are in kept/, from {pluralise(found['files'], 'file')}."


def summary(run: Run) -> list[str]:
    """Return the paragraph of the terminal's summary."""
    rows = [
        (side, truncate(", ".join(column(terms, "term")), 80))
        for side in ("kept", "dropped")
        if (terms := _terms(run, side, _SUMMARY_TERMS))
    ]
    terms_part = ["", "Terms that set each side apart", *align_columns(rows)] if rows else []
    return [describe_request(run.manifest), *describe_outcome(run.manifest), *terms_part]


def score_distribution(run: Run) -> Card | None:
    if "filter" not in run.manifest:
        return None
    found = run.manifest["filter"]
    bins = run["score_distribution"].rows("low", "high", "kept", "dropped")
    edges = [bins[0]["low"], *column(bins, "high")]
    if len(bins) > 2:  # The outer bins hold long tails, which would squeeze the others.
        width = edges[2] - edges[1]
        edges[0], edges[-1] = max(edges[0], edges[1] - width), min(edges[-1], edges[-2] + width)
    curves = [
        _outline(side, edges, column(bins, side)) for side in ("kept", "dropped") if found[side]
    ]
    if found["kept"] and found["dropped"]:
        tallest = max(row["kept"] + row["dropped"] for row in bins)
        curves.append(series("the cut", [found["lowest_kept"]] * 2, [0, tallest], style="guide"))
    score = f"{found['ranked_by']} of {shorten(found['label'])}"
    chart = lines(axis(score), axis("documents", zero=True), *curves, legend=True)
    caption = "Every document, by its score. The dashed line is the cut."
    if found["ranked_by"] == "margin":
        caption += " The margin is the class's log-odds, before any calibration."
    rows = [
        {"From": row["low"], "To": row["high"], "Kept": row["kept"], "Dropped": row["dropped"]}
        for row in reversed(bins)
    ]
    note = "The first and the last bin also hold all the scores beyond them."
    return Card("scores", "Scores and the cut", caption, chart, table(rows), note)


def _outline(name: str, edges: list[float], counts: list[int]) -> Row:
    """Return the outline of a histogram, from its first bin with documents to its last."""
    filled = [index for index, count in enumerate(counts) if count]
    bins = range(filled[0], filled[-1] + 1)
    x = [edge for index in bins for edge in edges[index : index + 2]]
    y = [counts[index] for index in bins for _ in range(2)]
    return series(name, [x[0], *x, x[-1]], [0, *y, 0])


def near_the_cut(run: Run) -> Card | None:
    caption = (
        "The last documents that are kept, and the first that are dropped. If those above the cut "
        "are not what you want, keep fewer; if those below it are, keep more."
    )
    return _examples(run, "cut", "On either side of the cut", caption, "just_kept", "just_dropped")


def extremes(run: Run) -> Card | None:
    caption = "What the model likes most and least. Spam and boilerplate often turn up here."
    return _examples(run, "extremes", "The highest and the lowest", caption, "highest", "lowest")


def _examples(run: Run, key: str, title: str, caption: str, *groups: str) -> Card | None:
    if "filter" not in run.manifest:
        return None
    found = run["examples"].where(group=list(groups))
    rows = [
        {"Where": _GROUPS[row["group"]], "Text": prose(row["text"]), "Margin": row["margin"]}
        | {"Probability": row["probability"], "Id": row["id"]}
        for row in found.rows("group", "text", "margin", "probability", "id")
    ]
    return Card(key, title, caption, table=table(rows))


def kept_terms(run: Run) -> Card | None:
    return _terms_card(run, "kept")


def dropped_terms(run: Run) -> Card | None:
    return _terms_card(run, "dropped")


def _terms_card(run: Run, side: str) -> Card:
    rows = [
        {"Term": row["term"], "Of the kept": share_cell(row["kept_share"])}
        | {"Of the dropped": share_cell(row["dropped_share"])}
        for row in _terms(run, side, _CARD_TERMS)
    ]
    caption = (
        "The share of the documents on each side that have the term, in a random sample. The "
        "terms that most separate the sides, by chi-squared, come first."
    )
    title = f"Terms of the {side} documents"
    return Card(f"{side}-terms", title, caption, table=table(rows), half=True)


def _terms(run: Run, side: str, limit: int) -> list[Row]:
    terms = run["separating_terms"].where(side=side)
    return terms.top(limit, ["-chi2", "term"], "kept_share", "dropped_share")
