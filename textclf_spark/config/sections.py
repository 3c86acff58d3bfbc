"""The [select], [model], [evaluate], [decision], [audit] and [retrain] sections.

Each setting's docstring is its entry in docs/settings.md. A list in an `Axis` spans the grid.
"""

from typing import Annotated, Literal

import pydantic
from pydantic import AfterValidator, Field, JsonValue, NonNegativeFloat, PositiveFloat, PositiveInt

from textclf_spark.classifiers.kinds import KINDS
from textclf_spark.classifiers.weighting import IDF, TF, WEIGHTINGS
from textclf_spark.config.base import Axis, Fraction, OneOrMany, Section, either, one_of
from textclf_spark.corpus.splits import MAX_FOLDS
from textclf_spark.evaluation.metrics import OVERALL
from textclf_spark.model.grid import IMPLICIT_DEFAULTS
from textclf_spark.selection.filters import STRENGTH, WRAPPERS, Selection
from textclf_spark.selection.term_scores import METHODS

BoundedPositive = Annotated[float, Field(gt=0, le=1e9)]
PathOrNone = Annotated[str | None, AfterValidator(lambda p: None if p in ("", "none") else p)]
TermCount = Annotated[PositiveInt | Literal["all"], either('a whole number above 0, or "all"')]


class Select(Section):
    method: Axis[Annotated[str, one_of([*METHODS, STRENGTH, *WRAPPERS])]] = ("chi2",)
    """The score that ranks terms, or the wrapper method that searches among them."""
    k: Axis[TermCount] = (10_000, 1_000_000)
    """How many terms to keep, or `all`. Multi-label: for each class, by default 100 and 1,000."""
    per_class: Axis[bool] = (Selection.per_class,)
    """Keep the top k for each class, among the terms that favour it."""
    significance: Axis[Annotated[float, Field(gt=0, le=1)]] = (Selection.significance,)
    """Before the top k, leave out terms whose chi2 has a p-value above this."""
    correction: Axis[Annotated[str, one_of(["none", "bh"])]] = (Selection.correction,)
    """`bh` makes `significance` a false discovery rate, by Benjamini-Hochberg."""
    filter: Axis[Annotated[str, one_of(METHODS)]] = (Selection.filter,)
    """The score that ranks a wrapper's shortlist."""
    shortlist: Axis[Annotated[int, Field(ge=2, le=5000)]] = (Selection.shortlist,)
    """How many terms a wrapper chooses among. If k is as large, it also picks how many to keep."""
    sample: Axis[Annotated[int, Field(ge=10, le=30_000)]] = (Selection.sample,)
    """The maximum number of documents that wrappers and `term_strength` read."""
    related: Axis[Annotated[float, Field(gt=0, le=100)]] = (Selection.related,)
    """For `term_strength`, how many related documents each one has on average."""
    terms: Axis[Annotated[str, one_of(["all", "words", "characters"])]] = (Selection.terms,)
    """Choose among `all` terms, only `characters` (their n-grams), or `words` (all the others)."""

    @pydantic.field_validator("correction")
    @classmethod
    def _needs_significance(cls, names: Axis[str], info: pydantic.ValidationInfo) -> Axis[str]:
        if "bh" in names and info.data.get("significance") == (1,):
            raise ValueError("needs select.significance, such as 0.05")
        return names


class Model(Section):
    kind: Axis[Annotated[str, one_of(KINDS)]] = ("multinomial", "complement")
    """The classifier."""
    blend: Axis[bool] = (False,)
    """Blend the candidates into one. With `[true, false]` each also competes by itself."""
    members: tuple[dict[str, JsonValue], ...] = ()
    """The candidates, as a list of tables. Each gives some axes its own values."""
    weighting: Axis[Annotated[str, one_of(WEIGHTINGS)]] = ("binary",)
    """A term's value in a document: `binary`, `count` or `tfidf`."""
    tf: Axis[Annotated[str, one_of(TF)]] = (IMPLICIT_DEFAULTS["tf"],)
    """In `tfidf`: `raw`, `log` (ln(1 + tf)), `sublinear` (1 + ln tf) or `binary`."""
    idf: Axis[Annotated[str, one_of(IDF)]] = (IMPLICIT_DEFAULTS["idf"],)
    """In `tfidf`: `plain` (ln(N / df)), `smooth` (scikit-learn's) or `none`."""
    unit_length: Axis[bool] = (IMPLICIT_DEFAULTS["unit_length"],)
    """In `tfidf`: scale each document to Euclidean length 1."""
    alpha: Axis[BoundedPositive] = (0.01, 0.1, 0.3, 1.0)
    """Additive smoothing, in Naive Bayes, `nbsvm` and `mixture`."""
    weight_norm: Axis[bool] = (IMPLICIT_DEFAULTS["weight_norm"],)
    """In `complement`: divide each class's weights by the sum of their absolute values."""
    c: Axis[BoundedPositive] = (1.0,)
    """Inverse regularisation strength, in the linear classifiers, `embedding` and `rbf_svm`."""
    interpolation: Axis[Annotated[float, Field(ge=0, le=1)]] = (0.25,)
    """In `nbsvm`: 1 is the SVM alone, and 0 Naive Bayes alone."""
    neighbours: Axis[Annotated[int, Field(ge=1, le=1000)]] = (30,)
    """The number of neighbours that vote, in `knn`."""
    max_depth: Axis[PositiveInt] = (50,)
    """The maximum depth of a `tree`."""
    gamma: Axis[PositiveFloat] = (1.0,)
    """How narrow the kernel of `rbf_svm` is, relative to the documents' variance."""
    components: Axis[Annotated[int, Field(ge=1, le=100)]] = (3,)
    """The number of multinomial components for each class, in `mixture`."""
    encoder: Axis[PathOrNone] = (None,)
    """A sentence encoder, as a folder or a name on Hugging Face. It adds the kind `embedding`."""
    unlabelled: bool = False
    """Learn from the rows without a label too. It adds the kind `semi_supervised`."""
    rules: Axis[PathOrNone] = (None,)
    """The TOML file of rules for the `rules` classifier."""
    overrides: Axis[PathOrNone] = (None,)
    """A TOML file of rules that take precedence over the classifier, or `none`."""
    positive: Axis[str | None] = (None,)
    """The class that `vader` calls positive. Default: `pos` or `positive`."""
    negative: Axis[str | None] = (None,)
    """The class that `vader` calls negative. Default: `neg` or `negative`."""
    neutral: Axis[str | None] = (None,)
    """The class that `vader` calls neutral. Default: `neu` or `neutral`, if there is one."""


