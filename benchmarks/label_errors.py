"""How well flipped labels are found, beside cleanlab given the same held-out probabilities.

python -m benchmarks.label_errors $TEXTCLF_CORPORA/{ag_news_test,banking77,20newsgroups}.parquet
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.held_out import evaluate
from benchmarks.reporting import table


def flip(labels: np.ndarray, share: float, seed: int) -> np.ndarray:
    """Give a random share of the documents another class, each as likely as the next."""
    random, classes = np.random.default_rng(seed), labels.max() + 1
    rows, noisy = random.choice(len(labels), round(share * len(labels)), False), labels.copy()
    noisy[rows] = (labels[rows] + random.integers(1, classes, len(rows))) % classes
    return noisy


def measure(path: Path, share: float, seed: int) -> list[float]:
    """Return the number flipped, then the number flagged and the F1 of each contender."""
    from cleanlab.filter import find_label_issues

    docs = pq.read_table(path, columns=["text", "label"])
    _, true = np.unique(docs["label"].to_numpy(), return_inverse=True)
    given = flip(true, share, seed)
    columns = {"id": range(len(docs)), "text": docs["text"], "label": [f"{c:05}" for c in given]}
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(pa.table(columns), source := Path(folder, "noisy.parquet"))
        probabilities, ours = evaluate(source, Path(folder, "out"))
    flipped, figures = given != true, []
    theirs = (
        find_label_issues(given, probabilities, filter_by=method, n_jobs=1)
        for method in ("prune_by_noise_rate", "confident_learning")
    )
    for flagged in (ours, *theirs):
        figures += [flagged.sum(), 2 * (flagged & flipped).sum() / (flagged.sum() + flipped.sum())]
    return [flipped.sum(), *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, nargs="+", help="Parquet files of text and label")
    parser.add_argument("--share", type=float, default=0.05, help="of labels to flip")
    parser.add_argument("--seeds", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    for path in arguments.corpora:
        runs = np.array([measure(path, arguments.share, seed) for seed in range(arguments.seeds)])
        flipped, *figures = runs.mean(axis=0)
        cells = [f"{f1:.3f} ({n:,.0f})" for n, f1 in zip(figures[::2], figures[1::2], strict=True)]
        lead = (runs[:, 2] - runs[:, 4::2].max(axis=1)).min()
        rows.append([f"`{path.stem}`", f"{flipped:,.0f}", *cells, f"{lead:+.3f}"])
    print(f"F1 (documents flagged), as means of {arguments.seeds} seeds.")
    peers = "cleanlab's default", "cleanlab's `confident_learning`"
    print(table(["Corpus", "Flipped", "`suspects`", *peers, "Smallest lead"], rows))


if __name__ == "__main__":
    main()
