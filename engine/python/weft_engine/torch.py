"""Kernels, procedures and scenes as differentiable functions of PyTorch tensors."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from ._call import ArrayType
from ._errors import invalid
from ._operations import Evaluation, Operation
from ._pure import Names, PureFunction, Source

__all__ = ["function"]

_NAMES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64 complex128"
_DTYPES = {getattr(torch, name): np.dtype(name) for name in _NAMES.split()}


def function(
    f: Source, *, of: Names | None = None, wrt: Names | None = None
) -> Callable[..., tuple[torch.Tensor, ...]]:
    """Wraps a kernel or a procedure as a pure function of tensors, which autograd can differentiate.

    It takes every parameter, and returns a tuple: the final value of each `&mut` parameter, and then a procedure's
    results. For a scene, it takes the parameters and arrays in `wrt`, and returns the expressions in `of`.
    """
    return _Function(f, of, wrt)


class _Function(PureFunction[torch.Tensor]):
    def __call__(self, /, *args: object, **kwargs: object) -> tuple[torch.Tensor, ...]:
        # `torch.compile` would otherwise trace this package's own NumPy code.
        run = torch.compiler.disable(self._run) if torch.compiler.is_compiling() else self._run
        results: tuple[torch.Tensor, ...] = run(args, kwargs)
        return results

    def _run(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[torch.Tensor, ...]:
        call, tensors = self._bind(args, kwargs)
        return _apply(Evaluation(call), tensors)

    def _as_tensor(self, argument: object) -> torch.Tensor | None:
        """A list that holds a tensor becomes one, so that the gradient reaches it."""
        if not isinstance(argument, list | tuple):
            return argument if isinstance(argument, torch.Tensor) else None
        items = [self._as_tensor(item) for item in argument]
        first = next((item for item in items if item is not None), None)
        if first is None:
            return None
        dtype = first.dtype if _has_floats(first) else None
        pairs = zip(items, argument, strict=True)
        parts = [torch.tensor(given, dtype=dtype, device=first.device) if it is None else it for it, given in pairs]
        return torch.stack(parts)

    def _type_of(self, tensor: torch.Tensor) -> ArrayType:
        if tensor.layout != torch.strided:
            raise invalid(f"a tensor must be dense, and this is `{tensor.layout}`", "call its `to_dense()`")
        if tensor.dtype not in _DTYPES:
            raise invalid(f"kernels have no type for `{tensor.dtype}`", "convert it with `float()`")
        return ArrayType(tuple(tensor.shape), _DTYPES[tensor.dtype])


def _apply(operation: Operation, operands: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
    results: tuple[torch.Tensor, ...] = Weft.apply(operation, *operands)
    return results


def _has_floats(tensor: torch.Tensor) -> bool:
    return bool(tensor.is_floating_point() or tensor.is_complex())


class Weft(torch.autograd.Function):
    """Any operation. Its derivatives are operations too, so that autograd asks them for theirs and is refused.

    `once_differentiable` would not do: if no seed needs a gradient, it lets a second derivative be zero.
    """

    @staticmethod
    def forward(operation: Operation, *operands: torch.Tensor) -> tuple[torch.Tensor, ...]:
        results = operation.run([operand.numpy(force=True) for operand in operands])
        device = next((operand.device for operand in operands if not operand.is_cpu), "cpu")
        return tuple(torch.from_numpy(result).to(device) for result in results)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[torch.Tensor, ...]) -> None:
        ctx.operation, *operands = inputs
        ctx.input_count = len(ctx.operation.call.input_types)
        ctx.operand_shapes = [operand.shape for operand in operands]
        ctx.float_results = [index for index, result in enumerate(output) if _has_floats(result)]
        ctx.result_shapes = [result.shape for result in output]
        ctx.save_for_backward(*operands[: ctx.input_count])
        ctx.save_for_forward(*operands[: ctx.input_count])
        ctx.mark_non_differentiable(*(result for result in output if not _has_floats(result)))
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, *seeds: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        wrt = [index for index, is_needed in enumerate(ctx.needs_input_grad[1:]) if is_needed]
        given = {index: seed for index in ctx.float_results if (seed := seeds[index]) is not None}
        derivatives: list[torch.Tensor | None] = [None] * len(ctx.operand_shapes)
        if given:
            product = ctx.operation.derivative(wrt, list(given)).transposed()
            for index, result in zip(wrt, _apply(product, [*ctx.saved_tensors, *given.values()]), strict=True):
                derivatives[index] = result.sum_to_size(ctx.operand_shapes[index])
        return None, *derivatives

    @staticmethod
    def jvp(ctx: Any, _: None, *tangents: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        given = {index: it for index, it in enumerate(tangents) if it is not None and _has_floats(it)}
        product = ctx.operation.derivative(list(given), ctx.float_results)
        derivatives: list[torch.Tensor | None] = [None] * len(ctx.result_shapes)
        for index, result in zip(product.gives, _apply(product, [*ctx.saved_tensors, *given.values()]), strict=True):
            derivatives[index] = result.expand(ctx.result_shapes[index])
        return tuple(derivatives)

    @staticmethod
    def vmap(
        info: object, in_dims: tuple[int | None, ...], operation: Operation, *operands: torch.Tensor
    ) -> tuple[tuple[torch.Tensor, ...], int]:
        pairs = zip(operands, in_dims[1:], strict=True)
        leading = [operand.unsqueeze(0) if axis is None else operand.movedim(axis, 0) for operand, axis in pairs]
        return _apply(operation.batched(), leading), 0
