"""The launches of the CUDA kernels in `../cuda`."""

from functools import partial
from pathlib import Path

import numpy as np

from harness.adapters import cupy_adapter
from harness.adapters.cupy_adapter import BLOCK, Kernels
from harness.model import Params, State

__all__ = ["VARIANTS", "Simulation"]

# A kernel that reduces has at most this many threads, and each strides through the array.
REDUCING_THREADS = 2048 * BLOCK


class Simulation(cupy_adapter.Simulation):
    sources = Path(__file__).resolve().parents[1] / "cuda"


def nbody(k: Kernels, s: State, p: Params, accelerate: str) -> None:
    n = len(s.mass)
    k.launch(accelerate, n, n, s.position, s.mass, s.velocity, p.dt, p.softening)
    k.launch("drift", n, n, s.position, s.velocity, p.dt)


def particles(k: Kernels, s: State, p: Params) -> None:
    n = len(s.position)
    k.launch("fall", n, n, s.position, s.velocity, *p.gravity, p.drag, p.restitution, p.dt)


def wave(k: Kernels, s: State, p: Params) -> None:
    rows, columns = s.height.shape
    k.launch("propagate", columns, rows, columns, s.height, s.previous, p.courant2, rows=rows)
    s.height, s.previous = s.previous, s.height


def lbm(k: Kernels, s: State, p: Params) -> None:
    _, rows, columns = s.f.shape
    k.launch("stream_and_collide", columns, rows, columns, s.f, s.next, p.omega, rows=rows)
    s.f, s.next = s.next, s.f


def cloth(k: Kernels, s: State, p: Params) -> None:
    springs, nodes = len(s.spring), len(s.position)
    state = (s.position, s.velocity, s.force)
    k.launch("pull_springs", springs, springs, s.spring, s.rest_length, *state, p.stiffness, p.damping)
    k.launch("integrate", nodes, nodes, *state, s.inverse_mass, *p.gravity, p.dt)


def mpm(k: Kernels, s: State, p: Params) -> None:
    n = len(s.position)
    water = (n, s.position, s.velocity, s.affine, s.volume)
    s.node_velocity.fill(0)
    s.node_mass.fill(0)
    k.launch("to_grid", n, *water, p.cells, s.node_velocity, s.node_mass, p.bulk_modulus, p.dt)
    k.launch("update_grid", p.cells, p.cells, s.node_velocity, s.node_mass, *p.gravity, p.dt, rows=p.cells)
    k.launch("from_grid", n, *water, p.cells, s.node_velocity, p.dt)


def mandelbrot(k: Kernels, s: State, p: Params) -> None:
    k.launch("escape", p.size, p.size, s.count, p.limit, rows=p.size)


def reduce(k: Kernels, s: State, _: Params) -> None:
    n = len(s.a)
    rows, columns = s.field.shape
    for output in (s.total, s.product, s.column_sums):
        output.fill(0)
    k.launch("sum_vectors", min(n, REDUCING_THREADS), n, s.a, s.total)
    k.launch("inner", min(3 * n, REDUCING_THREADS), 3 * n, s.a, s.b, s.product)
    k.launch("sum_columns", columns, rows, columns, s.field, s.column_sums, rows=64)
    k.launch("square_rows", BLOCK, columns, s.field, s.row_products, rows=rows)


def chain(k: Kernels, s: State, p: Params) -> None:
    n = len(s.speed)
    k.launch("kick", n, n, s.displacement, s.speed, p.dt)
    k.launch("drift", n, n, s.displacement, s.speed, p.dt)


def grains(k: Kernels, s: State, p: Params) -> None:
    n = len(s.position)
    width, height = round((n / 25) ** 0.5) + 4, 32  # In cells, around the heap.
    cells = width * width * height
    grid = (width, height, 2.0 * p.radius)
    count, start = (k.scratch(name, cells, np.int32) for name in ("count", "start"))
    rank, order = (k.scratch(name, n, np.int32) for name in ("rank", "order"))
    places, speeds = (k.scratch(name, (n, 4), np.float32) for name in ("places", "speeds"))
    taken = k.scratch("taken", 1, np.int32)
    count.fill(0)
    taken.fill(0)
    k.launch("count_grains", n, n, *grid, s.position, count, rank)
    k.launch("allot_cells", cells, cells, count, start, taken)
    k.launch("sort_grains", n, n, *grid, s.position, s.velocity, start, rank, order, places, speeds)
    material = (p.radius, p.stiffness, p.damping, p.gravity)
    k.launch("collide", n, n, *grid, count, start, order, places, speeds, s.force, *material)
    k.launch("advance", n, n, s.position, s.velocity, s.force, p.dt)


def cg(k: Kernels, s: State, p: Params) -> None:
    """The scalars stay on the device, and the host reads one of them in each iteration."""
    n = s.head.size
    threads = min(n, REDUCING_THREADS)
    soil = (*s.head.shape, s.east, s.north)
    r, direction, q = (k.scratch(name, n, np.float64) for name in ("r", "direction", "q"))
    rho, previous, curvature = (k.scratch(name, 1, np.float64) for name in ("rho", "previous", "curvature"))
    rho.fill(0)
    k.launch("begin", threads, *soil, s.diagonal, s.head, r, direction, rho)
    while rho.item() > p.tolerance**2:
        rho, previous = previous, rho
        rho.fill(0)
        curvature.fill(0)
        k.launch("apply", threads, *soil, direction, q, curvature)
        k.launch("descend", threads, n, s.diagonal, direction, q, previous, curvature, s.head, r, rho)
        k.launch("turn", n, n, s.diagonal, r, rho, previous, direction)


VARIANTS = {
    "nbody": {name: partial(nbody, accelerate=name) for name in ("accelerate", "accelerate_in_tiles")},
    "particles": {"plain": particles},
    "wave": {"plain": wave},
    "lbm": {"plain": lbm},
    "cloth": {"plain": cloth},
    "mpm": {"plain": mpm},
    "mandelbrot": {"plain": mandelbrot},
    "reduce": {"plain": reduce},
    "chain": {"plain": chain},
    "grains": {"plain": grains},
    "cg": {"plain": cg},
}
