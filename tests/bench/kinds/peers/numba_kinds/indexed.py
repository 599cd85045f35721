"""Loads and sums at computed places."""

from collections.abc import Callable

import numba
import numpy as np
from numba import get_num_threads, prange
from numpy import float32 as f32
from numpy import uintp as index

from harness.adapters.numba_adapter import inline, parallel, serial
from harness.model import Array, Params, State, Step

ZERO, HALF, ONE = f32(0.0), f32(0.5), f32(1.0)
BLOCK = 256  # Arithmetic that can be vectorised runs over this many items, apart from the loads and sums that cannot.
Vec3 = tuple[f32, f32, f32]
Mat3 = tuple[Vec3, Vec3, Vec3]  # Columns.


@inline
def load3(vectors: Array, i: int) -> Vec3:
    return vectors[index(3 * i)], vectors[index(3 * i + 1)], vectors[index(3 * i + 2)]


@inline
def store3(vectors: Array, i: int, v: Vec3) -> None:
    vectors[index(3 * i)], vectors[index(3 * i + 1)], vectors[index(3 * i + 2)] = v


@inline
def plus(a: Vec3, b: Vec3, factor: f32) -> Vec3:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor


@inline
def lerp(a: f32, b: f32, t: f32) -> f32:
    return a + (b - a) * t


@inline
def share_of(length: int, part: int, parts: int) -> tuple[int, int]:
    return np.intp(part) * length // parts, (np.intp(part) + 1) * length // parts


# advection


def advection(s: State, p: Params) -> Step:
    nx, ny, nz = s.smoke.shape

    @inline
    def split(at: f32, cells: int) -> tuple[np.int32, f32]:
        last = f32(cells - 1) - f32(0.001)
        inside = at if at > ZERO else ZERO
        inside = inside if inside < last else last
        corner = np.floor(inside)
        return np.int32(corner), inside - corner

    @inline
    def trace(i: int, j: int, wind: Array, span: f32, corner: Array, t: Array) -> None:
        """Goes back from each cell of a row along that row's `wind`."""
        for k in range(nz):
            u, v, w = load3(wind, k)
            a, t[k] = split(f32(i) - u * span, nx)
            b, t[nz + k] = split(f32(j) - v * span, ny)
            c, t[2 * nz + k] = split(f32(np.int32(k)) - w * span, nz)
            corner[k] = (a * ny + b) * nz + c

    @inline
    def trilinear(field: Array, at: int, stride: int, t: Vec3) -> f32:
        def along_z(cell: int) -> f32:
            return lerp(field[index(at + cell * stride)], field[index(at + (cell + 1) * stride)], t[2])

        return lerp(lerp(along_z(0), along_z(nz), t[1]), lerp(along_z(ny * nz), along_z(ny * nz + nz), t[1]), t[0])

    @parallel
    def advect(out: Array, smoke: Array, wind: Array, dt: f32) -> None:
        for i in prange(nx):
            corner, t, midway = np.empty(nz, np.int32), np.empty(3 * nz, f32), np.empty(3 * nz, f32)
            for j in range(ny):
                start = (np.intp(i) * ny + j) * nz
                trace(i, j, wind[3 * start :], HALF * dt, corner, t)
                for k in range(nz):
                    at, weights = 3 * corner[k], (t[k], t[nz + k], t[2 * nz + k])
                    u, v = trilinear(wind, at, 3, weights), trilinear(wind, at + 1, 3, weights)
                    store3(midway, k, (u, v, trilinear(wind, at + 2, 3, weights)))
                trace(i, j, midway, dt, corner, t)
                for k in range(nz):
                    out[index(start + k)] = trilinear(smoke, corner[k], 1, (t[k], t[nz + k], t[2 * nz + k]))

    def step() -> None:
        advect(s.next.ravel(), s.smoke.ravel(), s.wind.ravel(), p.dt)
        s.smoke, s.next = s.next, s.smoke

    return step


# molecules


@inline
def nearest_image(d: Vec3, side: f32) -> tuple[Vec3, f32]:
    """With its squared length."""
    inverse = ONE / side
    x, y, z = plus(d, (np.rint(d[0] * inverse), np.rint(d[1] * inverse), np.rint(d[2] * inverse)), -side)
    return (x, y, z), x * x + y * y + z * z


