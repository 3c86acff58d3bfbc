"""`Model` with no JVM: batches against scikit-learn, one short text, and a new process.

Both sides fit multinomial Naive Bayes to counts of all unigrams and bigrams in two or more of the
corpus's even rows, and classify its odd rows on one core.
"""

import compileall
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import Any

from benchmarks.harness import Bench, Work, use_one_core

TIMED_CALLS = 9  # Each takes under a second, so a few would only measure the load of the moment.
SHORT = "A fine film, but I didn't like the ending at all."
CONFIG = {
    "select": {"k": "all"},
    "model": {"kind": "multinomial", "weighting": "count", "alpha": 1},
}
FRESH = (
    "import sys, textclf_spark; textclf_spark.Model.load(sys.argv[1]).predict([sys.argv[2]]);"
    " assert 'pyspark' not in sys.modules"
)


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """Return a folder that holds the model until the benchmark ends."""
    return tempfile.TemporaryDirectory(prefix="textclf-bench-model-")


def train_model(bench: Bench) -> Path:
    """Train the model once in each round, and return the folder that holds it."""
    folder = Path(_scratch().name)
    bench.run(model_training, folder)
    return folder


def model_training(corpus: Path, folder: Path) -> Work:
    import pyarrow.parquet as pq

    import textclf_spark

    pq.write_table(half(corpus, 0), folder / "even.parquet")
    start = time.perf_counter()
    textclf_spark.train(
        folder / "even.parquet", folder / "out", CONFIG, overwrite=True, engine="local"
    )
    return Work(time.perf_counter() - start)


def model_batches(corpus: Path, folder: Path) -> Work:
    from textclf_spark import Model

    use_one_core()
    return _classify(corpus, Model.load(folder / "out").predict, times=TIMED_CALLS)


def model_batches_scikit_learn(corpus: Path) -> Work:
    from sklearn.feature_extraction.text import CountVectorizer
    from sklearn.naive_bayes import MultinomialNB
    from sklearn.pipeline import make_pipeline

    rows = half(corpus, 0).to_pydict()
    words = CountVectorizer(token_pattern=r"[^\W_]+", ngram_range=(1, 2), min_df=2)
    pipeline = make_pipeline(words, MultinomialNB()).fit(rows["text"], rows["label"])
    return _classify(corpus, pipeline.predict, times=1)


def model_one_text(corpus: Path, folder: Path) -> Work:
    from textclf_spark import Model

    model = Model.load(folder / "out")
    return Work(median_seconds(lambda: model.predict([SHORT]), 1000))


def predict_command(corpus: Path, folder: Path) -> Work:
    """Time `textclf predict` on the local engine."""
    from textclf_spark.cli import main

    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        main(
            ["predict", str(corpus), "--model", f"{folder}/out", "--out", out, "--engine", "local"]
        )
        return Work(time.perf_counter() - start)


def write_shards(source: Path, folder: Path, suffix: str, shards: int = 4) -> None:
    """Write the corpus's texts, with ids, as files of Parquet or of gzip JSON Lines."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    texts = pq.read_table(source, columns=["text"])["text"]
    rows = pa.table({"id": pa.array(range(len(texts))).cast(pa.string()), "text": texts})
    folder.mkdir(exist_ok=True)
    size = -(-len(rows) // shards)
    for number in range(shards):
        shard, path = rows.slice(number * size, size), folder / f"{number}.{suffix}"
        if suffix == "parquet":
            pq.write_table(shard, path, row_group_size=3000)
        else:
            compression = {"method": "gzip", "compresslevel": 6}
            shard.to_pandas().to_json(path, orient="records", lines=True, compression=compression)


def model_new_process(corpus: Path, folder: Path) -> Work:
    # As pip does on installing. A checkout may never have been allowed to write bytecode.
    compileall.compile_dir(Path(__file__).parents[1] / "textclf_spark", quiet=1)
    command = [sys.executable, "-c", FRESH, str(folder / "out"), SHORT]
    return Work(median_seconds(lambda: subprocess.run(command, check=True), 5))


def half(corpus: Path, first: int) -> Any:
    import pyarrow.parquet as pq

    rows = pq.read_table(corpus, columns=["text", "label"]).drop_null()
    return rows.take(list(range(first, len(rows), 2)))


def _classify(corpus: Path, predict: Callable[[list[str]], Iterable[str]], times: int) -> Work:
    rows = half(corpus, 1).to_pydict()
    predict([SHORT])
    answers, seconds = predict(rows["text"]), median_seconds(lambda: predict(rows["text"]), times)
    return Work(seconds, fmean(a == b for a, b in zip(answers, rows["label"], strict=True)))


def median_seconds(call: Callable[[], object], times: int) -> float:
    seconds = []
    for _ in range(times):
        start = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - start)
    return median(seconds)
