"""fastText and Vowpal Wabbit, predicting on one core with words and pairs.

Each is trained on the even rows, as our model is. Its texts are lower-cased and stripped of
punctuation beforehand, which is not timed, though our own time includes that work.
"""

import tempfile
import time
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.harness import Work, use_one_core
from benchmarks.saved_model import SHORT, TIMED_CALLS, half, median_seconds


def _cleaned(corpus: Path, first: int) -> tuple[list[str], list[int]]:
    """Return half the texts, shuffled, and their labels as numbers from 0."""
    import numpy as np
    import pyarrow.compute as pc

    rows = half(corpus, first)
    rows = rows.take(np.random.default_rng(0).permutation(len(rows)))
    texts = pc.replace_substring_regex(pc.utf8_lower(rows["text"]), r"[^\pL\pN]+", " ")
    return texts.to_pylist(), np.unique(rows["label"].to_pylist(), return_inverse=True)[1].tolist()


def _accuracy(answers: Any, labels: list[int]) -> float:
    return fmean(answer == label for answer, label in zip(answers, labels, strict=True))


def fasttext_predict(corpus: Path) -> Work:
    """Time one call on all the texts, at dimension 10 and, as a step, one short text."""
    import fasttext

    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"__label__{y} {x}\n" for x, y in zip(*_cleaned(corpus, 0), strict=True))
        file.flush()
        model = fasttext.train_supervised(file.name, wordNgrams=2, dim=10, lr=0.5, verbose=0)
    texts, labels = _cleaned(corpus, 1)
    seconds = median_seconds(lambda: model.predict(texts), TIMED_CALLS)
    answers = (int(label.removeprefix("__label__")) for (label,) in model.predict(texts)[0])
    one_text = median_seconds(lambda: model.predict([SHORT]), 1000)
    return Work(seconds, _accuracy(answers, labels), {"one text": one_text})


def vowpal_wabbit_predict(corpus: Path) -> Work:
    """Time the faster of its own loop over a file, and calls from Python."""
    from vowpalwabbit import Workspace

    with tempfile.TemporaryDirectory() as name:
        train, test, model, out = (Path(name, file) for file in ("train", "test", "model", "out"))
        texts, labels = _cleaned(corpus, 0)
        train.write_text("".join(f"{y + 1} | {x}\n" for x, y in zip(texts, labels, strict=True)))
        learn = f"--quiet --oaa {max(labels) + 1} --ngram 2 -b 22 -d {train} -f {model}"
        Workspace(learn).finish()
        use_one_core()  # It would otherwise parse in a second thread.
        texts, labels = _cleaned(corpus, 1)
        lines = [f"| {text}" for text in texts]
        test.write_text("\n".join(lines) + "\n")

        def from_file() -> None:
            Workspace(f"--quiet -t -i {model} -d {test} -p {out}").finish()

        loaded, start = Workspace(f"--quiet -t -i {model}"), time.perf_counter()
        answers = [loaded.predict(line) - 1 for line in lines]
        steps = {"from Python": time.perf_counter() - start}
        steps["from a file"] = median_seconds(from_file, TIMED_CALLS)
        assert [int(line) - 1 for line in out.read_text().split()] == answers
    return Work(min(steps.values()), _accuracy(answers, labels), steps)
