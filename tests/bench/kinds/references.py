"""Float64 NumPy versions of the kinds for which NumPy is quick enough. The others are checked against Numba."""

import numpy as np

from harness.model import Array, Params, State

INNER = np.s_[1:-1, 1:-1]


def curl(field: list[Array], axis: int, corner: slice) -> Array:
    """One component, by differences. `corner` drops the last cell of each axis for forward ones, or the first."""

    def difference(component: int, along: int) -> Array:
        return np.diff(field[component][tuple(slice(None) if k == along else corner for k in range(3))], axis=along)

    second, third = (axis + 1) % 3, (axis + 2) % 3
    return difference(third, second) - difference(second, third)


def fdtd(s: State, p: Params, steps: int) -> None:
    electric, magnetic = [s.ex, s.ey, s.ez], [s.hx, s.hy, s.hz]
    rate = p.courant / s.permittivity[1:, 1:, 1:]
    for _ in range(steps):
        for axis in range(3):
            magnetic[axis][:-1, :-1, :-1] -= p.courant * curl(electric, axis, np.s_[:-1])
        for axis in range(3):
            electric[axis][1:, 1:, 1:] += rate * curl(magnetic, axis, np.s_[1:])


def neighbours(u: Array) -> Array:
    return u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]


def smooth(u: Array, f: Array, h: float, shift: float) -> None:
    red = np.indices(u[INNER].shape).sum(axis=0) % 2 == 0
    for colour in (red, ~red) * 2:
        np.copyto(u[INNER], (neighbours(u) + h * h * f[INNER]) / (4.0 + shift * h * h), where=colour)


def cycle(u: Array, f: Array, h: float, shift: float) -> None:
    smooth(u, f, h, shift)
    if len(u) > 3:
        residual = f[INNER] - shift * u[INNER] + (neighbours(u) - 4.0 * u[INNER]) / (h * h)
        for _ in range(2):
            residual = (residual[:-2:2] + 2.0 * residual[1::2] + residual[2::2]).T / 4.0
        error = np.zeros((len(u) // 2 + 1,) * 2)
        cycle(error, np.pad(residual, 1), 2.0 * h, shift)
        fine = np.arange(len(u))
        for _ in range(2):
            error = (error[fine // 2] + error[(fine + 1) // 2]).T / 2.0
        u += error
        smooth(u, f, h, shift)


def multigrid(s: State, p: Params, steps: int) -> None:
    for _ in range(steps):
        cycle(s.temperature, s.temperature / p.dt + s.heating, 1.0 / (len(s.temperature) - 1), 1.0 / p.dt)


def cg(s: State, params: Params, steps: int) -> None:
    def apply(p: Array) -> Array:
        out = p.copy()
        for target, conductance, source in ((out, s.east, p), (out.T, s.north.T, p.T)):
            flow = conductance[:-1] * (source[:-1] - source[1:])
            target[:-1] += flow
            target[1:] -= flow
        return out

    for _ in range(steps):
        r = s.head - apply(s.head)
        p = r / s.diagonal
        rho = (r * p).sum()
        while rho > params.tolerance**2:
            q = apply(p)
            alpha = rho / (p * q).sum()
            s.head += alpha * p
            r -= alpha * q
            z = r / s.diagonal
            previous, rho = rho, (r * z).sum()
            p = z + rho / previous * p


def pagerank(s: State, p: Params, steps: int) -> None:
    pages = len(s.rank)
    target = np.repeat(np.arange(pages), np.diff(s.first))
    for _ in range(steps):
        received = np.bincount(target, (s.rank / np.maximum(s.out_degree, 1))[s.source], pages)
        s.rank = 1.0 - p.damping + p.damping * (received + s.rank[s.out_degree == 0].sum() / pages)


def philox(seed: int, block: int, step: int, stream: Array) -> list[Array]:
    """Philox4x32-10, with each word held in 64 bits."""
    word = 2**32 - 1
    x = [np.uint64(block), np.uint64(step), stream, np.uint64(0)]
    for turn in range(10):
        first, second = x[0] * np.uint64(0xD2511F53), x[2] * np.uint64(0xCD9E8D57)
        keys = (seed + turn * 0x9E3779B9) & word, (turn * 0xBB67AE85) & word
        x = [second >> 32 ^ x[1] ^ keys[0], second & word, first >> 32 ^ x[3] ^ keys[1], first & word]
    return x


def normal(radial: Array, angular: Array) -> Array:
    return np.sqrt(-2.0 * np.log((radial + 0.5) / 2**32)) * np.cos((angular >> 8) * (2.0 * np.pi / 2**24))


def monte_carlo(s: State, p: Params, steps: int) -> None:
    dt, path = 1.0 / p.dates, np.arange(p.paths, dtype=np.uint64)
    for step in range(steps):
        log_price, log_vol, total = 0.0, np.log(0.2), 0.0
        for date in range(p.dates):
            words, vol = philox(p.seed, date, step, path), np.exp(log_vol)
            log_price += (p.rate - 0.5 * vol * vol) * dt + vol * np.sqrt(dt) * normal(*words[:2])
            log_vol += p.vol_of_vol * np.sqrt(dt) * normal(*words[2:])
            total += np.exp(log_price)
        s.payoff += np.exp(-p.rate) * np.maximum(total / p.dates - p.strike, 0.0)
