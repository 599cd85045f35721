"""The inputs of the solver benchmarks, and how a result is checked. Only NumPy and SciPy are used here."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy.sparse as sp

# As in elasticity.toml.
LAMBDA, MU = 1.5, 1.0


@dataclass
class Problem:
    """`check` takes a result, and returns its error as a share of what is allowed."""

    check: Callable[[np.ndarray], float]
    # Those of the matrix, and of the vectors that conjugate gradients need.
    bytes: int = 0


def poisson_matrix(side: int) -> sp.csr_array:
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    return sp.kronsum(sp.kronsum(line, line), line, format="csr")


def cube_mesh(side: int) -> tuple[np.ndarray, np.ndarray]:
    """Jittered nodes, `side` along each edge, and six tetrahedra of positive volume in each cell."""
    position = np.indices((side,) * 3).reshape(3, -1).T + np.random.default_rng(0).uniform(-0.15, 0.15, (side**3, 3))
    first = np.arange(side**3).reshape((side,) * 3)[:-1, :-1, :-1].reshape(-1, 1, 1)
    paths = np.array([np.cumsum([0, *steps]) for steps in itertools.permutations([1, side, side * side])])
    tet = (first + paths).reshape(-1, 4)
    is_inverted = np.linalg.det(position[tet[:, 1:]] - position[tet[:, :1]]) < 0
    tet[is_inverted] = tet[is_inverted][:, [0, 1, 3, 2]]
    return position, tet.astype(np.int32)


def stiffness_matrix(position: np.ndarray, tet: np.ndarray) -> sp.bsr_array:
    nodes = len(position)
    edges = position[tet[:, 1:]] - position[tet[:, :1]]
    volume = np.linalg.det(edges)[:, None, None] / 6
    slopes = np.linalg.inv(edges).transpose(0, 2, 1)
    slopes = np.concatenate([-slopes.sum(axis=1, keepdims=True), slopes], axis=1)
    places, entry = np.unique(tet[:, :, None].astype(np.int64) * nodes + tet[:, None, :], return_inverse=True)
    outer = np.empty((len(places), 3, 3))
    for p, q in np.ndindex(3, 3):
        outer[:, p, q] = np.bincount(entry.ravel(), (volume * slopes[:, :, None, p] * slopes[:, None, :, q]).ravel())
    blocks = LAMBDA * outer + MU * (outer.transpose(0, 2, 1) + np.einsum("eii->e", outer)[:, None, None] * np.eye(3))
    starts = np.searchsorted(places, np.arange(nodes + 1) * nodes)
    return sp.bsr_array((blocks, (places % nodes).astype(np.int32), starts.astype(np.int32)))


def save(folder: Path, **arrays: np.ndarray) -> None:
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def relative_error(result: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(result.ravel() - expected.ravel()) / np.linalg.norm(expected))


def system(folder: Path, matrix: sp.sparray, shape: tuple[int, ...], tolerance: float) -> Problem:
    b = np.random.default_rng(1).uniform(-1, 1, shape)
    save(folder, b=b)
    sp.save_npz(folder / "matrix.npz", matrix, compressed=False)
    size = matrix.data.nbytes + matrix.indices.nbytes + matrix.indptr.nbytes + 5 * b.nbytes
    # The peers stop by their recurrence for the residual, which drifts a little from the true one.
    return Problem(lambda x: relative_error(matrix @ x.ravel(), b) / (1.1 * tolerance), size)


def poisson(folder: Path, side: int, tolerance: float) -> Problem:
    return system(folder, poisson_matrix(side), (side**3,), tolerance)


def elasticity(folder: Path, side: int, tolerance: float) -> Problem:
    """A cube that springs hold at one face."""
    position, tet = cube_mesh(side)
    save(folder, position=position, tet=tet)
    springs = sp.diags_array(np.repeat(position[:, 0] < 0.5, 3).astype(float)).tobsr((3, 3))
    return system(folder, stiffness_matrix(position, tet) + springs, position.shape, tolerance)


def assembly(folder: Path, side: int, tolerance: float) -> Problem:
    """The result is the matrix times `b`, which is taken outside the timing."""
    position, tet = cube_mesh(side)
    b = np.random.default_rng(1).uniform(-1, 1, position.shape)
    save(folder, position=position, tet=tet, b=b)
    expected = stiffness_matrix(position, tet) @ b.ravel()
    return Problem(lambda product: relative_error(product, expected) / tolerance)


def transform(folder: Path, side: int, tolerance: float, rank: int, dtype: type) -> Problem:
    parts = np.random.default_rng(1).uniform(-1, 1, (2, *(side,) * rank))
    is_complex = np.issubdtype(dtype, np.complexfloating)
    signal = (parts[0] + 1j * parts[1] if is_complex else parts[0]).astype(dtype)
    save(folder, signal=signal)
    expected = np.fft.fftn(signal.astype(complex)) if is_complex else np.fft.rfftn(signal.astype(float))
    return Problem(lambda spectrum: relative_error(spectrum, expected) / tolerance)
