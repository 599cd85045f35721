"""Python's objects as the engine's single values."""

import dataclasses
import enum
import itertools
import json
import math
import numbers
import operator
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from ._errors import Error, invalid
from ._foreign import Array, as_ndarray
from ._layout import field_key

# The native module has the same limits.
_MOST_NESTING = 100
MOST_IN_VALUE = 2**18
MOST_IN_ARRAY = 2**24


def _too_deep() -> Error:
    return invalid("the value is nested too deeply", "look for a list that holds itself")


def _check_items(count: int, limit: int) -> None:
    if count > limit:
        advice = "give many numbers as a NumPy array, to something that takes an array"
        raise invalid(f"the value has more than the limit of {limit} items", advice)


def list_as_array(value: object, limit: int) -> Array:
    """`np.asarray`, for at most `limit` items. By itself it never returns from a list that holds itself twice."""
    # NumPy goes no further than the shape that the first items have.
    first: Any = value
    count = 1
    for _ in range(_MOST_NESTING + 1):
        if not isinstance(first, list | tuple | range) or not first:
            _check_items(count, limit)
            return np.asarray(value)
        count *= len(first[: limit + 1] if isinstance(first, range) else first)
        first = first[0]
    raise _too_deep()


def simplify(value: Any, limit: int) -> object:
    """One step towards what the native module reads: numbers, strings, lists and dicts, of at most `limit` items."""
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        _check_items(len(value[: limit + 1]), limit)
        return list(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.bool_ | np.integer):
        return value.item()
    if isinstance(value, numbers.Real):
        return float(value)
    if isinstance(value, numbers.Complex):
        return [value.real, value.imag]
    array: Array | None = np.asarray(value) if isinstance(value, np.generic) else as_ndarray(value)
    if array is None or (array.dtype.kind not in "biufcUTO" and not array.dtype.names):
        raise invalid(
            f"a `{type(value).__name__}` is no value of the kernel language",
            "give a number, a list or an array for a vector or a matrix, or a dict or a record for a struct",
        )
    # An array with no elements still makes a list for each of its rows.
    _check_items(math.prod(itertools.takewhile(bool, array.shape)), limit)
    if not array.dtype.names:
        return array.tolist()
    if array.ndim > 0:
        return list(array)
    fields = {name: array[name] for name in array.dtype.names}
    is_tuple = list(fields) == [field_key(str(position)) for position in range(len(fields))]
    return list(fields.values()) if is_tuple else fields


def as_setting(value: object) -> str:
    """The text that `--set` takes for a value. A string is that text already."""
    return value if isinstance(value, str) else _as_toml(value, 0, itertools.count())


def _as_toml(value: object, depth: int, items: Iterator[int]) -> str:
    def inner(item: object) -> str:
        _check_items(next(items) + 1, MOST_IN_VALUE)
        return _as_toml(item, depth + 1, items)

    if depth > _MOST_NESTING:
        raise _too_deep()
    if isinstance(value, bool | str):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, float):
        return repr(float(value))
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(inner, value)) + "]"
    if isinstance(value, dict):
        entries = (f"{_as_toml(str(name), 0, items)} = {inner(item)}" for name, item in value.items())
        return "{ " + ", ".join(entries) + " }"
    return _as_toml(simplify(value, MOST_IN_VALUE), depth + 1, items)


def as_list(one_or_more: str | Iterable[str]) -> list[str]:
    """A lone string is one item, and not a list of its characters."""
    return [one_or_more] if isinstance(one_or_more, str) else list(one_or_more)


def as_count(value: Any, what: str) -> int:
    """A whole number that is not negative."""
    try:
        count = operator.index(value)
    except TypeError:
        count = -1
    if not 0 <= count < 2**64:
        raise invalid(f"{what} cannot be {value!r}", "give a whole number, 0 or more")
    return count
