"""Declarative parameter types, validated by pydantic and reported as `ParameterError`."""

import functools
import operator
from typing import Annotated, Any, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError

from graphscore.errors import ParameterError, format_unknown_name
from graphscore.limits import MAX_DIMENSION


def _coerce_integer(value: Any) -> object:
    """Reject booleans, and convert NumPy integers to `int`."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return operator.index(value) if hasattr(type(value), "denominator") else value


Integer = Annotated[int, BeforeValidator(_coerce_integer)]
Count = Annotated[Integer, Field(ge=1, lt=2**62)]
Seed = Annotated[Integer, Field(ge=0, lt=2**63)]
Dimension = Annotated[Integer, Field(ge=1, le=MAX_DIMENSION)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Fraction = Annotated[float, Field(ge=0, le=1)]


class Parameters(BaseModel):
    """An immutable, validated set of parameters, documented by the docstrings of its fields."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise ParameterError(
                _format_validation_error(error, self._get_error_subject(), type(self))
            ) from None

    @classmethod
    def _get_error_subject(cls) -> str:
        return getattr(cls, "name", "")


def validate_parameter(name: str, value: Any, annotation: Any) -> Any:
    """Validate the parameter `name` against `annotation`, and return the coerced `value`."""
    choices = get_args(annotation)
    if choices and all(isinstance(choice, str) for choice in choices) and value not in choices:
        raise ParameterError(format_unknown_name(name, value, choices))
    try:
        return _get_type_adapter(annotation).validate_python(value)
    except ValidationError as error:
        raise ParameterError(_format_validation_error(error, name, None)) from None


@functools.lru_cache(maxsize=256)
def _get_type_adapter(annotation: Any) -> TypeAdapter:
    return TypeAdapter(annotation)


def _format_validation_error(
    error: ValidationError, subject: str, model: type[BaseModel] | None
) -> str:
    # A misspelled field name usually causes the other errors, so it is reported first.
    detail = min(error.errors(), key=lambda item: item["type"] != "extra_forbidden")
    field = str(detail["loc"][0]) if detail["loc"] and model else ""
    if detail["type"] == "extra_forbidden" and model:
        return format_unknown_name(f"{subject} parameter".strip(), field, model.model_fields)
    cause = detail.get("ctx", {}).get("error")
    if isinstance(cause, ParameterError):
        return str(cause)
    location = f"{subject} {field}".strip()
    if detail["type"] == "missing":
        return f"{location} is required"
    reason = str(cause) if cause else detail["msg"].removeprefix("Input ")
    if model and not field:
        return f"{subject}: {reason}" if subject else reason
    separator = " " if reason.startswith("should") else ": "
    return f"{location}{separator}{reason}, got {detail['input']!r}"
