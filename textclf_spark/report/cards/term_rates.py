"""Terms by their rates inside and outside a class, over each score's isoclines (Forman 2003)."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.report.cards.card import Card, name
from textclf_spark.report.run import Run
from textclf_spark.selection.term_scores import SCORES, Cells, Score

_CLASSES, _COMMON, _POINTS = 80, 4000, 24_000
_NAMED_FOR, _NAMED_AGAINST = 22, 14
_LEVEL_RANKS = np.array([10, 50, 250])
_KNEE = 0.003
"""The axes are logarithmic above this rate and linear below it, so that 0 has a place."""
_RAYS = np.array([0, 3e-5, 1e-4, *np.geomspace(3e-4, 0.5, 22), 0.62, 0.74, 0.86, 0.95, 1])


def term_rates(run: Run) -> Iterator[Card]:
    size, most = run.manifest.get("training_documents", 0), int(_CLASSES * run.share)
    labels = [label for label in run.largest(most) if 0 < run.classes[label] < size]
    terms, df, inside = _counts(run, labels)
    if not inside.any():
        return
    sizes = np.array([run.classes[label] for label in labels], float)
    cells = Cells.of(inside, df, sizes[:, None], size)
    favours, best, curves = cells.favours, {}, {}
    for title, score in SCORES.items():
        values = score(cells)
        order = np.argsort(-values, axis=1, kind="stable")
        levels = np.array([_levels(own[keep]) for own, keep in zip(values, favours, strict=True)])
        best[title] = list(map(_named, order, favours))
        curves[title] = levels, isoclines(score, levels, sizes, size)
    classes, listed = [], dict[int, int]()
    for i, label in enumerate(labels):
        room = min(2000, _POINTS // len(labels))
        spread = _thinned(cells.a[i] / sizes[i], cells.c[i] / (size - sizes[i]), room)
        shown = np.unique(np.concatenate([spread, *(order[i] for order in best.values())]))
        scores = {
            title: {"best": np.searchsorted(shown, best[title][i]).tolist()}
            | {"lines": _lines(levels[i], points[i])}
            for title, (levels, points) in curves.items()
        }
        own = [listed.setdefault(term, len(listed)) for term in shown.tolist()]
        counts = {"terms": own, "inside": inside[i, shown].astype(int).tolist()}
        classes.append({"label": name(label), "size": int(sizes[i]), **counts, "scores": scores})
    chart = {
        "kind": "rates",
        "documents": size,
        "knee": _KNEE,
        "classes": classes,
        "scores": sorted(SCORES, key=lambda title: title != "chi2"),
    }
    chart["terms"] = [[name(terms[term]), int(df[term])] for term in listed]
    reading = (
        "The further a term lies from the diagonal, the more it says. Each curve joins equal "
        "scores, so a selector keeps what lies beyond one."
    )
    note = (
        "Drawn from the commonest terms and each class's top terms, thinned where they crowd, on "
        f"logarithmic axes. After Forman (2003). {run.some_classes(len(labels))}"
    )
    yield Card("rates", "Terms inside and outside a class", reading, chart, note=note)


def _counts(run: Run, labels: list[str]) -> tuple[list[str], Floats, Floats]:
    """Some terms, their df (terms,), and their documents in each class (labels, terms)."""
    # Every class is scored on every term, so many classes get fewer: they have less room too.
    most = min(_COMMON, 3 * _POINTS // max(len(labels), 1))
    common = run["terms"].first(int(most * run.share), ["-df", "term"])
    top = run["top_terms"].where(label=labels).rows("term", "a", "c")
    df = {row["term"]: row["df"] for row in common} | {r["term"]: r["a"] + r["c"] for r in top}
    terms = sorted(df)
    inside = np.zeros((len(labels), len(terms)))
    for rows in run["term_classes"].where(term=terms, label=labels).batches("label", "term", "a"):
        label, term = (
            pc.index_in(rows[column], pa.array(values, pa.string())).to_numpy()
            for column, values in (("label", labels), ("term", terms))
        )
        inside[label, term] = rows["a"].to_numpy()
    return terms, np.array([df[term] for term in terms], float), inside


def _levels(scores: Floats) -> list[float]:
    """Round numbers that few, some and many of these scores reach."""
    # Distinct, since terms by the hundred can tie at a score's ceiling.
    scores = np.unique(scores)[::-1]
    if not len(scores):
        return [np.inf] * len(_LEVEL_RANKS)
    ranks = np.minimum(_LEVEL_RANKS, len(scores) * np.array([0.15, 0.35, 0.6])).astype(int)
    return [float(f"{score:.2g}") for score in scores[ranks]]


def _named(order: Ints, favours: Bools) -> Ints:
    """A score's best terms for the class, then those against it that it also ranks high."""
    high = order[: _LEVEL_RANKS[-1]]
    against = high[~favours[high]] if favours.sum() > len(high) else high[:0]
    return np.append(order[favours[order]][:_NAMED_FOR], against[:_NAMED_AGAINST])


def _placed(rates: Floats, steps: int) -> Floats:
    """The nearest of so many steps along an axis."""
    result: Floats = (np.log1p(rates / _KNEE) / np.log1p(1 / _KNEE) * steps).round()
    return result


def _thinned(inside: Floats, outside: Floats, room: int) -> Ints:
    """One term from each square of the finest grid that leaves no more than `room`."""
    side = 240
    while True:
        square = _placed(inside, side) * (side + 1) + _placed(outside, side)
        kept = np.unique(square, return_index=True)[1]
        if len(kept) <= room:
            return kept
        side = side * 2 // 3


def isoclines(score: Score, levels: Floats, class_sizes: Floats, size: float) -> Floats:
    """Where `score` equals `levels` (classes, levels): (classes, levels, 2 sides, rays, 2).

    A point is a rate outside the class and a rate inside it, or NaN. Along a ray from the diagonal
    to a perfect term's corner a score only rises or only falls, so bisection finds the level.
    """
    corner = np.array([[0.0], [1.0]])
    class_size, level = class_sizes[:, None, None, None], levels[:, :, None, None]

    def rates(along: Floats) -> tuple[Floats, Floats]:
        return _RAYS + along * (corner - _RAYS), _RAYS + along * (1 - corner - _RAYS)

    def reaches(along: Floats) -> Any:
        outside, inside = rates(along)
        others = size - class_size
        counts = inside * class_size, (1 - inside) * class_size
        return score(Cells(*counts, outside * others, (1 - outside) * others)) >= level

    low = np.zeros((*levels.shape, 2, len(_RAYS)))
    crosses = ~reaches(low) & reaches(low + 1)
    for halving in range(1, 19):
        middle = low + 0.5**halving
        low = np.where(reaches(middle), low, middle)
    return np.where(crosses[..., None], np.stack(rates(low), axis=-1), np.nan)


def _lines(levels: Sequence[float], points: Floats) -> list[dict[str, Any]]:
    """In thousandths of the axes, which is short to write: x, y, x, y..."""
    placed = _placed(points, 1000)
    sides = {
        float(level): [side[~np.isnan(side)].astype(int).tolist() for side in own]
        for level, own in zip(levels, placed, strict=True)
    }
    return [{"level": level, "sides": own} for level, own in sides.items() if any(own)]
