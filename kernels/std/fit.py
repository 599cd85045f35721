"""Writes coefficients.rs, beside this file. Needs mpmath and numpy."""

import textwrap
from collections.abc import Callable
from pathlib import Path

import mpmath as mp
import numpy as np

Function = Callable[[mp.mpf], mp.mpf]

mp.mp.prec = 1400
HALF_LN_2 = 0.3475  # A little over, for the rounding of the reduction.
LOG_RANGE = 0.1716**2

# name: what the polynomial P stands for, P itself, its interval, and its number of terms for f32 and f64
SERIES = {
    "EXP": ("exp(x) = 1 + x + x² P(x)", lambda x: (mp.exp(x) - 1 - x) / x**2, (-HALF_LN_2, HALF_LN_2), 6, 11),
    "LOG": ("2 atanh(x) = 2x + x³ P(x²)", lambda z: 2 * odd(mp.atanh, z), (0, LOG_RANGE), 3, 7),
    "LOG_TAIL": (
        "2 atanh(x) = 2x + 2x³/3 + x⁵ P(x²)",
        lambda z: (2 * odd(mp.atanh, z) - mp.mpf(2) / 3) / z,
        (0, LOG_RANGE),
        3,
        8,
    ),
    "SINH": ("sinh(x) = x + x³ P(x²)", lambda z: odd(mp.sinh, z), (0, 1), 4, 7),
    "SIN": ("sin(x) = x + x³ P(x²)", lambda z: odd(mp.sin, z), (0, 0.63), 3, 6),
    "COS": ("cos(x) = 1 - x²/2 + x⁴ P(x²)", lambda z: (mp.cos(mp.sqrt(z)) - 1 + z / 2) / z**2, (0, 0.63), 3, 6),
    "ASIN": ("asin(x) = x + x³ P(x²)", lambda z: odd(mp.asin, z), (0, 0.25), 5, 12),
    "ATAN": ("atan(x) = x + x³ P(x²)", lambda z: odd(mp.atan, z), (0, 0.25), 5, 12),
}


def odd(function: Function, z: mp.mpf) -> mp.mpf:
    x = mp.sqrt(z)
    return (function(x) - x) / x**3


def fit(function: Function, interval: tuple[float, float], terms: int) -> list[mp.mpf]:
    """Lawson's reweighted least squares, which tends to the least maximum of |x| times the error of P."""
    low, high = map(mp.mpf, interval)
    xs = [low + (high - low) * (1 - mp.cos(mp.pi * (k + 0.5) / 100)) / 2 for k in range(100)]
    rows = [[abs(x) * x**k for k in range(terms)] for x in xs]
    targets = [abs(x) * function(x) for x in xs]
    weights = [mp.mpf(1)] * len(xs)
    with mp.workprec(300):
        a, b = mp.matrix(rows), mp.matrix(targets)
        for _ in range(12):
            weighted = mp.matrix([[w * v for v in row] for w, row in zip(weights, rows, strict=True)]).T
            solution = mp.lu_solve(weighted * a, weighted * b)
            errors = [abs(e) for e in a * solution - b]
            weights = [w * e / max(errors) for w, e in zip(weights, errors, strict=True)]
    return list(solution)


def parts(value: mp.mpf, float_type: type, places: list[int], rounded: int) -> list[mp.mpf]:
    """Floats that add up to the value: first some that end at these binary places, whose multiples are exact."""
    result = []
    for place in places:
        result.append(mp.floor((value - sum(result)) * 2**place) / 2**place)
    for _ in range(rounded):
        result.append(mp.mpf(float(float_type(float(value - sum(result))))))
    return result


def constant(name: str, element: str, items: list[str], doc: str) -> str:
    head = f"    const {name}: [{element}; {len(items)}] = ["
    line = head + ", ".join(items) + "];"
    if len(line) > 120:
        body = textwrap.fill(", ".join(items) + ",", 120, initial_indent=" " * 8, subsequent_indent=" " * 8)
        line = f"{head}\n{body}\n    ];"
    return f"    /// {doc}\n{line}\n"


def block(
    width: int, float_type: type, short_place: int, turn_places: list[int], large_angle: float, words: int
) -> str:
    name = f"f{width}"
    text = f"impl {name} {{\n"

    def floats(constant_name: str, values: list[mp.mpf], doc: str) -> str:
        return constant(constant_name, name, [str(float_type(float(v))) for v in values], doc)

    for key, (doc, function, interval, *terms) in SERIES.items():
        text += floats(key, fit(function, interval, terms[width == 64]), doc)
    text += floats("LN_2_PARTS", parts(mp.log(2), float_type, [short_place], 1), "ln 2")
    text += floats("LOG10_2_PARTS", parts(mp.log10(2), float_type, [short_place], 1), "log₁₀ 2")
    text += floats("TWO_THIRDS_PARTS", parts(mp.mpf(2) / 3, float_type, [], 2), "2/3")
    text += floats("EIGHTH_TURN_PARTS", parts(mp.pi / 4, float_type, [], 2), "π/4")
    text += floats("QUARTER_TURN_PARTS", parts(mp.pi / 2, float_type, turn_places, 2), "π/2")
    text += f"    /// Up to here those parts are precise enough.\n    const LARGE_ANGLE: {name} = {large_angle};\n"
    text += f"    /// π/4 in fixed point.\n    const EIGHTH_TURN_BITS: u{width} = {int(mp.pi / 4 * 2**width):#x};\n"
    bits = [int(2 / mp.pi * 2 ** (width * k)) % 2**width for k in range(words)]
    table = [f"{word:#0{width // 4 + 2}x}" for word in bits]
    return text + constant("TWO_OVER_PI", f"u{width}", table, "2/π in fixed point, from its whole part on.") + "}\n"


header = "// Written by fit.py. Each `_PARTS` is a sum of floats that is more precise than one.\n\n"
blocks = [block(32, np.float32, 15, [7, 22], 65536.0, 8), block(64, np.float64, 41, [30, 51], 1e8, 20)]
Path(__file__).with_name("coefficients.rs").write_text(header + "\n".join(blocks), encoding="utf-8")
