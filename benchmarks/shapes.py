"""Corpora of the shapes that break pipelines. Each gets `textclf run`."""

import os
import shutil
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from benchmarks import release
from benchmarks.evaluation import DEFAULT_CANDIDATES, run_command
from benchmarks.harness import Bench, Work
from benchmarks.measurements import Comparison

BUDGET_MB = 2000


def textclf_run(corpus: Path, max_n: int, engine: str | None = "spark") -> Work:
    """Time `run` on Spark. One JVM is the driver and all executors, so its heap is under budget."""
    os.environ["PYSPARK_SUBMIT_ARGS"] = "--driver-memory 1g pyspark-shell"
    config = {"features": {"max_n": max_n}}
    return run_command("run", corpus, config, DEFAULT_CANDIDATES, engine=engine)


def _docs(path: Path) -> pa.Table:
    return pq.read_table(path, columns=["text", "label"]).drop_null()


def _write(docs: pa.Table, path: Path) -> None:
    pq.write_table(docs, path, max(1, int(4e6 * len(docs) / docs.nbytes)))


def _short(bench: Bench, path: Path, count: int = 5_000_000, words: int = 12) -> None:
    """Write the grown corpus, cut into runs of words."""
    parts = []
    for docs in pq.ParquetFile(bench.grown()).iter_batches(10_000):
        lists = pc.split_pattern(docs["text"], " ")
        starts = np.arange(0, len(lists.values), words, dtype=np.int32)
        text = pc.binary_join(pa.ListArray.from_arrays(starts, lists.values), " ")
        label = docs["label"].take(pc.list_parent_indices(lists).take(starts[:-1]))
        parts.append(pa.table({"text": text, "label": label}))
    _write(pa.concat_tables(parts)[:count], path)


def _many_classes(bench: Bench, path: Path) -> None:
    docs = _docs(bench.corpus)
    labels = pa.array([f"class{row % 1000}" for row in range(len(docs))])
    # One word in each text gives its class away, so that there is something to learn.
    text = pc.binary_join_element_wise(docs["text"].cast(pa.string()), labels, " ")
    _write(pa.table({"text": text, "label": labels}), path)


def _lopsided(bench: Bench, path: Path) -> None:
    docs = _docs(bench.grown(2))
    common = pc.equal(docs["label"], docs["label"][0])
    rare = docs.filter(pc.invert(common))[: pc.sum(common).as_py() // 99]
    _write(pa.concat_tables([docs.filter(common), rare]), path)


def _small_files(bench: Bench, path: Path, count: int = 20_000) -> None:
    docs = _docs(bench.corpus)
    shutil.rmtree(path, ignore_errors=True)
    path.mkdir()
    for number, rows in enumerate(np.array_split(np.arange(len(docs)), count)):
        csv.write_csv(docs.slice(rows[0], len(rows)), path / f"{number:05}.csv")


def _gzip(bench: Bench, path: Path) -> None:
    with pa.CompressedOutputStream(path, "gzip") as stream:
        csv.write_csv(_docs(bench.grown(2)), stream)


def _giants(bench: Bench, path: Path) -> None:
    docs = _docs(bench.corpus)
    giants = docs[:5].to_pydict()
    whole = " ".join(docs["text"].to_pylist())
    giants["text"] = [whole[i * 10**7 : (i + 1) * 10**7] for i in range(5)]
    short = docs.set_column(0, "text", pc.utf8_slice_codeunits(docs["text"], 0, 200))
    _write(pa.concat_tables([short, pa.table(giants, short.schema)]), path)


def _measure(
    title: str, make: Callable[[Bench], Path], bench: Bench, max_n: int = 2
) -> Iterator[Comparison]:
    peaks = bench.run(textclf_run, max_n, on=make(bench)).peaks
    largest = max(peaks[role] for role in ("python", "jvm", "worker"))
    yield Comparison(
        f"{title}: the largest process / budget", "MB", largest, BUDGET_MB, max_ratio=1
    )


def _huge(bench: Bench) -> Iterator[Comparison]:
    """Two gigabytes, with triples. Words and pairs alone come to 30 million distinct terms."""
    title, corpus = "31 times the size, with triples", bench.grown(31)
    yield from _measure(title, lambda _: corpus, bench, max_n=3)
    ours = bench.run(textclf_run, 3, on=corpus)
    yield Comparison(f"{title}: disk / budget", "MB", ours.peaks["disk"], 10_000, max_ratio=1)
    first = bench.run(release.release_run, release.export(bench), 3, on=corpus)
    times = first.process_seconds, ours.process_seconds
    yield Comparison(f"{title}: the first release / ours", "s", *times, min_ratio=3)


def _shape(
    title: str, name: str, make: Callable[[Bench, Path], None]
) -> partial[Iterator[Comparison]]:
    return partial(_measure, title, lambda bench: bench.derived_corpus(name, partial(make, bench)))


MEASUREMENTS = {
    "huge": _huge,
    "short": _shape("5 million short documents", "short.parquet", _short),
    "classes": _shape("1,000 classes", "classes.parquet", _many_classes),
    "lopsided": _shape("One class with 99%", "lopsided.parquet", _lopsided),
    "files": _shape("20,000 small files", "files", _small_files),
    "gzip": _shape("One gzip file", "one.csv.gz", _gzip),
    "giants": _shape("Five documents of 10 MB", "giants.parquet", _giants),
}
