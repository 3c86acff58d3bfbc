"""The short account of a run that ends a command. It is drawn from the tables alone."""

import json
from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import pyarrow.compute as pc

from textclf_spark.core.arrays import Floats
from textclf_spark.core.significance import LEVEL
from textclf_spark.core.text import clipped, columns, counted, figure, printable
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.report.findings import findings
from textclf_spark.storage.location import Location

Row = dict[str, Any]
_CANDIDATES, _CLASSES, _TERMS = 5, 12, 8


def summarise(folder: Location, manifest: Row) -> str:
    outputs, parts = manifest["outputs"], [list(_opening(manifest))]
    if "candidates" in outputs:
        winner = (folder / "metrics").read_table(
            filters=pc.field("candidate") == manifest["winner"]
        )
        split = "test" if manifest["test_documents"] else "cv"
        rows = winner.filter(pc.field("split") == split).to_pylist()
        parts += [list(_candidates(folder, manifest)), list(_overall(rows, manifest))]
        parts.append(list(_by_class(rows)))
    if "top_terms" in outputs:
        parts.append(list(_top_terms(folder)))
    parts.append(findings(folder, manifest))
    if "model" in outputs:
        parts.append([f"Model: {manifest['winner']}; {counted(manifest['model_terms'], 'term')}."])
    parts.append([f"Warning: {printable(warning)}" for warning in manifest["warnings"]])
    parts.append([f"Results are in {printable(str(folder))}", f"  {', '.join(outputs)}"])
    return "\n\n".join("\n".join(part) for part in parts if part)


def _opening(manifest: Row) -> Iterator[str]:
    facts = [counted(manifest["documents"], "document")]
    if manifest.get("test_documents"):
        facts[0] += f" ({manifest['test_documents']:,} for test)"
    if "classes" in manifest:
        facts.append(counted(manifest["classes"], "class"))
    facts += [f"{count:,} skipped ({reason})" for reason, count in manifest["skipped"].items()]
    facts.append(f"{sum(manifest['seconds'].values()):.0f} s")
    yield f"textclf {manifest['command']}: {', '.join(facts)}"


def short_names(params: list[Row]) -> list[str]:
    """Each candidate's kind, and the settings in which others of its kind differ from it."""
    values = defaultdict(set)
    keys = {key for own in params for key in own}
    for own in params:
        for key in keys:
            values[own["kind"], key].add(own.get(key))
    return [
        " ".join([kind, *(f"{k}={v}" for k, v in own.items() if len(values[kind, k]) > 1)])
        for own in params
        for kind in [own["kind"]]
    ]


def _candidates(folder: Location, manifest: Row) -> Iterator[str]:
    rows = (folder / "candidates").read_table().sort_by("rank").to_pylist()
    names = short_names([json.loads(row["params"]) for row in rows])
    folds, metric = manifest["folds"], manifest["settings"]["evaluate"]["metric"]
    yield f"Best of {counted(len(rows), 'candidate')}, by {metric} over " + counted(
        folds["count"], f"{folds['scheme']} fold"
    )
    shown = [(r["rank"], r["mean"], r["std"], n) for r, n in zip(rows, names, strict=True)]
    baseline = "", rows[0]["majority_baseline"], "", "(always the commonest class)"
    yield from columns([("", "mean", "std", ""), *shown[:_CANDIDATES], baseline])
    if len(rows) > 1:
        p = {r["baseline"]: r["p_holm"] for r in (folder / "comparisons").read_table().to_pylist()}
        yield ties({row["rank"]: p[row["candidate"]] for row in rows[1:]})
        yield "The winner's mean runs high, since it was picked for it: only a test split estimates"
        yield "performance" + (
            "." if manifest["test_documents"] else " (input.split or evaluate.holdout)."
        )


def ties(p_by_rank: dict[int, float | None]) -> str:
    if None in p_by_rank.values():
        return "One fold cannot show whether any candidate differs from the winner."
    tied = [str(rank) for rank, p in p_by_rank.items() if p is not None and p >= LEVEL]
    if not tied:
        return "The winner is significantly better than every other candidate."
    if len(tied) == len(p_by_rank):
        return "The other candidates cannot be told from the winner: the gaps may be chance."
    ranks = ", ".join(tied[:20]) + (f" and {len(tied) - 20} more" if len(tied) > 20 else "")
    noun = "candidate" if len(tied) == 1 else "candidates"
    return f"The {noun} ranked {ranks} cannot be told from the winner; the rest are worse."


