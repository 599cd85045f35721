#!/usr/bin/env python3
"""Time weft from its start to the first step, with an empty cache and a full one."""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

GALLERY = Path(__file__).resolve().parents[2] / "scenes"
SCENES = ["cloth", "grains", "snow", "poisson", "lennard_jones", "dam_break", "galaxy", "vortex_street"]


def measure(weft: Path, scene: Path, cache: Path) -> tuple[float, float]:
    """Milliseconds: the compile time that a run of one step reports, and the whole process of `weft check`."""
    environment = {name: value for name, value in os.environ.items() if name != "WEFT_NO_CACHE"}

    def call(name: str, *flags: str | Path) -> str:
        # Each command has a cache of its own, so that the first does not warm the second's.
        done = subprocess.run(
            [weft, name, scene, *flags],
            env=environment | {"WEFT_CACHE": str(cache / name)},
            capture_output=True,
            text=True,
        )
        # A check may well fail after one step, and the run then still ends with its report.
        if done.returncode != 0 and not done.stdout.endswith("}\n"):
            raise SystemExit(f"{weft} {name} {scene} failed:\n{done.stderr}")
        return done.stdout

    report = json.loads(call("run", "--steps", "1", "--json", "--out", cache / "out").splitlines()[-1])
    start = time.perf_counter()
    call("check")
    return 1e3 * report["compile_seconds"], 1e3 * (time.perf_counter() - start)


def one_round(weft: Path, baseline: Path | None, scene: Path) -> list[tuple[float, float]]:
    """The baseline's cold times if there is one, and then weft's cold and warm ones."""
    with tempfile.TemporaryDirectory() as folder:
        times = [measure(baseline, scene, Path(folder, "baseline"))] if baseline else []
        return times + [measure(weft, scene, Path(folder, "weft")) for _ in ("cold", "warm")]


def print_table(title: str, rows: dict[str, list[float]], has_baseline: bool) -> None:
    names = ["baseline", "cold", "warm"][not has_baseline :]
    ratios = [(1, 0), (2, 0), (2, 1)] if has_baseline else [(1, 0)]
    header = names + [f"{names[a]} / {names[b]}" for a, b in ratios]
    mean = [statistics.geometric_mean(column) for column in zip(*rows.values(), strict=True)]
    print(f"| {title} | {' | '.join(header)} |\n| --- |{' --: |' * len(header)}")
    for name, times in (rows | {"geometric mean": mean}).items():
        cells = [f"{value:.0f}" for value in times] + [f"{times[a] / times[b]:.2f}" for a, b in ratios]
        print(f"| {name} | {' | '.join(cells)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", nargs="*", default=SCENES, help="names in the gallery")
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--baseline", type=Path, help="another weft to time cold beside it, which need have no cache")
    parser.add_argument("--repeat", type=int, default=5, help="rounds to take the median of")
    arguments = parser.parse_args()
    weft, baseline = arguments.weft.resolve(), arguments.baseline and arguments.baseline.resolve()
    rounds = {
        name: [one_round(weft, baseline, GALLERY / f"{name}.toml") for _ in range(arguments.repeat)]
        for name in arguments.scenes
    }
    for kind, title in enumerate(["`compile_seconds`, in ms", "all of `weft check`, in ms"]):
        rows = {
            name: [statistics.median(times[kind] for times in column) for column in zip(*results, strict=True)]
            for name, results in rounds.items()
        }
        print_table(title, rows, baseline is not None)


if __name__ == "__main__":
    main()
