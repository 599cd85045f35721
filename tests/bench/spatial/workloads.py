"""The workloads that search space, with their inputs and their float64 references."""

import itertools

import numpy as np
from numpy.random import Generator

from harness.model import Array, Arrays, Params, State, Tolerance, Workload
from workloads import single

UP = np.array([0.0, 1.0, 0.0])
QUERIES = 100_000
TORUS_SEGMENTS = (384, 192)
TORUS_RADII = (1.0, 0.4)
BLOB_RINGS = (61, 100)  # How many, and the vertices in each. With the poles, that makes 12,200 triangles.


def grains(rng: Generator, p: Params) -> Arrays:
    """A jittered, slightly squeezed heap, in the random order that grains have once they have mixed."""
    side = round((p.count / 25) ** 0.5)
    site = np.stack(np.unravel_index(rng.permutation(p.count), (p.count // side**2 + 1, side, side)), axis=-1)
    position = (site[:, [1, 0, 2]] + rng.uniform(0.4, 0.6, site.shape)) * 1.9 * p.radius
    return single(position=position, velocity=rng.uniform(-0.1, 0.1, site.shape), force=np.zeros(site.shape))


def close_pairs(position: Array, reach: float) -> tuple[Array, Array]:
    """Both orders of every pair that is nearer than `reach`."""
    cell = np.floor((position - position.min(axis=0)) / reach).astype(np.int64) + 1
    stride = np.cumprod([1, *(cell.max(axis=0)[:2] + 2)])
    key = cell @ stride
    order = np.argsort(key)
    key, pairs = key[order], []
    for shift in itertools.product([0], [-1, 0, 1], [-1, 0, 1]):
        start, end = (np.searchsorted(key, key + stride @ shift + x) for x in (-1, 2))
        first = np.repeat(np.arange(len(key)), end - start)
        i, j = order[first], order[np.arange(len(first)) + (end - np.cumsum(end - start))[first]]
        keep = (i != j) & (np.square(position[i] - position[j]).sum(axis=1) < reach**2)
        pairs.append((i[keep], j[keep]))
    return np.concatenate([i for i, _ in pairs]), np.concatenate([j for _, j in pairs])


def sum_by(index: Array, values: Array, count: int) -> Array:
    return np.stack([np.bincount(index, column, count) for column in values.T], axis=-1)


def settle(s: State, p: Params, steps: int) -> None:
    for _ in range(steps):
        i, j = close_pairs(s.position, 2.0 * p.radius)
        gap = s.position[i] - s.position[j]
        distance = np.linalg.norm(gap, axis=1, keepdims=True)
        push = (p.stiffness * gap / distance + p.damping * (s.velocity[j] - s.velocity[i])) * (2 * p.radius - distance)
        s.force = sum_by(i, push, len(s.position))
        s.force[:, 1] += p.stiffness * np.maximum(p.radius - s.position[:, 1], 0.0) - p.gravity
        s.velocity += s.force * p.dt
        s.position += s.velocity * p.dt


def lattice(*shape: int) -> Array:
    return np.indices(shape).reshape(len(shape), -1).T


def pile(rng: Generator, p: Params) -> Arrays:
    """A jittered block on the ground, stored row by row, in which about half of the adjacent grains touch."""
    site = lattice(p.side, p.layers, p.side)
    position = (site + rng.uniform(0.475, 0.525, site.shape)) * 2.0 * p.radius
    velocity = rng.uniform(-0.1, 0.1, site.shape) + np.array([0.0, -0.5, 2.0])
    return single(position=position, velocity=velocity, anchor=position, force=np.zeros(site.shape))


def contact(normal: Array, depth: Array, relative: Array, p: Params) -> Array:
    closing = np.sum(relative * normal, axis=1, keepdims=True)
    press = depth * (p.stiffness - p.damping * np.minimum(closing, 0.0))
    slip = relative - normal * closing
    return normal * press - slip * (p.friction * press / (np.linalg.norm(slip, axis=1, keepdims=True) + 0.1))


def collapse(s: State, p: Params, steps: int) -> None:
    """Finds the contacts anew at every substep, so it also shows that a grid's reach lasts through a frame."""
    for _ in range(steps * getattr(p, "substeps", 1)):
        i, j = close_pairs(s.position, 2.0 * p.radius)
        gap = s.position[i] - s.position[j]
        distance = np.linalg.norm(gap, axis=1, keepdims=True)
        between = contact(gap / distance, 2.0 * p.radius - distance, s.velocity[i] - s.velocity[j], p)
        ground = contact(UP, np.maximum(p.radius - s.position[:, 1:2], 0.0), s.velocity, p)
        s.velocity += (sum_by(i, between, len(s.position)) + ground - UP * p.gravity) * p.dt
        s.position += s.velocity * p.dt


def sph(rng: Generator, p: Params) -> Arrays:
    """A jittered cube of water in random order, with about 30 neighbours to a particle."""
    site = rng.permutation(lattice(p.side, p.side, p.side))
    return single(
        position=(site + rng.uniform(-0.2, 0.2, site.shape)) * 0.5 * p.h,
        velocity=rng.uniform(-0.1, 0.1, site.shape),
        density=np.zeros(len(site)),
        acceleration=np.zeros(site.shape),
    )


def flow(s: State, p: Params, steps: int) -> None:
    """With the smoothing kernels of Müller, Charypar and Gross (2003)."""
    count = len(s.position)
    for _ in range(steps):
        i, j = close_pairs(s.position, p.h)
        gap = s.position[i] - s.position[j]
        distance = np.linalg.norm(gap, axis=1)
        weight = np.bincount(i, (p.h**2 - distance**2) ** 3, count) + p.h**6
        s.density = weight * p.mass * 315.0 / (64.0 * np.pi * p.h**9)
        mean_pressure = p.stiffness * (0.5 * (s.density[i] + s.density[j]) - p.rest_density)
        push = gap * (mean_pressure * (p.h - distance) / distance)[:, None]
        push += (s.velocity[j] - s.velocity[i]) * p.viscosity
        total = sum_by(i, push * ((p.h - distance) / s.density[j])[:, None], count)
        s.velocity += (total * (p.mass * 45.0 / (np.pi * p.h**6 * s.density))[:, None] - UP * p.gravity) * p.dt
        s.position += s.velocity * p.dt


def mesh(rng: Generator, _: Params) -> Arrays:
    """A torus, and unrelated queries from in and around it."""
    (around, across), (major, minor) = TORUS_SEGMENTS, TORUS_RADII
    u, v = np.meshgrid(*(np.arange(n) * 2.0 * np.pi / n for n in TORUS_SEGMENTS), indexing="ij")
    ring = major + minor * np.cos(v)
    vertex = np.stack([ring * np.cos(u), minor * np.sin(v), ring * np.sin(u)], axis=-1).reshape(-1, 3)
    a = np.arange(around * across, dtype=np.int32).reshape(around, across)
    b, c, d = np.roll(a, -1, 1), np.roll(a, (-1, -1), (0, 1)), np.roll(a, -1, 0)
    toward = rng.normal(size=(QUERIES, 3))
    return {"triangle": np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)} | single(
        vertex=vertex,
        at=rng.uniform(-1.0, 1.0, (QUERIES, 3)) * [1.5, 0.5, 1.5],
        toward=toward / np.linalg.norm(toward, axis=1, keepdims=True),
        gap=np.zeros(QUERIES),
        free_path=np.zeros(QUERIES),
    )


def distance_to_torus(at: Array) -> Array:
    major, minor = TORUS_RADII
    return np.abs(np.hypot(np.hypot(at[:, 0], at[:, 2]) - major, at[:, 1]) - minor)


def probe(s: State, p: Params, _: int) -> None:
    """Of the smooth torus. Each ray advances by its distance from it, which can never overshoot."""
    s.gap = distance_to_torus(s.at)
    flying = np.arange(QUERIES)
    for _ in range(500):
        stride = distance_to_torus(s.at[flying] + s.toward[flying] * s.free_path[flying, None])
        s.free_path[flying] = np.minimum(s.free_path[flying] + stride, p.reach)
        flying = flying[(stride > 1e-6) & (s.free_path[flying] < p.reach)]


def deforming(rng: Generator, p: Params) -> Arrays:
    """A closed, lumpy ball with its poles on the z axis, and a cloud of particles at rest above it."""
    rings, around = BLOB_RINGS
    polar, azimuth = (lattice(rings, around) + np.array([1, 0])).T * [[np.pi / (rings + 1)], [2.0 * np.pi / around]]
    unit = np.stack([np.sin(polar) * np.cos(azimuth), np.sin(polar) * np.sin(azimuth), np.cos(polar)], axis=-1)
    unit = np.vstack([unit, [0.0, 0.0, 1.0], [0.0, 0.0, -1.0]])
    vertex = unit * (4.5 + 0.5 * np.prod(np.cos(4.0 * unit + [0.5, 1.0, 1.5]), axis=1, keepdims=True))
    a = np.arange(rings * around).reshape(rings, around)
    b = np.roll(a, -1, 1)
    north, south = np.full(around, a.size), np.full(around, a.size + 1)
    strips = [(a[:-1], a[1:], b[1:]), (a[:-1], b[1:], b[:-1]), (north, a[0], b[0]), (south, b[-1], a[-1])]
    triangle = np.vstack([np.stack(corners, axis=-1).reshape(-1, 3) for corners in strips]).astype(np.int32)
    position = rng.uniform(-5.0, 5.0, (p.count, 3)) + UP * 11.0
    return {"triangle": triangle} | single(vertex=vertex, position=position, velocity=np.zeros(position.shape))


def squared_distances(a: Array, b: Array) -> Array:
    return np.square(a).sum(axis=1)[:, None] - 2.0 * a @ b.T + np.square(b).sum(axis=1)


def nearest_on_triangles(at: Array, corners: Array) -> tuple[Array, Array]:
    """The nearest point to each of `at` and its triangle's normal, among the 24 triangles with the nearest centres."""
    shortlist = np.argpartition(squared_distances(at, corners.mean(axis=1)), 24, axis=1)[:, :24]
    start = corners[shortlist]
    edge, offset = np.roll(start, -1, axis=2) - start, at[:, None, None] - start
    normal = np.cross(edge[:, :, :1], edge[:, :, 1:2])
    normal /= np.linalg.norm(normal, axis=-1, keepdims=True)
    on_edge = start + edge * np.clip(np.vecdot(offset, edge) / np.vecdot(edge, edge), 0.0, 1.0)[..., None]
    on_plane = at[:, None, None] - normal * np.vecdot(offset, normal)[..., None]
    above_face = (np.vecdot(np.cross(edge, offset), normal) >= 0.0).all(axis=2)
    point = np.where(above_face[..., None, None], on_plane, on_edge).reshape(len(at), -1, 3)
    rows, best = np.arange(len(at)), np.square(point - at[:, None]).sum(axis=-1).argmin(axis=1)
    return point[rows, best], normal[rows, best // 3, 0]


def rain(s: State, p: Params, steps: int) -> None:
    """The ball is smooth, so the nearest triangle tells the side. Particles far from it are left out."""
    for step in range(steps):
        s.vertex[:, 1] -= 0.02 * np.sin(s.vertex[:, 0]) * np.sin(step * p.dt)
        target = s.position + (s.velocity * (1.0 - 0.1 * p.dt) - UP * 9.8 * p.dt) * p.dt
        close = np.flatnonzero(squared_distances(target, s.vertex[::7]).min(axis=1) < 1.0)
        if close.size:
            point, normal = nearest_on_triangles(target[close], s.vertex[s.triangle])
            away = target[close] - point
            distance = np.copysign(np.linalg.norm(away, axis=1), np.vecdot(away, normal))[:, None]
            target[close] = np.where(distance < p.margin, point + away * (p.margin / distance), target[close])
        s.velocity, s.position = (target - s.position) / p.dt, target


MOTION = {"position": Tolerance(2e-3), "velocity": Tolerance(2e-3)}
WORKLOADS = [
    Workload("grains", grains, settle, MOTION),
    Workload("pile", pile, collapse, MOTION),
    Workload("small_pile", pile, collapse, {"position": Tolerance(2e-3), "velocity": Tolerance(1e-2)}),
    Workload("sph", sph, flow, MOTION | {"density": Tolerance(1e-4)}),
    # The flat triangles lie a little off the smooth torus, which decides the fate of a ray that grazes it.
    Workload("mesh", mesh, probe, {"gap": Tolerance(3e-4), "free_path": Tolerance(5e-4, outliers=0.003)}),
    # Rounding decides on which side of a ridge a few particles run off.
    Workload("deforming", deforming, rain, {"vertex": Tolerance(1e-4), "position": Tolerance(2e-3, outliers=0.02)}),
]
