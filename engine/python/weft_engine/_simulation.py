"""A scene's simulation, to step and to steer."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np

from . import _native
from ._errors import Error, UnknownKeyError, invalid, recast
from ._foreign import Array, as_ndarray
from ._layout import Shape, layout_of, to_ndarray
from ._operands import ArrayOperand, ValueOperand, convert, lend
from ._picture import Picture
from ._values import MOST_IN_ARRAY, as_count, list_as_array


class Simulation:
    """Arrays and parameters, and the entries that step them. `Scene.build` makes one.

    `simulation[name]` gives a copy of an array, or a parameter's value, and assigning to it sets either. A name is
    `"entity.array"`, or bare if only one entity has such an array. Threads that share a simulation take turns.
    """

    __module__ = "weft_engine"
    # Otherwise `simulation.dt = 0.5` would succeed, and leave the parameter as it was.
    __slots__ = ("__weakref__", "_device", "_native", "_scene")

    def __init__(self, native: _native.Simulation, scene: _native.Scene, device: _native.Device) -> None:
        self._native = native
        self._scene = scene
        self._device = device

    @property
    def device(self) -> _native.Device:
        """Where it runs."""
        return self._device

    @property
    def steps(self) -> int:
        """The number of steps finished."""
        return self._native.steps()

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters."""
        return self._native.names()[0]

    @property
    def arrays(self) -> list[str]:
        """The names of the arrays, as `"entity.array"`."""
        return self._native.names()[1]

    def setup(self) -> None:
        """Runs the scene's `[[setup]]`, unless that has been done."""
        self._native.setup()

    def step(self, count: int = 1) -> int:
        """Runs steps, after the setup if that is still to do. It returns how many: fewer only if `until` came true."""
        return self._native.step(as_count(count, "the number of steps"))

    def finish(self) -> None:
        """Runs the scene's `[[finish]]`."""
        self._native.finish()

    def eval(self, expression: str) -> Any:
        """The present value of an expression: a number, or a NumPy array."""
        return self._native.eval(expression)

    def __getitem__(self, name: str) -> Any:
        try:
            return self._native.get(name)
        except Error as error:
            raise _as_key_error(error) from None

    def __setitem__(self, name: str, value: object) -> None:
        """Each keeps its shape, and one element fills an array. Numbers convert if they fit. Text is an expression."""
        full_name, element, shape = self._describe(name)
        if full_name is None:
            self._check_parameter(name, value, element, tuple(shape))
            self._native.set_parameter(name, value)
        elif isinstance(value, str) and str(element) != "String":
            self._native.set_to_expression(full_name, value)
        else:
            self._native.set_contents(full_name, _contents(full_name, value, element, tuple(shape)), False)

    def replace(self, name: str, array: object) -> None:
        """Gives an array new contents of any shape. Arrays that were declared `like` it do not follow."""
        _, element, _ = self._describe(name)
        self._native.set_contents(name, _contents(name, array, element, None), True)

    def __contains__(self, name: str) -> bool:
        parameters, arrays = self._native.names()
        return name in parameters or any(name in (array, array.partition(".")[2]) for array in arrays)

    def __iter__(self) -> Iterator[str]:
        parameters, arrays = self._native.names()
        return iter(parameters + arrays)

    def keys(self) -> list[str]:
        """The names of the parameters and the arrays, so that `dict(simulation)` copies them all."""
        return list(self)

    @contextlib.contextmanager
    def view(self, name: str) -> Iterator[Array]:
        """Lends an array itself, writable, for a `with` block. The simulation cannot step meanwhile.

        After the block the array is read-only. If it is still referred to at the next step, it keeps its memory and
        its contents, and the simulation goes on with a copy.
        """
        self._describe(name)
        full_name, memory = self._native.open_view(name)
        loan = None
        try:
            loan = _Loan(memory)
            yield loan.array
        finally:
            self._native.close_view(full_name, loan is not None and loan.end())

    def save_checkpoint(self, path: str | os.PathLike[str]) -> None:
        """Saves the state in a file, which `resume` and `weft run --resume` take."""
        self._native.save_checkpoint(path)

    def resume(self, path: str | os.PathLike[str]) -> None:
        """Goes on from a checkpoint's file."""
        self._native.resume(path)

    def checkpoint(self) -> bytes:
        """The bytes that `save_checkpoint` would write."""
        return self._native.checkpoint()

    def restore(self, checkpoint: bytes) -> None:
        """Goes on from what `checkpoint` gave."""
        self._native.restore(checkpoint)

    def picture(self, name: str | None = None) -> Picture:
        """Draws the output of that file name as it is now, or an expression, or else the scene's first picture."""
        png = _native.draw(self._native, self._scene, name)
        if png is None:
            raise invalid("the scene has nothing to draw", "name an expression, or give it an `[[output]]` with layers")
        return Picture(png)

    def _repr_png_(self) -> bytes | None:
        return _native.draw(self._native, self._scene, None)

    def __repr__(self) -> str:
        return f"<weft.Simulation on {self._device.name}>"

    def __reduce__(self) -> NoReturn:
        raise invalid(
            "a simulation cannot be copied or pickled", "build another, and `restore` this one's `checkpoint()`"
        )

    def _check_parameter(self, name: str, value: object, element: _native.Element, shape: Shape) -> None:
        """The engine would give a weakly typed parameter any other type, and only the next step would object."""
        if element.item.scalar not in ("i64", "f64") or layout_of(element).dtype.kind == "c":
            return
        wanted = shape + layout_of(element).axes
        given = _as_array(self.eval(value) if isinstance(value, str) else value)
        if given is None or given.dtype.kind not in "biufc":
            return
        if given.shape != wanted or given.dtype.kind in "bc":
            holds = f"real numbers in the shape {list(wanted)}" if wanted else "one real number"
            raise invalid(
                f"the parameter `{name}` holds {holds}, and is given the dtype {given.dtype} and the shape "
                f"{list(given.shape)}",
                "to change its type, `set` it in the scene and build again",
            )

    def _describe(self, name: str) -> tuple[str | None, _native.Element, list[int]]:
        try:
            return self._native.describe(name)
        except Error as error:
            raise _as_key_error(error) from None


