"""Explain what an encoder adds to a prediction, by encoding the text again without each word."""

import re
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa

from textclf_spark.embedding.encoder import document_texts
from textclf_spark.model.predictor import Predictor

_WORD = re.compile(r"\w+")


def with_word_effects(
    terms: pa.Table, predictor: Predictor, texts: Sequence[pa.Array], problem: int, pair: list[int]
) -> pa.Table:
    """Add, to an explanation's terms, the lead that encoders lose without each word of the text."""
    counts = dict(zip(terms["term"].to_pylist(), terms["count"].to_pylist(), strict=True))
    effects = dict(zip(counts, terms["contribution"].to_pylist(), strict=True))
    (whole,) = document_texts(predictor.analyser, texts).to_pylist()
    for classifier, weight in predictor.embedding_classifiers:
        assert classifier.encoder
        settings = classifier.encoder.settings
        text = whole.strip()[: settings.max_characters]
        # A word is at least one token, so the encoder reads none after these.
        words = Counter(word.lower() for word in _WORD.findall(text)[: settings.max_tokens])
        variants = pa.array([text, *(_without(word, text) for word in words)], pa.large_string())
        scored = classifier.score_vectors(classifier.encoder.encode(variants))
        lead, *leads = scored.scores[:, problem, pair] @ [1, -1]
        for (word, count), lead_without in zip(words.items(), leads, strict=True):
            counts.setdefault(word, count)
            effects[word] = effects.get(word, 0) + weight * (lead - lead_without)
    ranked = sorted(effects, key=lambda term: -abs(effects[term]))
    columns = [ranked, [counts[term] for term in ranked], [effects[term] for term in ranked]]
    return pa.table(dict(zip(terms.column_names, columns, strict=True)), terms.schema)


def _without(word: str, text: str) -> str:
    return _WORD.sub(lambda match: "" if match[0].lower() == word else match[0], text)