def headline_metrics(manifest: Row) -> list[str]:
    settings, decision = manifest["settings"], manifest["settings"]["decision"]
    names = [settings["evaluate"]["metric"], "accuracy", "macro_f1"]
    names += ["micro_f1"] if manifest["multilabel"] else []
    if any(
        decision[name] is not None
        for name in ("reject_cost", "min_probability", "target_precision")
    ):
        names += ["coverage", "micro_precision"]
    if decision["costs"] or decision["class_weights"] != "equal" or decision["reject_cost"]:
        names += ["expected_cost", "argmax_cost"]
    names += ["calibration_error"] if manifest["calibrated"] else []
    return list(dict.fromkeys(names))


def _overall(rows: list[Row], manifest: Row) -> Iterator[str]:
    tested = bool(manifest["test_documents"])
    table: list[list[object]] = [["", "value", "baseline", "95% interval" if tested else ""]]
    for name in headline_metrics(manifest):
        own = [row for row in rows if row["metric"] == name]
        low, high = own[0]["low"], own[0]["high"]
        interval = "" if low is None else f"{figure(low)} to {figure(high)}"
        table.append(
            [
                name,
                *(fmean(row[k] for row in own) for k in ("value", "majority_baseline")),
                interval,
            ]
        )
    yield "The winner on the test split" if tested else "The winner, averaged over folds"
    yield from columns(table)


def _by_class(rows: list[Row]) -> Iterator[str]:
    rates = "precision", "recall", "f1"
    values: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row["metric"] in rates:
            values[row["label"]][row["metric"]].append(row["value"])
    means = {label: [fmean(own[rate]) for rate in rates] for label, own in values.items()}
    labels = sorted(means)
    if len(labels) > _CLASSES:
        yield f"The {_CLASSES} weakest of {len(labels):,} classes"
        labels = sorted(labels, key=lambda label: means[label][-1])[:_CLASSES]
    else:
        yield "By class"
    yield from columns([("", *rates), *((clipped(label, 40), *means[label]) for label in labels)])


def _top_terms(folder: Location) -> Iterator[str]:
    terms: dict[str, list[str]] = defaultdict(list)
    for row in (folder / "top_terms").read_table(columns=["label", "term"]).to_pylist():
        terms[row["label"]].append(row["term"])
    classes = (folder / "classes").read_table().sort_by([("documents", "descending")])
    labels = sorted(classes["label"].to_pylist()[:_CLASSES])
    some = f", for the {_CLASSES} largest classes" if len(classes) > _CLASSES else ""
    yield f"Top terms by chi2{some}"
    yield from columns(
        [(clipped(label, 30), clipped(", ".join(terms[label][:_TERMS]), 80)) for label in labels]
    )


def summarise_comparison(row: Row, means: Floats) -> str:
    first_leads = (row["difference"] > 0) != OVERALL[row["metric"]].lower_wins
    lines = [
        f"Mean {row['metric']} over the shared folds",
        *columns([("first", means[0], row["candidate"]), ("second", means[1], row["baseline"])]),
    ]
    if row["p"] is not None:
        lines.append(
            f"Paired t-test: t = {row['t']:.3f}, p = {row['p']:.3g}; allowing for overlapping "
            f"folds, p = {row['p_nadeau_bengio']:.3g}. "
            + _verdict(row["p_nadeau_bengio"], first_leads)
        )
    if row["p_mcnemar"] is not None:
        first, second = row["only_candidate_right"], row["only_baseline_right"]
        lines.append(
            f"Test split: only the first is right on {first:,}, only the second on {second:,}. "
            f"McNemar's p = {row['p_mcnemar']:.3g}. {_verdict(row['p_mcnemar'], first > second)}"
        )
    if row["p"] is None and row["p_mcnemar"] is None:
        lines.append("With one fold and no test split, the difference cannot be tested.")
    return "\n".join(lines)


def _verdict(p: float, first_leads: bool) -> str:
    if p >= LEVEL:
        return "They cannot be told apart."
    return f"The {'first' if first_leads else 'second'} is better."
