"""Scene files: building, running, sweeping and differentiating them."""

import itertools
import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

from . import _native
from ._devices import DeviceLike, find_device
from ._errors import invalid, warn
from ._simulation import Simulation
from ._values import as_count, as_list, as_setting

_MOST_COPIES = 1_000_000


class Scene:
    """A scene file. Each keyword replaces a parameter, as `--set` does, by a number, a list or an expression."""

    __module__ = "weft_engine"

    def __init__(self, path: str | os.PathLike[str], /, **settings: object) -> None:
        self._start(os.fspath(path), None, settings)

    @classmethod
    def parse(cls, text: str, /, **settings: object) -> Self:
        """Reads a scene from its text. Its paths are relative to the working directory."""
        scene = cls.__new__(cls)
        scene._start("<scene>", text, settings)
        return scene

    def _start(self, path: str, text: str | None, settings: Mapping[str, object]) -> None:
        self._path = path
        self._text = text
        self._settings: dict[str, str] = {}
        self._native = _native.Scene.load(path) if text is None else _native.Scene.parse(path, text)
        self.set(**settings)

    def set(self, /, **settings: object) -> None:
        """Replaces more parameters, for what is built or run from now on."""
        texts = {name: as_setting(value) for name, value in settings.items()}
        self._native = self._native.with_settings(list(texts.items()))
        self._settings.update(texts)

    @property
    def steps(self) -> int:
        """The number of steps that a run takes, unless `until` ends it early. It can be set."""
        return self._native.steps

    @steps.setter
    def steps(self, steps: int) -> None:
        self._native = self._with_steps(steps)

    def build(self, device: DeviceLike = "cpu") -> Simulation:
        """A compiled simulation, before its setup. It tests no checks and writes no outputs."""
        chosen = find_device(device)
        return Simulation(self._native.build(chosen), self._native, chosen)

    def run(
        self, device: DeviceLike = "cpu", *, steps: int | None = None, out: str | os.PathLike[str] | None = None
    ) -> dict[str, Any]:
        """Runs it to its end, and gives what `weft run --json` prints. A failed check is in there, and is a warning.

        The scene's outputs are written only if `out` names a folder for them.
        """
        return _report(*self._with_steps(steps).run(find_device(device), out))

    def sweep(
        self,
        values: Mapping[str, Iterable[object]],
        columns: Mapping[str, str] | str | Iterable[str] | None = None,
        *,
        device: DeviceLike = "cpu",
        steps: int | None = None,
    ) -> dict[str, Any]:
        """Runs a copy for each combination of some parameters' values, and gives what `--batch` with `--json` prints.

        A string in place of a list is read as by `--batch`. `columns` are expressions to take at the end of each copy,
        named by their keys in a dict, or else by their own text.
        """
        axes = [(name, _as_batch_values(name, it)) for name, it in values.items()]
        named = columns if isinstance(columns, Mapping) else {text: text for text in as_list(columns or [])}
        return _report(*self._with_steps(steps).sweep(find_device(device), axes, list(named.items())))

    def gradient(
        self,
        of: str,
        wrt: str | Iterable[str],
        *,
        device: DeviceLike = "cpu",
        steps: int | None = None,
        memory: int | None = None,
    ) -> tuple[float, dict[str, Any]]:
        """The value of the expression `of` at the end of a run, and its derivative by each parameter or array in `wrt`.

        `memory` limits the bytes that are kept for the backward pass.
        """
        names = as_list(wrt)
        value, derivatives = self._with_steps(steps).gradient(find_device(device), of, names, _budget(memory))
        return value, dict(zip(names, derivatives, strict=True))

    def fit(
        self,
        of: str,
        wrt: str | Iterable[str],
        *,
        iterations: int = 500,
        device: DeviceLike = "cpu",
        steps: int | None = None,
        memory: int | None = None,
    ) -> tuple[float, dict[str, Any]]:
        """Minimises `of` by L-BFGS, as `weft fit` does. It gives the lowest value, and what `wrt` then are."""
        names = as_list(wrt)
        count = as_count(iterations, "the number of iterations")
        value, fitted = self._with_steps(steps).fit(find_device(device), of, names, _budget(memory), count)
        return value, dict(zip(names, fitted, strict=True))

    def _repr_png_(self) -> bytes | None:
        """A notebook shows how it starts."""
        return self.build()._repr_png_()

    def __repr__(self) -> str:
        return f"<weft.Scene {self._path}{''.join(f', {name} = {text}' for name, text in self._settings.items())}>"

    def __getstate__(self) -> tuple[str, str | None, dict[str, str], int]:
        return self._path, self._text, self._settings, self.steps

    def __setstate__(self, state: tuple[str, str | None, dict[str, str], int]) -> None:
        path, text, settings, steps = state
        self._start(path, text, settings)
        self.steps = steps

    def _with_steps(self, steps: int | None) -> _native.Scene:
        return self._native if steps is None else self._native.with_steps(as_count(steps, "the number of steps"))


def _as_batch_values(name: str, values: Iterable[object]) -> str:
    """The text that `--batch` takes. A string is that text already."""
    if isinstance(values, str):
        return values
    listed = list(itertools.islice(values, _MOST_COPIES + 1))
    if len(listed) > _MOST_COPIES:
        raise invalid(f"the values of `{name}` are past the limit of {_MOST_COPIES} copies", "sweep them in parts")
    return ",".join(map(as_setting, listed))


def _budget(memory: int | None) -> int | None:
    return None if memory is None else as_count(memory, "`memory`")


def _report(text: str, failures: list[str]) -> dict[str, Any]:
    for failure in failures:
        warn(failure.removeprefix("error: "))
    report: dict[str, Any] = json.loads(text)
    return report
