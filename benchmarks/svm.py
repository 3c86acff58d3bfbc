"""Five folds of a linear SVM on tf-idf of words and pairs, with three values of c."""

import time
from pathlib import Path

from benchmarks.evaluation import FOLDS, MIN_DF, count_terms, grid_search, run_command
from benchmarks.harness import Work

CS = [0.1, 0.3, 1]


def svm_textclf(corpus: Path, engine: str) -> Work:
    config = {
        "features": {"min_df": MIN_DF},
        "select": {"k": "all"},
        "model": {"kind": "svm", "weighting": "tfidf", "tf": "sublinear", "idf": "smooth", "c": CS},
        "evaluate": {"folds": FOLDS, "metric": "accuracy"},
    }
    return run_command("evaluate", corpus, config, len(CS), engine=engine)


def svm_scikit_learn(corpus: Path) -> Work:
    from sklearn.feature_extraction.text import TfidfTransformer
    from sklearn.svm import LinearSVC

    start = time.perf_counter()
    stages = [("tfidf", TfidfTransformer(sublinear_tf=True)), ("svm", LinearSVC())]
    accuracy = grid_search(stages, {"svm__C": CS}, count_terms(corpus))
    return Work(time.perf_counter() - start, accuracy)