class Evaluate(Section):
    folds: Annotated[int, Field(ge=2, le=MAX_FOLDS)] = 5
    """The number of folds, unless `input.fold` or a validation split gives them."""
    repeats: Annotated[int, Field(ge=1, le=20)] = 1
    """How many times to cross-validate, each with different random folds."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """The random seed for folds, the hold-out, samples and solvers."""
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of documents to set aside as the test split, if no column marks one."""
    metric: Annotated[str, one_of(OVERALL)] = "macro_f1"
    """Picks the winner. Default with `decision.costs` or `reject_cost`: `expected_cost`."""
    beta: PositiveFloat = 1
    """The weight of recall relative to precision, in `f_beta` and multi-label thresholds."""
    tails: Annotated[int, Field(ge=1, le=2)] = 2
    """Whether significance tests are one- or two-tailed."""
    group_near_duplicates: bool = False
    """Keep near-duplicates in one fold. It takes another pass over the corpus."""
    learning_curve: bool = False
    """Also score the winner when trained on 1, 2, 4... folds."""
    slices: Annotated[OneOrMany[str], AfterValidator(lambda names: (*dict.fromkeys(names),))] = ()
    """Columns to score the winner by, value by value, and to test for predicting the label."""


class Decision(Section):
    calibrate: bool = True
    """Calibrate probabilities out of fold. If false, the `probability` column is null."""
    costs: dict[str, dict[str, NonNegativeFloat]] = Field(default_factory=dict)
    """Costs by true and then predicted label. Unlisted errors cost 1, correct predictions 0."""
    class_weights: Annotated[
        Literal["equal", "balanced"] | dict[str, PositiveFloat],
        either('"equal", "balanced", or a table of labels and numbers above 0'),
    ] = "equal"
    """Multiplies the cost of a class's mistakes: `equal`, `balanced`, or a table by label."""
    priors: Annotated[
        Literal["learned", "uniform"] | dict[str, PositiveFloat],
        either('"learned", "uniform", or a table of labels and numbers above 0'),
    ] = "learned"
    """The class priors where the model is used: `learned`, `uniform`, or a table by label."""
    reject_cost: NonNegativeFloat | None = None
    """Reject a document if every label's expected cost is higher than this."""
    min_probability: Fraction | None = None
    """Reject a document if its predicted label is less probable than this."""
    target_precision: Fraction | None = None
    """Reject the least confident predictions, so that at least this share of the rest is right."""


class Audit(Section):
    leaks: bool = True
    """Check whether top terms are boilerplate, or confined to a period or group. One more pass."""
    duplicates: bool = True
    """List copies and near-duplicates. One more pass."""
    similarity: Annotated[float, Field(ge=0.5, le=1)] = 0.7
    """The minimum share of word pairs that near-duplicates have in common."""
    suspects: bool = True
    """After evaluation, list likely label errors and the most confused classes. One more pass."""
    term_strength: bool = True
    """Fill the `term_strength` column of `terms`. One more pass."""
    examples: bool = True
    """Quote excerpts of documents in tables and the report. If false, no output has any."""


class Predict(Section):
    top: pydantic.NonNegativeInt = 0
    """List this many of the likeliest classes, in `top_labels` and `top_probabilities`."""
    probabilities: bool = False
    """Add each class's probability, in a column `probability_LABEL`."""
    drift: bool = False
    """Test whether the input has drifted from the model's training data. One more pass."""
    to_label: Annotated[int, Field(ge=0, le=5000)] = 0
    """Write this many uncertain and varied documents to the table `to_label`. One more pass."""


class Retrain(Section):
    window: pydantic.NonNegativeInt = 0
    """Learn from only the last N accepted batches. 0 keeps all."""
    holdout: Fraction = 0.3
    """The share of a batch held out to compare the challenger with the current model."""
    margin: NonNegativeFloat = 0.01
    """How much worse the challenger may be, in the metric's units, and still be promoted."""
    label_tolerance: Fraction = 0.2
    """The share of the predictions expected to be right that a batch's labels may contradict."""
