"""The workloads that search space, with their inputs and their float64 references."""

import itertools

import numpy as np
from numpy.random import Generator

from harness.model import Array, Arrays, Params, State, Tolerance, Workload
from workloads import single

QUERIES = 1_000_000
TORUS_SEGMENTS = (384, 192)
TORUS_RADII = (1.0, 0.4)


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


def settle(s: State, p: Params, steps: int) -> None:
    for _ in range(steps):
        i, j = close_pairs(s.position, 2.0 * p.radius)
        gap = s.position[i] - s.position[j]
        distance = np.linalg.norm(gap, axis=1, keepdims=True)
        push = (p.stiffness * gap / distance + p.damping * (s.velocity[j] - s.velocity[i])) * (2 * p.radius - distance)
        s.force = np.stack([np.bincount(i, push[:, k], len(s.position)) for k in range(3)], axis=-1)
        s.force[:, 1] += p.stiffness * np.maximum(p.radius - s.position[:, 1], 0.0) - p.gravity
        s.velocity += s.force * p.dt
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


WORKLOADS = [
    Workload("grains", grains, settle, {"position": Tolerance(2e-3), "velocity": Tolerance(2e-3)}),
    # The flat triangles lie a little off the smooth torus, which decides the fate of a ray that grazes it.
    Workload("mesh", mesh, probe, {"gap": Tolerance(3e-4), "free_path": Tolerance(5e-4, outliers=0.003)}),
]
