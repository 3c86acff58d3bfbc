"""The main job's contenders: five folds of twelve candidates, by us and by the peers.

Each imports its libraries itself, so that its process pays for no other's.
"""

import json
import os
import random
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.harness import Work, use_one_core

MIN_DF, FOLDS = 5, 5
KS = [1_000, 10_000, 100_000]
ALPHAS = [0.1, 0.3, 1, 3]
CANDIDATES = len(KS) * len(ALPHAS)
DEFAULT_CANDIDATES = 16
CONFIG: dict[str, dict[str, Any]] = {
    "features": {"tokenizer": "words", "min_n": 1, "max_n": 2, "min_df": MIN_DF},
    "select": {"method": "chi2", "k": KS},
    "model": {"kind": "multinomial", "weighting": "count", "alpha": ALPHAS},
    "evaluate": {"folds": FOLDS, "metric": "accuracy"},
}


def run_command(
    command: str,
    corpus: Path,
    config: dict[str, dict[str, Any]],
    candidates: int,
    *,
    engine: str | None,
) -> Work:
    """Time a command through the entry point, so that this process is the driver."""
    from textclf_spark.cli import main

    with tempfile.TemporaryDirectory() as out:
        words = [command, str(corpus), "--out", out, *(["--engine", engine] if engine else [])]
        for section, settings in config.items():
            for key, value in settings.items():
                words += ["--set", f"{section}.{key}={value}"]
        sys.argv[1:] = words  # As the `textclf` script calls it.
        start = time.perf_counter()
        main()
        return _read_results(Path(out), time.perf_counter() - start, candidates)


def textclf_cold(corpus: Path) -> Work:
    """Time the job on Spark, with the JVM's start."""
    return run_command("evaluate", corpus, CONFIG, CANDIDATES, engine="spark")


def textclf_local_engine(corpus: Path) -> Work:
    """Time the job on the local engine, with its workers' start."""
    return run_command("evaluate", corpus, CONFIG, CANDIDATES, engine="local")


def textclf_accurate(corpus: Path) -> Work:
    """Time `train` with the preset: five folds of its members and their blend, and a last fit."""
    from textclf_spark import train

    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        result = train(corpus, out, preset="accurate", engine="local")
        best = max(result.table("candidates")["mean"].to_pylist())
        return Work(time.perf_counter() - start, best, result.manifest["seconds"])


def _evaluate(
    corpus: Path,
    candidates: int = CANDIDATES,
    engine: str | None = "spark",
    **changes: dict[str, Any],
) -> Work:
    from textclf_spark import evaluate

    config = {name: section | changes.get(name, {}) for name, section in CONFIG.items()}
    with tempfile.TemporaryDirectory() as out:
        start = time.perf_counter()
        evaluate(str(corpus), out, config, **{"engine": engine} if engine else {})
        return _read_results(Path(out), time.perf_counter() - start, candidates)


def textclf_warm(corpus: Path, warm_up: Path | None = None, engine: str | None = "spark") -> Work:
    """Time the second call in one SparkSession."""
    _evaluate(warm_up or corpus, engine=engine)
    return _evaluate(corpus, engine=engine)


def textclf_one_core(corpus: Path, warm_up: Path) -> Work:
    use_one_core()
    return textclf_warm(corpus, warm_up)


def textclf_other_grids(corpus: Path) -> Work:
    """Time the usual grid and, as steps, a smaller and a larger one."""
    usual = textclf_warm(corpus)
    one = _evaluate(corpus, 1, select={"k": max(KS)}, model={"alpha": 1})
    ten = _evaluate(corpus, evaluate={"folds": 10})
    return Work(usual.seconds, steps={"1 candidate": one.seconds, "10 folds": ten.seconds})


