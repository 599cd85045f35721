"""Stands in for CuPy in a rehearsal: arrays are NumPy's, and kernels are compiled as C++ and run on the host."""

import ctypes
import os
import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy import array, zeros

__all__ = ["RawModule", "array", "asnumpy", "cuda", "zeros"]
__version__ = "stand-in"

SCALARS = {"int": np.int32, "float": np.float32, "double": np.float64}
ELEMENTS = SCALARS | {"int2": np.int32, "float2": np.float32, "float4": np.float32, "Vec3": np.float32}

asnumpy = np.asarray
cuda = SimpleNamespace(
    runtime=SimpleNamespace(getDeviceProperties=lambda _: {"name": b"the CPU"}, deviceSynchronize=lambda: None)
)


class RawModule:
    def __init__(self, *, code: str, options: Sequence[str]) -> None:
        del options  # They are NVRTC's.
        kernels = re.findall(r"^KERNEL (\w+)\((.*?)\)", code, re.MULTILINE | re.DOTALL)
        self._parameters = {name: parameters.split(",") for name, parameters in kernels}
        launchers = (f'extern "C" {{ auto run_{name} = Launcher<{name}>::run; }}' for name in self._parameters)
        with tempfile.TemporaryDirectory() as folder:
            library = Path(folder) / "kernels.so"
            header = Path(__file__).with_name("cuda_on_host.h")
            # A fortified `longjmp` cannot change stacks, and the C library has an `advance` of its own.
            flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fvisibility=protected"]
            flags += ["-include", str(header), "-x", "c++", "-", "-o", str(library)]
            source = "\n".join([code, *launchers])
            subprocess.run([os.environ.get("CXX", "c++"), *flags], input=source, text=True, check=True)
            self._library = ctypes.CDLL(str(library))

    def get_function(self, name: str) -> Callable[[tuple[int, int], tuple[int], tuple[Any, ...]], None]:
        signature = ctypes.CFUNCTYPE(None, *[ctypes.c_uint] * 3, ctypes.c_void_p)
        run = signature(ctypes.c_void_p.in_dll(self._library, f"run_{name}").value)

        def launch(grid: tuple[int, int], block: tuple[int], arguments: tuple[Any, ...]) -> None:
            pairs = zip(self._parameters[name], arguments, strict=True)
            values = [_bytes_of(name, parameter, argument) for parameter, argument in pairs]
            run(*grid, *block, (ctypes.c_void_p * len(values))(*(value.ctypes.data for value in values)))

        return launch


def _bytes_of(kernel: str, parameter: str, argument: Any) -> np.ndarray:
    """CUDA would take an argument of the wrong type without a word."""
    c_type = parameter.replace("const ", "").replace("*", " ").split()[0]
    if "*" not in parameter and type(argument) is SCALARS[c_type]:
        return np.array([argument])
    is_array = isinstance(argument, np.ndarray) and argument.flags.c_contiguous
    if "*" in parameter and is_array and argument.dtype == ELEMENTS[c_type]:
        return np.array([argument.ctypes.data], np.uintp)
    raise TypeError(f"{kernel} takes `{parameter.strip()}`, and was given {argument!r}")
