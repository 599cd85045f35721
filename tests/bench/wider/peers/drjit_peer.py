"""The wider workloads that are natural in Dr.Jit."""

import drjit as dr
from drjit.llvm import Float

from harness.adapters.drjit_adapter import Simulation, Updates
from harness.model import Params, State

__all__ = ["VARIANTS", "Simulation"]


def normal_cdf(x: Float) -> Float:
    k = dr.rcp(dr.fma(0.2316419, dr.abs(x), 1.0))
    series = Float(1.330274429)
    for coefficient in (-1.821255978, 1.781477937, -0.356563782, 0.31938153):
        series = dr.fma(series, k, coefficient)
    tail = 0.39894228 * dr.exp(-0.5 * x * x) * series * k
    return dr.select(x > 0.0, 1.0 - tail, tail)


def options(s: State, p: Params) -> Updates:
    rate = p.first_rate + p.rate_change * s.step
    spread = s.volatility * dr.sqrt(s.years)
    d1 = (dr.log(s.spot / s.strike) + (rate + 0.5 * dr.square(s.volatility)) * s.years) / spread
    n1, n2 = normal_cdf(d1), normal_cdf(d1 - spread)
    discounted = s.strike * dr.exp(-rate * s.years)
    return {
        "call": s.call + (s.spot * n1 - discounted * n2),
        "put": s.put + (discounted * (1.0 - n2) - s.spot * (1.0 - n1)),
        "step": s.step + 1.0,
    }


VARIANTS = {"options": {"plain": options}}
