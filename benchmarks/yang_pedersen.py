"""Yang and Pedersen's (1997) comparison of term scores, with kNN and LLSF on Reuters.

python -m benchmarks.yang_pedersen $TEXTCLF_CORPORA/reuters21578.parquet
"""

import argparse
import json
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

import textclf_spark
from benchmarks.reporting import table

KINDS = ["knn", "llsf"]
METHODS = ["df", "ig", "chi2", "term_strength", "pmi"]
KS = [250, 1_000, 4_000, "all"]
CONFIG = {
    "input": {"split": "split"},
    "features": {"max_n": 1, "stop_words": ["english"]},
    "select": {"method": METHODS, "k": KS},
    "model": {"kind": KINDS, "weighting": "tfidf"},
    "evaluate": {"metric": "accuracy"},
    "decision": {"calibrate": False},
}


def one_topic(reuters: pa.Table) -> pa.Table:
    """They chose one vocabulary for all topics. With lists of labels, each would get its own.

    The test split becomes a validation split, on which every candidate is scored.
    """
    docs = reuters.filter(pc.equal(pc.list_value_length(reuters["labels"]), 1))
    split = pc.replace_substring(docs["split"], "test", "validation")
    return pa.table(
        {"text": docs["text"], "label": pc.list_flatten(docs["labels"]), "split": split}
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help="a Parquet file of text, labels and split")
    docs = one_topic(pq.read_table(parser.parse_args().corpus))
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(docs, source := Path(folder, "reuters.parquet"))
        rows = textclf_spark.evaluate(source, Path(folder, "out"), CONFIG).table("candidates")
    accuracy = {
        (params["kind"], params["method"], params["k"]): f"{100 * row['mean']:.1f}"
        for row in rows.to_pylist()
        for params in [json.loads(row["params"])]
    }
    print(f"Accuracy in percent, on {len(docs):,} documents with one topic each.")
    print(
        table(
            ["Classifier", "Score", *(f"k = {k}" for k in KS)],
            [[kind, m, *(accuracy[kind, m, k] for k in KS)] for kind in KINDS for m in METHODS],
        )
    )


if __name__ == "__main__":
    main()
