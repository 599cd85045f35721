"""Long computations in each thread."""

import numpy as np
from numba import prange, types
from numba.extending import intrinsic
from numpy import float32 as f32
from numpy import int32 as i32
from numpy import uint32 as u32
from numpy import uint64 as u64

from harness.adapters.numba_adapter import inline, parallel, serial
from harness.model import Array, Params, State, Step

# monte_carlo. Paths advance side by side. Numba calls the C library for each exponential, logarithm and cosine, which
# keeps a loop from vectorising, so those are polynomials here, as exact as f32.

BLOCK = 256
HALF, ONE = f32(0.5), f32(1.0)


@intrinsic
def from_bits(_context: object, _bits: types.Type) -> tuple:
    return types.float32(types.int32), lambda c, builder, s, args: builder.bitcast(
        *args, c.get_value_type(s.return_type)
    )


@intrinsic
def to_bits(_context: object, _value: types.Type) -> tuple:
    return types.int32(types.float32), lambda c, builder, s, args: builder.bitcast(
        *args, c.get_value_type(s.return_type)
    )


@inline
def exp(x: f32) -> f32:
    power = np.rint(x * f32(1.442695041))
    r = x - power * f32(0.693147181)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * (f32(1 / 120) + r * f32(1 / 720)))
    return (ONE + r * (ONE + r * (HALF + r * series))) * from_bits(i32((i32(power) + 127) << 23))


@inline
def log(x: f32) -> f32:
    power = i32(i32(to_bits(x) - 0x3F3504F3) >> 23)  # Leaves a factor between the square roots of a half and of two.
    factor = from_bits(i32(to_bits(x) - (power << 23)))
    t = (factor - ONE) / (factor + ONE)
    series = f32(2.0) + t * t * (f32(2 / 3) + t * t * (f32(2 / 5) + t * t * f32(2 / 7)))
    return f32(power) * f32(0.693147181) + t * series


@inline
def cos_of_turns(turns: f32) -> f32:
    x = (abs(turns - HALF) - f32(0.25)) * f32(2.0 * np.pi)
    series = f32(-1 / 5040) + x * x * (f32(1 / 362880) + x * x * f32(-1 / 39916800))
    return x * (ONE + x * x * (f32(-1 / 6) + x * x * (f32(1 / 120) + x * x * series)))


@inline
def normal(radial: u32, angular: u32) -> f32:
    radius = np.sqrt(abs(f32(2.0) * log((f32(radial) + HALF) * f32(2.0**-32))))
    return radius * cos_of_turns(f32(i32(angular >> 8)) * f32(2.0**-24))


@inline
def philox(seed: int, block: int, step: int, stream: int) -> tuple[u32, u32, u32, u32]:
    a, b, c, d = u32(block), u32(step), u32(stream), u32(0)
    for turn in range(10):
        first, second = u64(a) * u64(0xD2511F53), u64(c) * u64(0xCD9E8D57)
        a, b = u32(u32(second >> u64(32)) ^ b ^ u32(seed + turn * 0x9E3779B9)), u32(second)
        c, d = u32(u32(first >> u64(32)) ^ d ^ u32(turn * 0xBB67AE85)), u32(first)
    return a, b, c, d


@serial
def sample_block(payoff: Array, start: int, seed: int, step: int, dates: int, terms: tuple[f32, f32, f32]) -> None:
    (strike, rate, vol_of_vol), dt, n = terms, ONE / f32(dates), len(payoff)
    log_price, log_vol, total = np.zeros(n, f32), np.full(n, np.log(0.2), f32), np.zeros(n, f32)
    words = np.empty(4 * BLOCK, u32)
    for date in range(dates):
        for k in range(BLOCK):
            words[k], words[BLOCK + k], words[2 * BLOCK + k], words[3 * BLOCK + k] = philox(seed, date, step, start + k)
        for k in range(n):
            vol = exp(log_vol[k])
            log_price[k] += (rate - HALF * vol * vol) * dt + vol * np.sqrt(dt) * normal(words[k], words[BLOCK + k])
            log_vol[k] += vol_of_vol * np.sqrt(dt) * normal(words[2 * BLOCK + k], words[3 * BLOCK + k])
            total[k] += exp(log_price[k])
    for k in range(n):
        payoff[k] += exp(-rate) * max(total[k] * dt - strike, f32(0.0))


@parallel
def sample(payoff: Array, seed: int, step: int, dates: int, terms: tuple[f32, f32, f32]) -> None:
    for block in prange((len(payoff) + BLOCK - 1) // BLOCK):
        start = np.intp(block) * BLOCK
        sample_block(payoff[start : start + BLOCK], start, seed, step, dates, terms)


def monte_carlo(s: State, p: Params) -> Step:
    def step() -> None:
        sample(s.payoff, p.seed, s.step, p.dates, (p.strike, p.rate, p.vol_of_vol))
        s.step += 1

    return step


# orbits

Vec4 = tuple[float, float, float, float]


@inline
def rate(y: Vec4) -> Vec4:
    r2 = y[0] * y[0] + y[1] * y[1]
    pull = -1.0 / (r2 * np.sqrt(r2))
    return y[2], y[3], pull * y[0], pull * y[1]


@inline
def plus(a: Vec4, b: Vec4, factor: float) -> Vec4:
    return a[0] + b[0] * factor, a[1] + b[1] * factor, a[2] + b[2] * factor, a[3] + b[3] * factor


@parallel
def integrate(state: Array, span: float, tolerance: float) -> None:
    for i in prange(len(state)):
        y = state[i, 0], state[i, 1], state[i, 2], state[i, 3]
        k1, left, h = rate(y), span, 0.01
        while left > 0.0:
            h = min(h, left)
            k2 = rate(plus(y, k1, 0.5 * h))
            k3 = rate(plus(y, k2, 0.75 * h))
            trial = plus(y, plus(plus(k1, k2, 1.5), k3, 2.0), h * (2 / 9))
            k4 = rate(trial)
            a, b, c, d = plus(plus(plus(k3, k1, -5 / 8), k2, 6 / 8), k4, -9 / 8)
            error = np.sqrt(a * a + b * b + c * c + d * d) * h / 9.0
            if error <= tolerance:
                y, k1, left = trial, k4, left - h
            h *= min(max(0.9 * (tolerance / (error + 1e-30)) ** (1 / 3), 0.2), 5.0)
        state[i, 0], state[i, 1], state[i, 2], state[i, 3] = y


def orbits(s: State, _: Params) -> Step:
    return lambda: integrate(s.state, s.exact.span, s.exact.tolerance)
