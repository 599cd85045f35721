"""Writes exact_values.csv, beside this file: each value as the nearest f64 and the rest in ulp. Needs mpmath."""

import math
import random
from pathlib import Path

import mpmath as mp

mp.mp.prec = 1300
random.seed(1)
ROWS = 64


def spread(low, high):
    """Uniform in the logarithm, with either sign."""
    return random.choice([1, -1]) * math.exp(random.uniform(math.log(low), math.log(high)))


def arguments(name):
    x = random.choice(
        [
            spread(1e-320, 1e308),
            spread(1e-3, 1e3),
            random.uniform(-1.5, 1.5),
            random.uniform(-745, 710),
            1 + spread(1e-15, 0.5),
            round(spread(1, 1e12)) * math.pi / 2,
        ]
    )
    if name == "powf":
        return x, random.uniform(-745, 709) / math.log(abs(x))
    return x, x * spread(0.1, 10) if name in ("atan2", "hypot") else 0


def exact(name, x, y):
    """The value, or None where it is not a finite, real f64 other than zero."""
    if name in ("sinh", "cosh", "exp", "exp2", "exp_m1") and abs(x) > 1100:
        return None
    if name in ("atan2", "hypot", "powf"):
        value = getattr(mp, name.replace("powf", "power"))(x, y)
    else:
        value = getattr(mp, {"exp_m1": "expm1", "ln_1p": "log1p"}.get(name, name))(x)
    return value if mp.im(value) == 0 and 5e-324 < abs(value) < 1.797e308 else None


NAMES = "sin cos tan asin acos atan atan2 sinh cosh tanh asinh acosh atanh exp exp2 exp_m1 ln log2 log10 ln_1p"
lines = ["function,x,y,nearest,excess"]
for name in [*NAMES.split(), "powf", "cbrt", "hypot"]:
    # The f64 that is nearest to a multiple of π/2.
    pending = [(6381956970095103 * 2.0**797, 0)] if name in ("sin", "cos", "tan") else []
    end = len(lines) + ROWS
    while len(lines) < end:
        x, y = pending.pop() if pending else arguments(name)
        if (value := exact(name, x, y)) is not None:
            nearest = float(value)
            lines.append(f"{name},{x!r},{y!r},{nearest!r},{float((value - nearest) / math.ulp(nearest)):.2f}")
Path(__file__).with_name("exact_values.csv").write_text("\n".join(lines) + "\n")
