"""A pure call and the products of its Jacobian, as operations on NumPy arrays.

The derivative, the transpose and the batch of an operation are operations too. So PyTorch and JAX each need only one
primitive, which runs any of them.

An operation's first operands are its call's inputs. In a batch, every operand has `batch_axes` leading axes, which
broadcast: an operand that the items share has the length 1 there.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from ._call import ArrayType, Call
from ._errors import invalid
from ._foreign import Array
from ._layout import DType, Shape

Arrays: TypeAlias = Sequence[Array]

# Forward mode takes one reverse pass for each float of the outputs.
MOST_FORWARD_FLOATS = 4096


@dataclass(frozen=True)
class _Batchable:
    call: Call
    batch_axes: int = field(default=0, kw_only=True)

    def batched(self) -> Self:
        """The same over one more leading axis."""
        return replace(self, batch_axes=self.batch_axes + 1)

    def item_types(self) -> list[ArrayType]:
        """The types of the results for one item of the batch."""
        raise NotImplementedError

    def result_types(self, shapes: Sequence[Shape]) -> list[ArrayType]:
        """For operands of these shapes."""
        batch = self.batch_shape(shapes)
        return [ArrayType(batch + shape, dtype) for shape, dtype in self.item_types()]

    def batch_shape(self, shapes: Sequence[Shape]) -> Shape:
        return np.broadcast_shapes((1,) * self.batch_axes, *(shape[: self.batch_axes] for shape in shapes))

    def zeros_for(self, operands: Arrays) -> list[Array]:
        return [np.zeros(shape, dtype) for shape, dtype in self.result_types([it.shape for it in operands])]


def _item(arrays: Arrays, index: Shape) -> list[Array]:
    """What one item of a batch takes of each array."""

    def place(array: Array) -> Shape:
        return tuple(0 if length == 1 else i for i, length in zip(index, array.shape, strict=False))

    return [np.asarray(array[place(array)]) for array in arrays]


@dataclass(frozen=True)
class Evaluation(_Batchable):
    """Gives the call's outputs."""

    def item_types(self) -> list[ArrayType]:
        return self.call.output_types()

    def run(self, operands: Arrays) -> list[Array]:
        if not self.batch_axes:
            return self.call.evaluate(operands)
        batch = self.batch_shape([operand.shape for operand in operands])
        results = self.zeros_for(operands)
        for index in np.ndindex(batch):
            for result, output in zip(results, self.call.evaluate(_item(operands, index)), strict=True):
                result[index] = output
        return results

    def derivative(self, wrt: Sequence[int], of: Sequence[int]) -> "Product":
        """What maps tangents of the operands at `wrt` to those of the results at `of`."""
        return Product(self.call, takes=tuple(wrt), gives=tuple(of), is_reverse=False, batch_axes=self.batch_axes)


@dataclass(frozen=True)
class Product(_Batchable):
    """Multiplies vectors, which are the operands after the inputs, by the call's Jacobian or by its transpose.

    Forwards, it `takes` a tangent for some inputs and `gives` one for some outputs. In reverse, it takes a seed for
    some outputs and gives a derivative for some inputs.
    """

    takes: tuple[int, ...]
    gives: tuple[int, ...]
    is_reverse: bool

    def item_types(self) -> list[ArrayType]:
        types = self.call.input_types if self.is_reverse else self.call.output_types()
        return [types[index] for index in self.gives]

    def transposed(self) -> "Product":
        return replace(self, takes=self.gives, gives=self.takes, is_reverse=not self.is_reverse)

    def derivative(self, wrt: Sequence[int], of: Sequence[int]) -> "Product":
        """It is linear in the vectors, so by those it is its own derivative."""
        first_vector = len(self.call.input_types)
        if any(index < first_vector for index in wrt):
            raise invalid(
                f"`{self.call.name}` has no second derivative",
                "to differentiate a force, compute it with `gradient` inside a kernel, and return it",
            )
        takes = tuple(self.takes[index - first_vector] for index in wrt)
        return replace(self, takes=takes, gives=tuple(self.gives[index] for index in of))

    def run(self, operands: Arrays) -> list[Array]:
        first_vector = len(self.call.input_types)
        inputs, vectors = operands[:first_vector], operands[first_vector:]
        if not self.is_reverse:
            return self._run_forwards(inputs, vectors)
        if not self.batch_axes:
            return self._pull_back(inputs, vectors)
        results = self.zeros_for(operands)
        for index in np.ndindex(self.batch_shape([operand.shape for operand in operands])):
            derivatives = self._pull_back(_item(inputs, index), _item(vectors, index))
            for result, derivative in zip(results, derivatives, strict=True):
                result[index] = derivative
        return results

    def _pull_back(self, inputs: Arrays, seeds: Arrays) -> list[Array]:
        return self.call.vjp(inputs, self.gives, dict(zip(self.takes, seeds, strict=True)))

    def _run_forwards(self, inputs: Arrays, tangents: Arrays) -> list[Array]:
        """The engine has only reverse mode, so this takes the Jacobian row by row."""
        types = self.item_types()
        floats = sum(math.prod(shape) * len(_units(dtype)) for shape, dtype in types)
        if floats > MOST_FORWARD_FLOATS:
            raise invalid(
                f"forward mode allows {MOST_FORWARD_FLOATS} floats of output, and `{self.call.name}` has {floats}",
                "use reverse mode, or reduce the outputs in a procedure",
            )
        results = self.zeros_for([*inputs, *tangents])
        # The items that share their inputs share the rows too, as all do in `jacfwd`.
        distinct = self.batch_shape([it.shape for it in inputs])
        for index in np.ndindex(distinct):
            point = _item(inputs, index)
            directions = [_group(tangent, index, distinct) for tangent in tangents]
            for output, (shape, dtype), result in zip(self.gives, types, results, strict=True):
                group = _group(result, index, distinct)
                for position in np.ndindex(shape):
                    for unit in _units(dtype):
                        seed = np.zeros(shape, dtype)
                        seed[position] = unit
                        row = self.call.vjp(point, self.takes, {output: seed})
                        group[(..., *position)] += unit * sum(map(_inner, directions, row))
        return results


def _group(array: Array, index: Shape, distinct: Shape) -> Array:
    """A view of the items whose inputs are those at `index` among the `distinct` ones."""
    lengths = zip(index, distinct, array.shape, strict=False)
    return array[(*(slice(None) if 1 in (count, length) else slice(i, i + 1) for i, count, length in lengths), ...)]


def _units(dtype: DType) -> tuple[complex, ...]:
    return (1, 1j) if dtype.kind == "c" else (1,)


def _inner(directions: Array, row: Array) -> Array:
    """The inner product of each direction with the row, where a complex number is two reals."""
    return np.tensordot(directions, row.conj(), row.ndim).real


Operation: TypeAlias = Evaluation | Product
