"""Matches a call's arguments with the parameters of a kernel or a procedure, and chooses among overloads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ._errors import CallError, Error, invalid, recast
from ._foreign import Array, as_ndarray
from ._generics import Inference, element_text, generic_names
from ._layout import Layout, check_records, layout_of
from ._native import Parameter, Signature
from ._operands import StructureOperand
from ._structures import compressed_rows, lend_spatial, values_of
from ._values import MOST_IN_VALUE, list_as_array

# What an argument costs an overload, from the best match to the worst.
_EXACT, _SAME_KIND, _GENERIC, _CONVERTED = 0, 10, 20, 40

# The types that numbers without one of their own prefer.
_DEFAULT_DTYPES = {"i": np.dtype(np.int32), "f": np.dtype(np.float32), "c": np.dtype(np.complex64)}


@dataclass
class Argument:
    parameter: Parameter
    #: The positional arguments are numbered first, and then those with keywords.
    number: int
    #: For a sparse matrix, its compressed rows. For a grid or a mesh, its operand.
    given: object
    #: Of its elements. A grid or a mesh has none.
    layout: Layout | None = None
    #: Its memory, unless it is passed by value. For a sparse matrix, the values.
    array: Array | None = None
    cost: int = _EXACT
    #: Whether any other value of the same Python type would get the same layout and cost.
    is_typical: bool = True


@dataclass
class Binding:
    signature: Signature
    #: In the order of the parameters.
    arguments: list[Argument]
    #: The numbers of `over=` and `device=`.
    options: dict[str, int]
    #: Whether any call with the same Python types, dtypes and later axes would be bound in the same way.
    is_typical: bool


def bind(
    signatures: Sequence[Signature],
    inference: Inference,
    args: Sequence[object],
    kwargs: Mapping[str, object],
    is_pure: bool = False,
) -> Binding:
    """Reads the arguments, and changes none. A pure function takes a `&mut` of a single value by value."""
    values = [*args, *kwargs.values()]
    fitting: list[Binding] = []
    refusals: list[Error] = []
    depends_on_values = False
    for signature in signatures:
        try:
            numbers, options = number_arguments(signature, len(args), list(kwargs))
            arguments = [Argument(it, n, values[n]) for it, n in zip(signature.parameters, numbers, strict=True)]
            _Matcher(signature, inference, arguments, is_overloaded=len(signatures) > 1, is_pure=is_pure).match()
            fitting.append(Binding(signature, arguments, options, all(it.is_typical for it in arguments)))
        except Error as error:
            refusals.append(error)
            depends_on_values |= isinstance(error, _ValueError)
    if not fitting:
        raise _refusal(signatures, refusals)
    best = _best(fitting)
    best.is_typical = all(it.is_typical for it in fitting) and not depends_on_values
    return best


def number_arguments(signature: Signature, positional: int, keywords: list[str]) -> tuple[list[int], dict[str, int]]:
    """The number of each parameter's argument, and of each option. A parameter named as an option comes first."""
    names = [parameter.name for parameter in signature.parameters]

    def mistake(message: str) -> Error:
        return invalid(f"`{signature.name}` {message}", f"it is `{signature.text}`", CallError)

    if positional > len(names):
        raise mistake(f"takes {len(names)} argument{'' if len(names) == 1 else 's'}, and is given {positional}")
    named = {keyword: positional + position for position, keyword in enumerate(keywords)}
    numbers = [*range(positional), *(named.pop(name, -1) for name in names[positional:])]
    for keyword in named:
        if keyword != "device" and (keyword != "over" or signature.is_procedure):
            raise mistake(f"is given `{keyword}` twice" if keyword in names else f"has no parameter `{keyword}`")
    if -1 in numbers:
        raise mistake(f"needs an argument for `{names[numbers.index(-1)]}`")
    return numbers, named


