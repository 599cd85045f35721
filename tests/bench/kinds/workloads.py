"""Twelve kinds of code: their sizes, their seeded inputs, and which outputs are checked how closely."""

import itertools

import numpy as np
from numpy.random import Generator

from harness.model import Arrays, Params, Tolerance, Workload
from kinds import references
from workloads import each, single

CAVITY = (100, 100, 100)
LAKE = (600, 800)
PLATE_SIDE = 257
AQUIFER = (200, 180)
ROOM = (96, 80, 72)
CRYSTAL_CELLS = 16
TABLE_WIDTH = 96
SKIN = 0.4
PAGES = 400_000
IONS = 600_000
COMETS = 20_000
SOLID_NODES = (41, 21, 21)


def fdtd(rng: Generator, _: Params) -> Arrays:
    x, y, z = np.indices(CAVITY)
    ball = (x - 60) ** 2 + (y - 45) ** 2 + (z - 50) ** 2 < 25**2
    waves = {"ex": np.sin(0.2 * y), "ey": np.sin(0.15 * z), "ez": np.cos(0.1 * x)}
    electric = {name: wave + rng.uniform(-0.1, 0.1, CAVITY) for name, wave in waves.items()}
    magnetic = dict.fromkeys(["hx", "hy", "hz"], np.zeros(CAVITY))
    return single(**electric, **magnetic, permittivity=np.where(ball, 4.0, 1.0))


def shallow_water(rng: Generator, _: Params) -> Arrays:
    """A round dam that has just broken, in a current."""
    x, y = np.indices(LAKE)
    depth = np.where(np.hypot(x - 250, y - 400) < 150, 3.0, 1.0) + rng.uniform(0.0, 0.1, LAKE)
    water = np.stack([depth, 0.3 * depth * np.sin(0.02 * y + 1.0), 0.2 * depth * np.cos(0.03 * x)], axis=-1)
    return single(water=water, next=np.zeros_like(water))


