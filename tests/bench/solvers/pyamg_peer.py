"""PyAMG's set-up, and conjugate gradients with its cycle."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyamg
import scipy.sparse as sp

from solvers.peer import Step, Task, main

# One sweep before and one after, where the default has two of each.
ONE_SWEEP = {
    "presmoother": ("gauss_seidel", {"sweep": "forward"}),
    "postsmoother": ("gauss_seidel", {"sweep": "backward"}),
}


def rigid_body_modes(position: np.ndarray) -> np.ndarray:
    arm = position - position.mean(axis=0)
    modes = [np.broadcast_to(axis, arm.shape) for axis in np.eye(3)] + [np.cross(axis, arm) for axis in np.eye(3)]
    return np.stack([mode.ravel() for mode in modes], axis=1)


def multigrid(task: Task, build: Callable[..., pyamg.MultilevelSolver]) -> Step:
    matrix = task.matrix()
    b = task.array("b").ravel()
    options = {"B": rigid_body_modes(task.array("position"))} if matrix.format == "bsr" else {}
    matrix = sp.bsr_matrix(matrix) if options else sp.csr_matrix(matrix)

    def step() -> tuple:
        residuals = []
        x = build(matrix, max_coarse=100, **options).solve(b, tol=task.tolerance, accel="cg", residuals=residuals)
        return len(residuals) - 1, lambda: x

    return step


if __name__ == "__main__":
    aggregation = partial(pyamg.smoothed_aggregation_solver, improve_candidates=None)
    classical = partial(pyamg.ruge_stuben_solver, interpolation="direct", **ONE_SWEEP)
    main({"aggregation": partial(multigrid, build=aggregation), "classical": partial(multigrid, build=classical)})