def _as_key_error(error: Error) -> Error:
    # A mistake in a name points at it, and no other error of a lookup points anywhere.
    return error if error.file is None else recast(error, UnknownKeyError)


class _Loan:
    """The NumPy array of one view."""

    def __init__(self, memory: _native.Memory) -> None:
        self._memory = memory
        # NumPy makes this the base of every slice of `array`, so its references count those.
        self._base = to_ndarray(memory)
        self.array = self._base.view()
        self._references = self._count_references()

    def end(self) -> bool:
        """Says whether slices of the array are left, through which the simulation's memory could still be written."""
        layout = layout_of(self._memory.element)
        if not layout.is_viewable:
            layout.store(layout.over(self._memory, self._memory.shape), self._base)
        self._memory.seal()
        self._base.flags.writeable = self.array.flags.writeable = False
        return layout.is_viewable and self._count_references() > self._references

    def _count_references(self) -> int:
        return sys.getrefcount(self._base)


def _as_array(value: object) -> Array | None:
    """There is none for a ragged list."""
    array = np.asarray(value) if isinstance(value, np.generic) else as_ndarray(value)
    if array is None:
        with contextlib.suppress(ValueError):
            array = list_as_array(value, MOST_IN_ARRAY)
    return array


def _contents(name: str, value: object, element: _native.Element, shape: Shape | None) -> ArrayOperand | ValueOperand:
    """With no `shape`, any will do."""
    array = _as_array(value)
    if array is None or array.dtype.kind in "OUT" or str(element) == "String":
        return ValueOperand(element, value)
    layout = layout_of(element)
    if isinstance(value, list | tuple) and layout.fields:
        return ValueOperand(element, value)
    if shape is not None and array.shape in ((), layout.axes):
        array = np.broadcast_to(array, shape + layout.axes)
    rank = max(array.ndim - len(layout.axes), 1)
    wanted = (array.shape[:rank] if shape is None else shape) + layout.axes
    if array.ndim <= len(layout.axes) or array.shape != wanted or not layout.takes(array.dtype, converts=True):
        raise invalid(
            f"`{name}` holds `{element}`, with the dtype {layout.dtype} and the shape {list(wanted)}, and is given the "
            f"dtype {array.dtype} and the shape {list(array.shape)}",
            "`replace` gives it another length" if shape is not None and array.shape != wanted else None,
        )
    return lend(convert(array, layout), layout).operand