def only_reading(corpus: Path) -> Work:
    """Time a warm `mapInArrow` that is handed the text, and only counts the rows."""
    import pyarrow as pa

    from textclf_spark.engine.spark.session import get_session

    def rows(batches: Any) -> Any:
        yield pa.record_batch({"rows": [sum(map(len, batches))]})

    for _ in range(3):
        start = time.perf_counter()
        get_session().read.parquet(str(corpus)).select("text").mapInArrow(
            rows, "rows long"
        ).collect()
    return Work(time.perf_counter() - start)


def _read_results(out: Path, seconds: float, candidates: int) -> Work:
    import pyarrow.parquet as pq

    means = pq.read_table(out / "candidates")["mean"].to_pylist()
    # A setting that stopped being an axis would make the work smaller than the peers'.
    assert len(means) == candidates, f"evaluated {len(means)} candidates"
    return Work(seconds, max(means), json.loads((out / "manifest.json").read_text())["seconds"])


def count_terms(corpus: Path) -> tuple[Any, Any]:
    """Return scikit-learn's counts, and the labels. Unlike ours, `min_df` is not redone by fold."""
    import numpy as np
    import pyarrow.parquet as pq
    from sklearn.feature_extraction.text import CountVectorizer

    rows = pq.read_table(corpus, columns=["text", "label"]).drop_null()
    # Floats and integer labels, which each fit would otherwise convert for itself.
    counts = CountVectorizer(
        token_pattern=r"[^\W_]+", ngram_range=(1, 2), min_df=MIN_DF, dtype=np.float64
    ).fit_transform(rows["text"].to_pylist())
    return counts, np.unique(rows["label"].to_pylist(), return_inverse=True)[1]


def grid_search(steps: list[Any], grid: dict[str, Any], data: tuple[Any, Any]) -> float:
    """Return the best accuracy that `GridSearchCV` finds, on every core."""
    from sklearn.model_selection import GridSearchCV, StratifiedKFold
    from sklearn.pipeline import Pipeline

    folds = StratifiedKFold(FOLDS, shuffle=True, random_state=0)
    search = GridSearchCV(
        Pipeline(steps), grid, cv=folds, n_jobs=-1, refit=False, error_score="raise"
    )
    return float(search.fit(*data).best_score_)


def scikit_learn(corpus: Path) -> Work:
    from sklearn.feature_selection import SelectKBest, chi2
    from sklearn.naive_bayes import MultinomialNB

    start = time.perf_counter()
    data = count_terms(corpus)
    vectorised = time.perf_counter()
    stages = [("select", SelectKBest(chi2)), ("model", MultinomialNB())]
    accuracy = grid_search(stages, {"select__k": KS, "model__alpha": ALPHAS}, data)
    end = time.perf_counter()
    return Work(
        end - start, accuracy, {"vectorise": vectorised - start, "search": end - vectorised}
    )


def fasttext_one_candidate(corpus: Path) -> Work:
    """Time five folds of one setting, with word pairs, on every core."""
    import fasttext
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    start = time.perf_counter()
    rows = pq.read_table(corpus, columns=["text", "label"]).drop_null()
    texts = pc.replace_substring_regex(pc.utf8_lower(rows["text"]), r"[^\pL\pN]+", " ").to_pylist()
    labels = rows["label"].combine_chunks().dictionary_encode().indices.to_pylist()
    lines = [f"__label__{label} {text}\n" for label, text in zip(labels, texts, strict=True)]
    random.Random(0).shuffle(lines)
    settings = {"wordNgrams": 2, "minCount": MIN_DF, "dim": 10, "lr": 0.5, "thread": os.cpu_count()}
    accuracy = 0.0
    with tempfile.TemporaryDirectory() as folder:
        train, test = Path(folder, "train"), Path(folder, "test")
        for fold in range(FOLDS):
            train.write_text("".join(line for i, line in enumerate(lines) if i % FOLDS != fold))
            test.write_text("".join(lines[fold::FOLDS]))
            accuracy += fasttext.train_supervised(str(train), **settings).test(str(test))[1] / FOLDS
    return Work(time.perf_counter() - start, accuracy)
