"""A sentence encoder of a few kilobytes, which knows the words of `tests.samples`."""

import json

import numpy as np
import onnx

WORDS = [
    "[UNK]",
    *(f"w{n}" for n in range(200)),
    *(f"c{c}x{n}" for c in range(3) for n in range(12)),
]
# A token's vector is its word's plus the mean of the text's, so padding would change it.
_GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
tiny (int64[texts, tokens] input_ids, int64[texts, tokens] attention_mask)
  => (float[texts, tokens, 10] {output}) {{
  words = Gather(table, input_ids)
  {quantise}
  context = ReduceMean <axes = [1]> (read)
  {output} = Add(read, context)
}}
"""
_QUANTISE = """
  small, scale, zero = DynamicQuantizeLinear(words)
  read = DequantizeLinear(small, scale, zero)
"""
_TOKENIZER = {
    "version": "1.0",
    "truncation": {"direction": "Right", "max_length": 32, "strategy": "LongestFirst", "stride": 0},
    "padding": {"strategy": {"Fixed": 32}, "direction": "Right", "pad_to_multiple_of": None}
    | {"pad_id": 0, "pad_type_id": 0, "pad_token": "[UNK]"},
    "added_tokens": [],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "unk_token": "[UNK]"}
    | {"vocab": {w: n for n, w in enumerate(WORDS)}},
}


def word_vectors():
    """Return (words, 10). The words of one class lie near each other."""
    table = np.random.default_rng(0).normal(0, 0.1, (len(WORDS), 10)).astype(np.float32)
    table[1 + np.arange(70), np.arange(70) // 10] += 1
    table[201 + np.arange(36), 7 + np.arange(36) // 12] += 3
    return table


def write_encoder(folder, files=(), *, output="last_hidden_state", quantised=False):
    """Write the encoder, and the JSON `files` by their paths. Return the folder's path."""
    quantise = _QUANTISE if quantised else "read = Identity(words)"
    model = onnx.parser.parse_model(_GRAPH.format(output=output, quantise=quantise))
    model.graph.initializer.append(onnx.numpy_helper.from_array(word_vectors(), "table"))
    (folder / "onnx").mkdir(parents=True)
    onnx.save(model, folder / "onnx/model.onnx")
    for name, content in {"tokenizer.json": _TOKENIZER, **dict(files)}.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(json.dumps(content))
    return str(folder)
