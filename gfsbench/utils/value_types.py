"""Pydantic types for the values in YAML files and on the command line."""

import math
from numbers import Real
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from gfsbench.errors import InputError, resolve_name

T = TypeVar("T")
ModelT = TypeVar("ModelT", bound=BaseModel)


def _reject_bool(value: T) -> T:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Integer = Annotated[int, BeforeValidator(_reject_bool)]
Number = Annotated[float, BeforeValidator(_reject_bool), Field(allow_inf_nan=False)]
Count = Annotated[Integer, Field(ge=1)]
UnitInterval = Annotated[Number, Field(ge=0, le=1)]


def make_name_validator(kind: str, *names: str) -> BeforeValidator:
    """Return a validator that resolves a value to one of `names`. `kind` labels it in errors."""
    return BeforeValidator(lambda value: resolve_name(kind, str(value), names))


def make_choice_type(kind: str, *names: str) -> Any:
    """Return a string type whose values are resolved to one of `names`."""
    return Annotated[str, make_name_validator(kind, *names)]


def validate_positive_number(key: str, value: Any) -> float:
    """Return the argument `key` as a float, or raise an `InputError`. Text is not converted."""
    if isinstance(value, Real) and not isinstance(value, bool) and 0 < float(value) < math.inf:
        return float(value)
    raise InputError(
        f"{key} must be a finite number greater than 0, got {value!r}",
        code="invalid_value",
        details={"key": key, "value": value},
    )


def validate_model(model_type: type[ModelT], content: Any, context: Any = None) -> ModelT:
    """Return `content` as an instance of `model_type`, or raise an `InputError`."""
    try:
        return model_type.model_validate(content, context=context)
    except ValidationError as error:
        raise convert_validation_error(error) from error


def convert_validation_error(error: ValidationError) -> InputError:
    """Return the first error in `error` as an `InputError`, located at its key."""
    first_error = error.errors()[0]
    cause = first_error.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        converted = cause
    elif first_error["type"] == "missing" or first_error["input"] is None:
        converted = InputError("a value is required", code="missing_value")
    else:
        constraint = first_error["msg"].removeprefix("Value error, ").replace("Input", "the value")
        value = " ".join(str(first_error["input"]).splitlines())[:60]
        converted = InputError(
            f"{constraint}, got {value!r}", code="invalid_value", details={"value": value}
        )
    converted.prefix_location(": ".join(key for key in first_error["loc"] if isinstance(key, str)))
    return converted
