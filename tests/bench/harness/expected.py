"""Finds a workload's right results, and keeps them between runs."""

import hashlib
import inspect
import os
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from harness.check import Expectation
from harness.engines import run_peer
from harness.model import Arrays, State, Suite, Workload
from harness.scene import Scene

HARNESS = Path(__file__).resolve().parent
KEPT = HARNESS.parent / ".references"


def expectations(suite: Suite, workload: Workload, scene: Scene, inputs: Arrays) -> dict[str, Expectation]:
    path = KEPT / f"{workload.name}.npz"
    final = _kept(path, _key(suite, workload, scene, inputs), lambda: compute_reference(suite, workload, scene, inputs))
    return {name: Expectation.of(name, inputs[name], final[name], limit) for name, limit in workload.outputs.items()}


def compute_reference(suite: Suite, workload: Workload, scene: Scene, inputs: Arrays) -> Arrays:
    if workload.reference is None:
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
            # With caches apart, so that Numba's first timed round still finds an empty one.
            _, dump = run_peer("numba", suite.peers, scene, "cpu", workload.outputs, Path(folder), Path(folder))[0]
            return {name: np.load(scene.dump_path(dump, name)) for name in workload.outputs}
    state = State(**{name: a.astype(np.float64 if a.dtype.kind == "f" else a.dtype) for name, a in inputs.items()})
    workload.reference(state, scene.params, scene.steps)
    return {name: getattr(state, name) for name in workload.outputs}


def _key(suite: Suite, workload: Workload, scene: Scene, inputs: Arrays) -> str:
    """Covers the scene, the inputs, NumPy's version, the harness, and the Python files beside the reference."""
    if workload.reference is None:
        code = [*suite.peers.rglob("*.py")]
    else:
        code = [*Path(inspect.getfile(getattr(workload.reference, "func", workload.reference))).parent.glob("*.py")]
    layout = [(name, array.shape, array.dtype.str) for name, array in inputs.items()]
    digest = hashlib.sha256(repr((np.__version__, layout, [*workload.outputs])).encode())
    for path in [scene.path, *sorted([*code, *HARNESS.rglob("*.py")])]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    for array in inputs.values():
        digest.update(np.ascontiguousarray(array))
    return digest.hexdigest()


def _kept(path: Path, key: str, compute: Callable[[], Arrays]) -> Arrays:
    """What `path` holds if it was stored with `key`, and otherwise what `compute` gives, which then replaces it."""
    try:
        with np.load(path) as kept:
            if kept[".key"] == key:
                return dict(kept)
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        pass
    arrays = compute()
    partial = path.with_suffix(f".{os.getpid()}.npz")
    try:
        path.parent.mkdir(exist_ok=True)
        np.savez(partial, **arrays, **{".key": np.array(key)})
        partial.replace(path)
    except OSError:
        pass  # In a folder that cannot be written, every run computes its own.
    return arrays
