"""How often `predict.drift` raises an alarm, on input that has drifted and on input that has not.

python -m benchmarks.drift $TEXTCLF_CORPORA
"""

import argparse
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from scipy import sparse

import textclf_spark
from textclf_spark.drift.traffic import SAMPLE_DOCUMENTS, Totals, Traffic
from textclf_spark.drift.verdict import DriftCheck
from textclf_spark.model import saving
from textclf_spark.model.predictor import Predictor
from textclf_spark.storage.location import Location

# Each corpus, and the classes that are left out of training in turn, to arrive as a new topic.
NEW_TOPICS = {
    "ag_news_test": ["World", "Sports", "Business", "Sci/Tech"],
    "20newsgroups": ["rec.autos", "sci.med", "talk.politics.guns"],
    "banking77": ["card_payment_fee_charged", "wrong_amount_of_cash_received"],
    "trec": ["HUM", "NUM"],
    "reuters21578": ["crude"],
    "sms_spam": [None],
    "rt_polarity": [None],
    "imdb": [None],
    "zh_hotel": [None],
}
OTHER_CORPUS = "subjectivity"
TRAINING_DOCUMENTS = 2_500
CONFIG = {"model": {"alpha": 0.1}}
TRIALS = {10: 50, 30: 50, 100: 50, 300: 20, 1_000: 5, SAMPLE_DOCUMENTS: 2}  # By batch size.


def shuffled(file: Path, random: np.random.Generator) -> pa.Table:
    docs = pq.read_table(file)
    label = docs["labels" if "labels" in docs.column_names else "label"]
    docs = pa.table({"text": docs["text"], "label": label})
    return docs.take(random.permutation(len(docs)))


def terms_and_confidence(predictor: Predictor, texts: pa.ChunkedArray) -> sparse.csr_array:
    """Return which terms each text has and, in a last column, the probability of its answer."""
    columns = [texts.combine_chunks()]
    p = np.concatenate([decided.probability_correct for _, decided in predictor.decide(columns)])
    parts = [predictor.counts(columns).sign(), sparse.csr_array(p[:, None])]
    return sparse.csr_array(sparse.hstack(parts, "csr", float))


def alarms(
    docs: pa.Table, topic: str | None, other: pa.Table, random: np.random.Generator
) -> Iterator[tuple[str, int, bool]]:
    """Train one model. Yield each batch's kind, size and verdict."""
    labels = (each if isinstance(each, list) else [each] for each in docs["label"].to_pylist())
    is_new = pa.array([topic in each for each in labels])
    assert topic is None or is_new.true_count, f"There is no class {topic}."
    known = docs.filter(pc.invert(is_new))
    with tempfile.TemporaryDirectory() as folder:
        pq.write_table(known[:TRAINING_DOCUMENTS], file := Path(folder, "train.parquet"))
        trained = textclf_spark.train(file, Path(folder, "out"), CONFIG, engine="local")
        predictor, profile = saving.load_with_profile(Location.of(trained.path))
    # Each text is counted once, and batches are drawn from the rows of these matrices.
    held_out, new, foreign = (
        terms_and_confidence(predictor, part["text"][:4_000]) if len(part) else None
        for part in (known[TRAINING_DOCUMENTS:], docs.filter(is_new), other)
    )
    for size, trials in TRIALS.items():
        mixes = {"same source": [(held_out, size)], "other corpus": [(foreign, size)]}
        if new is not None and new.shape[0] >= size // 5:
            mixes["new topic"] = [(held_out, size - size // 5), (new, size // 5)]
        for kind, parts in mixes.items():
            for _ in range(trials):
                drawn = [x[random.choice(x.shape[0], n, replace=False)] for x, n in parts]
                batch = sparse.vstack(drawn, "csr")
                confidence = batch[:, [-1]].toarray()
                sums = np.array([confidence.sum(), (confidence**2).sum()])
                totals = replace(Totals.zero(predictor), chosen=np.array([size]), confidence=sums)
                traffic = Traffic(totals, batch[:, :-1])
                yield kind, size, DriftCheck(predictor, profile, traffic).verdict == "drifted"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--only", nargs="+", choices=NEW_TOPICS, default=NEW_TOPICS)
    arguments = parser.parse_args()
    folder = arguments.corpora
    other = shuffled(folder / f"{OTHER_CORPUS}.parquet", np.random.default_rng(0))
    print("| Input | Corpus |", " | ".join(f"{size:,}" for size in TRIALS), "|")
    print("|---" * (2 + len(TRIALS)) + "|")
    for name in arguments.only:
        random = np.random.default_rng(0)
        verdicts: dict[str, dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
        for topic in NEW_TOPICS[name]:
            docs = shuffled(folder / f"{name}.parquet", random)
            for kind, size, alarm in alarms(docs, topic, other, random):
                verdicts[kind][size].append(alarm)
        for kind, by_size in verdicts.items():
            cells = (f"{sum(by_size[size])}/{len(by_size[size])}" for size in TRIALS)
            print(f"| {kind} | {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
