"""What is compared with what, and the targets. A measurement is one function and one entry.

"Ours" is the Spark engine, wherever a job runs. A row that times the local engine says so.
"""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from benchmarks import (
    analyser,
    evaluation,
    filtering,
    mllib,
    prediction_peers,
    release,
    saved_model,
    start_up,
    storage,
    svm,
    timeline,
)
from benchmarks.evaluation import scikit_learn, textclf_cold, textclf_local_engine, textclf_warm
from benchmarks.harness import Bench
from benchmarks.retraining import retraining


@dataclass(frozen=True)
class Comparison:
    """Two figures in one unit. The ratio is the first over the second."""

    title: str
    unit: str
    first: float
    second: float
    min_ratio: float | None = None
    max_ratio: float | None = None
    finished: bool = True
    """If not, the first is that of a peer which was stopped at its time limit."""

    @property
    def ratio(self) -> float:
        return self.first / self.second

    @property
    def margin(self) -> float | None:
        """The ratio against its target: 1 or more if that is met, and None if there is none."""
        if self.min_ratio:
            return self.ratio / self.min_ratio
        return self.max_ratio / self.ratio if self.max_ratio else None


Rows = Iterator[Comparison]


class Skipped(Exception):
    """The measurement cannot be made here. The message says why."""


def main_job(bench: Bench) -> Rows:
    cold, warm, peer = map(bench.run, [textclf_cold, textclf_warm, scikit_learn])
    yield Comparison("Warm: scikit-learn / ours", "s", peer.work.seconds, warm.work.seconds, 20)
    whole = peer.process_seconds, cold.process_seconds
    yield Comparison("Whole process: scikit-learn / ours", "s", *whole, 3)
    local = bench.run(textclf_local_engine).process_seconds
    yield Comparison(
        "Whole process: scikit-learn / local engine", "s", peer.process_seconds, local, 15
    )
    first = bench.run(release.release_warm, release.export(bench)).work.seconds
    yield Comparison("Warm: the first release / ours", "s", first, warm.work.seconds, 1)
    yield Comparison("Whole process: Spark / local engine", "s", cold.process_seconds, local)
    yield Comparison(
        "The Python driver's peak / budget", "MB", cold.peaks["python"], 1000, max_ratio=1
    )


def accurate_preset(bench: Bench) -> Rows:
    ours, peer = map(bench.run, [evaluation.textclf_accurate, scikit_learn])
    title = "Whole process: `--preset accurate` on the local engine / scikit-learn's 60 fits"
    yield Comparison(title, "s", ours.process_seconds, peer.process_seconds, max_ratio=1)


def grids(bench: Bench) -> Rows:
    work = bench.run(evaluation.textclf_other_grids).work
    yield Comparison(
        "12 candidates / 1", "s", work.seconds, work.steps["1 candidate"], max_ratio=1.5
    )
    yield Comparison("10 folds / 5", "s", work.steps["10 folds"], work.seconds, max_ratio=1.5)


def cores(bench: Bench) -> Rows:
    if not hasattr(os, "sched_setaffinity"):
        raise Skipped("this system cannot hold a process to one core")
    for title, corpus in {
        "One core": None,
        "At 10 times the size: one core": bench.grown(),
    }.items():
        runs = evaluation.textclf_one_core, textclf_warm
        one, every = (bench.run(run, bench.corpus, on=corpus).work.seconds for run in runs)
        yield Comparison(f"{title} / {os.cpu_count()}", "s", one, every, 1.7)


def serial(bench: Bench) -> Rows:
    for title, corpus in {"Warm": None, "At 10 times the size": bench.grown()}.items():
        work = bench.run(timeline.textclf_timeline, bench.corpus, on=corpus).work
        yield Comparison(
            f"{title}: no task runs / in all", "s", work.steps["no task"], work.seconds
        )


def small_job(bench: Bench) -> Rows:
    runs = start_up.textclf_small, start_up.spark_alone
    times = (bench.run(run, on=start_up.small_corpus(bench)).process_seconds for run in runs)
    yield Comparison("Whole process: a small run / Spark's start and one empty job", "s", *times)


