#!/usr/bin/env python3
"""Time gradients of the wave and cloth workloads beside Warp's tape and JAX's grad. README.md describes the method."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from gradients.cases import CASES, Case
from harness.model import Suite
from harness.runner import stage
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
PEERS = ("warp", "jax")
# Of the gradient's norm. All three engines compute in f32, with fast math.
TOLERANCE = 1e-2


def ask(command: list[str | Path]) -> dict[str, float]:
    done = subprocess.run(command, cwd=HERE, capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def measure(name: str, case: Case, weft: Path, repeat: int) -> dict[str, float]:
    """Milliseconds a step: of weft's plain run, and of each engine's gradient."""
    workload = next(workload for workload in WORKLOADS if workload.name == case.workload)
    seconds: dict[str, list[float]] = {engine: [] for engine in ("forward", "weft", *PEERS)}
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as temporary:
        folder = Path(temporary)
        scene, _ = stage(Suite(WORKLOADS, HERE / "scenes", HERE / "peers"), workload, folder)
        for _ in range(repeat):
            report = ask([weft, "grad", scene.path, "--of", case.of, "--json", "--dump", folder, "--wrt", *case.wrt])
            seconds["forward"].append(report["step_seconds"])
            seconds["weft"].append(report["gradient_seconds"])
            for peer in PEERS:
                report = ask([sys.executable, "-m", f"gradients.{peer}_peer", name, scene.path, folder / "peer.npz"])
                seconds[peer].append(report["seconds"])
                for input_name, expected in np.load(folder / "peer.npz").items():
                    error = np.linalg.norm(np.load(folder / f"{input_name}.grad.npy") - expected)
                    if not error <= TOLERANCE * np.linalg.norm(expected):
                        raise SystemExit(f"{name}: weft and {peer} disagree on the derivative by {input_name}")
    return {engine: 1e3 * min(times) / scene.steps for engine, times in seconds.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--only", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("--repeat", type=int, default=3, help="rounds to take the best of")
    arguments = parser.parse_args()
    print("Milliseconds per step:\n")
    print("| workload | by | weft | warp | jax | speed-up over faster peer | weft forward | times forward |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    for name in arguments.only:
        case = CASES[name]
        ms = measure(name, case, arguments.weft.resolve(), arguments.repeat)
        speed_up = min(ms[peer] for peer in PEERS) / ms["weft"]
        cells = [ms["weft"], ms["warp"], ms["jax"], speed_up, ms["forward"], ms["weft"] / ms["forward"]]
        print(f"| {case.workload} | {', '.join(case.wrt)} | {' | '.join(f'{cell:#.3g}' for cell in cells)} |")


if __name__ == "__main__":
    main()
