"""What `weft.torch.function` and `weft.jax.function` share: sorting a call's arguments into constants and inputs."""

import contextlib
import copy
import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from ._binding import bind
from ._call import ArrayType, Call, Input, Pool
from ._devices import find_device
from ._errors import CallError, invalid
from ._foreign import as_ndarray
from ._kernels import Function, launch_shape
from ._layout import Layout, layout_of
from ._native import Device, Differentiable, Signature
from ._operands import Operand, ValueOperand, convert, lend
from ._scene import Scene
from ._values import MOST_IN_ARRAY, as_list, list_as_array

Source: TypeAlias = Function | Scene
Names: TypeAlias = str | Iterable[str]
Tensor = TypeVar("Tensor")

_MOST_POOLS = 32


class _Matched(NamedTuple):
    name: str
    #: The positional arguments are numbered first, and then those with keywords.
    number: int
    layout: Layout
    is_array: bool


class PureFunction(Generic[Tensor]):
    """A framework's subclass says which arguments are its own arrays, and runs the call."""

    def __init__(self, source: Source, of: Names | None = None, wrt: Names | None = None) -> None:
        self._callee: _FunctionCallee | _SceneCallee
        if isinstance(source, Scene):
            if of is None or wrt is None:
                advice = "`of` lists the expressions to return, and `wrt` the parameters and arrays to take"
                raise invalid("a scene needs `of` and `wrt`", advice)
            self._callee = _SceneCallee(source, as_list(of), as_list(wrt))
        elif not isinstance(source, Function):
            message = f"expected a kernel, a procedure or a scene, found a `{type(source).__name__}`"
            raise invalid(message, "give an attribute of a `weft.Kernels`, or a `weft.Scene`")
        elif of is not None or wrt is not None:
            raise invalid("`of` and `wrt` are for a scene", "a kernel or a procedure takes all its parameters")
        else:
            self._callee = _FunctionCallee(source)
            self.__doc__ = source.__doc__
        self.__name__ = self._callee.name
        # `jax.jit` finds the positions of `static_argnames` here. A name may be one that Python forbids.
        with contextlib.suppress(ValueError):
            named = [inspect.Parameter(it, inspect.Parameter.POSITIONAL_OR_KEYWORD) for it in self._callee.parameters]
            rest = [inspect.Parameter("_", inspect.Parameter.VAR_POSITIONAL)] if not named else []
            options = inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)
            self.__signature__ = inspect.Signature([*named, *rest, options])

    def __repr__(self) -> str:
        return f"<{type(self).__module__}.function {self.__name__}>"

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), self._callee.recipe

    def _as_tensor(self, argument: object) -> Tensor | None:
        """The framework's array that an argument stands for, unless it is a constant."""
        raise NotImplementedError

    def _type_of(self, tensor: Tensor) -> ArrayType:
        raise NotImplementedError

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> tuple[Call, list[Tensor]]:
        """It reads only the types of the inputs, since a tracer has no contents."""
        values = [*args, *kwargs.values()]
        found = {number: it for number, it in enumerate(map(self._as_tensor, values)) if it is not None}
        types = {number: self._type_of(tensor) for number, tensor in found.items()}
        for number, (shape, dtype) in types.items():
            values[number] = np.broadcast_to(np.zeros((), dtype), shape)
        for value in values:
            self._refuse_fields(value)
        stand_ins = dict(zip(kwargs, values[len(args) :], strict=True))
        pool, matched = self._callee.match(values[: len(args)], stand_ins, kwargs)

        constants, inputs, tensors = [], [], []
        for position, (name, number, layout, is_array) in enumerate(matched):
            if number not in found:
                constants.append(_constant(values[number], layout, is_array))
                continue
            if not is_array and (types[number].shape != layout.axes or layout.fields):
                message = f"`{name}` takes one `{layout.element}`, and is given the shape {list(types[number].shape)}"
                raise invalid(message, None if layout.fields else f"give it the shape {list(layout.axes)}")
            inputs.append(Input(position, types[number], layout))
            tensors.append(found[number])
        return Call(self.__name__, pool, constants, inputs), tensors

    def _refuse_fields(self, value: object) -> None:
        for field in value.values() if isinstance(value, Mapping) else ():
            if not isinstance(field, np.ndarray) and self._as_tensor(field) is not None:
                message = "a struct is a constant, so its fields can be neither traced nor given a gradient"
                raise invalid(message, "give them as numbers, or make that field a parameter of its own")
            self._refuse_fields(field)


