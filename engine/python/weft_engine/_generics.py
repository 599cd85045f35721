"""The element type that a dtype and some last axes stand for, where a parameter is generic."""

import itertools
import re
from collections.abc import Iterator

from ._errors import Error, invalid
from ._layout import SCALARS, DType, Layout, Shape, field_key, layout_of
from ._native import Kernels, Parameter, Signature

_SCALAR_NAMES = {(dtype.kind, dtype.itemsize): name for name, dtype in SCALARS.items()}
_COMPLEX_NAMES = {("c", 8): "Complex<f32>", ("c", 16): "Complex<f64>"}
_MOST_GUESSES = 500


def generic_names(signature: Signature) -> tuple[str, ...]:
    return tuple(re.findall(r"[<,]\s*(?:const\s+)?(\w+)", signature.text.partition("(")[0]))


def element_text(parameter: Parameter) -> str:
    """The type of a value, or of an array's elements, as it is written."""
    text = re.sub(r"^&\s*(mut\b)?\s*", "", parameter.type_text)
    inner = re.fullmatch(r"Array\d?\s*<(.*)>", text, re.DOTALL)
    return inner[1].strip() if inner else text


class Inference:
    """Tries types until the compiler finds one that has the array's dtype and axes."""

    def __init__(self, kernels: Kernels) -> None:
        self._kernels = kernels
        self._found: dict[object, Layout] = {}

    def layout(self, dtype: DType, axes: Shape, written: str = "", generics: tuple[str, ...] = ()) -> Layout:
        """`written` is the parameter's element type, such as `[T; N]`, in which `generics` are still open."""
        key = (dtype, axes, written, generics)
        if key not in self._found:
            guesses = itertools.islice(self._instances(written, generics, dtype, axes), _MOST_GUESSES)
            self._found[key] = next(self._fitting(guesses, dtype, axes), None) or self._plainest(dtype, axes)
        return self._found[key]

    def _plainest(self, dtype: DType, axes: Shape) -> Layout:
        fitting = list(self._fitting(self._spellings(dtype, axes), dtype, axes))
        if len(fitting) == 1:
            return fitting[0]
        advice = 'name the instance, as in `kernels["fill::<Grain>"]`'
        if fitting:
            names = " and ".join(f"`{layout.element}`" for layout in fitting)
            raise invalid(f"the records could be {names}", advice)
        raise invalid(f"no element type has the dtype {dtype} and the axes {axes}", advice if dtype.names else None)

    def _fitting(self, texts: Iterator[str], dtype: DType, axes: Shape) -> Iterator[Layout]:
        for text in texts:
            try:
                layout = layout_of(self._kernels.element(text))
            except Error as error:
                if error.kind != "invalid":
                    raise
                continue
            if layout.axes == axes and layout.takes(dtype):
                yield layout

    def _instances(self, written: str, generics: tuple[str, ...], dtype: DType, axes: Shape) -> Iterator[str]:
        """The written type, with each choice of parts of the array for its generic names."""
        words = re.split(r"(\w+)", written)
        names = [name for name in generics if name in words]
        if names and written not in names:
            for choice in itertools.product(dict.fromkeys(_parts(dtype, axes)), repeat=len(names)):
                replacements = dict(zip(names, choice, strict=True))
                yield "".join(replacements.get(word, word) for word in words)

    def _spellings(self, dtype: DType, axes: Shape) -> Iterator[str]:
        if dtype.names is None:
            yield from _numbers(dtype, axes)
        elif dtype.names == tuple(field_key(str(position)) for position in range(len(dtype.names))):
            fields = (self.layout(dtype[name].base, dtype[name].shape).element for name in dtype.names)
            yield _fixed("(" + "".join(f"{field}," for field in fields) + ")", axes)
        else:
            parts = list(dict.fromkeys(_parts(dtype, ())))
            arguments = ["", *(f"<{part}>" for part in parts), *(f"<{a}, {b}>" for a in parts for b in parts)]
            for name in self._kernels.struct_names():
                yield from (_fixed(name + each, axes) for each in (arguments if self._is_generic(name) else [""]))

    def _is_generic(self, struct: str) -> bool:
        try:
            self._kernels.element(struct)
        except Error:
            return True
        return False


def _numbers(dtype: DType, axes: Shape) -> list[str]:
    """One last axis of numbers is a vector, and two are a matrix. Other dtypes have no type."""
    code = (dtype.kind, dtype.itemsize)
    if code in _COMPLEX_NAMES:
        return [_fixed(_COMPLEX_NAMES[code], axes)]
    if code not in _SCALAR_NAMES:
        return []
    inner = ["{}", "Vector<{}, {}>", "Matrix<{}, {}, {}>"][len(axes[-2:])].format(_SCALAR_NAMES[code], *axes[-2:])
    return [_fixed(inner, axes[:-2])]


def _fixed(item: str, axes: Shape) -> str:
    return "[" * len(axes) + item + "".join(f"; {length}]" for length in reversed(axes))


def _parts(dtype: DType, axes: Shape) -> Iterator[str]:
    """The types and the lengths that occur in an element."""
    for first in range(len(axes), -1, -1):
        yield from _numbers(dtype, axes[first:])
    if dtype.kind == "c":
        yield f"f{4 * dtype.itemsize}"
    yield from map(str, axes)
    for name in dtype.names or ():
        yield from _parts(dtype[name].base, dtype[name].shape)
