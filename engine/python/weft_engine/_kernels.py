"""Kernels and procedures on the caller's own arrays."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from . import _native
from ._binding import Binding, bind
from ._devices import DeviceLike, find_device
from ._errors import Error, UnknownAttributeError, UnknownKeyError, invalid, recast
from ._generics import Inference
from ._layout import DType, layout_of
from ._lending import Lending
from ._operands import Target
from ._values import as_count

_MOST_AXES = 4


@dataclass
class Library:
    """Parsed kernels with their settings. It is pickled as its text."""

    name: str
    text: str
    device: DeviceLike
    fast_math: bool
    native: _native.Kernels = field(init=False)
    inference: Inference = field(init=False)

    def __post_init__(self) -> None:
        self.native = _native.Kernels.parse(self.name, self.text)
        self.inference = Inference(self.native)

    def __reduce__(self) -> tuple[object, ...]:
        return Library, (self.name, self.text, self.device, self.fast_math)


class Function(_native.Function):
    """A kernel or a procedure, with all its overloads. Call it with an argument for each parameter.

    `device=` says where it runs, and for a kernel `over=` gives the launch another shape than its first array's. A
    procedure returns its result, or a tuple of several.
    """

    __module__ = "weft_engine"

    def __new__(cls, library: Library, name: str) -> Self:
        return super().__new__(cls, library.native, name, library.fast_math)

    def __init__(self, library: Library, name: str) -> None:
        self._library = library
        self._signatures = library.native.signatures_of(name)
        self.__name__ = name
        self.__doc__ = "\n\n".join(f"{it.text}\n\n{it.docs}".strip() for it in self._signatures)

    def __repr__(self) -> str:
        return f"<weft.Function {' | '.join(signature.text for signature in self._signatures)}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Function, (self._library, self.__name__)

    def _bind(self, args: tuple[object, ...], kwargs: dict[str, object]) -> Binding:
        return bind(self._signatures, self._library.inference, args, kwargs)

    def _bind_and_call(self, args: tuple[object, ...], kwargs: dict[str, object] | None) -> object:
        """`__call__` comes here unless it has seen such a call before."""
        kwargs = kwargs or {}
        binding = self._bind(args, kwargs)
        options = {name: kwargs[name] for name in binding.options}
        over = launch_shape(options.get("over"))
        device = self._library.device if options.get("device") is None else options["device"]
        target = Target(find_device(device), binding.signature.is_procedure)
        lending = Lending(binding, self._library.inference)
        results = self._run(target, lending.operands, over)
        lending.give_back()
        if recipe := lending.recipe():
            self._add_shortcut(args, kwargs, target, recipe)
        return results


def launch_shape(over: object) -> list[int] | None:
    if over is None:
        return None
    is_list = isinstance(over, Iterable) and not isinstance(over, str) and getattr(over, "ndim", 1) > 0
    lengths: Any = over if is_list else [over]
    shape = [as_count(length, "a length of `over`") for length in itertools.islice(lengths, _MOST_AXES + 1)]
    if len(shape) > _MOST_AXES:
        raise invalid(f"`over` has more than {_MOST_AXES} axes", "give a shape, such as `x.shape`")
    return shape


class Kernels:
    """Kernels and procedures, from their text. Each is an attribute, and compiles at its first call.

    A kernel hides a method of the same name. Brackets take any name, such as `kernels["fill::<Quat>"]`.

    `name` stands for the text's path, in messages and for `mod`. `device` is where calls run unless they say otherwise,
    and `fast_math` lets them fuse and reorder float operations.
    """

    __module__ = "weft_engine"

    def __init__(
        self, text: str, /, *, name: str = "<kernels>", device: DeviceLike = "cpu", fast_math: bool = False
    ) -> None:
        if not isinstance(text, str):
            raise invalid(f"kernels are text, and this is a `{type(text).__name__}`", "`Kernels.load` reads a file")
        if re.fullmatch(r"[^\n{};]*\.rs", text):
            raise invalid("kernels are text, and this is the name of a file", f"read it with `Kernels.load({text!r})`")
        self.__setstate__(Library(name, text, device, fast_math))

    @classmethod
    def load(cls, path: str | os.PathLike[str], /, *, device: DeviceLike = "cpu", fast_math: bool = False) -> Self:
        """Reads a kernel file, and those that it names with `mod`."""
        return cls(_native.Kernels.read(path), name=os.fspath(path), device=device, fast_math=fast_math)

    def dtype(self, element: str, /) -> DType:
        """The dtype of an element type such as `"Grain"` or `"Vec3"`, for `np.zeros` and the like."""
        layout = layout_of(self.__library.native.element(element))
        return np.dtype((layout.dtype, layout.axes))

    def __getitem__(self, name: str) -> Function:
        if name not in self.__functions:
            try:
                self.__functions[name] = Function(self.__library, name)
            except Error as error:
                raise recast(error, UnknownKeyError) from None
        return self.__functions[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("__", "_Kernels__")):
            raise AttributeError(name)
        member = self.__dict__[name] = _member(self, name)
        return member

    def __iter__(self) -> Iterator[str]:
        """The names of the kernels and procedures."""
        return iter(self.__names)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *(name.partition("::")[0] for name in self)})

    def __repr__(self) -> str:
        return f"<weft.Kernels {', '.join(self)}>"

    def __getstate__(self) -> Library:
        return self.__library

    def __setstate__(self, library: Library) -> None:
        self.__library = library
        self.__names = list(dict.fromkeys(library.native.names()))
        self.__functions: dict[str, Function] = {}
        for name in {name.partition("::")[0] for name in self.__names}:
            if hasattr(type(self), name) and not name.startswith("_"):
                self.__dict__[name] = _member(self, name)


class _Module:
    """The kernels of one `mod`, as attributes."""

    def __init__(self, kernels: Kernels, path: str) -> None:
        self.__kernels = kernels
        self.__path = path

    def __getattr__(self, name: str) -> "Function | _Module":
        if name.startswith(("__", "_Module__")):
            raise AttributeError(name)
        member = self.__dict__[name] = _member(self.__kernels, f"{self.__path}::{name}")
        return member


def _member(kernels: Kernels, path: str) -> Function | _Module:
    try:
        return kernels[path]
    except Error as error:
        if any(name.startswith(f"{path}::") for name in kernels):
            return _Module(kernels, path)
        raise recast(error, UnknownAttributeError) from None
