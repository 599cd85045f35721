"""What the peers share. Each is run as `python -m solvers.NAME_peer VARIANT FOLDER TOLERANCE STEPS`."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp


@dataclass
class Task:
    folder: Path
    tolerance: float

    def array(self, name: str) -> np.ndarray:
        return np.load(self.folder / f"{name}.npy")

    def matrix(self) -> sp.sparray:
        return sp.load_npz(self.folder / "matrix.npz")


# A variant prepares, and returns the step that is timed. That returns its iterations, and how to fetch its result.
Step = Callable[[], tuple[int, Callable[[], Any]]]


def inverse_diagonal(matrix: sp.bsr_array) -> np.ndarray:
    rows = np.repeat(np.arange(len(matrix.indptr) - 1), np.diff(matrix.indptr))
    return np.linalg.inv(matrix.data[matrix.indices == rows])


def main(variants: dict[str, Callable[[Task], Step]]) -> None:
    name, folder, tolerance, steps = sys.argv[1:]
    step = variants[name](Task(Path(folder), float(tolerance)))
    start = time.perf_counter()
    iterations = 0
    for _ in range(int(steps)):
        taken, fetch = step()
        iterations += taken
    seconds = time.perf_counter() - start
    np.savez(Path(folder, "x.npz"), x=fetch())
    print(json.dumps({"step_seconds": seconds, "solver_iterations": iterations}))
