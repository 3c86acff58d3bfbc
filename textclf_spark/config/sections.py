"""The sections that say what to measure and decide."""

from typing import Annotated, Literal

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveFloat,
)

from textclf_spark.config.base import Section, Share, either, one_of
from textclf_spark.corpus.splits import MOST_FOLDS
from textclf_spark.evaluation.metrics import OVERALL


class Evaluate(Section):
    folds: Annotated[int, Field(ge=2, le=MOST_FOLDS)] = 5
    """The number of folds, unless `input.fold` or a validation split gives them."""
    repeats: Annotated[int, Field(ge=1, le=20)] = 1
    """How many times to cross-validate, each with other random folds."""
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0
    """Decides the folds, the hold-out, and what samples and solvers draw."""
    holdout: Annotated[float, Field(ge=0, lt=1)] = 0
    """The share of documents to set aside as the test split, if no column marks one."""
    metric: Annotated[str, one_of(OVERALL)] = "macro_f1"
    """Picks the winner. Default with `decision.costs` or `reject_cost`: `expected_cost`."""
    beta: PositiveFloat = 1
    """How many times as much recall counts as precision, in `f_beta` and multi-label thresholds."""
    tails: Annotated[int, Field(ge=1, le=2)] = 2
    """Whether significance tests are one- or two-tailed."""
    group_near_duplicates: bool = False
    """Keep near-duplicates in one fold. It takes another pass over the corpus."""
    learning_curve: bool = False
    """Also score the winner when trained on 1, 2, 4... folds."""


class Decision(Section):
    calibrate: bool = True
    """Fit probabilities out of fold. If false, the `probability` column is null."""
    costs: dict[str, dict[str, NonNegativeFloat]] = Field(default_factory=dict)
    """Costs by true and then predicted label. Unlisted mistakes cost 1, and right answers 0."""
    class_weights: Annotated[
        Literal["equal", "balanced"] | dict[str, PositiveFloat],
        either('"equal", "balanced", or a table of labels and numbers above 0'),
    ] = "equal"
    """Multiplies the cost of a class's mistakes: `equal`, `balanced`, or a table by label."""
    priors: Annotated[
        Literal["learned", "uniform"] | dict[str, PositiveFloat],
        either('"learned", "uniform", or a table of labels and numbers above 0'),
    ] = "learned"
    """The classes' shares where the model is used: `learned`, `uniform`, or a table by label."""
    reject_cost: NonNegativeFloat | None = None
    """Reject a document if every answer's expected cost is higher than this."""
    min_probability: Share | None = None
    """Reject a document if its answer is less probable than this."""
    target_precision: Share | None = None
    """Reject the least sure documents, so that at least this share of answers is right."""
