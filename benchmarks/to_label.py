"""Whether labelling what `predict.to_label` asks for beats labelling at random.

python -m benchmarks.to_label $TEXTCLF_CORPORA [--set model.kind=svm]

Both start from the same random labels. Each round trains a model, scores it on test documents that
are never candidates, and reveals the corpus's labels for one more batch.
"""

import argparse
import logging
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import textclf_spark
from benchmarks.reporting import table
from textclf_spark.config import Config, load
from textclf_spark.engine.local import engine

# For each corpus: the numbers of labels to train on. The first are drawn at random.
LABELS = {"banking77": range(300, 1801, 300), "ag_news_test": range(100, 601, 100)}
_TEST_DOCUMENTS = 2_000  # Set aside from a corpus that has no test split.


def split(docs: pa.Table, random: np.random.Generator) -> tuple[pa.Table, pa.Table]:
    """Return the candidates, shuffled and with their positions as ids, and the test documents."""
    docs = docs.take(random.permutation(len(docs)))
    if "split" in docs.column_names:
        pool, test = (docs.filter(pc.field("split") == name) for name in ("train", "test"))
    else:
        pool, test = docs[_TEST_DOCUMENTS:], docs[:_TEST_DOCUMENTS]
    return pool.select(["text", "label"]).append_column("id", [np.arange(len(pool))]), test


def train(rows: pa.Table, config: Config, folder: Path) -> textclf_spark.Result:
    pq.write_table(rows, source := folder / "labelled.parquet")
    return textclf_spark.train(source, folder / "model", config, overwrite=True, engine="local")


def ask(rows: pa.Table, model: str, count: int, folder: Path) -> list[int]:
    pq.write_table(rows.select(["id", "text"]), source := folder / "unlabelled.parquet")
    config = {"predict": {"to_label": count}}
    result = textclf_spark.predict(
        source, model, folder / "asked", config, overwrite=True, engine="local"
    )
    return list(map(int, result.table("to_label")["id"].to_pylist()))


def curve(pool: pa.Table, test: pa.Table, sizes: range, config: Config, asks: bool) -> list[float]:
    """Return the test accuracy, in percent, at each number of labels."""
    labelled, accuracies = list(range(sizes[0])), []
    with tempfile.TemporaryDirectory() as folder:
        for size in sizes:
            assert len(set(labelled)) == size
            result = train(pool.take(labelled), config, Path(folder))
            answers = np.array(result.model().predict(test["text"]))
            accuracies.append(100 * np.mean(answers == np.array(test["label"].to_pylist())))
            others = np.setdiff1d(np.arange(len(pool)), labelled)
            if asks and size != sizes[-1]:
                labelled += ask(pool.take(others), result.path, sizes.step, Path(folder))
            else:
                labelled += others[: sizes.step].tolist()
    return accuracies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of docs/development.md")
    parser.add_argument("--only", nargs="+", choices=LABELS, default=LABELS)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--set", action="append", default=[], help="a setting to train with")
    arguments = parser.parse_args()
    logging.getLogger("textclf_spark").setLevel(logging.ERROR)  # So few labels draw warnings.
    engine._IN_PROCESS_BYTES = 2**62  # Starting workers would take longer than each run does.
    config = load(None, arguments.set)
    for name in arguments.only:
        docs, sizes, curves = pq.read_table(arguments.corpora / f"{name}.parquet"), LABELS[name], []
        for seed in range(arguments.seeds):
            pool, test = split(docs, np.random.default_rng(seed))
            curves.append([curve(pool, test, sizes, config, asks) for asks in (False, True)])
        at_random, asked = np.array(curves).swapaxes(0, 1)
        rows = [
            ["At random", *(f"{value:.1f}" for value in at_random.mean(axis=0))],
            ["`to_label`", *(f"{value:.1f}" for value in asked.mean(axis=0))],
            ["Seeds in which it leads", "", *map(str, (asked > at_random).sum(axis=0)[1:])],
        ]
        print(table([f"`{name}`, labels", *(f"{size:,}" for size in sizes)], rows), flush=True)


if __name__ == "__main__":
    main()
