"""How NumPy sees the engine's elements.

An element's vectors and matrices are the last axes of a NumPy array, and its structs are records. The engine keeps a
matrix's columns end to end. Strides can show that as `[row][col]`, but not within a record, which then needs a copy.
"""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ._errors import Error, invalid
from ._foreign import Array
from ._native import Element, Memory

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

SCALARS: dict[str, DType] = {
    "bool": np.dtype(bool),
    **{f"{letter}{bits}": np.dtype(f"{letter}{bits // 8}") for letter in "iu" for bits in (8, 16, 32, 64)},
    **{f"f{bits}": np.dtype(f"f{bits // 8}") for bits in (16, 32, 64)},
}

# No element type is deeper or has more scalars.
_MOST_DEPTH = 64
_MOST_FIELDS = 65_536


@dataclass(frozen=True, eq=False)
class Layout:
    element: Element
    size: int
    dtype: DType
    #: The lengths of the axes that the element adds, and their strides in the engine's memory.
    axes: Shape
    strides: Shape
    fields: dict[str, "Layout"]
    #: Whether a NumPy array can lie over the engine's memory.
    is_viewable: bool
    has_bools: bool
    has_padding: bool

    def strides_of(self, shape: Sequence[int]) -> Shape:
        """Those of an array of this shape in the engine's memory, with the element's."""
        return _row_major(shape, self.size) + self.strides

    def over(self, buffer: Any, shape: Sequence[int]) -> Array:
        """The engine's memory as an array. Unless it `is_viewable`, only `stored_leaves` reads that rightly."""
        return np.ndarray((*shape, *self.axes), self.dtype, buffer, strides=self.strides_of(shape))

    def leaves(self, array: Array) -> Iterator[Array]:
        """The arrays of numbers that make up a NumPy array of these elements."""
        if self.dtype.names is None:
            yield array
        for name, field in self.fields.items():
            yield from field.leaves(array[name])

    def stored_leaves(self, array: Array) -> Iterator[Array]:
        """The same, for what `over` gives."""
        if self.dtype.names is None:
            yield array
        for name, field in self.fields.items():
            part = array[name]
            if not field.is_row_major():
                part = as_strided(part, strides=part.strides[: -len(field.axes)] + field.strides)
            yield from field.stored_leaves(part)

    def store(self, stored: Array, array: Array) -> None:
        """Copies a NumPy array to what `over` gives."""
        for target, source in zip(self.stored_leaves(stored), self.leaves(array), strict=True):
            # NumPy takes any byte but 0 for true, and copies it as it is.
            target[...] = source.view(np.uint8) if source.dtype == bool else source

    def load(self, stored: Array, array: Array) -> None:
        """Copies the other way."""
        for source, target in zip(self.stored_leaves(stored), self.leaves(array), strict=True):
            target[...] = source

    def is_row_major(self) -> bool:
        return have_same_steps(self.axes, self.strides, _row_major(self.axes, self.dtype.itemsize))

    def takes(self, dtype: DType, converts: bool = False) -> bool:
        """Whether the dtype holds the same, in any byte order and with its fields anywhere. With `converts`, numbers of
        other types do too."""
        if self.dtype.names is None:
            is_convertible = converts and dtype.kind in ("biufc" if self.dtype.kind == "c" else "biuf")
            return is_convertible or (dtype.kind, dtype.itemsize) == (self.dtype.kind, self.dtype.itemsize)
        return (
            dtype.names is not None
            and set(dtype.names) == set(self.fields)
            and all(
                dtype[name].shape == field.axes and field.takes(dtype[name].base, converts)
                for name, field in self.fields.items()
            )
        )


@functools.lru_cache(maxsize=1024)
def layout_of(element: Element) -> Layout:
    if str(element) == "String":
        raise Error("error: a `String` is not held as numbers", "string_use")
    item = element.item
    fields = {field_key(name): layout_of(field) for name, _, field in item.fields}
    if item.scalar is None:
        formats = [(field.dtype, field.axes) for field in fields.values()]
        offsets = [offset for _, offset, _ in item.fields]
        dtype = np.dtype({"names": list(fields), "formats": formats, "offsets": offsets, "itemsize": item.size})
    else:
        dtype = SCALARS[item.scalar]
        dtype = dtype if dtype.itemsize == item.size else np.dtype(f"c{item.size}")
    is_full = item.scalar is not None or sum(field.size for field in fields.values()) == item.size
    return Layout(
        element,
        element.size,
        dtype,
        axes=tuple(length for length, _ in element.axes),
        strides=tuple(stride for _, stride in element.axes),
        fields=fields,
        is_viewable=all(field.is_viewable and field.is_row_major() for field in fields.values()),
        has_bools=dtype.kind == "b" or any(field.has_bools for field in fields.values()),
        has_padding=not is_full or any(field.has_padding for field in fields.values()),
    )


def check_records(dtype: DType) -> None:
    """Refuses records that no element type can match, before anything recurses over their fields."""
    level = [dtype]
    for _ in range(_MOST_DEPTH + 1):
        fields = (record[name].base for record in level for name in record.names or ())
        level = list(itertools.islice(fields, _MOST_FIELDS + 1))
        if len(level) > _MOST_FIELDS:
            raise invalid(f"the records have more than the limit of {_MOST_FIELDS} fields", "give a simpler dtype")
        if not level:
            return
    raise invalid(f"the records are nested deeper than the limit of {_MOST_DEPTH}", "give a simpler dtype")


def field_key(name: str) -> str:
    """A tuple's fields have the names that NumPy gives to those without one."""
    return f"f{name}" if name.isdigit() else name


def _row_major(shape: Sequence[int], size: int) -> Shape:
    return tuple(size * math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def have_same_steps(shape: Shape, strides: Shape, others: Shape) -> bool:
    """Whether two lists of strides agree, along the axes that have a second item."""
    return all(length <= 1 or one == other for length, one, other in zip(shape, strides, others, strict=True))


def to_ndarray(memory: Memory) -> Array:
    """It lies over that memory if it can."""
    layout = layout_of(memory.element)
    stored = layout.over(memory, memory.shape)
    if layout.is_viewable:
        return stored
    array = np.zeros(stored.shape, layout.dtype)
    layout.load(stored, array)
    return array


def from_memory(memory: Memory) -> object:
    """What the caller gets for an array or a value of the engine's. A single number is one of Python's."""
    array = to_ndarray(memory)
    if array.ndim > 0:
        return array
    return array.item() if array.dtype.names is None else array[()]


def from_strings(strings: list[str], shape: list[int]) -> object:
    return np.array(strings, str).reshape(shape) if shape else strings[0]
