"""The registry of classifiers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import pyarrow as pa
from numpy.typing import NDArray

from textclf_spark.classifiers import (
    linear_solvers,
    mixture,
    naive_bayes,
    neighbours,
    rbf_svm,
    tree,
)
from textclf_spark.classifiers.linear import Linear
from textclf_spark.classifiers.training import Scorer
from textclf_spark.classifiers.vader import Vader
from textclf_spark.core.arrays import Bools, Floats


class Reader(Protocol):
    """A classifier that learns nothing, and reads the documents themselves."""

    @property
    def name(self) -> str:
        """Readers of one name read alike."""

    def check(self, classes: Sequence[str]) -> None:
        """Refuse classes that it cannot answer in."""

    def read(self, texts: Sequence[pa.Array], named: Mapping[str, pa.Array]) -> NDArray[Any]:
        """One number for each document."""

    def scores(self, reading: Any, classes: Sequence[str], /) -> tuple[Floats, Bools]:
        """(documents, classes), and which documents gave it anything to go on."""


@dataclass(frozen=True)
class Kind:
    """Each function also takes the kind's own axes, by name."""

    axes: tuple[str, ...]
    """The settings of [model] that it reads. Without `weighting`, it reads presence."""
    fit: Callable[..., Scorer] | None = None
    """From a `Training`."""
    scorer: type[Any] = Linear
    from_counts: Callable[..., Linear] | None = None
    """From summed values (terms, classes) and documents by class, where the weighting adds."""
    streamed: Callable[..., list[Floats]] | None = None
    """Scores held-out documents straight from a `Training`, for several candidates at once."""
    reader: Callable[..., Reader] | None = None
    posterior: bool = True
    """Whether the softmax of its scores is meant as a probability."""
    multilabel: bool = True
    one_task: bool = False
    """Whether `fit` needs the whole matrix."""
    pairwise: bool = False
    """Whether it needs a number for each pair of training documents."""
    needs: tuple[str, str] | None = None
    """A module that it trains with, and the extra that installs that."""


def _bayes(fit: Callable[..., Linear], *axes: str) -> Kind:
    return Kind(axes, partial(naive_bayes.from_matrix, fit), from_counts=fit)


_solved = partial(Kind, needs=("sklearn", "sklearn"))

KINDS: dict[str, Kind] = {
    "multinomial": _bayes(naive_bayes.multinomial, "weighting", "alpha"),
    "complement": _bayes(naive_bayes.complement, "weighting", "alpha", "weight_norm"),
    "bernoulli": _bayes(naive_bayes.bernoulli, "alpha"),
    "logistic": _solved(("weighting", "c"), linear_solvers.logistic),
    "svm": _solved(("weighting", "c"), linear_solvers.svm, posterior=False),
    "nbsvm": _solved(("alpha", "c", "interpolation"), linear_solvers.nbsvm, posterior=False),
    "llsf": _solved(("weighting", "c"), linear_solvers.llsf, posterior=False),
    "knn": Kind(
        ("weighting", "neighbours"),
        neighbours.knn,
        neighbours.Neighbours,
        streamed=neighbours.streamed,
        one_task=True,
    ),
    "tree": _solved(("weighting", "max_depth"), tree.tree, tree.Tree, one_task=True),
    "rbf_svm": _solved(
        ("weighting", "c", "gamma"),
        rbf_svm.rbf_svm,
        rbf_svm.RbfSvm,
        posterior=False,
        one_task=True,
        pairwise=True,
    ),
    "mixture": Kind(
        ("weighting", "alpha", "components"), mixture.mixture, mixture.Mixture, multilabel=False
    ),
    "rules": Kind(("rules",), reader=lambda rules: rules, posterior=False, multilabel=False),
    "vader": Kind(
        ("positive", "negative", "neutral"),
        reader=Vader,
        posterior=False,
        multilabel=False,
        needs=("vaderSentiment", "vader"),
    ),
}
