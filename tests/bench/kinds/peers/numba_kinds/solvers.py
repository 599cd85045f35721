"""Iterative solvers. A whole step is one compiled call, with its scratch arrays made beforehand."""

import numpy as np
from numba import get_num_threads, prange
from numba.typed import List
from numpy import float32 as f32
from numpy import uintp as index

from harness.adapters.numba_adapter import inline, parallel, serial
from harness.model import Array, Params, State, Step

# multigrid. Each operation covers the rows from `start` to `stop`.

RED, BLACK, RESTRICT, CORRECT = range(4)


@inline
def relax(u: Array, f: Array, h2: f32, shift: f32, colour: int, start: int, stop: int, row: Array) -> None:
    """Whole rows go through `row`, since a loop that reads and writes alternate cells does not vectorise."""
    n, scale = len(u), f32(1.0) / (f32(4.0) + shift * h2)
    for i in range(start, stop):
        above, below, here = index(i - 1), index(i + 1), index(i)
        for j in range(n - 2):
            around = u[above, j + 1] + u[below, j + 1] + u[here, j] + u[here, j + 2]
            row[j] = (around + h2 * f[here, j + 1]) * scale
        parity = np.int32((i + 1 + colour) & 1)
        for j in range(n - 2):
            new, old = row[j], u[here, j + 1]
            u[here, j + 1] = new if np.int32(j & 1) == parity else old