def against_mllib(bench: Bench) -> Rows:
    peer, ours = bench.run(mllib.mllib_one_model).work, bench.run(textclf_warm).work
    yield Comparison("Warm: MLlib's one fit / our 60", "s", peer.seconds, ours.seconds, 3)
    ours = bench.run(mllib.textclf_predict).work
    yield Comparison("Warm predict: MLlib / ours", "s", peer.steps["predict"], ours.seconds, 4)


def cross_validator(bench: Bench) -> Rows:
    ours = bench.run(textclf_cold).process_seconds
    peer = bench.run(mllib.mllib_cross_validator, limit=5 * ours)
    title = "Whole process: MLlib's CrossValidator / ours"
    yield Comparison(title, "s", peer.process_seconds, ours, finished=peer.finished)


def fasttext(bench: Bench) -> Rows:
    ours = bench.run(textclf_cold).process_seconds
    peer = bench.run(evaluation.fasttext_one_candidate, limit=5 * ours)
    title = "Whole process: fastText's 5 fits / our 60"
    yield Comparison(title, "s", peer.process_seconds, ours, finished=peer.finished)


def linear(bench: Bench) -> Rows:
    peer = bench.run(svm.svm_scikit_learn).process_seconds
    for engine, name in {"spark": "ours", "local": "local engine"}.items():
        ours = bench.run(svm.svm_textclf, engine).process_seconds
        yield Comparison(f"15 SVM fits, whole process: scikit-learn / {name}", "s", peer, ours, 3)


def growth(bench: Bench) -> Rows:
    small, large = bench.run(textclf_warm), bench.run(textclf_warm, bench.corpus, on=bench.grown())
    yield Comparison(
        "Warm: 10 times the size / 1", "s", large.work.seconds, small.work.seconds, max_ratio=11
    )
    peaks = large.peaks["python"], small.peaks["python"]
    yield Comparison("The Python driver's peak: 10 times the size / 1", "MB", *peaks, max_ratio=1.5)
    count, reading = large.work.steps["count"], bench.run(evaluation.only_reading, on=bench.grown())
    title = "At 10 times the size: counting / only reading"
    yield Comparison(title, "s", count, reading.work.seconds, max_ratio=4)


def large_job(bench: Bench) -> Rows:
    ours, local = (bench.run(run, on=bench.grown()) for run in (textclf_cold, textclf_local_engine))
    peer = bench.run(scikit_learn, on=bench.grown(), limit=30 * ours.process_seconds)
    for name, result, target in [("ours", ours, 20), ("local engine", local, 25)]:
        title, finished = f"At 10 times the size, {{}}: scikit-learn / {name}", peer.finished
        times = peer.process_seconds, result.process_seconds
        yield Comparison(title.format("whole process"), "s", *times, target, finished=finished)
        peaks = peer.peaks["all"], result.peaks["all"]
        yield Comparison(title.format("all processes' peak"), "MB", *peaks, 6, finished=finished)


def retrain(bench: Bench) -> Rows:
    work = bench.run(retraining, on=bench.grown()).work
    title = "At 10 times the size: building a store / adding 5%"
    yield Comparison(title, "s", work.steps["whole"], work.seconds, 3)


def spark_io(bench: Bench) -> Rows:
    for title, corpus in (("", None), ("At 10 times the size: ", bench.grown())):
        runs = (bench.run(job, on=corpus) for job in (storage.through_spark, storage.through_arrow))
        seconds = (run.work.seconds for run in runs)
        yield Comparison(f"{title}Spark's I/O / Arrow's", "s", *seconds, max_ratio=2)


