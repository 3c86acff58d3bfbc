"""Cards on the corpus: its classes, its vocabulary, and how terms divide between classes."""

from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools, Floats, Ints
from textclf_spark.core.text import pluralise
from textclf_spark.report.cards.card import Card, axis, bars, lines, series, shorten
from textclf_spark.report.run import Row, Run, column
from textclf_spark.selection.term_scores import SCORES, ContingencyTable, Score

_MAX_BARS, _ZIPF_POINTS = 20, 300
_MAX_RATE_CLASSES, _MAX_RATE_TERMS, _MAX_POINTS = 80, 4000, 24_000
_FEW_RATE_CLASSES, _NAMED_FOR, _NAMED_AGAINST = 20, 22, 14
_LEVEL_RANKS = np.array([10, 50, 250])
_KNEE = 0.003
"""The axes of `term_rates` are logarithmic above this rate and linear below, so 0 can be shown."""
_RAYS = np.array([0, 3e-5, 1e-4, *np.geomspace(3e-4, 0.5, 22), 0.62, 0.74, 0.86, 0.95, 1])
"""The rates on the diagonal from which `isoclines` searches outwards."""


def class_sizes(run: Run) -> Card | None:
    if not run.classes:
        return None
    labels, sizes = list(run.classes), list(run.classes.values())
    caption = "Training documents in each class. Small classes are the hardest to learn."
    if len(labels) <= _MAX_BARS:
        chart, note = bars("documents", labels, {"documents": sizes}), ""
    else:
        ranks = np.unique(np.linspace(0, len(labels) - 1, 200).astype(int))
        tips = [shorten(labels[rank]) for rank in ranks]
        curve = series("", ranks + 1, [sizes[rank] for rank in ranks], style="points", tips=tips)
        scale = "log" if sizes[0] > 50 * max(sizes[-1], 1) else "linear"
        chart = lines(axis("classes, largest first"), axis("documents", scale, zero=True), curve)
        note = f"Largest: {tips[0]}, {sizes[0]:,}. Smallest: {tips[-1]}, {sizes[-1]:,}."
    return Card("classes", "Class sizes", caption, chart, note=note, half=True)


def zipf(run: Run) -> Card | None:
    # Distinct frequencies fit in memory: it takes n * n / 2 occurrences to have n of them.
    steps = run["terms"].grouped(["-tf"])
    if not steps:
        return None
    frequency, last_rank = np.array(column(steps, "tf")), np.cumsum(column(steps, "rows"))
    ranks = np.unique(np.geomspace(1, last_rank[-1], _ZIPF_POINTS).round().astype(int))
    tf = frequency[np.searchsorted(last_rank, ranks)]
    top = [shorten(row["term"]) for row in run.highest_terms("tf", 30)]
    tips = [top[rank - 1] if rank <= len(top) else "" for rank in ranks]
    # The law is drawn through the middle of the curve, where it holds best.
    constant = float(np.median(ranks * tf.astype(float)))
    ends = [1, min(last_rank[-1], constant)]
    chart = lines(
        axis("rank", "log"),
        axis("occurrences", "log"),
        series("terms", ranks, tf, tips=tips, named=[r - 1 for r in (1, 5, 20) if r < len(top)]),
        series("Zipf's law", ends, [constant / end for end in ends], style="guide"),
    )
    caption = "Natural text runs near the dashed line. A long plateau suggests boilerplate."
    note = f"{pluralise(int(last_rank[-1]), 'term')} reach features.min_df."
    return Card("zipf", "Term frequencies (Zipf plot)", caption, chart, note=note, half=True)


