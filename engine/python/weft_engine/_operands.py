"""What the native module takes, and how a NumPy array becomes that."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from ._errors import invalid
from ._foreign import Array
from ._layout import Layout, have_same_steps
from ._native import Device, Element

_MOST_ELEMENTS = 2**31 - 1


class ValueOperand(NamedTuple):
    element: Element
    value: object


class ArrayOperand(NamedTuple):
    element: Element
    #: It has at least one axis, and its bytes are laid out as the engine's.
    memory: Array
    rank: int
    is_written: bool


class StructureOperand(NamedTuple):
    kind: str
    arrays: list[ArrayOperand]
    numbers: list[float]


Operand: TypeAlias = ValueOperand | ArrayOperand | StructureOperand


class Target(NamedTuple):
    device: Device
    is_procedure: bool


class Recipe(NamedTuple):
    """How to repeat a call. Its positional arguments are numbered first, and then those with keywords."""

    #: For each parameter: its argument, what makes a NumPy array of that unless it is one, and the present operand.
    sources: list[tuple[int, Callable[[object], Array] | None, Operand]]
    over: int | None
    device: int | None


class Loan(NamedTuple):
    operand: ArrayOperand
    is_in_place: bool
    #: Call it after the engine has written the operand.
    give_back: Callable[[], None]


def lend(array: Array, layout: Layout, is_written: bool = False, copies: bool = False) -> Loan:
    """Lends an array whose dtype and last axes are the layout's: in place if it can, and else through a copy."""
    shape = array.shape[: array.ndim - len(layout.axes)]
    is_laid_out = array.dtype == layout.dtype and have_same_steps(array.shape, array.strides, layout.strides_of(shape))
    if is_laid_out and layout.is_viewable and not copies and has_only_elements(array, layout):
        memory = array if shape else array[np.newaxis]
        return Loan(ArrayOperand(layout.element, memory, len(shape), is_written), True, lambda: None)
    if math.prod(shape) > _MOST_ELEMENTS:
        raise invalid(f"the shape {list(shape)} is past the limit of {_MOST_ELEMENTS} elements", "make it smaller")
    memory = np.zeros((*shape, layout.size), np.uint8)
    stored = layout.over(memory, shape)
    layout.store(stored, array)
    operand = ArrayOperand(layout.element, memory, len(shape), is_written)
    return Loan(operand, False, lambda: layout.load(stored, array) if is_written else None)


def has_only_elements(array: Array, layout: Layout) -> bool:
    """Whether each `bool` is 0 or 1, and what looks like padding is not a field that this view leaves out."""
    whole = array.base if isinstance(array.base, np.ndarray) and array.base.dtype.names else array
    if layout.has_padding and whole.dtype != array.dtype:
        return False
    flags = (leaf for leaf in layout.leaves(array) if leaf.dtype == bool)
    return not layout.has_bools or all(leaf.view(np.uint8).max(initial=0) <= 1 for leaf in flags)


def convert(array: Array, layout: Layout) -> Array:
    """The same numbers in the layout's dtype. A float may be rounded, but no number may be out of range."""
    if layout.takes(array.dtype):
        return array
    converted = np.zeros(array.shape, layout.dtype)
    for target, source in zip(layout.leaves(converted), layout.leaves(array), strict=True):
        with np.errstate(all="ignore"):
            target[...] = source
            is_lost = np.isinf(target) & np.isfinite(source) if target.dtype.kind in "fc" else target != source
        if is_lost.any():
            raise invalid(f"{source[is_lost][0]} does not fit `{target.dtype}`", "convert the array first")
    return converted
