"""Score texts with a linear model in one call of the kernel, with no matrix in between."""

from __future__ import annotations

from dataclasses import dataclass

import pyarrow as pa

from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.scores import Scores
from textclf_spark.features.analyser import Analyser
from textclf_spark.features.markup import strip_html
from textclf_spark.features.tokenizers import TOKENIZERS
from textclf_spark.features.vocabulary import Vocabulary
from textclf_spark.kernel import library, native
from textclf_spark.kernel.structures import NgramSpec
from textclf_spark.model.classifier import CountClassifier, MatrixClassifier, unpack_scores


@dataclass(frozen=True)
class FusedScorer:
    """Gives the scores of `classifier`, for a model that reads only one column's word n-grams."""

    analyser: Analyser
    classifier: CountClassifier | MatrixClassifier
    linear: Linear
    product: native.LinearScorer

    @classmethod
    def build(
        cls,
        analyser: Analyser,
        vocabulary: Vocabulary,
        classifier: CountClassifier | MatrixClassifier,
    ) -> FusedScorer | None:
        """Return None if there is no kernel, or if the model needs more than this can do."""
        options, weighting = analyser.options, classifier.candidate.weighting
        changes_words = options.token_pattern is not None or options.stop_words or options.stem
        only_words = analyser.word_ngrams and not (analyser.families or options.mark_columns)
        if not library.load() or changes_words or not only_words:
            return None
        if isinstance(classifier, CountClassifier):
            linear, idf = classifier.scorers[0] if len(classifier.scorers) == 1 else None, None
        else:
            linear = classifier.scorer if type(classifier.scorer) is Linear else None  # No Mixture.
            idf = classifier.constants.idf
        weights = linear.dense_weights() if linear else None
        if linear is None or weights is None or len(weights) != len(vocabulary.terms):
            return None
        index = vocabulary.ngram_index(NgramSpec("", " ", analyser.min_n, analyser.max_n))
        tokenizer = TOKENIZERS[analyser.tokenizer]
        settings = tokenizer.native_settings(options.keep_case, options.deletes_joiners)
        product = native.LinearScorer(
            index, settings, weights, weighting.tf, idf, weighting.unit_length
        )
        return cls(analyser, classifier, linear, product)

    def score(self, texts: pa.Array) -> Scores:
        """Score non-null large strings."""
        texts = strip_html(texts) if self.analyser.options.strip_html else texts
        product, length, known_terms = self.product(texts)
        scores = self.linear.add_offsets(product, length)
        if isinstance(self.classifier, CountClassifier):
            return Scores(scores[:, None], length[:, None], known_terms)
        packed = self.classifier.constants.pack(scores, length, known_terms)
        return unpack_scores(packed, self.classifier.candidate, self.classifier.mode)
