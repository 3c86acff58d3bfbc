"""After any sequence of operations, the model is `train` on the documents that should remain."""

import copy
import itertools
import shutil
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import textclf_spark
from tests.retraining.batches import weights
from tests.samples import plain

CONFIG = plain(features={"max_n": 2}, decision={"calibrate": False}, evaluate={"folds": 2})
labels = st.sampled_from("abcd")
# Few ids and words, so that documents recur and ids are reused.
documents = st.dictionaries(
    st.tuples(st.sampled_from("123"), st.sampled_from(["p", "q", "p q", "pq", "q r r"])),
    labels,
    min_size=1,
    max_size=5,
)


class Store(RuleBasedStateMachine):
    """`batches` says what the store should hold: {name: {(id, text): label}}, oldest first."""

    def __init__(self):
        super().__init__()
        self.folder, self.numbers = Path(tempfile.mkdtemp()), itertools.count()
        self.store = self.folder / "store"
        self.batches, self.renames, self.erased, self.undo = {}, {}, set(), []

    def teardown(self):
        shutil.rmtree(self.folder)

    def _file(self, docs):
        path = self.folder / f"{next(self.numbers)}.parquet"
        rows = [{"id": id_, "text": text, "label": label} for (id_, text), label in docs]
        pq.write_table(pa.Table.from_pylist(rows), path)
        return path

    def _give(self, name, docs, renames=None, replace=False):
        """Give a batch. Two documents of its own keep two classes in any window."""
        docs = docs | {(f"{name}{label}", f"{label} {name}"): label for label in "xy"}
        before, renames = copy.deepcopy((self.batches, self.renames)), renames or {}
        config = {"input": {"label_map": renames}} if renames else None
        outcome = textclf_spark.retrain(
            self._file(docs.items()), self.store, name, config, force=True, replace=replace
        )
        if outcome.verdict == "accepted":
            self.undo.append(before)
        self.renames = {old: renames.get(new, new) for old, new in self.renames.items()} | renames
        for other, batch in self.batches.items():
            relabelled = {key: renames.get(label, label) for key, label in batch.items()}
            self.batches[other] = {key: label for key, label in relabelled.items() if label}
        self.batches[name] = {}
        for key, given in docs.items():
            if (label := self.renames.get(given, given)) and key not in self.erased:
                home = next((b for b in self.batches.values() if key in b), self.batches[name])
                home[key] = label

    @initialize(docs=documents, window=st.sampled_from([0, 2]))
    def start(self, docs, window):
        self.batches["first"] = docs | {("x", "x"): "x", ("y", "y"): "y"}
        self.window, config = window, CONFIG | {"retrain": {"window": window}}
        textclf_spark.retrain(
            self._file(self.batches["first"].items()), self.store, "first", config
        )

    @rule(docs=documents)
    def add(self, docs):
        self._give(f"b{next(self.numbers)}", docs)

    @rule(data=st.data(), label=labels)
    def correct_in_a_cumulative_export(self, data, label):
        docs = {k: v for batch in self.batches.values() for k, v in batch.items() if k[0] in "123"}
        changed = {data.draw(st.sampled_from(sorted(docs))): label} if docs else {}
        self._give(f"b{next(self.numbers)}", docs | changed)

    @rule(data=st.data(), docs=documents)
    def replace(self, data, docs):
        self._give(data.draw(st.sampled_from(list(self.batches))), docs, replace=True)

    @rule(old=labels, new=st.sampled_from(["a", "b", "e", ""]), docs=documents)
    def rename(self, old, new, docs):
        self._give(f"b{next(self.numbers)}", docs, {} if old in self.renames else {old: new})

    @rule(id_=st.sampled_from("123"))
    def erase(self, id_):
        # Undone changes may hold more documents with the id, and those are erased as well.
        stored = (pq.read_table(folder).to_pylist() for folder in self.store.glob("rows/*"))
        self.erased |= {(id_, row["text_0"]) for rows in stored for row in rows if row["id"] == id_}
        textclf_spark.forget(self.store, ids=[id_])
        for name, batch in self.batches.items():
            self.batches[name] = {key: label for key, label in batch.items() if key[0] != id_}
        self.undo.clear()

    @precondition(lambda self: len(self.batches) > 1)
    @rule(data=st.data())
    def forget(self, data):
        textclf_spark.forget(self.store, name := data.draw(st.sampled_from(list(self.batches))))
        del self.batches[name]
        self.undo.clear()

    @precondition(lambda self: self.undo)
    @rule()
    def roll_back(self):
        textclf_spark.rollback(self.store)
        self.batches, self.renames = self.undo.pop()

    @precondition(lambda self: not self.window)
    @rule()
    def prune(self):
        textclf_spark.prune(self.store, 1)
        self.undo.clear()

    @invariant()
    def the_model_is_what_train_makes(self):
        window = list(self.batches.values())[-self.window :]
        source = self._file(pair for batch in window for pair in batch.items())
        trained = textclf_spark.train(source, source.with_suffix(""), CONFIG)
        assert weights(self.store) == weights(trained.path)


@pytest.mark.slow
def test_any_sequence_of_operations(monkeypatch):
    monkeypatch.setattr("textclf_spark.report.page.write_page", lambda *_: None)  # For speed.
    limits = settings(
        phases=[Phase.generate],  # Shrinking would take many minutes.
        max_examples=6,
        stateful_step_count=10,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Store, settings=limits)
