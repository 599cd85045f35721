"""SciPy's conjugate gradients and Fourier transforms."""

import os
from functools import partial

import numpy as np
import scipy.fft
import scipy.sparse as sp
from scipy.sparse.linalg import cg

from solvers.peer import Step, Task, inverse_diagonal, main


def conjugate_gradients(task: Task, layout: str) -> Step:
    matrix = task.matrix()
    b = task.array("b").ravel()
    jacobi = None
    if matrix.format == "bsr":
        inverse = inverse_diagonal(matrix)
        jacobi = sp.bsr_array((inverse, np.arange(len(inverse)), np.arange(len(inverse) + 1))).asformat(layout)
    matrix = matrix.asformat(layout)

    def step() -> tuple:
        calls = []
        x, _ = cg(matrix, b, rtol=task.tolerance, M=jacobi, callback=calls.append)
        return len(calls), lambda: x

    return step


def transform(task: Task) -> Step:
    signal = task.array("signal")
    function = scipy.fft.fftn if np.iscomplexobj(signal) else scipy.fft.rfftn

    def step() -> tuple:
        spectrum = function(signal, workers=len(os.sched_getaffinity(0)))
        return 0, lambda: spectrum

    step()
    return step


if __name__ == "__main__":
    main({layout: partial(conjugate_gradients, layout=layout) for layout in ("csr", "bsr")} | {"fft": transform})