def seismic(rng: Generator, p: Params) -> Arrays:
    x, y, z = np.indices((p.nx + 8, p.ny + 8, p.nz + 8))
    pressure = np.sin(0.2 * x) * np.cos(0.15 * y) * np.sin(0.1 * z) + rng.uniform(-0.1, 0.1, x.shape)
    return single(pressure=pressure, older=pressure, speed=1500.0 + 400.0 * ((z + 0.1 * x) // 20))


def multigrid(rng: Generator, _: Params) -> Arrays:
    x, y = np.indices((PLATE_SIDE, PLATE_SIDE)) / (PLATE_SIDE - 1)
    temperature = np.pad(rng.uniform(0.5, 1.5, (PLATE_SIDE - 2, PLATE_SIDE - 2)), 1)
    return single(temperature=temperature, heating=200.0 * np.sin(9.0 * x) * np.cos(14.0 * y))


def cg(rng: Generator, _: Params, shape: tuple[int, int] = AQUIFER) -> Arrays:
    east, north = rng.lognormal(3.0, 0.7, (2, *shape))
    east[-1] = north[:, -1] = 0.0
    diagonal = 1.0 + east + north + np.roll(east, 1, 0) + np.roll(north, 1, 1)
    x, y = np.indices(shape)
    head = np.sin(0.05 * x) * np.cos(0.07 * y) + rng.uniform(-0.2, 0.2, shape)
    return {"head": head, "east": east, "north": north, "diagonal": diagonal}


def advection(rng: Generator, _: Params) -> Arrays:
    """The Arnold-Beltrami-Childress flow, at up to three cells a step."""
    x, y, z = np.indices(ROOM) * 0.1
    wind = 1.5 * np.stack([np.sin(z) + np.cos(y), np.sin(x) + np.cos(z), np.sin(y) + np.cos(x)], axis=-1)
    smoke = 1.0 + np.sin(2.0 * x) * np.sin(3.0 * y) * np.cos(z) + rng.uniform(0.0, 0.1, ROOM)
    return single(smoke=smoke, next=np.zeros(ROOM), wind=wind)


def molecules(rng: Generator, p: Params) -> Arrays:
    """A warm face-centred crystal. The table lists the atoms within the cutoff and a skin, in ascending order."""
    sites = 2 * CRYSTAL_CELLS  # Along an axis of the cubic grid of which every other site is taken.
    grid = np.indices((sites,) * 3).reshape(3, -1).T
    site = grid[grid.sum(axis=1) % 2 == 0]
    position = site * (p.side / sites) + rng.normal(0.0, 0.05, site.shape)
    shifts = [s for s in itertools.product(range(-4, 5), repeat=3) if sum(s) % 2 == 0 and 0 < np.dot(s, s) <= 16]
    near = np.sort(((site[:, None] + shifts) % sites) @ [sites * sites, sites, 1] // 2, axis=1)
    gap = position[:, None] - position[near]
    within = np.linalg.norm(gap - np.round(gap / p.side) * p.side, axis=-1) < p.cutoff + SKIN
    neighbour = np.take_along_axis(near, np.argsort(~within, axis=1, kind="stable"), axis=1)[:, :TABLE_WIDTH]
    table = {"neighbour": neighbour.astype(np.int32), "count": within.sum(axis=1, dtype=np.int32)}
    return table | single(position=position, velocity=rng.normal(0.0, 1.0, site.shape), force=np.zeros(site.shape))


def pagerank(rng: Generator, _: Params) -> Arrays:
    """Most pages have a few links to them, and some have thousands. Most links come from the same site."""
    in_degree = np.minimum(rng.pareto(1.6, PAGES) * 5.0, 3000).astype(np.int64)
    target = np.repeat(np.arange(PAGES), in_degree)
    nearby = (target + rng.integers(-500, 500, target.size)) % PAGES
    source = np.where(rng.random(target.size) < 0.7, nearby, rng.integers(0, PAGES, target.size))
    links = {
        "first": np.concatenate([[0], np.cumsum(in_degree)]),
        "source": np.sort(target * PAGES + source) % PAGES,
        "out_degree": np.bincount(source, minlength=PAGES),
    }
    return {name: a.astype(np.int32) for name, a in links.items()} | single(rank=np.ones(PAGES), share=np.zeros(PAGES))


def plasma(rng: Generator, p: Params) -> Arrays:
    """A sound wave in warm ions, which are stored in no order."""
    position = rng.uniform(0.0, p.cells, (IONS, 2))
    velocity = rng.normal(0.0, 0.5, (IONS, 2)) + 0.5 * np.sin(position * (4.0 * np.pi / p.cells))
    grid = (p.cells, p.cells)
    return single(
        position=position, velocity=velocity, density=np.zeros(grid), field=np.zeros((*grid, 2)), fastest=np.zeros(1)
    )


def monte_carlo(_: Generator, p: Params) -> Arrays:
    return single(payoff=np.zeros(p.paths))


def orbits(rng: Generator, _: Params) -> Arrays:
    """Ellipses from round to narrow, at any phase, so that neighbours need very different numbers of steps."""
    eccentricity, anomaly = rng.uniform(0.0, 0.95, COMETS), rng.uniform(0.0, 2.0 * np.pi, COMETS)
    minor, cos, sin = np.sqrt(1.0 - eccentricity**2), np.cos(anomaly), np.sin(anomaly)
    distance = 1.0 - eccentricity * cos
    return {"state": np.stack([cos - eccentricity, minor * sin, -sin / distance, minor * cos / distance], axis=-1)}


def fem(rng: Generator, _: Params) -> Arrays:
    """A twisted bar, with six tetrahedra in each cube."""
    rest = np.indices(SOLID_NODES).reshape(3, -1).T + rng.uniform(-0.1, 0.1, (np.prod(SOLID_NODES), 3))
    node = np.arange(len(rest)).reshape(SOLID_NODES)
    strides = [node[1, 0, 0], node[0, 1, 0], node[0, 0, 1]]
    paths = [np.cumsum([0, *order]) for order in itertools.permutations(strides)]
    corners = (node[:-1, :-1, :-1].reshape(-1, 1, 1) + paths).reshape(-1, 4)
    edges = (rest[corners[:, :3]] - rest[corners[:, 3:]]).transpose(0, 2, 1)
    x, y, z = (rest - rest.mean(axis=0)).T
    cos, sin = np.cos(0.02 * x), np.sin(0.02 * x)
    return {"corners": corners.astype(np.int32)} | single(
        rest_inverse=np.linalg.inv(edges),
        position=np.stack([1.1 * x, cos * y - sin * z, sin * y + cos * z], axis=-1),
        velocity=np.zeros_like(rest),
        force=np.zeros_like(rest),
    )


WORKLOADS = [
    Workload("fdtd", fdtd, references.fdtd, each(Tolerance(1e-4), "ex", "ey", "ez", "hx", "hy", "hz")),
    Workload("shallow_water", shallow_water, None, each(Tolerance(1e-4), "water")),
    Workload("seismic", seismic, None, each(Tolerance(2e-4), "pressure", "older")),
    Workload("multigrid", multigrid, references.multigrid, each(Tolerance(5e-4), "temperature")),
    # Rounding may end a solve one iteration sooner.
    Workload("cg", cg, references.cg, each(Tolerance(1e-7), "head")),
    Workload("advection", advection, None, each(Tolerance(2e-4), "smoke")),
    # The force jumps at the cutoff, and rounding decides on which side a pair is.
    Workload("molecules", molecules, None, each(Tolerance(5e-4), "position", "velocity")),
    Workload("pagerank", pagerank, references.pagerank, each(Tolerance(1e-5), "rank")),
    Workload("plasma", plasma, None, each(Tolerance(1e-3), "velocity", "density", "fastest")),
    Workload("monte_carlo", monte_carlo, references.monte_carlo, each(Tolerance(1e-4), "payoff")),
    Workload("orbits", orbits, None, each(Tolerance(1e-8), "state")),
    Workload("fem", fem, None, each(Tolerance(1e-3), "position", "velocity")),
]