def term_rates(run: Run) -> Card | None:
    """Plot terms by their rates inside and outside a class, over isoclines (Forman 2003)."""
    # Where this card can show only a few of the classes, the look-up makes better use of the room.
    limit = _MAX_RATE_CLASSES if len(run.classes) <= 2 * _MAX_RATE_CLASSES else _FEW_RATE_CLASSES
    size, limit = run.manifest.get("training_documents", 0), int(limit * run.term_share)
    labels = [label for label in run.largest_classes(limit) if 0 < run.classes[label] < size]
    terms, df, inside = _read_counts(run, labels)
    if not inside.any():
        return None
    sizes = np.array([run.classes[label] for label in labels], float)
    cells = ContingencyTable.from_margins(inside, df, sizes[:, None], size)
    favours, best, curves = cells.favours, {}, {}
    for title, score in SCORES.items():
        values = score(cells)
        order = np.argsort(-values, axis=1, kind="stable")
        levels = np.array(list(map(_pick_levels, values, favours)))
        best[title] = list(map(_terms_to_name, order, favours))
        curves[title] = levels, isoclines(score, levels, sizes, size)
    classes, listed = [], dict[int, int]()
    for i, label in enumerate(labels):
        max_points = min(2000, _MAX_POINTS // min(len(run.classes), _MAX_RATE_CLASSES))
        spread = _thin_out(cells.a[i] / sizes[i], cells.c[i] / (size - sizes[i]), max_points)
        shown = np.unique(np.concatenate([spread, *(order[i] for order in best.values())]))
        scores = {
            title: {"best": np.searchsorted(shown, best[title][i]).tolist()}
            | {"lines": _encode_isoclines(levels[i], points[i])}
            for title, (levels, points) in curves.items()
        }
        indices = [listed.setdefault(term, len(listed)) for term in shown.tolist()]
        counts = {"terms": indices, "inside": inside[i, shown].astype(int).tolist()}
        classes.append({"label": shorten(label), "size": int(sizes[i]), **counts, "scores": scores})
    chart = {"kind": "rates", "documents": size, "knee": _KNEE, "classes": classes}
    chart["scores"] = sorted(SCORES, key=lambda title: title != "chi2")
    chart["terms"] = [[shorten(terms[term]), int(df[term])] for term in listed]
    caption = (
        "The further a term lies from the diagonal, the more it says. Each curve joins equal "
        "scores, so a selector keeps what lies beyond one."
    )
    note = (
        "Drawn from the commonest terms and each class's top terms, thinned where they crowd, on "
        f"logarithmic axes. After Forman (2003). {run.classes_note(len(labels))}"
    )
    return Card("rates", "Terms inside and outside a class", caption, chart, note=note)


def _read_counts(run: Run, labels: list[str]) -> tuple[list[str], Floats, Floats]:
    """Return the commonest and the top terms, their df, and their df by class (labels, terms)."""
    # Every class is scored on every term, so many classes get fewer: they have less room too.
    limit = min(_MAX_RATE_TERMS, 3 * _MAX_POINTS // max(len(labels), 1))
    common = dict(islice(run.commonest_terms.items(), int(limit * run.term_share)))
    top = run["top_terms"].where(label=labels).rows("term", "a", "c")
    df = common | {row["term"]: row["a"] + row["c"] for row in top}
    terms = sorted(df)
    inside = np.zeros((len(labels), len(terms)))
    for rows in run["term_classes"].where(term=terms, label=labels).batches("label", "term", "a"):
        label, term = (
            pc.index_in(rows[key], pa.array(values, pa.string())).to_numpy()
            for key, values in (("label", labels), ("term", terms))
        )
        inside[label, term] = rows["a"].to_numpy()
    return terms, np.array([df[term] for term in terms], float), inside


def _pick_levels(scores: Floats, favours: Bools) -> list[float]:
    """Return three round numbers, which few, some and many of a class's terms reach."""
    # Distinct, since terms by the hundred can tie at a score's ceiling.
    scores = np.unique(scores[favours])[::-1]
    if not len(scores):
        return [np.inf] * len(_LEVEL_RANKS)
    ranks = np.minimum(_LEVEL_RANKS, len(scores) * np.array([0.15, 0.35, 0.6])).astype(int)
    return [float(f"{score:.2g}") for score in scores[ranks]]


def _terms_to_name(order: Ints, favours: Bools) -> Ints:
    """Return a score's best terms for the class, then those against it that it also ranks high."""
    high = order[: _LEVEL_RANKS[-1]]
    against = high[~favours[high]] if favours.sum() > len(high) else high[:0]
    return np.append(order[favours[order]][:_NAMED_FOR], against[:_NAMED_AGAINST])


def _axis_position(rates: Floats, steps: int) -> Floats:
    """Return each rate's position on an axis that runs from 0 to `steps`, rounded."""
    return np.asarray(np.log1p(rates / _KNEE) / np.log1p(1 / _KNEE) * steps).round()


def _thin_out(inside: Floats, outside: Floats, max_points: int) -> Ints:
    """Pick one term from each square of the finest grid that leaves at most `max_points`."""
    side = 240
    while True:
        square = _axis_position(inside, side) * (side + 1) + _axis_position(outside, side)
        survivors = np.unique(square, return_index=True)[1]
        if len(survivors) <= max_points:
            return survivors
        side = side * 2 // 3


def isoclines(score: Score, levels: Floats, class_sizes: Floats, size: float) -> Floats:
    """Find where `score` equals `levels` (classes, levels): (classes, levels, 2 sides, rays, 2).

    A point is a rate outside the class and a rate inside it, or NaN. Along a ray from the diagonal
    to a perfect term's corner a score only rises or only falls, so bisection finds the level.
    """
    corner = np.array([[0.0], [1.0]])
    class_size, level = class_sizes[:, None, None, None], levels[:, :, None, None]

    def rates(along: Floats) -> tuple[Floats, Floats]:
        return _RAYS + along * (corner - _RAYS), _RAYS + along * (1 - corner - _RAYS)

    def reaches(along: Floats) -> Bools:
        outside, inside = rates(along)
        others = size - class_size
        counts = inside * class_size, (1 - inside) * class_size
        return score(ContingencyTable(*counts, outside * others, (1 - outside) * others)) >= level

    low = np.zeros((*levels.shape, 2, len(_RAYS)))
    crosses = ~reaches(low) & reaches(low + 1)
    for halving in range(1, 19):
        middle = low + 0.5**halving
        low = np.where(reaches(middle), low, middle)
    return np.where(crosses[..., None], np.stack(rates(low), axis=-1), np.nan)


def _encode_isoclines(levels: Floats, points: Floats) -> list[Row]:
    """Return each level's curves as x, y, x, y... in thousandths of the axes, to save bytes."""
    positions = _axis_position(points, 1000)
    sides = {
        float(level): [side[~np.isnan(side)].astype(int).tolist() for side in pair]
        for level, pair in zip(levels, positions, strict=True)
    }
    return [{"level": level, "sides": pair} for level, pair in sides.items() if any(pair)]
