"""One call of a pure function: its constants are fixed, and its inputs are the arrays of PyTorch or JAX."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ._errors import invalid
from ._foreign import Array
from ._layout import DType, Layout, Shape, layout_of, to_ndarray
from ._native import Differentiable, Element, Memory
from ._operands import Operand, ValueOperand, convert, lend


class ArrayType(NamedTuple):
    shape: Shape
    dtype: DType


class Input(NamedTuple):
    #: Among all the arguments.
    position: int
    #: As the framework has it, with the element's axes.
    type: ArrayType
    layout: Layout


@dataclass
class Pool:
    """Copies of one of the engine's functions, as many as threads have used at once. Each keeps its compiled code."""

    make: Callable[[], Differentiable]
    idle: list[Differentiable] = field(default_factory=list)

    @contextlib.contextmanager
    def take(self) -> Iterator[Differentiable]:
        try:
            function = self.idle.pop()
        except IndexError:
            function = None
        function = function or self.make()
        try:
            yield function
        finally:
            self.idle.append(function)


class Call:
    """It may run many times, on new inputs of the same types."""

    def __init__(self, name: str, pool: Pool, constants: Sequence[Operand], inputs: Sequence[Input]) -> None:
        self.name = name
        self.input_types = [it.type for it in inputs]
        self._pool = pool
        self._constants = constants
        self._inputs = inputs
        # The layout and the shape of each output, once a run or the compiler has told them.
        self._outputs: list[tuple[Layout, Shape]] | None = None

    def __repr__(self) -> str:
        return self.name

    def output_types(self) -> list[ArrayType]:
        """It runs nothing."""
        return [ArrayType(shape + layout.axes, layout.dtype) for layout, shape in self._known_outputs()]

    def evaluate(self, inputs: Sequence[Array]) -> list[Array]:
        with self._pool.take() as function:
            outputs = function.call(self._arguments(inputs))
        if self._outputs is None:
            self._outputs = [self._output(number, it.element, it.shape) for number, it in enumerate(outputs)]
        return [_contiguous(output) for output in outputs]

    def vjp(self, inputs: Sequence[Array], wrt: Sequence[int], seeds: Mapping[int, Array]) -> list[Array]:
        """The derivatives by the inputs at `wrt`. `seeds` go by the outputs' numbers, and the other outputs get 0."""
        operands = [
            _operand(seeds[number], layout) if number in seeds else None
            for number, (layout, _) in enumerate(self._known_outputs())
            if layout.dtype.kind in "fc"
        ]
        chosen = [self._inputs[index] for index in wrt]
        with self._pool.take() as function:
            derivatives = function.vjp(self._arguments(inputs), [it.position for it in chosen], operands)
        return [_as_dtype(_contiguous(found), it.type.dtype) for found, it in zip(derivatives, chosen, strict=True)]

    def _arguments(self, inputs: Sequence[Array]) -> list[Operand]:
        arguments = list(self._constants)
        for (position, _, layout), array in zip(self._inputs, inputs, strict=True):
            is_value = array.ndim == len(layout.axes)
            arguments.insert(position, ValueOperand(layout.element, array) if is_value else _operand(array, layout))
        return arguments

    def _known_outputs(self) -> list[tuple[Layout, Shape]]:
        if self._outputs is None:
            unknown = [
                (position, layout.element, shape[: len(shape) - len(layout.axes)])
                for position, (shape, _), layout in self._inputs
            ]
            with self._pool.take() as function:
                types = function.output_types(self._constants, unknown)
            self._outputs = [self._output(number, *each) for number, each in enumerate(types)]
        return self._outputs

    def _output(self, number: int, element: Element, shape: list[int] | None) -> tuple[Layout, Shape]:
        layout = layout_of(element)
        if layout.dtype.names is not None:
            message = f"output {number} of `{self.name}` holds `{element}`, and PyTorch and JAX have no records"
            raise invalid(message, "keep each field in an array of its own")
        if shape is None:
            raise invalid(
                f"the shape of output {number} of `{self.name}` is known only once it has run, which is too late for "
                "`jit`, `scan` and `vmap`",
                "if it follows from a number, pass one of Python's, and name that in `static_argnums`",
            )
        return layout, tuple(shape)


def _operand(array: Array, layout: Layout) -> Operand:
    return lend(convert(array, layout), layout).operand


def _contiguous(memory: Memory) -> Array:
    return np.asarray(to_ndarray(memory), order="C")


def _as_dtype(derivative: Array, dtype: DType) -> Array:
    """An input may have been converted to its parameter's type."""
    return (derivative if dtype.kind == "c" else derivative.real).astype(dtype, copy=False)
