"""Wang and Manning's (2012) table of Naive Bayes, SVM and NBSVM, beside ours.

python -m benchmarks.wang_manning $TEXTCLF_CORPORA
"""

import argparse
import tempfile
from pathlib import Path

import pyarrow.compute as pc

import textclf_spark
from benchmarks.reporting import table

MODELS = {
    "NB, words": (1, {"kind": "multinomial", "alpha": 1}),
    "NB, with pairs": (2, {"kind": "multinomial", "alpha": 1}),
    "SVM, with pairs": (2, {"kind": "svm", "c": 0.1}),
    "NBSVM, with pairs": (2, {"kind": "nbsvm", "alpha": 1, "c": 1}),
}
# For each corpus: its input settings, the margin for folds that are not theirs, and their figures.
PUBLISHED = {
    "rt_polarity": ({}, 1, [77.94, 79.03, 77.72, 79.38]),
    "subjectivity": ({}, 1, [92.58, 93.56, 91.74, 93.18]),
    "rt_2k": ({"fold": "fold"}, 1.5, [83.45, 85.85, 87.40, 89.45]),
    "imdb": ({"split": "split"}, 1, [83.55, 86.59, 89.16, 91.22]),
}


def accuracy(corpus: Path, source: dict[str, str], max_n: int, model: dict[str, object]) -> float:
    split = "test" if "split" in source else "cv"
    config = {
        "input": source,
        "features": {"tokenizer": "whitespace", "max_n": max_n, "min_df": 1},
        "select": {"k": "all"},
        "model": model,
        "evaluate": {"folds": 2 if split == "test" else 10},
        "decision": {"calibrate": False},
    }
    with tempfile.TemporaryDirectory() as out:
        rows = textclf_spark.evaluate(corpus, out, config).table("metrics")
    rows = rows.filter((pc.field("metric") == "accuracy") & (pc.field("split") == split))
    return float(100 * pc.mean(rows["value"]).as_py())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="the folder of docs/development.md")
    folder, rows = parser.parse_args().corpora, [[name] for name in MODELS]
    for name, (source, margin, figures) in PUBLISHED.items():
        for row, model, theirs in zip(rows, MODELS.values(), figures, strict=True):
            ours = accuracy(folder / f"{name}.parquet", source, *model)
            row.append(
                f"{ours:.2f} ({theirs:.2f})" + " **outside**" * (abs(ours - theirs) > margin)
            )
    print("Accuracy in percent: ours (theirs).\n" + table(["Model", *PUBLISHED], rows))


if __name__ == "__main__":
    main()
