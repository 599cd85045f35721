#!/usr/bin/env python3
"""Time weft against itself, with more threads and at larger sizes. README.md describes the method."""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from compare_shards import PEAK
from harness.model import Suite
from harness.runner import stage
from spatial import workloads as spatial
from workloads import WORKLOADS

HERE = Path(__file__).resolve().parent
# What makes each scene about ten times larger, and by how much exactly.
LARGER = {
    "diffusion3d": ("n=344", (344 / 160) ** 3),
    "histogram": ("points=40_000_000", 10),
    "matrices": ("n=5_000_000", 10),
    "sparse_rows": ("rows=4_000_000", 10),
    "transcendental": ("n=20_000_000", 10),
}
Command = Sequence[str | Path]


def output(command: Command) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def compare(first: Command, second: Command, rounds: int) -> tuple[float, float]:
    """The first's milliseconds a step, and how many times longer the second takes."""
    reports = ([json.loads(output([*it, "--json"])) for it in (first, second)] for _ in range(rounds))
    times = [[1e3 * report["step_seconds"] / report["steps"] for report in pair] for pair in reports]
    return statistics.median(a for a, _ in times), statistics.median(b / a for a, b in times)


def stage_grains(folder: Path, factor: int) -> Path:
    folder.mkdir()
    suite = Suite(spatial.WORKLOADS, HERE / "spatial/scenes", HERE / "spatial/peers")
    scene, _ = stage(suite, spatial.WORKLOADS[0], folder)
    params = SimpleNamespace(**vars(scene.params) | {"count": factor * scene.params.count})
    for name, array in spatial.grains(np.random.default_rng(0), params).items():
        np.save(scene.input_path(name), array)
    return scene.path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--repeat", type=int, default=3, help="rounds to take the median of")
    arguments = parser.parse_args()
    run, rounds = [arguments.weft.resolve(), "run"], arguments.repeat
    for workload in WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            scene, inputs = stage(Suite(WORKLOADS, HERE / "scenes", HERE / "peers"), workload, Path(folder))
            peak = int(output([sys.executable, "-c", PEAK, *run, scene.path]))
            _, gain = compare([*run, scene.path, "--threads", "2"], [*run, scene.path, "--threads", "1"], rounds)
        arrays = sum(array.nbytes for array in inputs.values()) >> 20
        print(f"{workload.name}: two threads {gain:.2f} times one; arrays {arrays} MiB, peak {peak} MiB")
    with tempfile.TemporaryDirectory() as folder:
        pairs = {"grains": ([stage_grains(Path(folder, "a"), 1)], [stage_grains(Path(folder, "b"), 10)], 10.0)}
        for name, (setting, factor) in LARGER.items():
            pairs[name] = ([HERE / f"sizes/{name}.toml"], [HERE / f"sizes/{name}.toml", "--set", setting], factor)
        for name, (small, large, factor) in pairs.items():
            ms, ratio = compare([*run, *small], [*run, *large], rounds)
            print(f"{name}: {ms:.3g} ms a step; at ten times the size, {ratio / factor:.2f} times as long an element")


if __name__ == "__main__":
    main()
