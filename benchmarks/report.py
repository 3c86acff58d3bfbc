"""Measure a report: the CPU time to draw it, its size, and the time that Chromium takes to open it.

Give the folders of finished runs. With none, it runs on generated documents in 1,000 classes.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from playwright.sync_api import Browser, sync_playwright

import textclf_spark
from benchmarks.reporting import table

# In a new process, as at the end of a run: only the page's own libraries are still to import.
_DRAW = """
import sys, time, pandas, pyarrow.dataset, scipy.special
from textclf_spark.commands.report import report
start = time.process_time()
report(sys.argv[1])
print(time.process_time() - start)
"""
_NOTE_TIMES = """
window.times = {};
new MutationObserver(() => {
  for (const state of document.body.classList)
    requestAnimationFrame(() => times[state] ??= performance.now());
}).observe(document, { subtree: true, attributeFilter: ["class"] });
"""


def generated_run(folder: Path, classes: int) -> Path:
    """Run on 20 documents a class, which mix common words with some that nearby classes share."""
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(classes), 20)
    common = rng.zipf(1.3, (len(labels), 14)) % 5000
    topical = 5000 + 10 * labels[:, None] + rng.integers(30, size=(len(labels), 6))
    words = rng.permuted(np.hstack([common, topical]), axis=1)
    texts = [" ".join(f"word{number}" for number in row) for row in words]
    names = [f"category_number_{label}" for label in labels]
    pq.write_table(pa.table({"text": texts, "label": names}), folder / "corpus.parquet")
    config = {"model": {"kind": "multinomial", "alpha": [0.1, 1]}, "select": {"k": "all"}}
    textclf_spark.run(folder / "corpus.parquet", folder / "run", config, engine="local")
    return folder / "run"


def seconds_to_draw(folder: Path) -> float:
    return float(subprocess.check_output([sys.executable, "-c", _DRAW, folder]))


def seconds_to_open(browser: Browser, folder: Path) -> tuple[float, float]:
    """Return when a new tab's tables and controls work, and when all its charts are drawn."""
    with browser.new_context(offline=True, viewport={"width": 1280, "height": 800}) as context:
        tab = context.new_page()
        tab.add_init_script(_NOTE_TIMES)
        tab.goto((folder / "report.html").resolve().as_uri())
        tab.wait_for_function("() => times.drawn")
        times = tab.evaluate("times")
    return times["ready"] / 1000, times["drawn"] / 1000


def measure(browser: Browser, folder: Path, repeats: int) -> list[str]:
    manifest = textclf_spark.Result(folder).manifest
    drawing = median(seconds_to_draw(folder) for _ in range(repeats))
    openings = np.median([seconds_to_open(browser, folder) for _ in range(repeats)], axis=0)
    size = (folder / "report.html").stat().st_size / 1e6
    about = manifest["command"], Path(manifest["input"]).name, f"{manifest.get('classes', 0):,}"
    return [*about, *(f"{figure:.2f}" for figure in (size, drawing, *openings))]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.report", description=__doc__)
    parser.add_argument("runs", nargs="*", type=Path, help="their pages are drawn again")
    parser.add_argument("--classes", type=int, default=1000, help="of the generated corpus")
    parser.add_argument("--repeats", type=int, default=5, help="take medians of this many")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
        runs = args.runs or [generated_run(Path(work), args.classes)]
        flags = ["--disable-gpu", "--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        rows = [measure(browser, folder, args.repeats) for folder in runs]
    about = ["Command", "Corpus", "Classes", "Page, MB"]
    print(table([*about, "CPU s to draw", "Usable, s", "All charts, s"], rows))


if __name__ == "__main__":
    main()
