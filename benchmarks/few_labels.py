"""Accuracy with an encoder and with unlabelled rows, and the rate of encoding.

python -m benchmarks.few_labels $TEXTCLF_CORPORA [--only rate encoder unlabelled]
"""

import argparse
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import textclf_spark
from benchmarks.reporting import table
from textclf_spark.embedding.loading import load_encoder

ENCODER = "Xenova/all-MiniLM-L6-v2"
DRAWS, PER_CLASS, UNLABELLED_ROWS = 5, 10, 3_000


def read(corpus: Path) -> tuple[pa.Table, pa.Table | None]:
    """Return the training rows, and the test rows if the corpus has a split."""
    rows = pq.read_table(corpus)
    if "split" not in rows.column_names:
        return rows.select(["text", "label"]), None
    is_test = rows["split"].to_numpy() == "test"
    return rows.select(["text", "label"]).filter(~is_test), rows.filter(is_test)


def draw(corpus: Path, seed: int, n_unlabelled: int) -> tuple[pa.Table, pa.Table]:
    """Return a few labelled rows of each class with some unlabelled ones, and the test rows."""
    rows, test = read(corpus)
    rows = rows.take(np.random.default_rng(seed).permutation(len(rows)))
    is_labelled = rows.to_pandas().groupby("label").cumcount().to_numpy() < PER_CLASS
    rest = rows.filter(~is_labelled)
    blank = rest[:n_unlabelled].set_column(1, "label", pa.nulls(n_unlabelled, pa.string()))
    return pa.concat_tables([rows.filter(is_labelled), blank]), test or rest[n_unlabelled:]


def accuracy(
    rows: pa.Table, test: pa.Table, model: dict[str, Any], preset: str | None = None
) -> float:
    """Train on `rows`, and return the percentage of `test` that the saved model gets right."""
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(rows, source := Path(folder, "rows.parquet"))
        result = textclf_spark.train(source, Path(folder, "out"), {"model": model}, preset=preset)
        predicted = result.model().predict(test["text"])
    return 100 * float(np.mean(np.array(predicted) == test["label"].to_numpy()))


def over_draws(corpus: Path, n_unlabelled: int, model: dict[str, Any]) -> list[float]:
    return [accuracy(*draw(corpus, seed, n_unlabelled), model) for seed in range(DRAWS)]


def _spread(scores: list[float]) -> str:
    return f"{np.mean(scores):.1f} ({min(scores):.1f} to {max(scores):.1f})"


def measure_rate(corpora: Path) -> list[list[str]]:
    os.environ["OMP_NUM_THREADS"] = "1"  # As in a task.
    encoder, lines = load_encoder(ENCODER), [["Corpus", "Texts a CPU-second"]]
    for name in ("banking77", "ag_news_test", "imdb"):
        texts = pq.read_table(corpora / f"{name}.parquet")["text"][:500].combine_chunks()
        start = time.process_time()
        encoder.encode(texts)
        lines.append([name, f"{len(texts) / (time.process_time() - start):.0f}"])
    return lines


def measure_encoder(corpora: Path) -> list[list[str]]:
    model, lines = {"encoder": ENCODER}, [["Corpus", "Labels", "Defaults", "With the encoder"]]
    few = (_spread(over_draws(corpora / "banking77.parquet", 0, m)) for m in ({}, model))
    lines.append(["banking77", f"{PER_CLASS} a class", *few])
    for name in ("banking77", "trec"):
        rows, test = read(corpora / f"{name}.parquet")
        scores = accuracy(rows, test, {}), accuracy(rows, test, model, "accurate")
        lines.append([name, "All, with the preset", *(f"{score:.1f}" for score in scores)])
    return lines


def measure_unlabelled(corpora: Path) -> list[list[str]]:
    lines = [["Corpus", "Defaults", "With unlabelled rows"]]
    for name in ("ag_news_test", "subjectivity", "sms_spam", "banking77", "trec"):
        corpus, models = corpora / f"{name}.parquet", ({}, {"unlabelled": True})
        lines.append([name, *(_spread(over_draws(corpus, UNLABELLED_ROWS, m)) for m in models)])
    return lines


def main() -> None:
    parts = {"rate": measure_rate, "encoder": measure_encoder, "unlabelled": measure_unlabelled}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        header, *lines = parts[name](arguments.corpora)
        print(table(header, lines), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
