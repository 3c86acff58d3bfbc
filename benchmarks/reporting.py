"""Results as Markdown tables and a chart."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.harness import Result
from benchmarks.measurements import Comparison


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"\n| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def comparisons(rows: Iterable[Comparison]) -> str:
    def cells(row: Comparison) -> list[str]:
        first, second = (
            f"{value:,.{0 if value > 300 else 1 if value > 3 else 2}f}"
            for value in (row.first, row.second)
        )
        over, ratio = ("", "") if row.finished else ("over the limit: ", "over ")
        target = ""
        if row.min_ratio:
            target = f"at least {row.min_ratio:.3g}"
        elif row.max_ratio:
            target = f"at most {row.max_ratio}"
        verdict = "" if row.margin is None else "met" if row.margin >= 1 else "**missed**"
        figures = f"{over}{first} / {second} {row.unit}"
        return [row.title, figures, f"{ratio}{row.ratio:.2f}", target, verdict]

    return table(["Measurement", "Figures", "Ratio", "Target", "Result"], map(cells, rows))


def contenders(results: dict[str, Result]) -> str:
    def cells(name: str, result: Result) -> list[str]:
        work, peaks = result.work, (f"{size:,.0f}" for size in result.peaks.values())
        accuracy = "" if work.accuracy is None else f"{work.accuracy:.4f}"
        steps = ", ".join(f"{step} {seconds:.3g}" for step, seconds in work.steps.items())
        return [name, f"{work.seconds:.2f}", *peaks, accuracy, steps]

    peaks = ["Python MB", "JVM MB", "Largest worker MB", "All MB", "Disk MB"]
    header = ["Contender", "Seconds", *peaks, "Best CV accuracy", "Seconds by step"]
    return table(header, (cells(*entry) for entry in results.items()))


def chart(rows: Sequence[Comparison], path: Path) -> None:
    from plotly import graph_objects as go

    shown = [row for row in reversed(rows) if row.margin]
    bars = go.Bar(
        x=[row.margin for row in shown],
        y=[row.title for row in shown],
        text=[f"{row.ratio:.2f}" for row in shown],
        marker_color=["#2b7bba" if (row.margin or 0) >= 1 else "#d1603d" for row in shown],
        orientation="h",
    )
    title = "Each ratio against its target. A bar that passes the line meets it."
    go.Figure(bars, {"title": title, "template": "plotly_white"}).add_vline(1).write_html(path)
