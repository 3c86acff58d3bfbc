"""The registry of classifiers: one entry for each value of `model.kind`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import pyarrow as pa

from textclf_spark.classifiers import linear_solvers, naive_bayes
from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.mixture import Mixture, fit_mixture
from textclf_spark.classifiers.neighbours import Neighbours, fit_knn, score_streaming
from textclf_spark.classifiers.rbf_svm import RbfSvm, fit_rbf_svm
from textclf_spark.classifiers.semi_supervised import fit_semi_supervised
from textclf_spark.classifiers.training import Scorer, TrainingSet
from textclf_spark.classifiers.tree import Tree, fit_tree
from textclf_spark.classifiers.vader import Vader
from textclf_spark.core.arrays import Bools, Floats


class RuleBasedClassifier(Protocol):
    """A classifier that needs no training, and works on raw text rather than on term counts."""

    @property
    def name(self) -> str:
        """An identifier. Classifiers with the same name give the same outputs."""

    def check_classes(self, classes: Sequence[str]) -> None:
        """Raise InputError if its labels do not fit these classes."""

    def apply(self, texts: Sequence[pa.Array], columns: Mapping[str, pa.Array]) -> Any:
        """Return one number per document, from its text columns and its other columns by name."""

    def scores(self, outputs: Any, classes: Sequence[str], /) -> tuple[Floats, Bools]:
        """Turn those numbers into scores (documents, classes), and whether each had evidence."""


@dataclass(frozen=True)
class Kind:
    """How to fit one type of classifier. Each function takes its hyperparameters as keywords."""

    axes: tuple[str, ...]
    """The settings of [model] that it uses. Without `weighting`, term values are binary."""
    fit: Callable[..., Scorer] | None = None  # Fits on a TrainingSet.
    scorer: type[Any] = Linear  # The class that `fit` returns.
    from_counts: Callable[..., Linear] | None = None
    """Fits on term sums (terms, classes) and documents per class, if the weighting is additive."""
    streaming: Callable[..., list[Floats]] | None = None
    """Scores held-out documents directly from a TrainingSet, for several candidates at once."""
    rule_based: Callable[..., RuleBasedClassifier] | None = (
        None  # Builds a classifier that needs no training.
    )
    posterior: bool = True  # Whether the softmax of its scores estimates a probability.
    multilabel: bool = True  # Whether it supports several labels per document.
    one_task: bool = False  # Whether `fit` needs the whole matrix in one task.
    pairwise: bool = False  # Whether it needs memory for every pair of training documents.
    unlabelled: bool = False  # Whether it also learns from the rows without a label.
    needs: tuple[str, str] | None = None  # A module that it imports, and the extra that has it.

    @property
    def reads_terms(self) -> bool:
        return not (self.rule_based or "encoder" in self.axes)

    @property
    def is_naive_bayes(self) -> bool:
        return bool(self.from_counts) or self.unlabelled


def _naive_bayes(fit: Callable[..., Linear], *axes: str) -> Kind:
    return Kind(axes, partial(naive_bayes.fit_from_matrix, fit), from_counts=fit)


def _fit_on_vectors(data: TrainingSet, encoder: str, c: float) -> Linear:
    """Fit a linear SVM. The matrix already holds the encoder's vectors."""
    return linear_solvers.fit_svm(data, c)


_sklearn = partial(Kind, needs=("sklearn", "sklearn"))
_margin_based = partial(_sklearn, posterior=False)

KINDS: dict[str, Kind] = {
    "multinomial": _naive_bayes(naive_bayes.multinomial, "weighting", "alpha"),
    "complement": _naive_bayes(naive_bayes.complement, "weighting", "alpha", "weight_norm"),
    "bernoulli": _naive_bayes(naive_bayes.bernoulli, "alpha"),
    "logistic": _sklearn(("weighting", "c"), linear_solvers.fit_logistic),
    "svm": _margin_based(("weighting", "c"), linear_solvers.fit_svm),
    "nbsvm": _margin_based(("alpha", "c", "interpolation"), linear_solvers.fit_nbsvm),
    "llsf": _margin_based(("weighting", "c"), linear_solvers.fit_llsf),
    "knn": Kind(
        ("weighting", "neighbours"), fit_knn, Neighbours, streaming=score_streaming, one_task=True
    ),
    "tree": _sklearn(("weighting", "max_depth"), fit_tree, Tree, one_task=True),
    "rbf_svm": _margin_based(
        ("weighting", "c", "gamma"), fit_rbf_svm, RbfSvm, one_task=True, pairwise=True
    ),
    "mixture": Kind(("weighting", "alpha", "components"), fit_mixture, Mixture, multilabel=False),
    "semi_supervised": Kind(("alpha",), fit_semi_supervised, multilabel=False, unlabelled=True),
    "embedding": _margin_based(("encoder", "c"), _fit_on_vectors),
    "rules": Kind(("rules",), rule_based=lambda rules: rules, posterior=False, multilabel=False),
    "vader": Kind(
        ("positive", "negative", "neutral"),
        rule_based=Vader,
        posterior=False,
        multilabel=False,
        needs=("vaderSentiment", "vader"),
    ),
}
