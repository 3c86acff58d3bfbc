"""The terminal summary that ends a command, from the run's tables and manifest alone."""

from collections.abc import Iterator

from textclf_spark.core.arrays import Floats
from textclf_spark.core.significance import LEVEL
from textclf_spark.core.text import align_columns, format_value, pluralise, printable, truncate
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.report import figures
from textclf_spark.report.cards import cleaning, filtering
from textclf_spark.report.findings import describe_drift, findings
from textclf_spark.report.run import Row, Run, column, group_rows
from textclf_spark.report.slices import summarise_slices
from textclf_spark.report.unlabelled import summarise_unlabelled
from textclf_spark.storage.location import Location

_MAX_CANDIDATES, _MAX_CLASSES, _MAX_TERMS = 5, 12, 8


def summarise(folder: Location, manifest: Row) -> str:
    """Return the summary, with a paragraph for each output that the run has."""
    run, outputs, parts = Run(folder, manifest), manifest["outputs"], [[_opening(manifest)]]
    if "candidates" in outputs:
        parts += [list(_candidates(run)), _overall_scores(run), _class_scores(run)]
    if "top_terms" in outputs:
        parts.append(_top_terms(run))
    if "filter" in manifest:
        parts.append(filtering.summary(run))
    if "clean" in manifest:
        parts.append(cleaning.summary(run))
    parts += [*summarise_unlabelled(run), summarise_slices(run), findings(folder, manifest)]
    if "drift" in manifest:
        verdict, *reasons = describe_drift(manifest["drift"])
        parts.append([verdict, *(f"  {reason}" for reason in reasons)])
    if "model" in outputs:
        parts.append(
            [f"Model: {manifest['winner']}; {pluralise(manifest['model_terms'], 'term')}."]
        )
    parts.append([f"Warning: {printable(warning)}" for warning in manifest["warnings"]])
    parts.append([f"Results are in {printable(str(folder))}", f"  {', '.join(outputs)}"])
    return "\n\n".join("\n".join(part) for part in parts if part)


def _opening(manifest: Row) -> str:
    facts = [pluralise(manifest["documents"], "document")]
    if manifest.get("test_documents"):
        facts[0] += f" ({manifest['test_documents']:,} for test)"
    if "classes" in manifest:
        facts.append(pluralise(manifest["classes"], "class"))
    if "unlabelled_documents" in manifest:
        facts.append(pluralise(manifest["unlabelled_documents"], "unlabelled row"))
    facts += [f"{count:,} skipped ({reason})" for reason, count in manifest["skipped"].items()]
    # A manifest with no engine is from a release that ran only on Spark.
    engine = "the local engine" if manifest.get("engine") == "local" else "Spark"
    facts.append(f"{sum(manifest['seconds'].values()):.0f} s on {engine}")
    return f"textclf {manifest['command']}: {', '.join(facts)}"


def _candidates(run: Run) -> Iterator[str]:
    candidates = figures.rank_candidates(run)
    criterion = figures.ranking_criterion(run, run.metric)
    yield f"Best of {pluralise(len(candidates), 'candidate')}, {criterion}"
    rows = [(c.rank, c.mean, c.std, c.short_name) for c in candidates[:_MAX_CANDIDATES]]
    baseline = "", candidates[0].majority_baseline, "", "(always the commonest class)"
    yield from align_columns([("", "mean", "std", ""), *rows, baseline])
    if len(candidates) > 1:
        yield _significance(figures.indistinct_ranks(candidates), len(candidates) - 1)
        yield from figures.grid_edge_advice(run, candidates)
        yield "The winner's mean runs high, since it was picked for it: only a test split estimates"
        yield "performance" + (
            "." if run.split == "test" else " (input.split or evaluate.holdout)."
        )


def _significance(ranks: list[int] | None, rivals: int) -> str:
    if ranks is None:
        return "One fold cannot show whether any candidate differs from the winner."
    if not ranks:
        return "The winner is significantly better than every other candidate."
    if len(ranks) == rivals:
        return "The other candidates cannot be told from the winner: the gaps may be chance."
    listed = ", ".join(map(str, ranks[:20]))
    more = f" and {len(ranks) - 20} more" if len(ranks) > 20 else ""
    noun = "candidate" if len(ranks) == 1 else "candidates"
    return f"The {noun} ranked {listed}{more} cannot be told from the winner; the rest are worse."


def _overall_scores(run: Run) -> list[str]:
    tested = run.split == "test"
    rows: list[list[object]] = [["", "value", "baseline", "95% interval" if tested else ""]]
    for metric, score in figures.headline_scores(run).items():
        interval = (
            "" if score.low is None else f"{format_value(score.low)} to {format_value(score.high)}"
        )
        rows.append([metric, score.value, score.baseline, interval])
    title = "The winner on the test split" if tested else "The winner, averaged over folds"
    return [title, *align_columns(rows)]


def _class_scores(run: Run) -> list[str]:
    scores, metrics = figures.class_scores(run), figures.CLASS_METRICS
    title, labels = "By class", sorted(scores)
    if len(scores) > _MAX_CLASSES:
        title = f"The {_MAX_CLASSES} weakest of {len(scores):,} classes"
        labels = list(scores)[:_MAX_CLASSES]
    rows = [(truncate(label, 40), *(scores[label][m].value for m in metrics)) for label in labels]
    return [title, *align_columns([("", *metrics), *rows])]


def _top_terms(run: Run) -> list[str]:
    by_label, rows = group_rows(run["top_terms"].rows("label", "term"), "label"), []
    for label in run.largest_classes(_MAX_CLASSES):
        terms = column(by_label.get(label, []), "term")[:_MAX_TERMS]
        rows.append((truncate(label, 30), truncate(", ".join(terms), 80)))
    scope = f", for the {_MAX_CLASSES} largest classes" if len(run.classes) > _MAX_CLASSES else ""
    return [f"Top terms by chi2{scope}", *align_columns(rows)]


def summarise_comparison(row: Row, means: Floats) -> str:
    """Return the summary of `compare`, from its row of the `comparisons` table."""
    first_leads = (row["difference"] > 0) != OVERALL[row["metric"]].lower_wins
    lines = [
        f"Mean {row['metric']} over the shared folds",
        *align_columns(
            [("first", means[0], row["candidate"]), ("second", means[1], row["baseline"])]
        ),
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