@inline
def repulsion(r2: f32) -> f32:
    inverse2 = ONE / r2
    inverse6 = inverse2 * inverse2 * inverse2
    return f32(48.0) * inverse6 * (inverse6 - HALF) * inverse2


@parallel
def forces_by_branches(force: Array, position: Array, neighbour: Array, count: Array, side: f32, cutoff: f32) -> None:
    for atom in prange(len(count)):
        i = np.intp(atom)
        here, total = load3(position, i), (ZERO, ZERO, ZERO)
        for slot in range(count[i]):
            d, r2 = nearest_image(plus(here, load3(position, neighbour[i, slot]), -ONE), side)
            if r2 < cutoff * cutoff:
                total = plus(total, d, repulsion(r2))
        store3(force, i, total)


@serial
def pack_and_sum(
    force: Array, position: Array, neighbour: Array, count: Array, side: f32, cutoff: f32, start: int, stop: int
) -> None:
    """Copies an atom's neighbours side by side, so that the arithmetic is on whole vectors."""
    room = neighbour.shape[1] + 32
    xs, ys, zs = np.zeros(room, f32), np.zeros(room, f32), np.zeros(room, f32)
    for i in range(start, stop):
        x, y, z = load3(position, i)
        used = count[i]
        for slot in range(used):
            xs[slot], ys[slot], zs[slot] = load3(position, neighbour[i, slot])
        total = (ZERO, ZERO, ZERO)
        for slot in range((used + 31) // 32 * 32):  # Rounded up, so that no remainder is left to a scalar loop.
            d, r2 = nearest_image((x - xs[slot], y - ys[slot], z - zs[slot]), side)
            push = repulsion(r2)
            total = plus(total, d, push if (r2 < cutoff * cutoff) & (np.int32(slot) < used) else ZERO)
        store3(force, i, total)


@parallel
def forces_packed(force: Array, position: Array, neighbour: Array, count: Array, side: f32, cutoff: f32) -> None:
    for block in prange((len(count) + BLOCK - 1) // BLOCK):
        start = np.intp(block) * BLOCK
        pack_and_sum(force, position, neighbour, count, side, cutoff, start, min(start + BLOCK, len(count)))


@serial
def add_scaled(target: Array, source: Array, factor: f32) -> None:
    for k in range(len(target)):
        target[k] += source[k] * factor


def molecules(s: State, p: Params, find_forces: Callable[..., None]) -> Step:
    position, velocity, force = s.position.ravel(), s.velocity.ravel(), s.force.ravel()

    def step() -> None:
        add_scaled(velocity, force, HALF * p.dt)
        add_scaled(position, velocity, p.dt)
        find_forces(force, position, s.neighbour, s.count, p.side, p.cutoff)
        add_scaled(velocity, force, HALF * p.dt)

    return step


# pagerank


@parallel
def divide(share: Array, rank: Array, out_degree: Array) -> f32:
    """Gives the rank of the pages without links."""
    lost = ZERO
    for page in prange(len(rank)):
        links, own = out_degree[page], rank[page]
        share[page] = own / f32(links) if links > 0 else ZERO
        lost += ZERO if links > 0 else own
    return lost


def pull(rank: Array, share: Array, first: Array, source: Array, damping: f32, base: f32) -> None:
    for page in prange(len(rank)):
        received = ZERO
        for link in range(index(first[page]), index(first[page + 1])):
            received += share[index(source[link])]
        rank[page] = base + damping * received


# Without reordering, LLVM does not turn the short rows into vector gathers. Not cached: the two would share an entry.
pull_in_order = numba.njit(fastmath={"contract"}, error_model="numpy", parallel=True)(pull)
pull_reordered = parallel(pull)


def pagerank(s: State, p: Params, pull: Callable[..., None]) -> Step:
    def step() -> None:
        lost = divide(s.share, s.rank, s.out_degree)
        pull(s.rank, s.share, s.first, s.source, p.damping, f32(1.0 - p.damping + p.damping * lost / len(s.rank)))

    return step


# plasma. The grids have two more rows and columns, which repeat the first two, so that no ion wraps an index.


@inline
def cloud(position: Array, ion: int, row: int) -> tuple[int, f32, f32]:
    x, y = position[index(2 * ion)], position[index(2 * ion + 1)]
    i, j = np.int32(x), np.int32(y)
    return i * row + j, x - f32(i), y - f32(j)


@serial
def deposit(position: Array, velocity: Array, density: Array, row: int) -> f32:
    """Gives the highest squared speed."""
    density.fill(0.0)
    fastest = ZERO
    for ion in range(len(position) // 2):
        at, tx, ty = cloud(position, ion, row)
        density[index(at)] += (ONE - tx) * (ONE - ty)
        density[index(at + 1)] += (ONE - tx) * ty
        density[index(at + row)] += tx * (ONE - ty)
        density[index(at + row + 1)] += tx * ty
        vx, vy = velocity[index(2 * ion)], velocity[index(2 * ion + 1)]
        fastest = max(fastest, vx * vx + vy * vy)
    return fastest


@parallel
def deposit_in_copies(position: Array, velocity: Array, copies: Array, fastest: Array) -> None:
    for thread in prange(len(copies)):
        a, b = share_of(len(position), thread, len(copies))
        fastest[thread] = deposit(position[a:b].ravel(), velocity[a:b].ravel(), copies[thread].ravel(), copies.shape[2])


@serial
def find_field(copies: Array, density: Array, field: Array) -> None:
    n = len(density)
    density.fill(0.0)
    for thread in range(len(copies)):
        for i in range(n + 2):
            source, target = copies[thread, i], density[i % n]
            for j in range(n):
                target[j] += source[j]
            for j in range(2):
                target[j] += source[n + j]
    for i in range(n + 2):
        west, here, east = density[(i - 1) % n], density[i % n], density[(i + 1) % n]
        for j in range(n + 2):
            at = j if j < n else j - n
            scale = -HALF / (here[at] + ONE)
            field[i, j, 0], field[i, j, 1] = (east[at] - west[at]) * scale, (here[at + 1 - n] - here[at - 1]) * scale


@serial
def push_block(position: Array, velocity: Array, field: Array, cells: int, dt: f32) -> None:
    row, side = cells + 2, f32(cells)
    for ion in range(len(position) // 2):
        at, tx, ty = cloud(position, ion, row)
        for axis in range(2):
            near = lerp(field[index(2 * at + axis)], field[index(2 * at + 2 + axis)], ty)
            far = lerp(field[index(2 * (at + row) + axis)], field[index(2 * (at + row) + 2 + axis)], ty)
            velocity[index(2 * ion + axis)] += lerp(near, far, tx) * dt
    for k in range(len(position)):
        moved = position[k] + velocity[k] * dt
        position[k] = max(moved - np.floor(moved / side) * side, ZERO)


@parallel
def push(position: Array, velocity: Array, field: Array, cells: int, dt: f32) -> None:
    size = 8 * BLOCK
    for block in prange((len(position) + size - 1) // size):
        start = np.intp(block) * size
        push_block(position[start : start + size], velocity[start : start + size], field, cells, dt)


def plasma(s: State, p: Params) -> Step:
    threads, row = get_num_threads(), p.cells + 2
    copies, field, fastest = np.zeros((threads, row, row), f32), np.zeros((row, row, 2), f32), np.zeros(threads, f32)

    def step() -> None:
        deposit_in_copies(s.position, s.velocity, copies, fastest)
        s.fastest[0] = np.sqrt(fastest.max())
        find_field(copies, s.density, field)
        push(s.position.ravel(), s.velocity.ravel(), field.ravel(), p.cells, p.cfl / s.fastest[0])

    return step


# fem. A block's matrices are held with each entry's values side by side: the edges, then the inverse of those at rest.


@inline
def cross(a: Vec3, b: Vec3) -> Vec3:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def dot(a: Vec3, b: Vec3) -> f32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def times(m: Mat3, v: Vec3) -> Vec3:
    return plus(plus((m[0][0] * v[0], m[0][1] * v[0], m[0][2] * v[0]), m[1], v[1]), m[2], v[2])


@inline
def column(block: Array, c: int, k: int) -> Vec3:
    return block[3 * c * BLOCK + k], block[(3 * c + 1) * BLOCK + k], block[(3 * c + 2) * BLOCK + k]


@inline
def set_column(block: Array, c: int, k: int, v: Vec3) -> None:
    block[3 * c * BLOCK + k], block[(3 * c + 1) * BLOCK + k], block[(3 * c + 2) * BLOCK + k] = v


@inline
def logarithm(x: f32) -> f32:
    """By its series, after two square roots, since a call of the C library would keep the loop from vectorising."""
    root = np.sqrt(np.sqrt(x))
    t = (root - ONE) / (root + ONE)
    return f32(8.0) * t * (ONE + t * t * (f32(1 / 3) + t * t * (f32(1 / 5) + t * t * f32(1 / 7))))


@inline
def find_stresses(block: Array, mu: f32, lame: f32) -> None:
    """Replaces the edges by the forces on their ends."""
    for k in range(BLOCK):
        edges = column(block, 0, k), column(block, 1, k), column(block, 2, k)
        a, b, c = column(block, 3, k), column(block, 4, k), column(block, 5, k)
        f = times(edges, a), times(edges, b), times(edges, c)
        cofactor = cross(f[1], f[2]), cross(f[2], f[0]), cross(f[0], f[1])
        swelling, volume = dot(f[0], cofactor[0]), f32(1 / 6) / abs(dot(a, cross(b, c)))
        ratio = (lame * logarithm(swelling) - mu) / (swelling * mu)
        piola = plus(f[0], cofactor[0], ratio), plus(f[1], cofactor[1], ratio), plus(f[2], cofactor[2], ratio)
        scale = -volume * mu
        set_column(block, 0, k, times(piola, (a[0] * scale, b[0] * scale, c[0] * scale)))
        set_column(block, 1, k, times(piola, (a[1] * scale, b[1] * scale, c[1] * scale)))
        set_column(block, 2, k, times(piola, (a[2] * scale, b[2] * scale, c[2] * scale)))


@serial
def add_elastic_forces(corners: Array, rest_inverse: Array, position: Array, force: Array, mu: f32, lame: f32) -> None:
    block, elements = np.ones(18 * BLOCK, f32), len(corners) // 4
    for start in range(0, elements, BLOCK):
        used = min(BLOCK, elements - start)
        for k in range(used):
            origin = load3(position, corners[index(4 * (start + k) + 3)])
            for c in range(3):
                set_column(block, c, k, plus(load3(position, corners[index(4 * (start + k) + c)]), origin, -ONE))
                at = 9 * (start + k) + c
                rest = rest_inverse[index(at)], rest_inverse[index(at + 3)], rest_inverse[index(at + 6)]
                set_column(block, 3 + c, k, rest)
        find_stresses(block, mu, lame)
        for k in range(used):
            last = corners[index(4 * (start + k) + 3)]
            reaction = load3(force, last)
            for c in range(3):
                node, pull = corners[index(4 * (start + k) + c)], column(block, c, k)
                store3(force, node, plus(load3(force, node), pull, ONE))
                reaction = plus(reaction, pull, -ONE)
            store3(force, last, reaction)


@parallel
def add_in_copies(corners: Array, rest_inverse: Array, position: Array, forces: Array, mu: f32, lame: f32) -> None:
    for thread in prange(len(forces)):
        a, b = share_of(len(corners), thread, len(forces))
        add_elastic_forces(corners[a:b].ravel(), rest_inverse[a:b].ravel(), position, forces[thread], mu, lame)


def fem(s: State, p: Params) -> Step:
    position, velocity = s.position.ravel(), s.velocity.ravel()
    forces = np.zeros((get_num_threads(), position.size), f32)

    def step() -> None:
        add_in_copies(s.corners, s.rest_inverse, position, forces, p.mu, p.lame)
        for force in forces:
            add_scaled(velocity, force, p.dt)
        add_scaled(position, velocity, p.dt)
        forces.fill(0.0)

    return step