def _refusal(signatures: Sequence[Signature], refusals: list[Error]) -> Error:
    of_class = CallError if all(isinstance(error, CallError) for error in refusals) else Error
    if len(refusals) == 1:
        return recast(refusals[0], of_class)
    reasons = (str(error).partition("\n")[0].removeprefix("error: ") for error in refusals)
    notes = "".join(f"\n  = note: `{it.text}`: {reason}" for it, reason in zip(signatures, reasons, strict=True))
    return invalid(f"the arguments fit no `{signatures[0].name}`{notes}", None, of_class)


def _best(fitting: list[Binding]) -> Binding:
    def cost(binding: Binding) -> int:
        return sum(argument.cost for argument in binding.arguments)

    def types(binding: Binding) -> object:
        return tuple((it.number, it.layout and it.layout.element, it.array is None) for it in binding.arguments)

    lowest = min(map(cost, fitting))
    tied = [binding for binding in fitting if cost(binding) == lowest]
    if len(set(map(types, tied))) > 1:
        notes = "".join(f"\n  = note: one is `{binding.signature.text}`" for binding in tied)
        name = tied[0].signature.name
        raise invalid(f"the arguments fit several `{name}` equally well{notes}", "give them different names")
    # The compiler chooses among those that get the same types, so it must be lent all that any of them writes.
    return max(tied, key=lambda binding: sum(argument.parameter.is_mutable for argument in binding.arguments))


class _ValueError(Error):
    """A value does not fit, though another of its Python type might."""


