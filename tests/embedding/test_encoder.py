"""An encoder's vectors, against the same sums in NumPy, and the folders that are refused."""

import numpy as np
import pyarrow as pa
import pytest

from tests.samples import topical
from tests.tiny_encoder import WORDS, word_vectors, write_encoder
from textclf_spark import InputError
from textclf_spark.embedding.loading import load_encoder
from textclf_spark.errors import StorageError

LONG = " ".join(f"w{number}" for number in range(60))


def encode(folder, texts):
    return load_encoder(folder).encode(pa.array(texts, pa.large_string()))


def token_vectors(text):
    words = word_vectors()[[WORDS.index(word) for word in text.split()]]
    return words + words.mean(axis=0)


def unit(vector):
    return pytest.approx(vector / np.linalg.norm(vector), abs=1e-6)


@pytest.mark.parametrize(
    ("config", "pool"),
    [
        (None, lambda t: t.mean(axis=0)),
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda t: t[0]),
        ({"pooling_mode_max_tokens": True}, lambda t: t.max(axis=0)),
        ({"pooling_mode_weightedmean_tokens": True}, lambda t: t[0] + 2 * t[1] + 3 * t[2]),
        ({"pooling_mode": "lasttoken"}, lambda t: t[2]),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_cls_token": True},
            lambda t: np.append(t[0], t.sum(axis=0) / 3**0.5),
        ),
    ],
)
def test_pooling_is_the_models_own(tmp_path, config, pool):
    folder = write_encoder(tmp_path, {"1_Pooling/config.json": config} if config else {})
    assert encode(folder, ["w1 w15 w33", LONG])[0] == unit(pool(token_vectors("w1 w15 w33")))


@pytest.mark.parametrize(
    ("files", "tokens"),
    [
        ({}, 32),
        ({"sentence_bert_config.json": {"max_seq_length": 40}}, 40),
        ({"tokenizer_config.json": {"model_max_length": 7}}, 7),
        ({"tokenizer_config.json": {"model_max_length": 10**30}}, 32),
        ({"config.json": {"max_position_embeddings": 5}}, 5),
    ],
)
def test_the_length_limit_is_the_models_own(tmp_path, files, tokens):
    start = " ".join(LONG.split()[:tokens])
    (vector,) = encode(write_encoder(tmp_path, files), [LONG * 10_000])
    assert vector == unit(token_vectors(start).mean(axis=0))


def test_a_model_may_ask_for_lower_case(tmp_path):
    folder = write_encoder(tmp_path, {"sentence_bert_config.json": {"do_lower_case": True}})
    assert encode(folder, ["W1"])[0] == unit(token_vectors("w1")[0])


@pytest.mark.parametrize("quantised", [False, True])
def test_a_vector_does_not_depend_on_its_batch(tmp_path, quantised):
    encoder, texts = load_encoder(write_encoder(tmp_path, quantised=quantised)), topical(80)["text"]
    alone = [encoder.encode(pa.array([text]))[0] for text in texts]
    assert encoder.encode(pa.array(texts)) == pytest.approx(np.array(alone), abs=1e-6)


def test_a_blank_text_has_no_direction(tmp_path):
    folder = write_encoder(tmp_path)
    assert not encode(folder, ["", " \n"]).any()
    assert encode(folder, []).shape == (0, 10)


@pytest.mark.parametrize(
    ("options", "damage", "message"),
    [
        ({}, {"onnx/model.onnx": None}, "neither onnx/model.onnx nor model.onnx"),
        ({}, {"tokenizer.json": None}, "no tokenizer.json"),
        ({}, {"onnx/model.onnx": "not a graph"}, "cannot be used"),
        ({}, {"tokenizer.json": "{}"}, "cannot be used"),
        ({"output": "logits"}, {}, "no embeddings"),
        (
            {"files": {"1_Pooling/config.json": {"pooling_mode": "median"}}},
            {},
            '"median" is unknown',
        ),
        ({"files": {"modules.json": [{"type": "models.Dense", "path": "2"}]}}, {}, '"Dense"'),
    ],
)
def test_a_folder_that_would_be_misread_is_refused(tmp_path, options, damage, message):
    folder = write_encoder(tmp_path, **options)
    for name, content in damage.items():
        (tmp_path / name).write_text(content) if content else (tmp_path / name).unlink()
    with pytest.raises(InputError, match=message):
        load_encoder(folder)


def test_a_missing_folder_is_not_looked_for_online(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor the name of a model"):
        load_encoder(str(tmp_path / "missing"))


@pytest.mark.parametrize(
    ("status", "error", "message"),
    [(404, InputError, "no such model"), (503, StorageError, "Try again")],
)
def test_only_a_failed_connection_is_worth_a_retry(monkeypatch, status, error, message):
    def fail(*_, **__):
        failure = OSError("failed")
        failure.response = type("Response", (), {"status_code": status})
        raise failure

    monkeypatch.setattr("huggingface_hub.snapshot_download", fail)
    with pytest.raises(error, match=message):
        load_encoder("someone/some-model")
