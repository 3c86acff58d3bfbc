"""Test the challenger on a sample of earlier documents, so that small losses cannot add up.

Two models are trained without the sample: one on history, and one with the new batch too. Each
version records which of the documents the best such model so far got right. A challenger must keep
up with that record, and not merely with the model before it.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.core.arrays import Bools
from textclf_spark.core.hashing import hash_strings
from textclf_spark.core.significance import LEVEL, mcnemar
from textclf_spark.core.text import pluralise
from textclf_spark.model.predictor import Predictor
from textclf_spark.retraining import holding_out, identity, stored_rows
from textclf_spark.retraining.gate import Gate
from textclf_spark.retraining.labelled_predictions import LabelledPredictions
from textclf_spark.retraining.summed_counts import batch_sizes
from textclf_spark.retraining.update import StoreUpdate
from textclf_spark.storage import digests

RECORD = "held_out_earlier"  # A version's table: each document's hash, and whether it was `right`.
_MIN_SAMPLE, _MAX_SAMPLE = 20, 2000
_TEXT_BYTES_PER_BYTE = 8  # Of Parquet. More than it holds, since every run tokenises the sample.


def draw(update: StoreUpdate, names: Sequence[str], share: float) -> pa.Table | None:
    """Sample these batches' training rows. The sample changes only as far as the batches do."""
    documents = batch_sizes(update, names).documents
    size = min(_MAX_SAMPLE, int(min(share, 0.5) * documents))
    if size < _MIN_SAMPLE:
        return None
    with update.context.step("gate", "Drawing a sample of earlier documents"):
        files = [file for name in names for file in update.row_files(update.state.batches[name])]
        bytes_each = _TEXT_BYTES_PER_BYTE * sum(file.info().size for file in files) / documents
        rows = update.context.engine.read_table(update.row_folders(names), update.schema.names)
        training = rows.map_partitions(partial(map, stored_rows.training_rows))
        return holding_out.sample(training, holding_out.fitting_size(size, bytes_each), documents)


def check(gate: Gate, sample: pa.Table, history: Predictor, challenger: Predictor) -> pa.Table:
    """Fail if the challenger has fallen behind the record. Return the record for its version."""
    before, now = (_are_right(model, sample) for model in (history, challenger))
    keys = _document_hashes(sample)
    best = max(before, _recorded(gate, keys, before), key=np.sum)
    lost, gained, margin = (
        int((best & ~now).sum()),
        int((now & ~best).sum()),
        gate.config.retrain.margin,
    )
    is_behind = lost - gained > margin * len(sample) and mcnemar(lost, gained, tails=1) < LEVEL
    # A batch that makes up some of the loss is not to blame for the rest.
    failed = bool(is_behind and now.sum() < before.sum())
    scores = {"best": best.mean(), "current": before.mean(), "challenger": now.mean()}
    statistics = {name: float(score) for name, score in scores.items()}
    gate.statistics["earlier"] = {"documents": len(sample), **statistics, "failed": failed}
    summary = (
        f"On {pluralise(len(sample), 'earlier document')} held out of training, accuracy is "
        f"{now.mean():.4f} with the batch, {before.mean():.4f} without it, and was "
        f"{best.mean():.4f} at best."
    )
    if failed:
        gate.fail(f"{summary} The losses add up to more than retrain.margin = {margin:g}.")
    else:
        gate.reasons.append(summary)
    return pa.table({"document": keys, "right": best})


def _are_right(model: Predictor, sample: pa.Table) -> Bools:
    differences = LabelledPredictions.predict(model, sample).differences(sample["label"])
    return np.asarray(differences == 0)


def _document_hashes(sample: pa.Table) -> pa.Array:
    """Hash each document with its label, so that a correction starts its record afresh."""
    parts = sample["id"].combine_chunks(), identity.label_keys(sample["label"])
    hashes = hash_strings(pc.binary_join_element_wise(*parts, "\0")).view(np.int64)
    return pa.array(hashes ^ sample["fingerprint"].to_numpy())


def _recorded(gate: Gate, keys: pa.Array, default: Bools) -> Bools:
    """Return the record for these documents. Those that have none take `default`."""
    if not (folder := gate.baseline.folder / RECORD).exists():
        return default
    record = digests.read_checked_table(folder)
    found = record["right"].take(pc.index_in(keys, record["document"].combine_chunks()))
    return np.asarray(pc.coalesce(found, pa.array(default)))
