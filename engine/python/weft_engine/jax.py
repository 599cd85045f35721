"""Kernels, procedures and scenes as differentiable functions of JAX arrays.

One primitive runs any operation. With concrete arrays it calls the engine at once, so errors arrive as they are and a
shape may depend on the data. In compiled code it is a callback.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from ._call import ArrayType
from ._errors import invalid
from ._foreign import Array
from ._layout import DType
from ._operations import Evaluation, Operation, Product
from ._pure import Names, PureFunction, Source

__all__ = ["function"]


def function(f: Source, *, of: Names | None = None, wrt: Names | None = None) -> Callable[..., tuple[jax.Array, ...]]:
    """Wraps a kernel or a procedure as a pure function of JAX arrays, which works under `jit`, `vmap` and `grad`.

    It takes every parameter, and returns a tuple: the final value of each `&mut` parameter, and then a procedure's
    results. For a scene, it takes the parameters and arrays in `wrt`, and returns the expressions in `of`.
    """
    return _Function(f, of, wrt)


class _Function(PureFunction[jax.Array]):
    def __call__(self, /, *args: object, **kwargs: object) -> tuple[jax.Array, ...]:
        call, arrays = self._bind(args, kwargs)
        return tuple(_weft.bind(*arrays, operation=Evaluation(call)))

    def _as_tensor(self, argument: object) -> jax.Array | None:
        """NumPy's arrays of numbers convert as they do anywhere in JAX. `jit` turns a list into one of tracers."""
        is_numpy = isinstance(argument, np.ndarray) and argument.dtype.kind in "biufc"
        leaves = jax.tree.leaves(argument) if isinstance(argument, list | tuple) else []
        if is_numpy or any(isinstance(leaf, jax.Array) for leaf in leaves):
            return jnp.array(argument)
        return argument if isinstance(argument, jax.Array) else None

    def _type_of(self, tensor: jax.Array) -> ArrayType:
        if not isinstance(tensor.dtype, np.dtype) or tensor.dtype.kind not in "biufc":
            raise invalid(f"kernels have no type for `{tensor.dtype}`", "convert it with `astype`")
        return ArrayType(tensor.shape, tensor.dtype)


def _narrowed(result: Array, dtype: DType) -> Array:
    """Without `jax_enable_x64`, JAX holds no 64-bit number."""
    narrow = result.astype(dtype, copy=False)
    if dtype.kind in "iu" and narrow is not result and not np.array_equal(narrow, result):
        raise invalid(f"a result does not fit in `{dtype}`", 'call `jax.config.update("jax_enable_x64", True)`')
    return narrow


def _run(*operands: jax.Array, operation: Operation) -> list[jax.Array]:
    results = operation.run([np.asarray(operand, jax.typeof(operand).dtype) for operand in operands])
    return [jax.device_put(_narrowed(result, jax.dtypes.canonicalize_dtype(result.dtype))) for result in results]


def _result_types(*operands: Any, operation: Operation) -> list[jax.core.ShapedArray]:
    types = operation.result_types([operand.shape for operand in operands])
    return [jax.core.ShapedArray(shape, jax.dtypes.canonicalize_dtype(dtype)) for shape, dtype in types]


def _call_back(*operands: jax.Array, operation: Operation) -> Any:
    types = _result_types(*operands, operation=operation)

    def run(*arrays: jax.Array) -> list[Array]:
        results = operation.run([np.asarray(array) for array in arrays])
        return [_narrowed(result, expected.dtype) for result, expected in zip(results, types, strict=True)]

    return jax.pure_callback(run, types, *operands)


def _batch(
    operands: Sequence[jax.Array], axes: Sequence[int | None], *, operation: Operation
) -> tuple[list[jax.Array], list[int]]:
    pairs = zip(operands, axes, strict=True)
    leading = [jnp.expand_dims(it, 0) if axis is None else jnp.moveaxis(it, axis, 0) for it, axis in pairs]
    results = _weft.bind(*leading, operation=operation.batched())
    return results, [0] * len(results)


def _has_floats(array: jax.Array) -> bool:
    return bool(jnp.issubdtype(jax.typeof(array).dtype, jnp.inexact))


def _jvp(operands: Sequence[jax.Array], tangents: Sequence[Any], *, operation: Operation) -> tuple[Any, list[Any]]:
    results = _weft.bind(*operands, operation=operation)
    wrt = [index for index, it in enumerate(tangents) if not isinstance(it, ad.Zero) and _has_floats(it)]
    of = [index for index, result in enumerate(results) if _has_floats(result)]
    derivatives = [ad.Zero(jax.typeof(result).to_tangent_aval()) for result in results]
    if wrt and of:
        inputs = operands[: len(operation.call.input_types)]
        products = _weft.bind(*inputs, *(tangents[index] for index in wrt), operation=operation.derivative(wrt, of))
        for index, product in zip(of, products, strict=True):
            derivatives[index] = jnp.broadcast_to(product, results[index].shape)
    return results, derivatives


def _transpose(seeds: Sequence[Any], *operands: Any, operation: Operation) -> list[jax.Array | None]:
    wrt = [index for index, operand in enumerate(operands) if ad.is_undefined_primal(operand)]
    of = [index for index, seed in enumerate(seeds) if not isinstance(seed, ad.Zero)]
    if not isinstance(operation, Product):
        raise invalid(f"`{operation.call.name}` is not known to be linear", "use `jax.vjp` to transpose it")
    derivatives: list[jax.Array | None] = [None] * len(operands)
    if of:
        inputs = operands[: len(operation.call.input_types)]
        # The engine transposes a complex number as a pair of reals, which differs from JAX's way by conjugates.
        conjugates = [jnp.conj(seeds[index]) for index in of]
        products = _weft.bind(*inputs, *conjugates, operation=operation.derivative(wrt, of).transposed())
        for index, product in zip(wrt, products, strict=True):
            shared = tuple(axis for axis in range(operation.batch_axes) if operands[index].aval.shape[axis] == 1)
            derivatives[index] = jnp.conj(jnp.sum(product, shared, keepdims=True))
    return derivatives


_weft = Primitive("weft")
_weft.multiple_results = True
_weft.def_impl(_run)
_weft.def_abstract_eval(_result_types)
mlir.register_lowering(_weft, mlir.lower_fun(_call_back, multiple_results=True))
batching.primitive_batchers[_weft] = _batch
ad.primitive_jvps[_weft] = _jvp
ad.primitive_transposes[_weft] = _transpose
