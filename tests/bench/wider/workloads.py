"""The wider workloads: their seeded inputs, their float64 references, and which outputs are checked how closely."""

import numpy as np
from numpy.random import Generator

from harness.model import Array, Arrays, Params, State, Tolerance, Workload
from workloads import each, single

REACTOR_SIDE = 128
OPTIONS = 2_000_000
ROWS = 300_000
ROW_ENTRIES = (3, 40)
HALF_BAND = 2000


# gray_scott


def gray_scott_inputs(rng: Generator, _: Params) -> Arrays:
    """Blobs with noise on them. Neither species is absent anywhere, so no engine meets subnormal numbers."""
    x, y, z = np.indices((REACTOR_SIDE,) * 3) * (2.0 * np.pi / REACTOR_SIDE)
    blobs = (np.sin(3.0 * x + 1.0) * np.sin(4.0 * y + 2.0) * np.sin(5.0 * z + 0.5)) ** 2
    cells = np.stack([0.9 - 0.5 * blobs, 0.05 + 0.3 * blobs], axis=-1) + rng.uniform(-0.04, 0.04, (*x.shape, 2))
    return single(cells=cells, next=np.zeros_like(cells))


def periodic_laplacian(a: Array) -> Array:
    total = -6.0 * a
    for axis in range(3):
        source, target = np.moveaxis(a, axis, 0), np.moveaxis(total, axis, 0)
        target[1:] += source[:-1]
        target[0] += source[-1]
        target[:-1] += source[1:]
        target[-1] += source[0]
    return total


def gray_scott(s: State, p: Params, steps: int) -> None:
    u, v = s.cells[..., 0].copy(), s.cells[..., 1].copy()
    for _ in range(steps):
        reaction = u * v * v
        u += p.dt * (p.diffusion[0] * periodic_laplacian(u) - reaction + p.feed * (1.0 - u))
        v += p.dt * (p.diffusion[1] * periodic_laplacian(v) + reaction - (p.feed + p.kill) * v)
    s.cells = np.stack([u, v], axis=-1)


# options


def options_inputs(rng: Generator, _: Params) -> Arrays:
    """Near enough to the money that no tail of the distribution is subnormal."""
    spot = rng.uniform(50.0, 150.0, OPTIONS)
    return single(
        spot=spot,
        strike=spot * rng.uniform(0.7, 1.4, OPTIONS),
        years=rng.uniform(0.25, 3.0, OPTIONS),
        volatility=rng.uniform(0.1, 0.6, OPTIONS),
        call=np.zeros(OPTIONS),
        put=np.zeros(OPTIONS),
    )


def normal_cdf(x: Array) -> Array:
    """Abramowitz and Stegun 26.2.17."""
    k = 1.0 / (1.0 + 0.2316419 * np.abs(x))
    series = k * (0.31938153 + k * (-0.356563782 + k * (1.781477937 + k * (-1.821255978 + k * 1.330274429))))
    tail = np.exp(-0.5 * x * x) / np.sqrt(2.0 * np.pi) * series
    return np.where(x > 0.0, 1.0 - tail, tail)


def options(s: State, p: Params, steps: int) -> None:
    for start in range(0, OPTIONS, 10_000):  # Runs that fit in cache.
        run = slice(start, start + 10_000)
        spot, strike, years, volatility = s.spot[run], s.strike[run], s.years[run], s.volatility[run]
        moneyness, spread = np.log(spot / strike), volatility * np.sqrt(years)
        for step in range(steps):
            rate = p.first_rate + p.rate_change * step
            d1 = (moneyness + (rate + 0.5 * volatility**2) * years) / spread
            n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
            discounted = strike * np.exp(-rate * years)
            s.call[run] += spot * n1 - discounted * n2
            s.put[run] += discounted * (1.0 - n2) - spot * (1.0 - n1)


# spmv


def spmv_inputs(rng: Generator, _: Params) -> Arrays:
    """A row's columns are distinct and ascending, in a band that slides inwards at the matrix's corners."""
    counts = rng.integers(ROW_ENTRIES[0], ROW_ENTRIES[1] + 1, ROWS)
    row_start = np.concatenate([[0], np.cumsum(counts)])
    row = np.repeat(np.arange(ROWS), counts)
    width = 2 * HALF_BAND
    draws = np.sort(row * width + rng.integers(0, width - counts[row] + 1)) % width
    rank = np.arange(row.size) - row_start[row]
    column = np.clip(row - HALF_BAND, 0, ROWS - width) + draws + rank
    return {
        "row_start": row_start.astype(np.int32),
        "column": column.astype(np.int32),
        "value": rng.uniform(0.1, 1.0, row.size),
        "x": rng.uniform(0.0, 2.0, ROWS) / np.sqrt(ROWS),
        "y": np.zeros(ROWS),
    }


def spmv(s: State, _: Params, steps: int) -> None:
    for _step in range(steps):
        s.y = np.add.reduceat(s.value * s.x[s.column], s.row_start[:-1])
        s.x = s.y / np.sqrt((s.y * s.y).sum())


WORKLOADS = [
    Workload("gray_scott", gray_scott_inputs, gray_scott, each(Tolerance(1e-4), "cells")),
    Workload("options", options_inputs, options, each(Tolerance(2e-5), "call", "put")),
    # Arithmetic in f32 would not pass.
    Workload("spmv", spmv_inputs, spmv, each(Tolerance(1e-11), "x", "y")),
]
