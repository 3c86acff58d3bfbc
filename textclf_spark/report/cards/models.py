"""Cards on the candidates: how many terms they need, and which of them really differ."""

from collections import defaultdict

from textclf_spark.core.significance import LEVEL
from textclf_spark.core.text import pluralise, printable, truncate
from textclf_spark.report.cards.card import Card, Cell, axis, bar, lines, rounded, series, table
from textclf_spark.report.figures import RankedCandidate, rank_candidates
from textclf_spark.report.run import Run, column, group_rows
from textclf_spark.report.wording import metric_name

_MAX_PLOTTED, _MAX_LISTED = 24, 200


def _title(candidate: RankedCandidate) -> str:
    return truncate(printable(candidate.short_name), 120)


def _p_value(p: float | None) -> Cell | None:
    return None if p is None else Cell("number", ["<0.001" if p < 0.001 else f"{p:.3f}"])


def metric_by_k(run: Run) -> Card | None:
    best: dict[str, dict[int | str, RankedCandidate]] = defaultdict(dict)
    for candidate in rank_candidates(run):
        if "k" in candidate.params:
            best[candidate.params["method"]].setdefault(candidate.params["k"], candidate)
    if not best:
        return None
    tried = {k for by_k in best.values() for k in by_k}
    order = [*sorted(tried - {"all"}), *(tried & {"all"})]
    curves = []
    for method, by_k in best.items():
        points = {i: by_k[k] for i, k in enumerate(order) if k in by_k}
        means, stds, tips = zip(*((c.mean, c.std, _title(c)) for c in points.values()), strict=True)
        curves.append(series(method, points, means, style="points", error=rounded(stds), tips=tips))
    ticks = [k if k == "all" else f"{k:,}" for k in order]
    axes = axis("terms kept (k)", ticks=ticks), axis(metric_name(run.metric))
    chart = lines(*axes, *curves, legend=True)
    caption = (
        "Each selector's best candidate at each k, with one standard deviation over folds. Where "
        "a line levels off, more terms add nothing."
    )
    note = "For a fuller curve, give select.k and select.method several values each."
    return Card("k", "How many terms it takes", caption, chart, note=note if len(order) < 3 else "")


def _standing(candidate: RankedCandidate) -> str:
    """Say how a candidate compares with the winner. web/charts.js has a colour for each answer."""
    if candidate.rank == 1:
        return "winner"
    if candidate.p_holm is None or candidate.p_nadeau_bengio is None:
        return "not tested"
    if candidate.p_holm < LEVEL:
        return "significantly worse"
    # Over a large grid the adjustment is so strict that it passes gaps which are plain to see.
    worse_alone = candidate.p_nadeau_bengio < LEVEL
    return "worse, if tested alone" if worse_alone else "cannot be told from it"


def candidates(run: Run) -> Card | None:
    ranked = rank_candidates(run)
    if not ranked:
        return None
    names = [c.candidate for c in ranked[:_MAX_PLOTTED]]
    scores = run["metrics"].where(metric=run.metric, split="cv", candidate=names)
    folds = group_rows(scores.rows("candidate", "value"), "candidate")
    plotted = [
        {"name": _title(c), "mean": c.mean, "std": c.std, "standing": _standing(c)}
        | {"folds": rounded(column(folds[c.candidate][:100], "value"))}
        for c in ranked[:_MAX_PLOTTED]
    ]
    listed = [
        {
            "Rank": c.rank,
            "Candidate": Cell("name", [_title(c)]),
            "Mean": c.mean,
            "Std": c.std,
            "Against the winner": _standing(c) if len(ranked) > 1 else None,
            "p (alone)": _p_value(c.p_nadeau_bengio),
            "p (Holm)": _p_value(c.p_holm),
            "p (McNemar, test split)": _p_value(c.p_mcnemar),
        }
        for c in ranked[:_MAX_LISTED]
    ]
    caption = (
        "Each candidate's mean and standard deviation, over a tick for each fold. Where a gap may "
        "be chance, take the simpler or smaller model."
    )
    note = f"Paired t-tests at {LEVEL:.0%}, corrected for overlapping folds."
    note += " Significant means after Holm's adjustment for all pairs."
    if len(ranked) > _MAX_PLOTTED:
        note += f" Plotted: the best {_MAX_PLOTTED} of {pluralise(len(ranked), 'candidate')}."
    chart = {"kind": "candidates", "metric": metric_name(run.metric), "rows": plotted}
    return Card("candidates", "Candidates", caption, chart, table(listed), note)


def rules(run: Run) -> Card | None:
    with_rules = column(run["rules"].grouped(["candidate"]), "candidate")
    best = next((c for c in rank_candidates(run) if c.candidate in with_rules), None)
    if not best:
        return None
    firings = run["rules"].where(candidate=best.candidate)
    split = "test" if "test" in column(firings.grouped(["split"]), "split") else "cv"
    rows = firings.where(split=split).grouped(["rule", "label"], fired="sum", right="sum")
    rows.sort(key=lambda row: -row["fired"])
    listed = [
        {"Rule": str(row["rule"]), "Label": row["label"], "Fired": row["fired"]}
        | {"Right": row["right"]}
        | {"Precision": bar(row["right"] / row["fired"] if row["fired"] else None)}
        for row in rows[:_MAX_LISTED]
    ]
    caption = "How often each rule fired, and how often rightly. Drop or narrow the imprecise ones."
    shown = f"{len(listed):,} of {pluralise(len(rows), 'rule')}"
    note = f"Of {_title(best)}, on the {split} split: {shown}."
    return Card("rules", "Rules", caption, table=table(listed), note=note)
