"""A frozen sentence encoder: a tokenizer and an ONNX graph that turn each text into a vector."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from textclf_spark.core import extras
from textclf_spark.core.arrays import Ints, ratio
from textclf_spark.core.stored import Stored, from_stored, to_stored
from textclf_spark.errors import InputError, listed
from textclf_spark.features.analyser import Analyser, Columns
from textclf_spark.features.batch import lists_to_tuples

Vectors = NDArray[np.float32]

# Each reduces (texts, tokens, dimensions) to (texts, dimensions). The names are stored in models.
POOLINGS: dict[str, Callable[[Vectors], Any]] = {
    "cls": lambda tokens: tokens[:, 0],
    "max": lambda tokens: tokens.max(axis=1),
    "mean": lambda tokens: tokens.mean(axis=1),
    "mean_sqrt_len_tokens": lambda tokens: tokens.sum(axis=1) / np.sqrt(tokens.shape[1]),
    "weightedmean": lambda tokens: np.average(tokens, 1, np.arange(1, tokens.shape[1] + 1)),
    "lasttoken": lambda tokens: tokens[:, -1],
}
POOLED_OUTPUT = "sentence_embedding"  # The output of a graph that has its own pooling.
_TOKEN_OUTPUTS = "last_hidden_state", "token_embeddings"
_BATCH_TOKENS = 512  # A larger batch leaves the processor's cache, and is no faster.
_TOKENIZED_TEXTS = 4096  # How many texts' tokens are in memory at a time.
_CHARACTERS_PER_TOKEN = 64  # So generous that cutting a text here changes none of its first tokens.


@dataclass(frozen=True)
class EncoderSettings:
    digest: Annotated[str, Stored("sha256")]  # Of the graph and the tokenizer.
    max_tokens: Annotated[int, Stored("max_tokens")]  # The rest of a text is not read.
    pooling: Annotated[tuple[str, ...], Stored("pooling")]  # Several are concatenated.
    lower_case: Annotated[bool, Stored("lower_case")]
    dimensions: Annotated[int, Stored("dimensions")] = field(default=0, compare=False)

    @property
    def max_characters(self) -> int:
        return self.max_tokens * _CHARACTERS_PER_TOKEN


@dataclass(frozen=True)
class Encoder:
    """All that encoding needs, in memory, so that it can be saved and sent to executors."""

    settings: EncoderSettings
    graph: pa.Buffer = field(compare=False, repr=False)
    tokenizer: pa.Buffer = field(compare=False, repr=False)  # The contents of tokenizer.json.

    def encode(self, texts: pa.Array) -> Vectors:
        """Return a vector of length 1 for each non-null string, or of zeros if it is blank."""
        runtime, limit = start_runtime(self), self.settings.max_characters
        starts = pc.utf8_slice_codeunits(pc.utf8_trim_whitespace(texts), 0, limit)
        distinct = starts.dictionary_encode()
        vectors = np.zeros((len(distinct.dictionary), self.settings.dimensions), np.float32)
        for start in range(0, len(vectors), _TOKENIZED_TEXTS):
            chunk = distinct.dictionary.slice(start, _TOKENIZED_TEXTS).to_pylist()
            for rows, ids in runtime.batches(chunk):
                vectors[start + rows] = runtime.run(ids)
        return np.asarray(vectors[distinct.indices.to_numpy()])

    def to_columns(self) -> dict[str, pa.Array]:
        """Return the cells of one row of a table. Their names are part of the stored format."""
        columns = {"encoder_graph": self.graph, "encoder_tokenizer": self.tokenizer}
        columns["encoder_settings"] = pa.py_buffer(json.dumps(to_stored(self.settings)).encode())
        return {name: _as_cell(content) for name, content in columns.items()}

    @staticmethod
    def is_in(table: pa.Table) -> bool:
        return "encoder_graph" in table.column_names

    @classmethod
    def from_table(cls, table: pa.Table) -> Encoder:
        require_runtime("An encoder, on the driver and on executors,")
        saved = lists_to_tuples(json.loads(table["encoder_settings"][0].as_py()))
        graph, tokenizer = (table[f"encoder_{n}"][0].as_buffer() for n in ("graph", "tokenizer"))
        return cls(from_stored(EncoderSettings, saved), graph, tokenizer)


def document_texts(analyser: Analyser, columns: Columns) -> pa.Array:
    """Return what an encoder reads of each document: its text columns, one on each line."""
    batch = analyser.batch(columns)
    joined = pc.binary_join_element_wise(*batch.columns, pa.scalar("\n", pa.large_string()))
    return analyser.options.preprocess(joined)


def vector_column(name: str) -> str:
    """Return the column for the vectors of the encoder that `model.encoder` calls `name`."""
    return f"vectors_{hashlib.sha256(name.encode()).hexdigest()[:16]}"


def require_runtime(user: str) -> None:
    for module in ("onnxruntime", "tokenizers"):
        extras.require(module, "embed", user)


def _as_cell(content: pa.Buffer) -> pa.Array:
    offsets = pa.py_buffer(np.array([0, content.size], np.int64))
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, content])


class Runtime:
    """An encoder's tokenizer and ONNX Runtime session, which cannot be pickled."""

    def __init__(self, encoder: Encoder) -> None:
        # ONNX Runtime reports its use to Microsoft, unless this is set before it is imported.
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        import onnxruntime

        self._settings, graph = encoder.settings, encoder.graph.to_pybytes()
        self._tokenizer = _start_tokenizer(encoder)
        options = onnxruntime.SessionOptions()
        # Both engines set this to a task's share of the cores. With 0, it uses them all.
        options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
        # Threads that spin while they wait halve the rate on a busy machine.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4  # Its errors are raised too.
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = {node.name: node.type for node in self._session.get_inputs()}
        self.output = _choose_output([node.name for node in self._session.get_outputs()])
        # Dynamic quantisation scales a whole batch alike, so each text would affect the others.
        one_at_a_time = b"DynamicQuantize" in graph or self._session.get_inputs()[0].shape[0] == 1
        self._batch_tokens = 1 if one_at_a_time else _BATCH_TOKENS

    def batches(self, texts: Sequence[str]) -> Iterator[tuple[Ints, Ints]]:
        """Yield the positions and token ids (texts, tokens) of texts that have equally many tokens.

        No batch is padded, so no work is wasted and no vector depends on the rest of its batch.
        """
        cased = [text.lower() for text in texts] if self._settings.lower_case else texts
        ids = [tokens.ids for tokens in self._tokenizer.encode_batch(cased)]
        lengths = np.array([len(row) if text else 0 for text, row in zip(texts, ids, strict=True)])
        for length in np.unique(lengths[lengths > 0]):
            alike, size = np.flatnonzero(lengths == length), max(1, self._batch_tokens // length)
            for rows in np.split(alike, range(size, len(alike), size)):
                yield rows, np.array([ids[row] for row in rows], np.int64)

    def run(self, ids: Ints) -> Vectors:
        """Return the vectors (texts, dimensions) of one batch, scaled to length 1."""
        known = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
            "position_ids": np.tile(np.arange(ids.shape[1]), (len(ids), 1)),
        }
        if unknown := self._inputs.keys() - known.keys():
            raise InputError(f"its graph needs the inputs {listed(sorted(unknown), 3)}")
        feed = {
            name: known[name].astype(np.int32 if "int32" in dtype else np.int64)
            for name, dtype in self._inputs.items()
        }
        vectors = self._session.run([self.output], feed)[0].astype(np.float32)
        if vectors.ndim == 3:
            vectors = np.hstack([POOLINGS[name](vectors) for name in self._settings.pooling])
        if not np.isfinite(vectors).all():
            raise InputError("The encoder gave a vector that is not all numbers. Choose another.")
        return ratio(vectors, np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


@lru_cache(maxsize=2)
def start_runtime(encoder: Encoder) -> Runtime:
    """Return the process's runtime of an encoder. Starting one takes as long as a small task."""
    return Runtime(encoder)


def _start_tokenizer(encoder: Encoder) -> Any:
    """Return a tokenizer that truncates and never pads, in tokenizers 0.x or 1.x."""
    from tokenizers import Tokenizer

    truncation = {"direction": "Right", "strategy": "LongestFirst", "stride": 0}
    limits = {
        "padding": None,
        "truncation": {"max_length": encoder.settings.max_tokens, **truncation},
    }
    tokenizer = Tokenizer.from_str(json.dumps(json.loads(encoder.tokenizer.to_pybytes()) | limits))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def _choose_output(names: Sequence[str]) -> str:
    for name in (POOLED_OUTPUT, *_TOKEN_OUTPUTS):
        if name in names:
            return name
    if len(names) == 1 and "logits" not in names:
        return names[0]
    raise InputError(f"its graph gives {listed(names, 3)}, and no embeddings")
