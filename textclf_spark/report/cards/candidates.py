"""Cards on the candidates: how many terms they need, and which of them really differ."""

import json
from collections import defaultdict
from collections.abc import Iterator

from textclf_spark.core.significance import LEVEL
from textclf_spark.core.text import clipped, counted, printable
from textclf_spark.report.cards.card import (
    Card,
    Cell,
    axis,
    bar,
    lines,
    p_value,
    rounded,
    series,
    table,
)
from textclf_spark.report.run import Row, Run
from textclf_spark.report.summary import short_names

_PLOTTED, _LISTED = 24, 200
_TESTS = "p_nadeau_bengio", "p_holm", "p_mcnemar"


def ranked(run: Run) -> list[Row]:
    """Every candidate, best first, with a short `name` and its comparison with the winner."""
    rows = run["candidates"].rows("candidate", "params", "mean", "std", "rank")
    rows.sort(key=lambda row: row["rank"])
    tests = {row["baseline"]: row for row in run["comparisons"].rows("baseline", *_TESTS)}
    params = [json.loads(row["params"]) for row in rows]
    return [
        {**dict.fromkeys(_TESTS), **tests.get(row["candidate"], {}), **row}
        | {"params": own, "name": clipped(printable(title), 120)}
        for row, own, title in zip(rows, params, short_names(params), strict=True)
    ]


def by_k(run: Run) -> Iterator[Card]:
    best: dict[str, dict[int | str, Row]] = defaultdict(dict)
    for row in ranked(run):
        if {"method", "k"} <= row["params"].keys():
            best[row["params"]["method"]].setdefault(row["params"]["k"], row)
    if not best:
        return
    sizes = {k for own in best.values() for k in own}
    order = [*sorted(k for k in sizes if k != "all"), *(sizes & {"all"})]
    each = []
    for method, own in best.items():
        places = [i for i, k in enumerate(order) if k in own]
        rows = [own[order[i]] for i in places]
        more = {"error": rounded(r["std"] for r in rows), "tips": [r["name"] for r in rows]}
        each.append(series(method, places, [row["mean"] for row in rows], style="points", **more))
    ticks = [k if k == "all" else f"{k:,}" for k in order]
    chart = lines(axis("terms kept (k)", ticks=ticks), axis(_metric(run)), *each, legend=True)
    reading = (
        "Each selector's best candidate at each k, with one standard deviation over folds. Where "
        "a line levels off, more terms add nothing."
    )
    note = (
        "For a fuller curve, give select.k and select.method several values each."
        if len(order) < 3
        else ""
    )
    yield Card("k", f"{_metric(run)} against k", reading, chart, note=note)


def _metric(run: Run) -> str:
    return str(run.manifest["settings"]["evaluate"]["metric"])


def _standing(row: Row) -> str:
    if row["rank"] == 1:
        return "winner"
    if row["p_holm"] is None:
        return "not tested"
    if row["p_holm"] < LEVEL:
        return "significantly worse"
    # Over a large grid the adjustment is so strict that it passes gaps which are plain to see.
    return "worse, if tested alone" if row["p_nadeau_bengio"] < LEVEL else "cannot be told from it"


def candidates(run: Run) -> Iterator[Card]:
    rows = ranked(run)
    if not rows:
        return
    plotted, folds = rows[:_PLOTTED], defaultdict(list)
    scores = run["metrics"].where(metric=_metric(run), split="cv")
    for row in scores.where(candidate=[r["candidate"] for r in plotted]).rows("candidate", "value"):
        folds[row["candidate"]].append(row["value"])
    each = [
        {"name": row["name"], "mean": row["mean"], "std": row["std"], "standing": _standing(row)}
        | {"folds": rounded(folds[row["candidate"]][:100])}
        for row in plotted
    ]
    listed = [
        {
            "Rank": row["rank"],
            "Candidate": Cell("name", [row["name"]]),
            "Mean": row["mean"],
            "Std": row["std"],
            "Against the winner": _standing(row) if len(rows) > 1 else None,
            "p (alone)": p_value(row["p_nadeau_bengio"]),
            "p (Holm)": p_value(row["p_holm"]),
            "p (McNemar, test split)": p_value(row["p_mcnemar"]),
        }
        for row in rows[:_LISTED]
    ]
    reading = (
        "Each candidate's mean and standard deviation, over a tick for each fold. Where a gap may "
        "be chance, take the simpler or smaller model."
    )
    note = (
        f"Paired t-tests at {LEVEL:.0%}, corrected for overlapping folds. "
        f"Significant means after Holm's adjustment for all pairs."
    )
    if len(rows) > _PLOTTED:
        note += f" Plotted: the best {_PLOTTED} of {counted(len(rows), 'candidate')}."
    chart = {"kind": "candidates", "metric": _metric(run), "rows": each}
    yield Card("candidates", "Candidates", reading, chart, table(listed), note)


def rules(run: Run) -> Iterator[Card]:
    having = {row["candidate"] for row in run["rules"].grouped(["candidate"])}
    best = (
        next((row for row in ranked(run) if row["candidate"] in having), None) if having else None
    )
    if not best:
        return
    own = run["rules"].where(candidate=best["candidate"])
    split = max(row["split"] for row in own.grouped(["split"]))
    rows = own.where(split=split).grouped(["rule", "label"], fired="sum", right="sum")
    rows.sort(key=lambda row: -row["fired"])
    listed = [
        {"Rule": str(row["rule"]), "Label": row["label"], "Fired": row["fired"]}
        | {"Right": row["right"]}
        | {"Precision": bar(row["right"] / row["fired"] if row["fired"] else None)}
        for row in rows[:_LISTED]
    ]
    reading = "How often each rule fired, and how often rightly. Drop or narrow the imprecise ones."
    note = (
        f"Of {best['name']}, on the {split} split: {len(listed):,} of {counted(len(rows), 'rule')}."
    )
    yield Card("rules", "Rules", reading, table=table(listed), note=note)
