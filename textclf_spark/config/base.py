"""What every section of the settings shares."""

import os
import sys
from collections.abc import Collection
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    field_validator,
)

from textclf_spark.errors import InputError, listed, nearest
from textclf_spark.storage.location import Location

if sys.version_info >= (3, 11):
    from tomllib import loads
else:
    from tomli import loads

parse_toml = loads
T = TypeVar("T")


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
    _empty_is_a_value: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _unset(cls, value: Any, info: ValidationInfo) -> Any:
        """TOML has no null, so the empty text takes back a setting that is optional."""
        name = str(info.field_name)
        optional = cls.model_fields[name].default is None and name not in cls._empty_is_a_value
        return None if optional and isinstance(value, str) and not value else value


def _as_list(value: Any) -> Any:
    """In Python, an axis is as often a range or a NumPy array, and a file a Path."""
    several = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    values = value if several else [value]
    return [os.fspath(own) if isinstance(own, os.PathLike) else own for own in values]


# One value or a list of them.
Several = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
# The same, but never empty. In the grid's sections, a list is an axis.
Axis = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1)]
Share = Annotated[float, Field(gt=0, lt=1)]


def one_of(registry: Collection[str]) -> AfterValidator:
    """Accept the names in `registry`, so that a new entry there is a valid setting."""

    def check(name: str) -> str:
        if name not in registry:
            raise ValueError(
                f'is unknown. Did you mean "{nearest(name, registry)}"? '
                f"The choices are {listed(registry, most=99)}"
            )
        return name

    return AfterValidator(check)


def either(expected: str) -> WrapValidator:
    """One message for a setting of several types, in place of one for each type."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"must be {expected}") from None

    return WrapValidator(check)


def read_toml(place: Location) -> dict[str, Any]:
    try:
        return parse_toml(place.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {place}: {error}") from error
    except ValueError as error:
        hint = ". Put text with a backslash in 'single quotes'." if "'\\'" in str(error) else ""
        raise InputError(f"{place} is not valid TOML in UTF-8: {error}{hint}") from error
