"""What is compared with what, and the targets. A measurement is one function and one entry."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.util import find_spec

from benchmarks import analyser, evaluation, local_model, mllib, starting, svm, timeline
from benchmarks.evaluation import scikit_learn, textclf_cold, textclf_warm
from benchmarks.harness import Bench
from benchmarks.retraining import retraining


@dataclass(frozen=True)
class Comparison:
    """Two figures in one unit. The ratio is the first over the second."""

    title: str
    unit: str
    first: float
    second: float
    least: float | None = None
    most: float | None = None
    finished: bool = True
    """If not, the first is that of a peer which was stopped at its time limit."""

    @property
    def ratio(self) -> float:
        return self.first / self.second

    @property
    def margin(self) -> float | None:
        """1 or more if the target is met."""
        return self.ratio / self.least if self.least else self.most and self.most / self.ratio


Rows = Iterator[Comparison]


class Skipped(Exception):
    """The measurement cannot be made here. The message says why."""


def main_job(bench: Bench) -> Rows:
    cold, warm, peer = map(bench.run, [textclf_cold, textclf_warm, scikit_learn])
    yield Comparison("Warm: scikit-learn / ours", "s", peer.work.seconds, warm.work.seconds, 10)
    whole = peer.process_seconds, cold.process_seconds
    yield Comparison("Whole process: scikit-learn / ours", "s", *whole, 3)
    yield Comparison("The Python driver's peak / budget", "MB", cold.peaks["python"], 1000, most=1)


def grids(bench: Bench) -> Rows:
    work = bench.run(evaluation.textclf_other_grids).work
    yield Comparison("12 candidates / 1", "s", work.seconds, work.steps["1 candidate"], most=1.5)
    yield Comparison("10 folds / 5", "s", work.steps["10 folds"], work.seconds, most=1.5)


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


def start_up(bench: Bench) -> Rows:
    runs = starting.textclf_small, starting.spark_alone
    times = (bench.run(run, on=starting.small(bench)).process_seconds for run in runs)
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
    if find_spec("fasttext") is None:
        raise Skipped("run `.venv/bin/pip install fasttext`, which needs a C++ compiler")
    ours = bench.run(textclf_cold).process_seconds
    peer = bench.run(evaluation.fasttext_one_candidate, limit=5 * ours)
    title = "Whole process: fastText's 5 fits / our 60"
    yield Comparison(title, "s", peer.process_seconds, ours, finished=peer.finished)


def linear(bench: Bench) -> Rows:
    times = (bench.run(run).process_seconds for run in (svm.svm_scikit_learn, svm.svm_textclf))
    yield Comparison("15 SVM fits, whole process: scikit-learn / ours", "s", *times, least=1)


def growth(bench: Bench) -> Rows:
    small, large = bench.run(textclf_warm), bench.run(textclf_warm, bench.corpus, on=bench.grown())
    yield Comparison(
        "Warm: 10 times the size / 1", "s", large.work.seconds, small.work.seconds, most=11
    )
    peaks = large.peaks["python"], small.peaks["python"]
    yield Comparison("The Python driver's peak: 10 times the size / 1", "MB", *peaks, most=1.5)
    count, reading = large.work.steps["count"], bench.run(evaluation.only_reading, on=bench.grown())
    title = "At 10 times the size: counting / only reading"
    yield Comparison(title, "s", count, reading.work.seconds, most=20)


def large_job(bench: Bench) -> Rows:
    ours = bench.run(textclf_cold, on=bench.grown())
    peer = bench.run(scikit_learn, on=bench.grown(), limit=20 * ours.process_seconds)
    title, stopped = "At 10 times the size, {}: scikit-learn / ours", {"finished": peer.finished}
    whole = peer.process_seconds, ours.process_seconds
    yield Comparison(title.format("whole process"), "s", *whole, 8, **stopped)
    peaks = peer.peaks["all"], ours.peaks["all"]
    yield Comparison(title.format("all processes' peak"), "MB", *peaks, 3, **stopped)


def retrain(bench: Bench) -> Rows:
    work = bench.run(retraining, on=bench.grown()).work
    title = "At 10 times the size: building a store / adding 5%"
    yield Comparison(title, "s", work.steps["whole"], work.seconds, 3)


def kernel(bench: Bench) -> Rows:
    peer, ours = map(bench.run, [analyser.characters_scikit_learn, analyser.characters_textclf])
    title = "Character 1- to 3-grams: scikit-learn / ours"
    yield Comparison(title, "s", peer.work.seconds, ours.work.seconds, 3)
    if not bench.unspaced.exists():
        raise Skipped(f"no {bench.unspaced}; name a corpus without spaces with --unspaced")
    scripts = analyser.analyser_unspaced, analyser.analyser_english
    works = (bench.run(script, bench.unspaced).work for script in scripts)
    rates = (work.text_bytes / work.seconds / 1e6 for work in works)
    yield Comparison("Analysing: a script without spaces / English", "MB/s", *rates, least=1 / 3)


def model(bench: Bench) -> Rows:
    saved, peer = local_model.trained(bench), bench.run(local_model.local_batches_scikit_learn)
    batches, one_text, fresh = (
        bench.run(run, saved).work.seconds
        for run in (
            local_model.local_batches,
            local_model.local_one_text,
            local_model.local_new_process,
        )
    )
    title = "Model.predict on one core: scikit-learn / ours"
    yield Comparison(title, "s", peer.work.seconds, batches, 4)
    yield Comparison("Model.predict on one short text / budget", "ms", 1000 * one_text, 2, most=1)
    yield Comparison("A new process loads and predicts / budget", "s", fresh, 1.5, most=1)


MEASUREMENTS: dict[str, Callable[[Bench], Rows]] = {
    "main": main_job,
    "grids": grids,
    "cores": cores,
    "serial": serial,
    "start": start_up,
    "mllib": against_mllib,
    "cross-validator": cross_validator,
    "fasttext": fasttext,
    "svm": linear,
    "kernel": kernel,
    "model": model,
    "growth": growth,
    "large": large_job,
    "retrain": retrain,
}