@inline
def restrict_residual(u: Array, f: Array, coarse: Array, h2: f32, shift: f32, start: int, stop: int) -> None:
    """The rows are the coarse grid's. The residual is kept for three rows only."""
    n, scale = len(u), f32(1.0) / h2
    residual, centre = np.empty((3, n - 2), f32), shift + f32(4.0) * scale
    for i in range(2 * start - 1, 2 * stop):
        above, below, here, slot = index(i - 1), index(i + 1), index(i), index(i % 3)
        for j in range(n - 2):
            around = u[above, j + 1] + u[below, j + 1] + u[here, j] + u[here, j + 2]
            residual[slot, j] = f[here, j + 1] - centre * u[here, j + 1] + around * scale
        if i % 2 == 1 and i > 2 * start:
            first, middle, out = index((i - 2) % 3), index((i - 1) % 3), index(i // 2)
            for j in range(n - 2):
                residual[first, j] += f32(2.0) * residual[middle, j] + residual[slot, j]
            for j in range(len(coarse) - 2):
                sides = residual[first, index(2 * j)] + residual[first, index(2 * j + 2)]
                coarse[out, j + 1] = (sides + f32(2.0) * residual[first, index(2 * j + 1)]) * f32(1 / 16)


@inline
def correct(fine: Array, coarse: Array, start: int, stop: int, row: Array) -> None:
    for i in range(start, stop):
        low, high, here = index(i // 2), index((i + 1) // 2), index(i)
        for j in range(len(coarse)):
            row[j] = f32(0.5) * (coarse[low, j] + coarse[high, j])
        for j in range(len(coarse) - 1):
            fine[here, index(2 * j)] += row[j]
            fine[here, index(2 * j + 1)] += f32(0.5) * (row[j] + row[j + 1])


@serial
def operate(what: int, u: Array, f: Array, coarse: Array, shift: f32, part: int, parts: int) -> None:
    rows = len(coarse if what == RESTRICT else u) - 2
    start, stop = 1 + part * rows // parts, 1 + (part + 1) * rows // parts
    h2 = f32(1.0) / f32((len(u) - 1) ** 2)
    if what == RESTRICT:
        restrict_residual(u, f, coarse, h2, shift, start, stop)
    elif what == CORRECT:
        correct(u, coarse, start, stop, np.empty(len(u), f32))
    else:
        relax(u, f, h2, shift, what, start, stop, np.empty(len(u), f32))


@parallel
def operate_on_threads(what: int, u: Array, f: Array, coarse: Array, shift: f32, threads: int) -> None:
    for thread in prange(threads):
        operate(what, u, f, coarse, shift, np.intp(thread), threads)


@serial
def conduct(us: list[Array], fs: list[Array], heating: Array, shift: f32, threaded_from: int, threads: int) -> None:
    def run(what: int, level: int, coarse: Array) -> None:
        if len(us[level]) >= threaded_from:
            operate_on_threads(what, us[level], fs[level], coarse, shift, threads)
        else:
            operate(what, us[level], fs[level], coarse, shift, np.intp(0), np.intp(1))

    load, temperature, source = fs[0].ravel(), us[0].ravel(), heating.ravel()
    for k in range(len(load)):
        load[k] = temperature[k] * shift + source[k]
    for level in range(len(us)):
        for sweep in range(4):
            run(sweep % 2, level, heating)
        if level + 1 < len(us):
            run(np.intp(RESTRICT), level, fs[level + 1])
            us[level + 1].fill(0.0)
    for level in range(len(us) - 2, -1, -1):
        run(np.intp(CORRECT), level, us[level + 1])
        for sweep in range(4):
            run(sweep % 2, level, heating)


def multigrid(s: State, p: Params, threaded_from: int) -> Step:
    """Grids with at least `threaded_from` rows are shared between threads."""
    sides = [2**level + 1 for level in range(len(s.temperature).bit_length() - 1, 0, -1)]
    us = List([s.temperature, *(np.zeros((n, n), f32) for n in sides[1:])])
    fs = List([np.zeros((n, n), f32) for n in sides])
    return lambda: conduct(us, fs, s.heating, f32(1.0) / p.dt, threaded_from, get_num_threads())


# cg. Arrays are flat. The conductances are zero at the far edges, and the others have a row of zeros at each end, so no
# loop has an edge. An iteration is three passes.


def cg(s: State, _: Params, threaded: bool) -> Step:
    n, row, tolerance = s.head.size, s.head.shape[1], s.exact.tolerance
    compiled = parallel if threaded else serial

    @compiled
    def apply(q: Array, p: Array, east: Array, north: Array, diagonal: Array) -> float:
        """Gives the inner product of `p` and `q`."""
        total = 0.0
        for cell in prange(n):
            k = np.intp(cell)
            at, west, south = index(k + row), index(k), index(k + row - 1)
            around = east[west] * p[west] + east[at] * p[index(k + 2 * row)]
            around += north[south] * p[south] + north[at] * p[index(k + row + 1)]
            value = diagonal[cell] * p[at] - around
            q[cell] = value
            total += value * p[at]
        return total

    @compiled
    def descend(head: Array, r: Array, p: Array, q: Array, inverse: Array, alpha: float) -> float:
        total = 0.0
        for k in prange(n):
            head[k] += alpha * p[k]
            left = r[k] - alpha * q[k]
            r[k] = left
            total += left * left * inverse[k]
        return total

    @compiled
    def turn(p: Array, r: Array, inverse: Array, beta: float) -> None:
        for k in prange(n):
            p[k] = r[k] * inverse[k] + beta * p[k]

    @serial
    def seep(head: Array, east: Array, north: Array, diagonal: Array, inverse: Array, scratch: Array) -> None:
        padded, p, q, r = scratch[0], scratch[0, row : row + n], scratch[1, :n], scratch[2, :n]
        for k in range(n):
            p[k] = r[k] = head[k]
        apply(q, padded, east, north, diagonal)
        p.fill(0.0)
        rho, beta = descend(head, r, p, q, inverse, 1.0), 0.0
        while rho > tolerance * tolerance:
            turn(p, r, inverse, beta)
            previous, rho = rho, descend(head, r, p, q, inverse, rho / apply(q, padded, east, north, diagonal))
            beta = rho / previous

    diagonal, scratch = s.diagonal.ravel(), np.zeros((3, n + 2 * row))

    def step() -> None:
        east, north = (np.pad(conductance.ravel(), row) for conductance in (s.east, s.north))
        seep(s.head.ravel(), east, north, diagonal, 1.0 / diagonal, scratch)

    return step
