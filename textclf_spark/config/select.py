"""The [select] section."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt, ValidationInfo, field_validator

from textclf_spark.config.base import Axis, Section, either, one_of
from textclf_spark.selection.filters import STRENGTH, WRAPPERS, Selection
from textclf_spark.selection.term_scores import METHODS


class Select(Section):
    method: Axis[Annotated[str, one_of([*METHODS, STRENGTH, *WRAPPERS])]] = ("chi2",)
    """The score that ranks terms, or the wrapper that searches among them."""
    k: Axis[Annotated[PositiveInt | Literal["all"], either('a whole number above 0, or "all"')]] = (
        10_000,
        1_000_000,
    )
    """How many terms to keep, or `all`. Multi-label: for each class, by default 100 and 1,000."""
    per_class: Axis[bool] = (Selection.per_class,)
    """Keep each class's own top k, among the terms that favour it."""
    significance: Axis[Annotated[float, Field(gt=0, le=1)]] = (Selection.significance,)
    """Before the top k, leave out terms whose chi2 has a p-value above this."""
    correction: Axis[Annotated[str, one_of(["none", "bh"])]] = (Selection.correction,)
    """`bh` makes `significance` a false discovery rate, by Benjamini-Hochberg."""
    filter: Axis[Annotated[str, one_of(METHODS)]] = (Selection.filter,)
    """The score that ranks a wrapper's shortlist."""
    shortlist: Axis[Annotated[int, Field(ge=2, le=5000)]] = (Selection.shortlist,)
    """How many terms a wrapper chooses among. With a k that large, it also picks how many stay."""
    sample: Axis[Annotated[int, Field(ge=10, le=30_000)]] = (Selection.sample,)
    """The most documents that wrappers and `term_strength` read."""
    related: Axis[Annotated[float, Field(gt=0, le=100)]] = (Selection.related,)
    """For `term_strength`, how many related documents each one has on average."""

    @field_validator("correction")
    @classmethod
    def _has_a_level(cls, names: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        if "bh" in names and info.data.get("significance") == (1,):
            raise ValueError("needs select.significance, such as 0.05")
        return names