def kernel(bench: Bench) -> Rows:
    peer, ours = map(bench.run, [analyser.characters_scikit_learn, analyser.characters_textclf])
    title = "Character 1- to 3-grams: scikit-learn / ours"
    yield Comparison(title, "s", peer.work.seconds, ours.work.seconds, 3)
    if not bench.unspaced.exists():
        raise Skipped(f"no {bench.unspaced}; name a corpus without spaces with --unspaced")
    scripts = analyser.analyser_unspaced, analyser.analyser_english
    works = (bench.run(script, bench.unspaced).work for script in scripts)
    rates = (work.text_bytes / work.seconds / 1e6 for work in works)
    yield Comparison(
        "Analysing: a script without spaces / English", "MB/s", *rates, min_ratio=1 / 2
    )


def model(bench: Bench) -> Rows:
    saved, peer = saved_model.train_model(bench), bench.run(saved_model.model_batches_scikit_learn)
    batches, one_text, fresh = (
        bench.run(run, saved).work.seconds
        for run in (
            saved_model.model_batches,
            saved_model.model_one_text,
            saved_model.model_new_process,
        )
    )
    title = "Model.predict on one core: scikit-learn / ours"
    yield Comparison(title, "s", peer.work.seconds, batches, 4)
    fast = bench.run(prediction_peers.fasttext_predict).work
    vowpal = bench.run(prediction_peers.vowpal_wabbit_predict).work
    for name, work in {"fastText": fast, "Vowpal Wabbit": vowpal}.items():
        yield Comparison(
            f"Model.predict on one core: {name} / ours", "s", work.seconds, batches, 2.5
        )
    title, ours = "Model.predict on one short text", 1e6 * one_text
    yield Comparison(f"{title} / budget", "µs", ours, 100, max_ratio=1)
    yield Comparison(f"{title} / fastText's", "µs", ours, 1e6 * fast.steps["one text"])
    yield Comparison("A new process loads and predicts / budget", "s", fresh, 1.5, max_ratio=1)


def json_lines(bench: Bench) -> Rows:
    saved, times = saved_model.train_model(bench), []
    for suffix in ("jsonl.gz", "parquet"):
        write = partial(saved_model.write_shards, bench.grown(), suffix=suffix)
        shards = bench.derived_corpus(f"shards-{suffix.replace('.', '-')}", write)
        times.append(bench.run(saved_model.predict_command, saved, on=shards).process_seconds)
    title = "At 10 times the size, predict on the local engine: gzip JSON Lines / Parquet"
    yield Comparison(title, "s", *times, max_ratio=2.5)


def corpus_filter(bench: Bench) -> Rows:
    saved, write = saved_model.train_model(bench), saved_model.write_shards
    large, small = (
        bench.derived_corpus(name, partial(write, source, suffix="jsonl.gz"))
        for name, source in {"shards-jsonl-gz": bench.grown(), "small-gz": bench.corpus}.items()
    )
    ours = bench.run(filtering.filter_command, saved, on=large)
    bench.run(filtering.fasttext_training, saved, large)
    bench.run(filtering.datatrove_setup, saved)
    peers = {"datatrove": filtering.datatrove_filter, "a fastText loop": filtering.fasttext_loop}
    for name, contender in peers.items():
        peer = bench.run(contender, saved, on=large).process_seconds
        title = f"At 10 times the size, filter on the local engine: {name} / ours"
        yield Comparison(title, "s", peer, ours.process_seconds, 2 if name == "datatrove" else None)
    peaks = ours.peaks["all"], bench.run(filtering.filter_command, saved, on=small).peaks["all"]
    yield Comparison("Peak memory of filter: 10 times the size / one", "MB", *peaks, max_ratio=1.5)


MEASUREMENTS: dict[str, Callable[[Bench], Rows]] = {
    "main": main_job,
    "preset": accurate_preset,
    "grids": grids,
    "cores": cores,
    "serial": serial,
    "start": small_job,
    "mllib": against_mllib,
    "cross-validator": cross_validator,
    "fasttext": fasttext,
    "svm": linear,
    "kernel": kernel,
    "model": model,
    "json": json_lines,
    "filter": corpus_filter,
    "growth": growth,
    "large": large_job,
    "retrain": retrain,
    "io": spark_io,
}