@dataclass
class _Matcher:
    """Gives each argument of one overload its layout."""

    signature: Signature
    inference: Inference
    arguments: list[Argument]
    is_overloaded: bool
    is_pure: bool

    def match(self) -> None:
        # Arrays settle the generic types that values then take.
        for argument in sorted(self.arguments, key=lambda it: not self._takes_memory(it)):
            try:
                self._match(argument)
            except Error as error:
                note = f"for the parameter `{argument.parameter.name}` of `{self.signature.text}`"
                raise recast(error, Error if self._takes_memory(argument) else _ValueError, note) from None

    def _takes_memory(self, argument: Argument) -> bool:
        parameter = argument.parameter
        is_written = parameter.is_mutable and not self.is_pure
        if parameter.kind == "any" and not is_written:
            array = as_ndarray(argument.given)
            return array is not None and array.ndim > 0 and not isinstance(argument.given, np.generic)
        return parameter.kind != "value" or is_written

    def _match(self, argument: Argument) -> None:
        parameter = argument.parameter
        if parameter.kind in ("spatial", "sparse") and self.signature.is_procedure:
            raise invalid("only a kernel takes a grid, a mesh or a sparse matrix", "call the procedure from a scene")
        if parameter.kind == "spatial":
            operand: StructureOperand = lend_spatial(argument.given, self.inference)
            argument.given = operand
        elif parameter.kind == "sparse":
            argument.given = compressed_rows(argument.given, parameter.is_mutable)
            argument.array = values_of(argument.given)
            argument.layout = self.inference.layout(argument.array.dtype, argument.array.shape[1:])
        elif self._takes_memory(argument):
            self._match_array(argument)
        else:
            self._match_value(argument)

    def _match_array(self, argument: Argument) -> None:
        parameter = argument.parameter
        array = as_ndarray(argument.given)
        if array is None:
            advice = "give a NumPy array, or anything else with the buffer protocol or DLPack"
            raise invalid(
                f"`{parameter.name}` takes an array, and is given a `{type(argument.given).__name__}`", advice
            )
        check_records(array.dtype)
        rank = parameter.rank
        if parameter.kind == "value":
            # A single value that is written is an array of one element, with or without an axis for that.
            axes = layout_of(parameter.element).axes if parameter.element else ()
            array = array[np.newaxis] if array.shape in (axes, ()) else array
            rank = 1
            argument.is_typical = False
        if parameter.element:
            layout = layout_of(parameter.element)
        else:
            layout = self._infer(parameter, array, array.ndim if rank is None else rank)
            argument.cost = _GENERIC + len(layout.axes) + (3 if rank is None else 0)
        own_rank = array.ndim - len(layout.axes)
        is_shaped = array.shape[max(own_rank, 0) :] == layout.axes and rank in (None, own_rank)
        is_shaped &= own_rank > 0 or parameter.kind == "any"
        is_shaped &= parameter.kind != "value" or array.shape[0] == 1
        if not is_shaped or not layout.takes(array.dtype):
            leading = ["1"] if parameter.kind == "value" else ["..."] if rank is None else ["*"] * rank
            shape = ", ".join([*leading, *map(str, layout.axes)])
            raise invalid(
                f"`{parameter.name}` takes an array of `{layout.element}`, which has the dtype {layout.dtype} and the "
                f"shape [{shape}], and is given the dtype {array.dtype} and the shape {list(array.shape)}"
            )
        argument.layout = layout
        argument.array = array

    def _match_value(self, argument: Argument) -> None:
        parameter, given = argument.parameter, argument.given
        is_scalar = isinstance(given, int | float | complex | np.number | np.bool_)
        alike = (it for it in self._arrays() if element_text(it.parameter) == parameter.type_text)
        settled = layout_of(parameter.element) if parameter.element else next((it.layout for it in alike), None)
        if settled is None:
            numbers = self._with_default_dtype(parameter, given)
            settled = self._infer(parameter, numbers, 0)
            argument.is_typical = is_scalar and (not isinstance(given, int) or -(2**31) <= given < 2**31)
        elif self.is_overloaded:
            argument.is_typical = is_scalar
        settled.element.check(given)
        argument.layout = settled
        if self.is_overloaded:
            argument.cost = _value_cost(given, settled) if parameter.element else _GENERIC

    def _arrays(self) -> list[Argument]:
        return [it for it in self.arguments if it.array is not None and it.parameter.kind == "array"]

    def _infer(self, parameter: Parameter, array: Array, rank: int) -> Layout:
        written = element_text(parameter)
        return self.inference.layout(array.dtype, array.shape[rank:], written, generic_names(self.signature))

    def _with_default_dtype(self, parameter: Parameter, given: object) -> Array:
        """Python's numbers are like unsuffixed literals: `i32` or `f32`, unless something else settles their type."""
        numbers, is_typed = _as_numbers(given)
        if is_typed or numbers.dtype.kind not in _DEFAULT_DTYPES:
            return numbers
        mentioned = set(re.findall(r"\w+", parameter.type_text)) & set(generic_names(self.signature))
        others = (it.parameter.type_text for it in self.arguments if it.array is not None)
        is_settled = any(mentioned.intersection(re.findall(r"\w+", text)) for text in others)
        with np.errstate(all="ignore"):
            narrow = numbers.astype(_DEFAULT_DTYPES[numbers.dtype.kind])
        if numbers.dtype.kind == "i":
            return narrow if np.array_equal(narrow, numbers) else numbers
        # A procedure's float converts to the type that it meets, so it can keep its digits.
        return numbers if is_settled or self.signature.is_procedure else narrow


def _as_numbers(given: object) -> tuple[Array, bool]:
    """A value as an array, and whether it came with a dtype."""
    array = np.asarray(given) if isinstance(given, np.generic) else as_ndarray(given)
    try:
        return (list_as_array(given, MOST_IN_VALUE), False) if array is None else (array, True)
    except ValueError:
        return np.empty((), object), False


def _value_cost(given: object, layout: Layout) -> int:
    numbers, is_typed = _as_numbers(given)
    preferred = numbers.dtype if is_typed else _DEFAULT_DTYPES.get(numbers.dtype.kind, numbers.dtype)
    if layout.takes(preferred):
        return _EXACT
    kinds = {preferred.kind, layout.dtype.kind}
    return _SAME_KIND if not is_typed and (len(kinds) == 1 or kinds == {"i", "u"}) else _CONVERTED
