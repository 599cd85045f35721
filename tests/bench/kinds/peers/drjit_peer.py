"""The kinds that are long computations in each thread, which Dr.Jit runs on whole vectors."""

import math

import drjit as dr
from drjit.llvm import Array4f64, Bool, Float, Float64, UInt, UInt64

from harness.adapters.drjit_adapter import Simulation, Updates
from harness.model import Params, State

__all__ = ["VARIANTS", "Simulation"]


def philox(seed: int, block: UInt, step: UInt, stream: UInt) -> list[UInt]:
    x = [block, step, stream, UInt(0)]
    for turn in range(10):
        first, second = UInt64(x[0]) * 0xD2511F53, UInt64(x[2]) * 0xCD9E8D57
        keys = (seed + turn * 0x9E3779B9) % 2**32, turn * 0xBB67AE85 % 2**32
        x = [UInt(second >> 32) ^ x[1] ^ keys[0], UInt(second), UInt(first >> 32) ^ x[3] ^ keys[1], UInt(first)]
    return x


def normal(radial: UInt, angular: UInt) -> Float:
    radius = dr.safe_sqrt(-2.0 * dr.log((Float(radial) + 0.5) * 2.0**-32))
    return radius * dr.cos(Float(angular >> 8) * (2.0 * math.pi / 2**24))


def monte_carlo(s: State, p: Params) -> Updates:
    dt, path = 1.0 / p.dates, dr.arange(UInt, p.paths)

    def advance(date: UInt, log_price: Float, log_vol: Float, total: Float) -> tuple[UInt, Float, Float, Float]:
        words, vol = philox(p.seed, date, UInt(s.step), path), dr.exp(log_vol)
        log_price = log_price + (p.rate - 0.5 * vol * vol) * dt + vol * math.sqrt(dt) * normal(*words[:2])
        log_vol = log_vol + p.vol_of_vol * math.sqrt(dt) * normal(*words[2:])
        return date + 1, log_price, log_vol, total + dr.exp(log_price)

    start = (dr.zeros(UInt, p.paths), Float(0.0), Float(math.log(0.2)), Float(0.0))
    *_, total = dr.while_loop(start, lambda date, *_: date < p.dates, advance)
    return {"payoff": s.payoff + math.exp(-p.rate) * dr.maximum(total * dt - p.strike, 0.0), "step": s.step + 1.0}


def rate(y: Array4f64) -> Array4f64:
    r2 = y.x * y.x + y.y * y.y
    pull = -1.0 / (r2 * dr.sqrt(r2))
    return Array4f64(y.z, y.w, pull * y.x, pull * y.y)


def orbits(s: State, p: Params) -> Updates:
    def unfinished(_y: Array4f64, _k1: Array4f64, left: Float64, _h: Float64) -> Bool:
        return left > 0.0

    def attempt(y: Array4f64, k1: Array4f64, left: Float64, h: Float64) -> tuple:
        h = dr.minimum(h, left)
        k2 = rate(y + k1 * (0.5 * h))
        k3 = rate(y + k2 * (0.75 * h))
        trial = y + (k1 * 2.0 + k2 * 3.0 + k3 * 4.0) * (h * (1 / 9))
        k4 = rate(trial)
        error = dr.norm(k1 * -5.0 + k2 * 6.0 + k3 * 8.0 - k4 * 9.0) * h * (1 / 72)
        good, growth = error <= p.tolerance, dr.clip(0.9 * dr.cbrt(p.tolerance / (error + 1e-30)), 0.2, 5.0)
        return dr.select(good, trial, y), dr.select(good, k4, k1), dr.select(good, left - h, left), h * growth

    start = (Array4f64(s.state), rate(s.state), dr.full(Float64, p.span, dr.width(s.state)), Float64(0.01))
    return {"state": dr.while_loop(start, unfinished, attempt)[0]}


VARIANTS = {"monte_carlo": {"plain": monte_carlo}, "orbits": {"plain": orbits}}
