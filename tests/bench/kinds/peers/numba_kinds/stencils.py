"""Explicit stencils."""

import numpy as np
from numba import get_num_threads, prange
from numpy import float32 as f32
from numpy import uintp as index

from harness.adapters.numba_adapter import inline, parallel, serial
from harness.model import Array, Params, State, Step

HALF, ONE, G = f32(0.5), f32(1.0), f32(9.81)
WEIGHTS = tuple(map(f32, [-205 / 72, 8 / 5, -1 / 5, 8 / 315, -1 / 560]))
Fields = tuple[Array, Array, Array]

# fdtd. A loop for each component has few enough arrays for LLVM to prove that they do not overlap.


@serial
def h_plane(h: Fields, e: Fields, i: int, courant: f32) -> None:
    (hx, hy, hz), (ex, ey, ez) = h, e
    for j in range(hx.shape[1] - 1):
        for k in range(hx.shape[2] - 1):
            hx[i, j, k] -= courant * (ez[i, j + 1, k] - ez[i, j, k] - ey[i, j, k + 1] + ey[i, j, k])
        for k in range(hx.shape[2] - 1):
            hy[i, j, k] -= courant * (ex[i, j, k + 1] - ex[i, j, k] - ez[i + 1, j, k] + ez[i, j, k])
        for k in range(hx.shape[2] - 1):
            hz[i, j, k] -= courant * (ey[i + 1, j, k] - ey[i, j, k] - ex[i, j + 1, k] + ex[i, j, k])


@serial
def e_plane(e: Fields, h: Fields, permittivity: Array, i: int, courant: f32) -> None:
    (hx, hy, hz), (ex, ey, ez) = h, e
    c = np.empty(ex.shape[2] - 1, f32)
    for south in range(ex.shape[1] - 1):
        j = south + 1
        for k in range(len(c)):
            c[k] = courant / permittivity[i, j, k + 1]
        for k in range(len(c)):
            ex[i, j, k + 1] += c[k] * (hz[i, j, k + 1] - hz[i, south, k + 1] - hy[i, j, k + 1] + hy[i, j, k])
        for k in range(len(c)):
            ey[i, j, k + 1] += c[k] * (hx[i, j, k + 1] - hx[i, j, k] - hz[i, j, k + 1] + hz[i - 1, j, k + 1])
        for k in range(len(c)):
            ez[i, j, k + 1] += c[k] * (hy[i, j, k + 1] - hy[i - 1, j, k + 1] - hx[i, j, k + 1] + hx[i, south, k + 1])


@parallel
def yee(ex: Array, ey: Array, ez: Array, hx: Array, hy: Array, hz: Array, permittivity: Array, courant: f32) -> None:
    for i in prange(len(ex) - 1):
        h_plane((hx, hy, hz), (ex, ey, ez), np.intp(i), courant)
    for i in prange(len(ex) - 1):
        e_plane((ex, ey, ez), (hx, hy, hz), permittivity, np.intp(i) + 1, courant)


def fdtd(s: State, p: Params) -> Step:
    return lambda: yee(s.ex, s.ey, s.ez, s.hx, s.hy, s.hz, s.permittivity, p.courant)


# shallow_water. Each row is unpacked once, with its speeds, and each face's flux is found once.


