#!/usr/bin/env python3
"""Finds performance cliffs: times the same work in two ordinary spellings or shapes, and prints each ratio.

Every run is checked against NumPy. The exit status is 1 if a ratio passes --each, or their geometric mean --mean.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

import numpy as np

STEPS = 40
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Form:
    """A kernel `k` that computes `v` from `u`. The two are swapped after each step if they have one shape."""

    body: str
    model: Callable[[np.ndarray], np.ndarray]
    u: Shape
    v: Shape | None = None
    over: Shape | None = None
    element: str = "f32"
    clear: bool = False  # Whether `v` is zeroed before each launch.

    def scene(self) -> str:
        v = self.v or self.u
        types = [f"Array{len(shape) if len(shape) > 1 else ''}<{self.element}>" for shape in (v, self.u)]
        entries = [
            *(['{ set = "v", to = 0 }'] if self.clear else []),
            f'{{ kernel = "k", over = {list(self.over or v)} }}',
            *([] if self.v else ['{ swap = ["u", "v"] }']),
        ]
        return f"""steps = {STEPS}
fast_math = true
source = '#[kernel] fn k(v: &mut {types[0]}, u: &{types[1]}, two: i32) {{ {self.body} }}'
params.two = 0
setup = [{{ set = "two", to = "2 * (max(u) > 0.0) as i32" }}]  # So that it is known only at run time.
entities.e.u = {{ type = "{self.element}", file = "u.npy" }}
entities.e.v = {{ type = "{self.element}", shape = {list(v)} }}
step = [{", ".join(entries)}]
"""

    def seconds(self, weft: Path, repeat: int) -> float:
        u = np.random.default_rng(1).random(self.u, np.float32 if self.element == "f32" else np.float64)
        with tempfile.TemporaryDirectory() as folder:
            np.save(Path(folder, "u.npy"), u)
            Path(folder, "scene.toml").write_text(self.scene())
            command = [weft.resolve(), "run", "scene.toml", "--json", "--dump", "."]
            runs = [subprocess.run(command, cwd=folder, capture_output=True, check=True) for _ in range(repeat)]
            found = np.load(Path(folder, "e.v.npy" if self.v else "e.u.npy"))
        right = u.astype(np.float64)
        for _ in range(1 if self.v else STEPS):
            right = self.model(right)
        np.testing.assert_allclose(found, right, rtol=2e-4, err_msg=self.body)
        return min(json.loads(run.stdout.splitlines()[-1])["step_seconds"] for run in runs)


def stencil(edge: str, shape: Shape, element: str = "f32") -> Form:
    """The mean of the six neighbours. `edge` is NumPy's name for what lies past the border."""
    rule = {
        "wrap": "{i}.rem_euclid({n})",
        "edge": "{i}.clamp(0, {n} - 1)",
        "reflect": "{n} - 1 - ({n} - 1 - {i}.abs()).abs()",
    }[edge]
    offsets = [sign * row for row in np.eye(3, dtype=int) for sign in (-1, 1)]

    def load(offset: np.ndarray) -> str:
        indices = (rule.format(i=f"({'ijk'[a]} + {offset[a]})", n=f"u.dim({a})") for a in range(3))
        return f"u[[{', '.join(indices)}]]"

    def model(u: np.ndarray) -> np.ndarray:
        padded = np.pad(u, 1, edge)
        return sum(padded[tuple(slice(1 + d, 1 + d + n) for d, n in zip(o, shape, strict=True))] for o in offsets) / 6

    body = f"let (i, j, k) = tid3(); v[[i, j, k]] = ({' + '.join(map(load, offsets))}) / 6.0;"
    return Form(body, model, shape, element=element)


def blur(radius: str) -> Form:
    body = f"""let (i, j) = tid2(); let mut s = 0.0; \
for d in -{radius}..={radius} {{ s += u[[i, (j + d).rem_euclid(u.dim(1))]]; }} v[[i, j]] = s / 5.0;"""
    return Form(body, lambda u: sum(np.roll(u, d, 1) for d in range(-2, 3)) / 5, SQUARE)


def guarded(shape: Shape) -> Form:
    body = f"""{IJ} let mut s = u[[i, j]]; if j > 0 {{ s += u[[i, j - 1]]; }} \
if j + 1 < u.dim(1) {{ s += u[[i, j + 1]]; }} v[[i, j]] = s / 3.0;"""
    return Form(body, lambda u: sum(np.pad(u, ((0, 0), (1, 1)))[:, d : d + shape[1]] for d in range(3)) / 3, shape)


def into_one_cell(statement: str, model: Callable[[np.ndarray], np.ndarray]) -> Form:
    return Form(f"{IJ} {statement}", model, SQUARE, (1,), SQUARE, clear=True)


def scale(u: np.ndarray) -> np.ndarray:
    return 0.99 * u


