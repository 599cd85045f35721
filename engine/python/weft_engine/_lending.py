"""Lends a bound call's arrays to the engine."""

import functools
import itertools
from collections.abc import Callable

import numpy as np

from ._binding import Argument, Binding
from ._errors import invalid
from ._foreign import Array, as_ndarray, note_write
from ._generics import Inference
from ._layout import Layout
from ._native import Pin
from ._operands import Loan, Operand, Recipe, StructureOperand, ValueOperand, has_only_elements, lend
from ._structures import lend_sparse

# Telling exactly whether two strided arrays overlap can take exponential time.
_MOST_OVERLAP_WORK = 1_000_000


class Lending:
    """The operands of one call. Making them changes no argument."""

    def __init__(self, binding: Binding, inference: Inference) -> None:
        self._binding = binding
        self._inference = inference
        self._loans: list[Loan] = []
        arrays = [(argument, argument.array) for argument in binding.arguments if argument.array is not None]
        # The native module pins what it is lent, but not what that is a copy of.
        self._pins = [Pin(array) for _, array in arrays]
        _refuse_unwritable(arrays)
        _refuse_overlaps(arrays)
        self.operands = [self._operand(argument) for argument in binding.arguments]

    def give_back(self) -> None:
        """Call it after the engine has run."""
        for loan in self._loans:
            loan.give_back()
        for argument in self._binding.arguments:
            if argument.parameter.is_mutable:
                note_write(argument.given)

    def recipe(self) -> Recipe | None:
        """How the native module can bind such a call by itself, if it can."""
        are_plain = all(loan.is_in_place and loan.operand.rank > 0 and loan.operand.memory.size for loan in self._loans)
        if not are_plain or not self._binding.is_typical:
            return None
        pairs = zip(self._binding.arguments, self.operands, strict=True)
        sources = [(argument.number, _adapter(argument), operand) for argument, operand in pairs]
        return Recipe(sources, self._binding.options.get("over"), self._binding.options.get("device"))

    def _operand(self, argument: Argument) -> Operand:
        if argument.layout is None:
            assert isinstance(argument.given, StructureOperand)
            return argument.given
        if argument.array is None:
            return ValueOperand(argument.layout.element, argument.given)
        loan = lend(argument.array, argument.layout, argument.parameter.is_mutable)
        self._loans.append(loan)
        if argument.parameter.kind == "sparse":
            return lend_sparse(argument.given, loan, self._inference)
        return loan.operand


def _refuse_unwritable(arrays: list[tuple[Argument, Array]]) -> None:
    for argument, array in arrays:
        name = argument.parameter.name
        if argument.parameter.is_mutable and not array.flags.writeable:
            raise invalid(f"`{name}` is `&mut`, and is given an array that is read-only", "pass a copy")
        if argument.parameter.is_mutable and _may_overlap_itself(array):
            raise invalid(f"`{name}` is `&mut`, and is given an array whose elements overlap in memory", "pass a copy")


def _may_overlap_itself(array: Array) -> bool:
    span = array.itemsize
    for stride, length in sorted(zip(map(abs, array.strides), array.shape, strict=True)):
        if length > 1 and stride < span:
            return array.size > 0
        span += stride * (length - 1)
    return False


def _refuse_overlaps(arrays: list[tuple[Argument, Array]]) -> None:
    for (first, one), (second, other) in itertools.combinations(arrays, 2):
        if (first.parameter.is_mutable or second.parameter.is_mutable) and _overlap(one, other):
            names = f"`{first.parameter.name}` and `{second.parameter.name}`"
            raise invalid(f"the arrays for {names} overlap in memory, and one of them is `&mut`", "pass a copy of one")


def _overlap(one: Array, other: Array) -> bool:
    try:
        return np.shares_memory(one, other, _MOST_OVERLAP_WORK)  # type: ignore[arg-type]
    except np.exceptions.TooHardError:
        return True


def _adapter(argument: Argument) -> Callable[[object], Array] | None:
    layout = argument.layout
    if argument.array is None or layout is None:
        return None
    if type(argument.given) is np.ndarray and not layout.has_bools and not layout.has_padding:
        return None
    return functools.partial(_adapt, layout, argument.parameter.is_mutable)


def _adapt(layout: Layout, is_written: bool, given: object) -> Array:
    """If this raises, the call is bound afresh."""
    array = as_ndarray(given)
    if array is None or ((layout.has_bools or layout.has_padding) and not has_only_elements(array, layout)):
        raise ValueError("the array cannot be lent in place")
    if is_written:
        note_write(given)
    return array
