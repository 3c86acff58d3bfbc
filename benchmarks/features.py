"""What each family of features gains or loses, and what it costs: the table of docs/features.md.

    TEXTCLF_CORPORA=FOLDER python -m benchmarks.features [WORD ...]

Words pick the rows whose settings hold one. The jobs run on the local engine, all in this
process, so that the cost of starting workers does not hide what a family adds to a small corpus.
"""

import math
import os
import sys
import tempfile
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pyarrow.parquet as pq

import textclf_spark
from textclf_spark.config.loading import load
from textclf_spark.engine.local import engine as local

MAIL = ("input.email=text",)
NO_SENDER = (*MAIL, "input.text=[subject,body]")


class Trial(NamedTuple):
    corpus: str
    added: tuple[str, ...]
    base: tuple[str, ...] = ()


TRIALS = [
    Trial("trec", ("features.keep_case=true",)),
    Trial("ag_news_test", ("features.stop_words=english",)),
    Trial("rt_polarity", ("features.stop_words=english",)),
    Trial("ag_news_test", ("features.stem=english",)),
    Trial("rt_polarity", ("features.stem=english",)),
    Trial("imdb", ("features.strip_html=true",)),
    Trial("sms_spam", (r"features.token_pattern=\d|[^\W\d]+",)),
    Trial("spamassassin", ("features.mark_columns=true",), MAIL),
    Trial("udhr_langid", ("features.char_n=3", "features.words=false")),
    Trial("sms_spam", ("features.char_n=4",)),
    Trial("spamassassin", MAIL),
    Trial("sms_spam", ("features.signals=true",)),
    Trial("spamassassin", ("features.signals=true",), MAIL),
    Trial("spamassassin", ("features.time=date",), MAIL),
    Trial("spamassassin", ("features.categorical=[sender,sender_domain]",), NO_SENDER),
    Trial("trec", ("features.pos_n=3",)),
    Trial("trec", ("features.entities=true",)),
    Trial("ag_news_test", ("features.topics=20",)),
]
STRIDES = {"imdb": 20, "spamassassin": 6}
"""Only every nth row of these large corpora is used."""


class Runs:
    def __init__(self, corpora: Path, folder: Path) -> None:
        self.corpora, self.folder = corpora, folder
        self.source, self.evaluate = cache(self._source), cache(self._evaluate)

    def _source(self, name: str) -> Path:
        rows = pq.read_table(self.corpora / f"{name}.parquet", columns=["id", "text", "label"])
        if name in STRIDES:
            rows = rows.take(np.arange(0, len(rows), STRIDES[name]))
            # Folds follow the text, so a parsed message and a raw one would not share them.
            rows = rows.append_column("fold", [np.arange(len(rows)) % 5])
        pq.write_table(rows, path := self.folder / f"{name}.parquet")
        return path

    def _evaluate(self, name: str, settings: tuple[str, ...]) -> tuple[Path, float, float]:
        """Return the run's folder, its winner's accuracy, and its CPU seconds."""
        source, out = self.source(name), Path(tempfile.mkdtemp(dir=self.folder), "out")
        folds = ["input.fold=fold"] * (name in STRIDES)
        config = load(None, ["evaluate.metric=accuracy", *folds, *settings])
        start = time.process_time()
        result = textclf_spark.evaluate(source, out, config, engine="local")
        seconds = time.process_time() - start
        best = result.table("candidates").sort_by("rank")["mean"][0].as_py()
        return out, best, seconds

    def row(self, trial: Trial) -> list[str]:
        old, before, old_seconds = self.evaluate(trial.corpus, trial.base)
        new, after, new_seconds = self.evaluate(trial.corpus, trial.base + trial.added)
        (test,) = textclf_spark.compare(new, old).table().to_pylist()
        p = test["p_nadeau_bengio"]
        return [
            ", ".join(f"`{setting}`" for setting in trial.added).replace("|", r"\|"),
            trial.corpus,
            f"{before:.4f}",
            f"{after - before:+.4f}",
            "<0.001" if p < 0.001 else f"{p:.3f}",
            f"{old_seconds:.1f} to {new_seconds:.1f}",
        ]


def main() -> None:
    if "TEXTCLF_CORPORA" not in os.environ:
        sys.exit("Set TEXTCLF_CORPORA to the folder of real corpora (see docs/development.md).")
    words = sys.argv[1:] or [""]
    no_workers = mock.patch.object(local, "_IN_PROCESS_BYTES", math.inf)
    with tempfile.TemporaryDirectory() as folder, no_workers:
        runs = Runs(Path(os.environ["TEXTCLF_CORPORA"]), Path(folder))
        runs.evaluate("udhr_langid", ("features.max_n=1",))  # pays for the imports
        print("| Added | Corpus | Accuracy without | Gain | p | CPU seconds |\n" + "|---" * 6 + "|")
        for trial in TRIALS:
            if any(word in " ".join(trial.added) for word in words):
                try:
                    print(f"| {' | '.join(runs.row(trial))} |", flush=True)
                except textclf_spark.InputError as missing_extra:
                    print(f"Skipped: {missing_extra}", file=sys.stderr)


if __name__ == "__main__":
    main()
