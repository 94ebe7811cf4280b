"""Names an argument of the wrong type, which the binding would report in its own terms."""

from __future__ import annotations

import functools
import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")

# By a parameter's annotation: the types that it takes, and the words for them.
_KINDS: dict[str, tuple[type, str]] = {
    "str": (str, "a str"),
    "int": (numbers.Integral, "an int"),
    "float": (numbers.Real, "a number of seconds"),
    "Mapping[str, str]": (Mapping, "a dict"),
}


def check_types(
    function: Callable[..., object], args: tuple[object, ...], kwargs: Mapping[str, object]
) -> None:
    """It is slow, so it is for a call that has already raised TypeError."""
    signature = inspect.signature(function)
    try:
        given = signature.bind(*args, **kwargs).arguments
    except TypeError:
        return
    for name, value in given.items():
        annotation = str(signature.parameters[name].annotation)
        kind, words = _KINDS.get(annotation.removesuffix(" | None"), (object, ""))
        if value is None and annotation.endswith(" | None"):
            continue
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be {words}, not {type(value).__name__}") from None
        if kind is Mapping and isinstance(value, Mapping):
            check_texts(f"the names and values of {name}", [*value, *value.values()])


def check_texts(what: str, values: list[T]) -> None:
    for value in values:
        if not isinstance(value, str):
            raise TypeError(f"{what} must be str, not {type(value).__name__}") from None


def naming_wrong_types(function: Callable[P, T]) -> Callable[P, T]:
    @functools.wraps(function)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return function(*args, **kwargs)
        except TypeError:
            check_types(function, args, kwargs)
            raise

    return checked
