"""Hand the corpus to an evaluation, and trace the label errors that it finds back to their rows.

Ids may repeat, so each row's position and node travel with it, as columns of `input.keep` do.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from textclf_spark.auditing.mistakes.label_errors import find_label_errors
from textclf_spark.corpus.documents import TEXT_PREFIXES, Corpus, text_names
from textclf_spark.engine.dataset import Checkpoint
from textclf_spark.evaluation.winner import HeldOutWinner
from textclf_spark.rewriting.shards import ShardedCorpus

_ROLES = "id", "fingerprint", "skip", "label", "fold", "group", "split", "time"
_PASSED_THROUGH = pa.schema({"position": pa.int64(), "node": pa.int64()})


def corpus_to_evaluate(sharded: ShardedCorpus) -> Corpus:
    """Return the corpus as any other command would have read it."""
    docs = sharded.numbered(sharded.corpus.docs).map_partitions(partial(map, _as_documents))
    copied = docs.checkpoint(TEXT_PREFIXES)
    return replace(sharded.corpus, docs=copied, passthrough_schema=_PASSED_THROUGH)


def _as_documents(docs: pa.Table) -> pa.Table:
    rows = docs.select([*(name for name in _ROLES if name in docs.column_names), *text_names(docs)])
    rows = rows.append_column("keep_0", docs["position"])
    return rows.append_column("keep_1", pa.array(docs["node"].to_numpy().view(np.int64)))


def locate_label_errors(winner: HeldOutWinner) -> Checkpoint:
    """Return the `node`, `position` and `suggested_label` of each error outside the test split.

    Removing the test documents that a model gets wrong would flatter every later score.
    """
    flagged = find_label_errors(winner, ["keep_0", "keep_1"])
    return flagged.map_partitions(partial(map, _locate)).checkpoint()


def _locate(flagged: pa.Table) -> pa.Table:
    rows = flagged.filter(pc.not_equal(flagged["split"], "test"))
    node = rows["keep_1"].to_numpy().view(np.uint64)
    return pa.table(
        {"node": node, "position": rows["keep_0"], "suggested_label": rows["predicted"]}
    )
