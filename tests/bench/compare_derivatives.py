#!/usr/bin/env python3
"""Time a neo-Hookean tetrahedron's gradient and Hessian, taken from its energy, beside those derived by hand."""

import argparse
import itertools
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import harness  # noqa: F401  It turns off the cache of compiled code.

SOURCE = Path(__file__).resolve().parent / "derivatives" / "neo_hookean.rs"
FORMS = ("by_hand", "from_energy")
# Each derivative's type, and how many tetrahedra a run takes in all.
DERIVATIVES = {"gradient": ("[V; 4]", 16_000_000), "hessian": ("Stiffness", 2_000_000)}
TOLERANCES = {"f32": 1e-4, "f64": 1e-12}


def write_mesh(folder: Path, side: int) -> int:
    """Write a deformed cube of six tetrahedra to a cell, and return their number."""
    nodes = np.arange((side + 1) ** 3).reshape((side + 1,) * 3)
    cells = nodes[:-1, :-1, :-1].ravel()
    paths = [np.cumsum([0, *strides]) for strides in itertools.permutations([(side + 1) ** 2, side + 1, 1])]
    tets = (cells[:, None, None] + np.array(paths)).reshape(-1, 4)
    random = np.random.default_rng(1)
    at_rest = np.indices(nodes.shape).reshape(3, -1).T + random.uniform(-0.1, 0.1, (nodes.size, 3))
    edges = (at_rest[tets[:, 1:]] - at_rest[tets[:, :1]]).transpose(0, 2, 1)
    np.save(folder / "tet.npy", tets.astype(np.int32))
    np.save(folder / "rest.npy", np.linalg.inv(edges))
    np.save(folder / "position.npy", at_rest + random.uniform(-0.05, 0.05, at_rest.shape))
    return len(tets)


def scene(kernel: str, output: str, scalar: str, fast_math: bool, steps: int) -> str:
    return f"""steps = {steps}
fast_math = {str(fast_math).lower()}
source = '''type T = {scalar};
{SOURCE.read_text()}'''
params = {{ mu = 1.5, lambda = 4.0 }}
step = [{{ kernel = "{kernel}" }}]
entities.tets.position = {{ type = "V", file = "position.npy" }}
entities.tets.tet = {{ type = "IVec4", file = "tet.npy" }}
entities.tets.rest = {{ type = "M", file = "rest.npy" }}
entities.tets.out = {{ type = "{output}", like = "tet" }}
"""


def run(command: list[str], folder: Path, form: str) -> dict:
    done = subprocess.run([*command, f"{form}.toml", "--json", "--dump", form], cwd=folder, capture_output=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr.decode())
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeat", type=int, default=3, help="rounds that take turns, of which the fastest counts")
    parser.add_argument("--side", type=int, default=5, help="cells along the cube; by default all fits in the cache")
    parser.add_argument("--only", nargs="+", choices=DERIVATIVES, default=DERIVATIVES)
    parser.add_argument("--scalars", nargs="+", choices=TOLERANCES, default=TOLERANCES)
    arguments = parser.parse_args()
    command = [str(arguments.weft.resolve()), "run", "--device", arguments.device, "--threads", "1"]

    print(f"{'':24}{'ns for a tetrahedron':>24}{'':8}{'seconds to compile':>24}")
    print(f"{'':24}{'by hand':>12}{'from energy':>12}{'ratio':>8}{'by hand':>12}{'from energy':>12}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        count = write_mesh(folder, arguments.side)
        for derivative, scalar, fast_math in itertools.product(arguments.only, arguments.scalars, (False, True)):
            output, work = DERIVATIVES[derivative]
            steps = max(work // count, 1)
            for form in FORMS:
                (folder / f"{form}.toml").write_text(scene(f"{derivative}_{form}", output, scalar, fast_math, steps))
            rounds = [[run(command, folder, form) for form in FORMS] for _ in range(arguments.repeat)]
            expected, found = (np.load(folder / form / "tets.out.npy") for form in FORMS)
            np.testing.assert_allclose(found, expected, rtol=0, atol=TOLERANCES[scalar] * np.abs(expected).max())

            by_form = list(zip(*rounds, strict=True))
            hand, energy = (min(run["step_seconds"] for run in runs) / (steps * count) * 1e9 for runs in by_form)
            compiling = "".join(f"{min(run['compile_seconds'] for run in runs):12.2f}" for runs in by_form)
            label = f"{derivative} {scalar}{' fast_math' if fast_math else ''}"
            print(f"{label:24}{hand:12.2f}{energy:12.2f}{energy / hand:8.2f}{compiling}", flush=True)


if __name__ == "__main__":
    main()
