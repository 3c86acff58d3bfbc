"""The base class, field types and validators that the sections of the settings share."""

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

from textclf_spark.errors import InputError, file_error, is_near, listed, nearest
from textclf_spark.storage.location import Location

if sys.version_info >= (3, 11):
    from tomllib import loads
else:
    from tomli import loads

parse_toml = loads
T = TypeVar("T")


class Section(BaseModel):
    """An immutable table of settings, which refuses unknown names."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
    )
    _keeps_empty_string: ClassVar[tuple[str, ...]] = ()

    @field_validator("*", mode="before")
    @classmethod
    def _empty_to_none(cls, value: Any, info: ValidationInfo) -> Any:
        """Treat "" as unset for an optional setting, since TOML has no null."""
        name = str(info.field_name)
        optional = cls.model_fields[name].default is None and name not in cls._keeps_empty_string
        return None if optional and isinstance(value, str) and not value else value


def _as_list(value: Any) -> Any:
    """Convert one value, a sequence or a NumPy array to a list, and paths to strings."""
    is_sequence = isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) == 1
    values = value if is_sequence else [value]
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in values]


OneOrMany = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
# Like OneOrMany, but never empty. In [features], [select] and [model] it is an axis of the grid.
Axis = Annotated[tuple[T, ...], BeforeValidator(_as_list), Field(min_length=1)]
Fraction = Annotated[float, Field(gt=0, lt=1)]


def one_of(registry: Collection[str]) -> AfterValidator:
    """Accept the names in `registry`, so that a new entry there is a valid setting."""

    def check(name: str) -> str:
        if name not in registry:
            closest = nearest(name, registry)
            guess = f' Did you mean "{closest}"?' if is_near(name, closest) else ""
            raise ValueError(f"is unknown.{guess} The choices are {listed(registry, most=99)}")
        return name

    return AfterValidator(check)


def either(expected: str) -> WrapValidator:
    """Give a union type one error message, in place of one for each of its members."""

    def check(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError(f"must be {expected}") from None

    return WrapValidator(check)


def read_toml(location: Location) -> dict[str, Any]:
    try:
        return parse_toml(location.read_bytes().decode("utf-8-sig"))
    except OSError as error:
        raise file_error(f"Cannot read {location}", error) from error
    except ValueError as error:
        hint = ". Put text with a backslash in 'single quotes'." if "'\\'" in str(error) else ""
        raise InputError(f"{location} is not valid TOML in UTF-8: {error}{hint}") from error
