"""The [model] section. Each of its settings is an axis of the grid."""

from typing import Annotated

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.classifiers.rules import RuleSet
from textclf_spark.classifiers.weighting import IDF, TF, WEIGHTINGS
from textclf_spark.config import rule_files
from textclf_spark.config.base import Axis, Section, one_of
from textclf_spark.model.grid import QUIET

Strength = Annotated[float, Field(gt=0, le=1e9)]
File = Annotated[str | None, AfterValidator(lambda path: None if path in ("", "none") else path)]


class Model(Section):
    kind: Axis[Annotated[str, one_of(KINDS)]] = ("multinomial", "complement")
    """The classifier."""
    weighting: Axis[Annotated[str, one_of(WEIGHTINGS)]] = ("binary",)
    """A term's value in a document: `binary`, `count` or `tfidf`."""
    tf: Axis[Annotated[str, one_of(TF)]] = (QUIET["tf"],)
    """In `tfidf`: `raw`, `log` (ln(1 + tf)), `sublinear` (1 + ln tf) or `binary`."""
    idf: Axis[Annotated[str, one_of(IDF)]] = (QUIET["idf"],)
    """In `tfidf`: `plain` (ln(N / df)), `smooth` (scikit-learn's) or `none`."""
    unit_length: Axis[bool] = (QUIET["unit_length"],)
    """In `tfidf`: scale each document to Euclidean length 1."""
    alpha: Axis[Strength] = (0.01, 0.1, 0.3, 1.0)
    """Additive smoothing, in Naive Bayes, `nbsvm` and `mixture`."""
    weight_norm: Axis[bool] = (QUIET["weight_norm"],)
    """In `complement`: divide each class's weights by the sum of their sizes."""
    c: Axis[Strength] = (1.0,)
    """The weight of the loss against the penalty, in the linear kinds and `rbf_svm`."""
    interpolation: Axis[Annotated[float, Field(ge=0, le=1)]] = (0.25,)
    """In `nbsvm`: 1 is the SVM alone, and 0 Naive Bayes alone."""
    neighbours: Axis[Annotated[int, Field(ge=1, le=1000)]] = (30,)
    """How many vote, in `knn`."""
    max_depth: Axis[PositiveInt] = (50,)
    """The longest path in a `tree`."""
    gamma: Axis[PositiveFloat] = (1.0,)
    """How narrow the kernel of `rbf_svm` is, relative to the documents' variance."""
    components: Axis[Annotated[int, Field(ge=1, le=100)]] = (3,)
    """The multinomials for each class, in `mixture`."""
    rules: Axis[File] = (None,)
    """The TOML file of the kind `rules`."""
    overrides: Axis[File] = (None,)
    """A TOML file of rules that stand ahead of the classifier, or `none`."""
    positive: Axis[str | None] = (None,)
    """The class that `vader` calls positive. Default: `pos` or `positive`."""
    negative: Axis[str | None] = (None,)
    """The class that `vader` calls negative. Default: `neg` or `negative`."""
    neutral: Axis[str | None] = (None,)
    """The class that `vader` calls neutral. Default: `neu` or `neutral`, if there is one."""


def rule_sets(model: Model) -> dict[str, RuleSet]:
    """What each file that the section names holds."""
    paths = filter(None, [*model.rules, *model.overrides])
    return {path: rule_files.read(path, needs_default=path in model.rules) for path in paths}
