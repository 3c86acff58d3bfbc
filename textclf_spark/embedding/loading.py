"""Read an encoder from a folder, or from Hugging Face, in the layout of sentence-transformers."""

import hashlib
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from textclf_spark.core import extras
from textclf_spark.embedding.encoder import (
    POOLED_OUTPUT,
    POOLINGS,
    Encoder,
    EncoderSettings,
    start_runtime,
)
from textclf_spark.errors import InputError, StorageError, file_error, listed
from textclf_spark.storage.location import Location

_EXAMPLE = "Xenova/all-MiniLM-L6-v2"
_HUB_NAME = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_GRAPHS = "onnx/model.onnx", "model.onnx"
_DOWNLOADS = [*_GRAPHS, "tokenizer.json", "modules.json", "*config.json"]
_MAX_TOKENS = 512  # For a model that states no limit.
# The keys of a pooling module's config.json, in the order in which their vectors are joined.
_POOLING_FLAGS = {
    "pooling_mode_cls_token": "cls",
    "pooling_mode_max_tokens": "max",
    "pooling_mode_mean_tokens": "mean",
    "pooling_mode_mean_sqrt_len_tokens": "mean_sqrt_len_tokens",
    "pooling_mode_weightedmean_tokens": "weightedmean",
    "pooling_mode_lasttoken": "lasttoken",
}


def load_encoder(name: str) -> Encoder:
    """Return the encoder that `model.encoder` names, having checked that it runs."""
    folder = Location.of(name)
    if not folder.is_folder():
        folder = _download(name)
    try:
        return _read(folder)
    except OSError as error:
        raise file_error(f"Cannot read the encoder in {folder}", error) from error
    except Exception as error:  # ONNX Runtime and tokenizers raise nothing more specific.
        raise InputError(
            f"model.encoder = {listed([name])} cannot be used: {str(error).rstrip('. ')}. It must "
            f"be a sentence encoder in one ONNX file, such as {_EXAMPLE}."
        ) from error


def _download(name: str) -> Location:
    """Fetch a model's files into Hugging Face's cache, which also serves them when offline."""
    if not _HUB_NAME.fullmatch(name):
        raise InputError(
            f"model.encoder = {listed([name])} is neither a folder nor the name of a model on "
            f"Hugging Face, such as {_EXAMPLE}."
        )
    extras.require("huggingface_hub", "embed", "model.encoder")
    from huggingface_hub import snapshot_download

    try:
        return Location.of(snapshot_download(name, allow_patterns=_DOWNLOADS))
    except Exception as error:  # Its HTTP library's errors differ between its releases.
        failed = f"model.encoder = {listed([name])} is not a folder, and"
        if isinstance(error, ValueError) and not isinstance(error, OSError):
            raise InputError(f"{failed} not a valid name on Hugging Face.") from error
        if (status := _http_status(error)) in (401, 403, 404):
            raise InputError(
                f"{failed} Hugging Face gives no such model (HTTP {status}). Check the name, and "
                "set HF_TOKEN if the model is private."
            ) from error
        raise StorageError(
            f"{failed} it could not be downloaded. Try again, or name a folder that has the "
            f"model. {str(error).splitlines()[0] if str(error) else ''}"
        ) from error


def _http_status(error: BaseException | None) -> int | None:
    """Return the status of the response that caused an error, if there was one."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", None)
    return status or _http_status(error.__cause__)


def _read(folder: Location) -> Encoder:
    graph_file = next((folder / name for name in _GRAPHS if (folder / name).exists()), None)
    if graph_file is None:
        raise InputError(f"it has neither {' nor '.join(_GRAPHS)}")
    if not (folder / "tokenizer.json").exists():
        raise InputError("it has no tokenizer.json")
    graph, tokenizer = graph_file.read_bytes(), (folder / "tokenizer.json").read_bytes()
    digest = hashlib.sha256(graph)
    digest.update(tokenizer)
    listing = _optional_json(folder / "modules.json")
    modules = {module["type"].rpartition(".")[2]: module["path"] for module in listing}
    pooling = _optional_json(folder / modules.get("Pooling", "1_Pooling") / "config.json")
    own = _optional_json(folder / "sentence_bert_config.json")
    max_tokens = own.get("max_seq_length") or _max_tokens(folder)
    lower_case = bool(own.get("do_lower_case"))
    settings = EncoderSettings(digest.hexdigest(), max_tokens, _pooling_modes(pooling), lower_case)
    encoder = Encoder(settings, pa.py_buffer(graph), pa.py_buffer(tokenizer))
    others = modules.keys() - {"Transformer", "Pooling", "Normalize"}
    runtime = start_runtime(encoder)
    if others and runtime.output != POOLED_OUTPUT:
        raise InputError(f"its graph lacks its modules {listed(sorted(others))}")
    # A graph may fail only at the shortest or longest text, and the time to learn that is now.
    _, longest = (runtime.run(np.zeros((1, tokens), np.int64)) for tokens in (1, max_tokens))
    return replace(encoder, settings=replace(settings, dimensions=longest.shape[1]))


def _optional_json(file: Location) -> Any:
    return file.read_json() if file.exists() else {}


def _pooling_modes(config: dict[str, Any]) -> tuple[str, ...]:
    """Return how token vectors become one. As in sentence-transformers, the default is the mean."""
    flagged = [mode for flag, mode in _POOLING_FLAGS.items() if config.get(flag)]
    modes = config.get("pooling_mode") or flagged or "mean"
    modes = (modes,) if isinstance(modes, str) else tuple(modes)
    if unknown := set(modes) - POOLINGS.keys():
        raise InputError(f"its pooling {listed(sorted(unknown))} is unknown")
    return modes


def _max_tokens(folder: Location) -> int:
    """Return the lowest limit on length that the tokenizer or the network states."""
    limits = [
        ((folder / "tokenizer.json").read_json().get("truncation") or {}).get("max_length"),
        _optional_json(folder / "tokenizer_config.json").get("model_max_length"),
        _optional_json(folder / "config.json").get("max_position_embeddings"),
    ]
    # A tokenizer with no limit states 1e30.
    return int(min((n for n in limits if n and 0 < n < 1e6), default=_MAX_TOKENS))
