"""Runs hand-written CUDA kernels through CuPy, which only compiles them, holds the arrays and launches."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from harness.model import Array, Arrays, Params, State, UnavailableError
from harness.scene import Scene

try:
    import cupy
except ImportError:
    cupy = None  # It is installed, but without the CUDA libraries.

BLOCK = 256
OPTIONS = ("--use_fast_math", "--std=c++17")


class Kernels:
    """The kernels of a workload's `.cu` file, after the `common.cuh` beside it, and their scratch arrays."""

    def __init__(self, source: Path) -> None:
        code = "".join(path.read_text(encoding="utf-8") for path in (source.with_name("common.cuh"), source))
        self._module = cupy.RawModule(code=f"constexpr int BLOCK = {BLOCK};\n{code}", options=OPTIONS)
        self._functions: dict[str, Any] = {}
        self._scratch: dict[str, Any] = {}

    def launch(self, name: str, threads: int, *arguments: Any, rows: int = 1) -> None:
        """Launches `rows` of at least `threads` threads. A number becomes an `int` or a `float` of C."""
        if name not in self._functions:
            self._functions[name] = self._module.get_function(name)
        narrowed = tuple(np.float32(a) if type(a) is float else np.int32(a) if type(a) is int else a for a in arguments)
        self._functions[name]((-(-threads // BLOCK), rows), (BLOCK,), narrowed)

    def scratch(self, name: str, shape: int | tuple[int, ...], dtype: type) -> Any:
        """An array that is made once, and keeps its contents."""
        if name not in self._scratch:
            self._scratch[name] = cupy.zeros(shape, dtype)
        return self._scratch[name]


class Simulation:
    """A variant is a function of the kernels, the state and the parameters that issues one step's launches."""

    sources: Path  # The folder of the `.cu` files, which a peer's subclass gives.

    def __init__(self, step: Callable[[Kernels, State, Params], None], scene: Scene, _: Arrays, __: str) -> None:
        if cupy is None:
            raise UnavailableError("CuPy cannot load CUDA")
        try:
            card = cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
        except RuntimeError as error:
            raise UnavailableError("no CUDA device") from error
        self.backend = f"CuPy {cupy.__version__} on {card}"
        self._kernels = Kernels(self.sources / f"{scene.path.stem}.cu")
        self._step = step
        self._params = scene.params
        self._state = State()

    def load(self, arrays: Arrays) -> None:
        self._state = State(**{name: cupy.array(array) for name, array in arrays.items()})
        cupy.cuda.runtime.deviceSynchronize()

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self._step(self._kernels, self._state, self._params)
        cupy.cuda.runtime.deviceSynchronize()

    def read(self, name: str) -> Array:
        return cupy.asnumpy(getattr(self._state, name))
