"""The card on which a reader picks a probability threshold, for all answers or for one class."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from textclf_spark.core.arrays import Floats, Ints, as_array
from textclf_spark.report import next_steps, shell
from textclf_spark.report.cards.card import Card, Cell, Table, share_cell, shorten, table
from textclf_spark.report.run import Row, Run

ALL_CLASSES = "All classes"

_MAX_POINTS, _MIN_POINTS, _MAX_QUOTED_LABEL = 10_000, 12, 300
_MAX_CLASSES, _TABLE_ROWS, _MAX_TABLE_CLASSES = 10_000, 240, 1001
_ROUND_THRESHOLDS = np.array([0.5, 0.9, 0.7, 0.3, 0.99, 0.1, 0.95, 0.8, 0.6, 0.4, 0.2])
"""Those that a table lists, the most useful first."""
_EDGE = 1e-12  # A threshold must lie strictly between 0 and 1.


class Curve(NamedTuple):
    """One class's measures at each threshold, lowest first. With no `label`, every answer's."""

    label: str | None
    split: str
    points: Floats  # (thresholds, 4): the threshold, precision, recall and coverage.

    @property
    def name(self) -> str:
        return ALL_CLASSES if self.label is None else shorten(self.label)

    def nearest(self, thresholds: Floats) -> Ints:
        """Return the indices of the points that lie nearest to `thresholds`, each once."""
        return np.unique(np.abs(self.points[:, :1] - thresholds).argmin(axis=0))


def thresholds(run: Run) -> Card | None:
    if "curves" not in run:
        return None
    labels = run.largest_classes(int(_MAX_CLASSES * run.term_share))
    per_curve = max(_MIN_POINTS, int(_MAX_POINTS * run.term_share) // len(labels))
    by_label = {c.label: c for c in _class_curves(run, run.split, labels, per_curve)}
    if run.split == "test" and (untested := [label for label in labels if label not in by_label]):
        by_label |= {c.label: c for c in _class_curves(run, "cv", untested, per_curve)}
    curves = [*_overall_curve(run), *(by_label[label] for label in labels if label in by_label)]
    if not (curves := [curve for curve in curves if len(curve.points)]):
        return None
    chart: Row = {"kind": "thresholds", "curves": list(map(_encode, curves))}
    chart["round"] = sorted(_ROUND_THRESHOLDS.tolist())
    decision = run.manifest["settings"]["decision"]
    chart["target"] = decision["target_precision"]
    if next_steps.has_model(run) and run.manifest["calibrated"]:
        # The model's other limits would reject more documents than the figures say.
        limits = [
            name for name in ("target_precision", "reject_cost") if decision[name] is not None
        ]
        lifted = (word for name in limits for word in ("--set", f"decision.{name}="))
        chart["predict"] = next_steps.apply_model(run, "predict", "sure", *lifted)
        chart["filter"] = next_steps.apply_model(run, "filter", "filtered")
    caption = (
        "Take only the documents whose probability reaches a threshold. Precision is the share of "
        "those taken that are right, recall the share of the right ones that are taken, and "
        "coverage the share of all documents that are taken."
    )
    note = (
        "Only thresholds that were measured are offered. The model's own thresholds play no part."
    )
    if not run.manifest["calibrated"]:
        note += " The model is not calibrated, so these are raw posteriors."
    note += f" {run.classes_note(len(labels))}"
    if len(curves) > _MAX_TABLE_CLASSES:
        note += f" The table stops after {_MAX_TABLE_CLASSES - 1:,} classes."
    return Card("thresholds", "Pick a threshold", caption, chart, _table(curves), note)


def _overall_curve(run: Run) -> Iterator[Curve]:
    """Yield the curve of rejection. A multi-label model rejects no documents, so it has none."""
    rows = run["coverage"].where(split=run.split).rows("threshold", "precision", "coverage")
    if rows and not run.manifest["multilabel"]:
        threshold, precision, coverage = np.array([list(row.values()) for row in rows]).T
        points = np.column_stack([threshold, precision, precision * coverage, coverage])
        yield Curve(None, run.split, _usable(points))


def _class_curves(run: Run, split: str, labels: list[str], max_points: int) -> Iterator[Curve]:
    columns = "threshold", "precision", "recall", "false_positive_rate"
    batches = list(run["curves"].where(split=split, label=labels).batches("label", *columns))
    if not batches:
        return
    rows = pa.concat_tables(batches)  # `limits.classes` bounds it, at 200 rows a class.
    encoded = as_array(rows["label"]).dictionary_encode()
    codes, names = encoded.indices.to_numpy(), encoded.dictionary.to_pylist()
    order = np.argsort(codes, kind="stable")
    values = np.column_stack([rows[name].to_numpy()[order] for name in columns])
    starts = np.searchsorted(codes[order], np.arange(len(names) + 1))
    for label, (start, end) in zip(names, pairwise(starts), strict=True):
        threshold, precision, recall, false_rate = values[start:end].T
        # The lowest threshold takes every document, so its precision is the class's share.
        share = precision[(recall + false_rate).argmax()]
        coverage = share * recall + (1 - share) * false_rate
        points = _usable(np.column_stack([threshold, precision, recall, coverage]))
        yield _thin_out(Curve(label, split, points), max_points)


def _usable(points: Floats) -> Floats:
    """Return the points whose threshold a setting can hold, lowest first."""
    points = points[(points[:, 0] > _EDGE) & (points[:, 0] < 1 - _EDGE)]
    return points[np.argsort(points[:, 0])]


def _thin_out(curve: Curve, max_points: int) -> Curve:
    """Keep the points near round thresholds, and others that are evenly spaced."""
    if len(curve.points) <= max_points:
        return curve
    rounds = curve.nearest(_ROUND_THRESHOLDS[: max_points // 2])
    spread = np.linspace(0, len(curve.points) - 1, max_points - len(rounds)).astype(int)
    return curve._replace(points=curve.points[np.union1d(rounds, spread)])


def _rounded_down(thresholds: Floats) -> Floats:
    """Keep four digits of the distance from 0 or 1. Going down loses none of the documents."""
    scale = 10.0 ** (3 - np.floor(np.log10(np.minimum(thresholds, 1 - thresholds))))
    return np.asarray(np.floor(thresholds * scale) / scale)


def _encode(curve: Curve) -> Row:
    threshold, *measures = curve.points.T
    encoded = {"name": curve.name, "split": curve.split, "all": curve.label is None}
    # A fixed number of decimals would show the coverage of a rare class as 0.
    shares = (
        (measure * scale).round() / scale
        for measure, scale in zip(measures, (1e4, 1e4, 1e6), strict=True)
    )
    points = np.column_stack([_rounded_down(threshold), *shares]).tolist()
    fits = curve.label is not None and len(curve.label) <= _MAX_QUOTED_LABEL
    return encoded | {"points": points, "option": fits and shell.quote(f"--label={curve.label}")}


def _table(curves: list[Curve]) -> Table | None:
    """Return a few rows for each class, for a reader who has the page on paper."""
    wanted, rows = _ROUND_THRESHOLDS[: max(1, _TABLE_ROWS // len(curves))], []
    for curve in curves[:_MAX_TABLE_CLASSES]:
        points = curve.points[curve.nearest(_ROUND_THRESHOLDS if curve.label is None else wanted)]
        for threshold, measures in zip(_rounded_down(points[:, 0]), points[:, 1:], strict=True):
            shares = zip(("Precision", "Recall", "Coverage"), measures, strict=True)
            rows.append(
                {"Class": curve.name, "Threshold": Cell("number", [str(threshold)])}
                | {title: share_cell(share) for title, share in shares}
            )
    return table(rows)
