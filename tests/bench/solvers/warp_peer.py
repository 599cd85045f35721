"""Warp's conjugate gradients, and assembly by warp.fem into a pattern that it keeps."""

from functools import partial

import numpy as np
import warp as wp
from warp import fem, sparse
from warp.optim import linear

import harness.adapters.warp_adapter  # noqa: F401  It sets the compiler's options.
from solvers.peer import Step, Task, main
from solvers.problems import LAMBDA, MU


def conjugate_gradients(task: Task) -> Step:
    given = task.matrix()
    block, vector = (wp.mat33d, wp.vec3d) if given.format == "bsr" else (wp.float64, wp.float64)
    count = len(given.indptr) - 1
    matrix = sparse.bsr_zeros(count, count, block)
    rows = np.repeat(np.arange(count), np.diff(given.indptr))
    indices = [wp.array(array, dtype=wp.int32) for array in (rows, given.indices)]
    sparse.bsr_set_from_triplets(matrix, *indices, wp.array(given.data, dtype=block))
    jacobi = linear.preconditioner(matrix, "block_jacobi_direct") if given.format == "bsr" else None
    b = wp.array(task.array("b"), dtype=vector)
    x = wp.zeros_like(b)
    linear.cg(matrix, b, x, tol=task.tolerance, maxiter=2, M=jacobi)
    solve = linear.cg(matrix, b, x, tol=task.tolerance, M=jacobi, run=False)

    def step() -> tuple:
        x.zero_()
        return int(solve()[0]), x.numpy

    return step


@fem.integrand
def elastic_form(s: fem.Sample, u: fem.Field, v: fem.Field, lame: wp.vec2d):  # noqa: ANN201
    return lame[0] * fem.div(u, s) * fem.div(v, s) + (lame[1] + lame[1]) * wp.ddot(fem.D(u, s), fem.D(v, s))


def assembly(task: Task, construction: str) -> Step:
    mesh = fem.Tetmesh(wp.array(task.array("tet"), dtype=wp.int32), wp.array(task.array("position"), dtype=wp.vec3d))
    space = fem.make_polynomial_space(mesh, degree=1, dtype=wp.vec3d)
    cells = fem.Cells(mesh)
    integrate = partial(
        fem.integrate,
        elastic_form,
        # One point is exact, as the gradients are constant.
        quadrature=fem.RegularQuadrature(cells, order=0),
        fields={"u": fem.make_trial(space, domain=cells), "v": fem.make_test(space, domain=cells)},
        values={"lame": wp.vec2d(LAMBDA, MU)},
        assembly="dispatch",
        temporary_store=fem.TemporaryStore(),
    )
    matrix = integrate(bsr_options={"construction": construction})
    matrix.nnz_sync()

    def step() -> tuple:
        integrate(output=matrix, bsr_options={"construction": construction, "capacity": "reuse"})
        return 0, lambda: (matrix @ wp.array(task.array("b"), dtype=wp.vec3d)).numpy()

    step()
    return step


if __name__ == "__main__":
    wp.set_device("cpu")
    main(
        {"cg": conjugate_gradients} | {way: partial(assembly, construction=way) for way in ("mapped", "mapped_atomic")}
    )
