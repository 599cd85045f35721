"""A simulation engine: kernels in Rust's syntax, on every SIMD lane of a CPU or on any GPU.

`Kernels` runs kernels and procedures on your own arrays, and `Scene` builds, runs and differentiates scene files.
"""

import atexit
import importlib
import importlib.util
import os
from typing import TYPE_CHECKING

from . import _native
from ._errors import Error, Warning
from ._native import Device

__all__ = [
    "Bvh",
    "Device",
    "Error",
    "Function",
    "HashGrid",
    "Kernels",
    "Mesh",
    "Picture",
    "Scene",
    "Simulation",
    "Warning",
]
__version__ = _native.VERSION

# These need NumPy, which takes longer to import than the `weft` command takes to run a small scene.
_DEFERRED = {
    "Bvh": "_structures",
    "Function": "_kernels",
    "HashGrid": "_structures",
    "Kernels": "_kernels",
    "Mesh": "_structures",
    "Picture": "_picture",
    "Scene": "_scene",
    "Simulation": "_simulation",
}
_FRAMEWORKS = ("jax", "torch")


def _import_deferred() -> None:
    for name, module in _DEFERRED.items():
        globals()[name] = getattr(importlib.import_module(f".{module}", __name__), name)


if TYPE_CHECKING:
    from . import jax as jax
    from . import torch as torch
    from ._kernels import Function, Kernels
    from ._picture import Picture
    from ._scene import Scene
    from ._simulation import Simulation
    from ._structures import Bvh, HashGrid, Mesh
else:

    def __getattr__(name: str) -> object:
        if name in _FRAMEWORKS:
            return importlib.import_module(f".{name}", __name__)
        if name not in _DEFERRED:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        _import_deferred()
        return globals()[name]

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]


def _offer_llvmlite() -> None:
    """Tells the engine where llvmlite's library is. Importing llvmlite would be slow, and is not needed."""
    spec = importlib.util.find_spec("llvmlite")
    if spec and spec.submodule_search_locations:
        _native.offer_llvm(f"{spec.submodule_search_locations[0]}/binding")


_offer_llvmlite()
atexit.register(_native.shut_down)
if hasattr(os, "register_at_fork"):
    # A child would wait for ever for an import that another thread had begun.
    os.register_at_fork(before=_import_deferred, after_in_child=_native.after_fork)
