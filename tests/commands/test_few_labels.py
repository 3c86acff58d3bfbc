"""Floors for an encoder and for unlabelled rows, on real corpora. The encoder is downloaded."""

import numpy as np
import pyarrow as pa
import pytest

from benchmarks.few_labels import ENCODER, UNLABELLED_ROWS, accuracy, draw, over_draws, read
from textclf_spark.embedding.loading import load_encoder

pytestmark = pytest.mark.slow
WITH_ENCODER = {"encoder": ENCODER}


@pytest.mark.parametrize(("name", "floor"), [("banking77", 93.9), ("trec", 93.0)])
def test_a_blend_with_the_encoder(corpora, name, floor):
    assert accuracy(*read(corpora / f"{name}.parquet"), WITH_ENCODER, "accurate") >= floor


def test_the_encoder_with_ten_labels_a_class(corpora):
    assert accuracy(*draw(corpora / "banking77.parquet", 0, 0), WITH_ENCODER) >= 83


def test_unlabelled_rows_with_ten_labels_a_class(corpora):
    scores = over_draws(corpora / "ag_news_test.parquet", UNLABELLED_ROWS, {"unlabelled": True})
    assert np.mean(scores) >= 78


def test_a_real_vector_does_not_depend_on_its_batch(corpora):
    encoder, texts = load_encoder(ENCODER), read(corpora / "trec.parquet")[0]["text"][:200]
    assert (encoder.settings.max_tokens, encoder.settings.pooling) == (128, ("mean",))
    alone = [encoder.encode(pa.array([text]))[0] for text in texts.to_pylist()]
    assert encoder.encode(texts.combine_chunks()) == pytest.approx(np.array(alone), abs=1e-6)
