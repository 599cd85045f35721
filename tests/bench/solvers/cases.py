"""The workloads of compare_solvers.py: weft's scene for each, and the peers that it is timed beside."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from solvers import problems


@dataclass(frozen=True)
class Variant:
    engine: str
    name: str
    # Idle BLAS threads spin, which can cost a serial product more than they gain in the sums.
    has_serial_blas: bool = False


@dataclass(frozen=True)
class Case:
    name: str
    problem: Callable[[Path, int, float], problems.Problem]
    side: int
    tolerance: float
    # The text of the scene, given the side. It leaves its result in x.npz.
    scene: Callable[[int], str]
    peers: list[Variant]
    steps: int = 1
    is_timed_by_iteration: bool = False


OUTPUT = 'output = [{ file = "x.npz", columns = { x = "x" } }]\n'


def solve(name: str, problem: Callable, side: int, tolerance: float, options: str, peers: list[Variant]) -> Case:
    def scene(side: int) -> str:
        step = f"step = [{{ set = 'x', to = 'solve(a, b, tolerance = {tolerance}, {options})' }}]"
        return f'extends = "{problem.__name__}.toml"\nparams.n = {side}\n{step}\n{OUTPUT}'

    return Case(name, problem, side, tolerance, scene, peers, is_timed_by_iteration=name.startswith("cg"))


def assembly_scene(_: int) -> str:
    step = 'step = [{ set = "a", to = 0 }, { kernel = "assemble" }]'
    return f'extends = "elasticity.toml"\n{step}\nfinish = [{{ set = "x", to = "a * b" }}]\n{OUTPUT}'


def transform(name: str, rank: int, side: int, dtype: type) -> Case:
    is_complex = np.issubdtype(dtype, np.complexfloating)
    real = f"f{np.finfo(dtype).bits}"
    element = f"Complex<{real}>" if is_complex else real

    def scene(side: int) -> str:
        shape = [side] * (rank - 1) + [side if is_complex else side // 2 + 1]
        return (
            f'step = [{{ set = "x", to = "{"fft" if is_complex else "rfft"}(signal)" }}]\n{OUTPUT}'
            f'entities.field.signal = {{ type = "{element}", file = "signal.npy" }}\n'
            f'entities.field.x = {{ type = "Complex<{real}>", shape = {shape} }}\n'
        )

    problem = partial(problems.transform, rank=rank, dtype=dtype)
    return Case(name, problem, side, 50 * float(np.finfo(dtype).eps), scene, [Variant("scipy", "fft")], steps=20)


CG = [Variant("scipy", "csr"), Variant("scipy", "csr", True), Variant("warp", "cg"), Variant("jax", "padded")]
AGGREGATION = Variant("pyamg", "aggregation", True)
PYAMG = [AGGREGATION, Variant("pyamg", "classical", True)]
MULTIGRID = 'precondition = "multigrid"'
RIGID = f"{MULTIGRID}, near_null_space = rigid_body_modes(position)"

CASES = [
    solve("cg_poisson", problems.poisson, 100, 1e-3, 'precondition = "none"', CG),
    solve(
        "cg_elasticity", problems.elasticity, 40, 1e-1, 'precondition = "jacobi"', [*CG, Variant("scipy", "bsr", True)]
    ),
    *(solve(f"multigrid_{side}", problems.poisson, side, 1e-8, MULTIGRID, PYAMG) for side in (32, 64, 128)),
    solve("multigrid_elasticity", problems.elasticity, 32, 1e-8, RIGID, [AGGREGATION]),
    Case(
        "assembly",
        problems.assembly,
        40,
        1e-12,
        assembly_scene,
        [Variant("warp", "mapped"), Variant("warp", "mapped_atomic")],
        steps=3,
    ),
    transform("fft_2d", 2, 1024, np.complex128),
    transform("fft_2d_real", 2, 2000, np.float32),
    transform("fft_3d", 3, 128, np.complex64),
    transform("fft_3d_real", 3, 120, np.float64),
]
