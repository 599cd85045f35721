"""The wider workloads in Numba, one compiled function for each kernel of the scene.

Three habits keep it fast. Constants are f32, since a Python float would promote to f64. Vectors are read from flat
arrays, so that their stride is a constant. Computed indices are unsigned, which skips the test for a negative one.
"""

from functools import partial

import numba
import numpy as np
from numba import prange
from numpy import float32 as f32
from numpy import uintp as index

from harness.adapters.numba_adapter import Simulation, inline, parallel, serial
from harness.model import Array, Params, State, Step

__all__ = ["VARIANTS", "Simulation"]

HALF, ONE = f32(0.5), f32(1.0)


# gray_scott. A row is flat, with the two species interleaved.


@inline
def update_cell(rows: tuple[Array, ...], out: Array, before: int, k: int, after: int, rates: tuple[f32, ...]) -> None:
    row, west, east, south, north = rows
    du, dv, feed, kill, dt = rates
    a, b = index(2 * k), index(2 * k + 1)
    u, v = row[a], row[b]
    around_u = west[a] + east[a] + south[a] + north[a] + row[index(2 * before)] + row[index(2 * after)]
    around_v = west[b] + east[b] + south[b] + north[b] + row[index(2 * before + 1)] + row[index(2 * after + 1)]
    reaction = u * v * v
    out[a] = u + (du * (around_u - f32(6.0) * u) + feed * (ONE - u) - reaction) * dt
    out[b] = v + (dv * (around_v - f32(6.0) * v) + reaction - (feed + kill) * v) * dt


@serial
def react_plane(cells: Array, out: Array, i: int, rates: tuple[f32, ...]) -> None:
    nx, ny, nz = cells.shape[0], cells.shape[1], cells.shape[2] // 2
    here, west, east = cells[i], cells[(i - 1) % nx], cells[(i + 1) % nx]
    for j in range(ny):
        rows = (here[j], west[j], east[j], here[j - 1], here[j + 1 - ny])
        target = out[i, j]
        update_cell(rows, target, nz - 1, 0, 1, rates)
        for k in range(nz - 2):
            update_cell(rows, target, k, k + 1, k + 2, rates)
        update_cell(rows, target, nz - 2, nz - 1, 0, rates)


@parallel
def react(cells: Array, out: Array, rates: tuple[f32, ...]) -> None:
    for i in prange(len(cells)):
        react_plane(cells, out, np.intp(i), rates)


def gray_scott(s: State, p: Params) -> Step:
    shape, rates = (*s.cells.shape[:2], -1), (*p.diffusion, p.feed, p.kill, p.dt)

    def step() -> None:
        react(s.cells.reshape(shape), s.next.reshape(shape), rates)
        s.cells, s.next = s.next, s.cells

    return step


# options


@inline
def normal_cdf(x: f32) -> f32:
    k = ONE / (ONE + f32(0.2316419) * abs(x))
    series = f32(1.781477937) + k * (f32(-1.821255978) + k * f32(1.330274429))
    series = k * (f32(0.31938153) + k * (f32(-0.356563782) + k * series))
    tail = f32(0.39894228) * np.exp(-HALF * x * x) * series
    return ONE - tail if x > 0 else tail


@parallel
def price(spot: Array, strike: Array, years: Array, volatility: Array, call: Array, put: Array, rate: f32) -> None:
    for i in prange(len(spot)):
        s, t, sigma = spot[i], years[i], volatility[i]
        spread = sigma * np.sqrt(t)
        d1 = (np.log(s / strike[i]) + (rate + HALF * sigma * sigma) * t) / spread
        n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
        discounted = strike[i] * np.exp(-rate * t)
        call[i] += s * n1 - discounted * n2
        put[i] += discounted * (ONE - n2) - s * (ONE - n1)


def options(s: State, p: Params) -> Step:
    def step() -> None:
        price(s.spot, s.strike, s.years, s.volatility, s.call, s.put, f32(p.first_rate + p.rate_change * s.step))
        s.step += 1

    return step


# spmv


@parallel
def multiply(row_start: Array, column: Array, value: Array, x: Array, y: Array) -> None:
    for row in prange(len(y)):
        total = 0.0
        for k in range(index(row_start[row]), index(row_start[row + 1])):
            total += value[k] * x[index(column[k])]
        y[row] = total


@numba.njit(fastmath={"contract"}, error_model="numpy", cache=True, parallel=True)
def multiply_in_order(row_start: Array, column: Array, value: Array, x: Array, y: Array) -> None:
    """Without reordering, LLVM does not turn the short rows into vector gathers, which some processors run slowly."""
    for row in prange(len(y)):
        total = 0.0
        for k in range(index(row_start[row]), index(row_start[row + 1])):
            total += value[k] * x[index(column[k])]
        y[row] = total


@parallel
def normalise(y: Array, x: Array) -> None:
    square = 0.0
    for i in prange(len(y)):
        square += y[i] * y[i]
    scale = 1.0 / np.sqrt(square)
    for i in prange(len(y)):
        x[i] = y[i] * scale


def spmv(s: State, _: Params, in_order: bool) -> Step:
    def step() -> None:
        (multiply_in_order if in_order else multiply)(s.row_start, s.column, s.value, s.x, s.y)
        normalise(s.y, s.x)

    return step


VARIANTS = {
    "gray_scott": {"rows": gray_scott},
    "options": {"plain": options},
    "spmv": {"plain": partial(spmv, in_order=False), "in_order": partial(spmv, in_order=True)},
}