N = 1448
SQUARE, LONG_ROWS = (N, N), (32, 32, 2048)
IJ = "let (i, j) = tid2();"
SCALE = f"{IJ} v[[i, j]] = 0.99 * u[[i, j]];"
LINE = "let mut s = 0.0; for j in 0..u.dim(0) {{ s += u[[{}]]; }} v[tid()] = s;"
SCALED = Form(SCALE, scale, SQUARE)
SUMMED = into_one_cell("v[0] += u[[i, j]];", np.sum)
ROW_SUMS = Form(LINE.format("tid(), j"), lambda u: u.sum(1), SQUARE, (N,))
EVERY_OTHER = Form(f"{IJ} v[[i, j]] = u[[i / 2, j]];", lambda u: u.repeat(2, 0), (N // 2, N), SQUARE)

# Each name has the form that is slow, and then one of the same size that is fast.
PAIRS = {
    "periodic, rows of 128": (stencil("wrap", (128, 128, 128)), stencil("wrap", LONG_ROWS)),
    "periodic, rows of 32": (stencil("wrap", (256, 256, 32)), stencil("wrap", LONG_ROWS)),
    "clamped, rows of 100": (stencil("edge", (145, 145, 100)), stencil("edge", LONG_ROWS)),
    "a last axis of 3": (Form(SCALE, scale, (N * N // 3, 3)), SCALED),
    "a thread for each row": (
        Form("for j in 0..u.dim(1) { v[[tid(), j]] = 0.99 * u[[tid(), j]]; }", scale, (32768, 64), over=(32768,)),
        SCALED,
    ),
    "a thread sums its row": (ROW_SUMS, Form(LINE.format("j, tid()"), lambda u: u.sum(0), SQUARE, (N,))),
    "indices in the other order": (Form(f"{IJ} v[[j, i]] = 0.99 * u[[j, i]];", scale, SQUARE), SCALED),
    "a radius known at run time": (blur("two"), blur("2")),
    "half the index": (
        Form(f"{IJ} v[[i, j]] = u[[i, j / 2]];", lambda u: u.repeat(2, 1), (N, N // 2), SQUARE),
        EVERY_OTHER,
    ),
    "a row backwards": (
        Form(f"{IJ} v[[i, j]] = 0.99 * u[[i, u.dim(1) - 1 - j]];", lambda u: scale(u[:, ::-1]), SQUARE),
        SCALED,
    ),
    "a maximum in one cell": (into_one_cell("v.atomic_max(0, u[[i, j]]);", np.max), SUMMED),
    "mirrored, rows of 64": (stencil("reflect", (181, 181, 64)), stencil("reflect", LONG_ROWS)),
    "periodic f64, rows of 48": (stencil("wrap", (209, 209, 48), "f64"), stencil("wrap", LONG_ROWS, "f64")),
    "guarded, rows of 50": (guarded((N * N // 50, 50)), guarded(SQUARE)),
    "three columns by name": (
        Form("for c in 0..3 { v[[tid(), c]] = 0.99 * u[[tid(), c]]; }", scale, (N * N // 3, 3), over=(N * N // 3,)),
        SCALED,
    ),
    "a row summed in its array": (
        Form("for j in 0..u.dim(1) { v[tid()] += u[[tid(), j]]; }", lambda u: u.sum(1), SQUARE, (N,), clear=True),
        ROW_SUMS,
    ),
    "a row summed by while": (
        Form(
            "let mut s = 0.0; let mut j = 0; while j < u.dim(1) { s += u[[tid(), j]]; j += 1; } v[tid()] = s;",
            lambda u: u.sum(1),
            SQUARE,
            (N,),
        ),
        ROW_SUMS,
    ),
    "a row stored backwards": (
        Form(f"{IJ} v[[i, u.dim(1) - 1 - j]] = 0.99 * u[[i, j]];", lambda u: scale(u[:, ::-1]), SQUARE),
        SCALED,
    ),
    "a third of the index": (
        Form(f"{IJ} v[[i, j]] = u[[i, j / 3]];", lambda u: u.repeat(3, 1), (N, N // 3), (N, N // 3 * 3)),
        Form(f"{IJ} v[[i, j]] = u[[i / 3, j]];", lambda u: u.repeat(3, 0), (N // 3, N), (N // 3 * 3, N)),
    ),
    "a sum under a condition": (
        into_one_cell("if u[[i, j]] > 0.5 { v[0] += u[[i, j]]; }", lambda u: u[u > 0.5].sum()),
        SUMMED,
    ),
    "a maximum that keeps rising": (
        into_one_cell("v.atomic_max(0, u[[i, j]] + (i * u.dim(1) + j) as f32);", lambda u: u.size),
        SUMMED,
    ),
}


def main(pairs: dict[str, tuple[Form, Form]]) -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True)
    parser.add_argument("--repeat", type=int, default=3)
    parser.add_argument("--mean", type=float, default=1.5)
    parser.add_argument("--each", type=float, default=2.5)
    args = parser.parse_args()

    ratios = {}
    for name, forms in pairs.items():
        slow, fast = (1e3 * form.seconds(args.weft, args.repeat) / STEPS for form in forms)
        ratios[name] = slow / fast
        print(f"{name:28} {slow:7.3f} ms against {fast:6.3f}: {ratios[name]:5.1f} times", flush=True)
    mean, worst = geometric_mean(ratios.values()), max(ratios, key=ratios.__getitem__)
    print(f"{mean:.1f} times as a mean (at most {args.mean}); {worst}: {ratios[worst]:.1f} (at most {args.each})")
    return int(mean > args.mean or ratios[worst] > args.each)


if __name__ == "__main__":
    raise SystemExit(main(PAIRS))