def _constant(value: object, layout: Layout, is_array: bool) -> Operand:
    """It is a copy, since the backward pass reads it again."""
    array = as_ndarray(value)
    if is_array:
        return lend(
            convert(list_as_array(value, MOST_IN_ARRAY) if array is None else array, layout), layout, copies=True
        ).operand
    return ValueOperand(layout.element, copy.deepcopy(value if array is None else array))


def _structures(signature: Signature) -> list[str]:
    """The grids, meshes and sparse matrices among its parameters."""
    return [f"{it.name}: {it.type_text}" for it in signature.parameters if it.kind in ("spatial", "sparse")]


class _FunctionCallee:
    def __init__(self, function: Function) -> None:
        self.recipe = (function,)
        self.name = function.__name__
        self._library = function._library
        self._signatures = [signature for signature in function._signatures if not _structures(signature)]
        if not self._signatures:
            raise invalid(
                f"a pure function cannot take `{_structures(function._signatures[0])[0]}`",
                f"call `{self.name}` from a scene, and wrap that with `of` and `wrt`",
            )
        lists = {tuple(it.name for it in signature.parameters) for signature in self._signatures}
        self.parameters = list(lists.pop()) if len(lists) == 1 else []
        self._pool = functools.lru_cache(_MOST_POOLS)(self._new_pool)

    def match(
        self, args: list[object], kwargs: dict[str, object], originals: dict[str, object]
    ) -> tuple[Pool, list[_Matched]]:
        binding = bind(self._signatures, self._library.inference, args, kwargs, is_pure=True)
        options = {name: originals[name] for name in binding.options}
        over = launch_shape(options.get("over"))
        device = find_device(self._library.device if options.get("device") is None else options["device"])
        matched = [
            _Matched(
                it.parameter.name, it.number, it.layout, it.array is not None and it.array.ndim > len(it.layout.axes)
            )
            for it in binding.arguments
            if it.layout
        ]
        return self._pool(device, None if over is None else tuple(over)), matched

    def _new_pool(self, device: Device, over: tuple[int, ...] | None) -> Pool:
        library = self._library
        return Pool(lambda: Differentiable.of_function(library.native, self.name, library.fast_math, device, over))


class _SceneCallee:
    def __init__(self, scene: Scene, of: list[str], wrt: list[str]) -> None:
        self.recipe = (scene, of, wrt)
        self.name = scene._path
        self.parameters = wrt
        # Later settings of the scene replace this, and so do not reach the function.
        native = scene._native
        self._pool = functools.cache(lambda device: Pool(lambda: Differentiable.of_scene(native, of, wrt, device)))

    def match(
        self, args: list[object], kwargs: dict[str, object], originals: dict[str, object]
    ) -> tuple[Pool, list[_Matched]]:
        names = [*self.parameters[: len(args)], *kwargs]
        has_device = "device" in kwargs and "device" not in self.parameters
        if len(args) > len(self.parameters) or sorted(names) != sorted(self.parameters + ["device"] * has_device):
            advice = f"it takes, in order: `{'`, `'.join(self.parameters)}`"
            raise invalid("the arguments do not match the scene's `wrt`", advice, CallError)
        pool = self._pool(find_device(originals["device"] if has_device else None))
        with pool.take() as function:
            layouts = map(layout_of, function.input_types())
        values = [*args, *kwargs.values()]
        matched = []
        for name, layout in zip(self.parameters, layouts, strict=True):
            number = names.index(name)
            matched.append(_Matched(name, number, layout, _is_array(name, values[number], layout)))
        return pool, matched


def _is_array(name: str, value: object, layout: Layout) -> bool:
    """Its numbers may be of another type, as when a simulation's array is set."""
    try:
        array = list_as_array(value, MOST_IN_ARRAY)
    except ValueError:
        # A list of unlike things can only be a tuple.
        return False
    rank = array.ndim - len(layout.axes)
    if rank > 0 and not (array.shape[rank:] == layout.axes and layout.takes(array.dtype, converts=True)):
        given = f"the dtype {array.dtype} and the shape {list(array.shape)}"
        raise invalid(f"`{name}` holds `{layout.element}`, and is given {given}")
    return rank > 0