@serial
def unpack(row: Array, cells: Array) -> None:
    """The rows of `cells` are depth, two discharges, two speeds and the wave speed, with the end cells doubled."""
    for j in range(len(row) // 3):
        h, hu, hv = row[index(3 * j)], row[index(3 * j + 1)], row[index(3 * j + 2)]
        cells[0, j + 1], cells[1, j + 1], cells[2, j + 1] = h, hu, hv
    h, hu, hv, u, v, c = cells[0], cells[1], cells[2], cells[3], cells[4], cells[5]
    for j in range(len(h) - 2):
        inverse = ONE / h[j + 1]
        u[j + 1], v[j + 1], c[j + 1] = hu[j + 1] * inverse, hv[j + 1] * inverse, np.sqrt(G * h[j + 1])
    for q in range(6):
        cells[q, 0], cells[q, -1] = cells[q, 1], cells[q, -2]


@serial
def fluxes(left: Array, right: Array, axis: int, out: Array) -> None:
    """Between each cell of `left` and the cell of `right` that is `axis` further along the row."""
    n = left.shape[1] - 1
    h_l, h_r, u_l, u_r = left[0], right[0, axis:], left[3 + axis], right[3 + axis, axis:]
    c_l, c_r, fastest = left[5], right[5, axis:], out[3]
    for j in range(n):
        a, b = abs(u_l[j]) + c_l[j], abs(u_r[j]) + c_r[j]
        fastest[j] = a if a > b else b
    for q in range(3):
        q_l, q_r, flux = left[q], right[q, axis:], out[q]
        weight = HALF * G if q == 1 + axis else f32(0.0)
        for j in range(n):
            pressure = weight * (h_l[j] * h_l[j] + h_r[j] * h_r[j])
            flux[j] = HALF * (q_l[j] * (u_l[j] + fastest[j]) + q_r[j] * (u_r[j] - fastest[j]) + pressure)


@serial
def advance_rows(water: Array, out: Array, start: int, stop: int, ratio: f32, friction: f32) -> None:
    n = water.shape[1] // 3
    here, ahead = np.empty((6, n + 2), f32), np.empty((6, n + 2), f32)
    west, east, along = np.empty((4, n + 2), f32), np.empty((4, n + 2), f32), np.empty((4, n + 2), f32)
    new = np.empty((3, n), f32)
    unpack(water[max(start - 1, 0)], ahead)
    unpack(water[start], here)
    fluxes(ahead, here, 0, west)
    for i in range(start, stop):
        unpack(water[min(i + 1, len(water) - 1)], ahead)
        fluxes(here, ahead, 0, east)
        fluxes(here, here, 1, along)
        for q in range(3):
            for j in range(n):
                new[q, j] = here[q, j + 1] - ratio * (east[q, j + 1] - west[q, j + 1] + along[q, j + 1] - along[q, j])
        row = out[i]
        for j in range(n):
            h, hu, hv = new[0, j], new[1, j], new[2, j]
            kept = h * h / (h * h + friction * np.sqrt(hu * hu + hv * hv))
            row[index(3 * j)], row[index(3 * j + 1)], row[index(3 * j + 2)] = h, hu * kept, hv * kept
        here, ahead, west, east = ahead, here, east, west


@parallel
def advance(water: Array, out: Array, ratio: f32, friction: f32, threads: int) -> None:
    for thread in prange(threads):
        t = np.intp(thread)
        advance_rows(water, out, t * len(water) // threads, (t + 1) * len(water) // threads, ratio, friction)


def shallow_water(s: State, p: Params) -> Step:
    shape = (len(s.water), -1)

    def step() -> None:
        advance(s.water.reshape(shape), s.next.reshape(shape), p.dt / p.dx, p.dt * p.manning, get_num_threads())
        s.water, s.next = s.next, s.water

    return step


# seismic. The arrays are flat, and the strides are compiled in, so that every neighbour is a constant offset.


def seismic(s: State, p: Params) -> Step:
    nx, ny, nz, row = p.nx, p.ny, p.nz, p.nz + 8
    plane = (ny + 8) * row

    @inline
    def ring(u: Array, at: int, r: int) -> f32:
        across = u[index(at - r * plane)] + u[index(at + r * plane)] + u[index(at - r * row)] + u[index(at + r * row)]
        return WEIGHTS[r] * (across + u[index(at - r)] + u[index(at + r)])

    @parallel
    def propagate(u: Array, older: Array, speed: Array, scale: f32) -> None:
        for x in prange(nx):
            for y in range(ny):
                start = (np.intp(x) + 4) * plane + (y + 4) * row + 4
                for z in range(nz):
                    at = start + z
                    centre, courant = u[index(at)], speed[index(at)] * scale
                    around = ring(u, at, 1) + ring(u, at, 2) + ring(u, at, 3) + ring(u, at, 4)
                    laplacian = f32(3.0) * WEIGHTS[0] * centre + around
                    older[index(at)] = f32(2.0) * centre - older[index(at)] + courant * courant * laplacian

    def step() -> None:
        propagate(s.pressure.ravel(), s.older.ravel(), s.speed.ravel(), p.dt / p.dx)
        s.pressure, s.older = s.older, s.pressure

    return step
