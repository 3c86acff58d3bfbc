"""Test accuracy and time on the standard splits, of ours and of tuned peers. Prints a table.

python -m benchmarks.accuracy $TEXTCLF_CORPORA
"""

import argparse
import os
import platform
import sys
import tempfile
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

from benchmarks import accuracy_peers as peers
from benchmarks.harness import Bench, ContenderError, Work
from benchmarks.reporting import table

CORPORA = ["20newsgroups", "imdb", "banking77", "trec", "reuters21578"]


def textclf(corpus: Path, preset: str | None = None, model: dict[str, Any] | None = None) -> Work:
    """Cross-validate on the training split, refit the winner and score the test split."""
    import textclf_spark

    start, multilabel = time.perf_counter(), peers.is_multilabel(corpus)
    config = {"input": {"split": "split", "label": "labels" if multilabel else "label"}}
    with tempfile.TemporaryDirectory() as out:
        result = textclf_spark.evaluate(
            corpus, out, config | {"model": model or {}}, preset=preset, engine="local"
        )
        rows = result.table("metrics").to_pylist()
    metric = "micro_f1" if multilabel else "accuracy"
    (score,) = (row["value"] for row in rows if (row["split"], row["metric"]) == ("test", metric))
    return Work(time.perf_counter() - start, score)


def contenders(autotune_seconds: int) -> dict[str, tuple[Any, ...]]:
    """Return each contender's heading, function and arguments, by its name in `--only`."""
    from benchmarks.accuracy import textclf  # Another process cannot unpickle it from `__main__`.

    return {
        "defaults": ("Our defaults", textclf),
        "accurate": ("`--preset accurate`", textclf, "accurate"),
        "scikit-learn": ("scikit-learn, tuned", peers.scikit_learn),
        "fasttext": ("fastText, autotuned", peers.fasttext_autotuned, autotune_seconds),
        "mllib": ("MLlib, tuned", peers.mllib),
    }


def measure(bench: Bench, corpus: Path, limit: int, contender: Any, *args: object) -> str:
    """Return one cell of the table: the score in percent, and the seconds of the whole process."""
    if contender is peers.mllib and peers.is_multilabel(corpus):
        return "No multi-label classifier"
    try:
        result = bench.run(contender, *args, on=corpus, limit=limit)
    except ContenderError as error:
        print(error, file=sys.stderr)
        return "Failed"
    if result.work.accuracy is None:
        return f"Stopped at {result.process_seconds:.0f} s"
    return f"{100 * result.work.accuracy:.1f} ({result.process_seconds:.0f} s)"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.accuracy", description=__doc__)
    add = parser.add_argument
    add("corpora", type=Path, help="the folder of docs/development.md")
    add("--corpus", action="append", metavar="NAME", help="one with a `split`; may be repeated")
    add("--only", action="append", choices=contenders(0), help="one contender; may be repeated")
    add("--autotune", type=int, default=45, metavar="SECONDS", help="fastText's (default: 45)")
    add("--limit", type=int, default=240, metavar="SECONDS", help="for each cell (default: 240)")
    args = parser.parse_args()
    paths = [args.corpora.absolute() / f"{name}.parquet" for name in args.corpus or CORPORA]
    if missing := [path for path in paths if not path.exists()]:
        parser.error(f"there is no {missing[0]}")
    known = contenders(args.autotune)
    chosen, rows = [known[name] for name in args.only or known], []
    for path in paths:
        bench = Bench(path, path, args.corpora)
        name = f"`{path.stem}`" + ", micro-F1" * peers.is_multilabel(path)
        rows.append([name, *(measure(bench, path, args.limit, *call) for _, *call in chosen)])
        print(" | ".join(rows[-1]), file=sys.stderr)  # The figures took minutes to get.
    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyspark", "scikit-learn"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {libraries}.")
    print(table(["Corpus", *(heading for heading, *_ in chosen)], rows))


if __name__ == "__main__":
    main()
