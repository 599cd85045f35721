#!/usr/bin/env python3
"""Time launches from Python beside Warp's and Rust's, and the way from `import` to a first result."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from harness.report import format_grid, format_number, processor_name

PROGRAMS = Path(__file__).resolve().parent / "python"
# What each launch adds to each position. Its multiples are exact in `f32`.
DISPLACEMENT = (0.25, 0.5, -0.75)
SMALL = 64


class Program:
    """One that launches `drift`, in a new process each time."""

    def __init__(self, command: Sequence[str | Path], flags: Sequence[str] = ()) -> None:
        self.command = command
        self.flags = flags
        self.backend = ""

    def run(self, count: int, launches: int, cache: Path) -> dict[str, float]:
        environment = {name: value for name, value in os.environ.items() if name != "WEFT_NO_CACHE"}
        environment |= {"WEFT_CACHE": str(cache / "weft"), "WARP_CACHE_PATH": str(cache / "warp")}
        command = [*map(str, self.command), str(count), str(launches), *self.flags]
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(f"{' '.join(command)} failed:\n{done.stderr}")
        report = json.loads(done.stdout.splitlines()[-1])
        expected = [(launches + 1) * length for length in DISPLACEMENT]
        if report["bounds"] != [expected, expected]:
            raise SystemExit(f"{' '.join(command)} left positions within {report['bounds']}, and not at {expected}")
        self.backend = report["backend"]
        return report


def launch_times(programs: dict[str, Program], count: int, launches: int, repeat: int) -> dict[str, float]:
    """Seconds for a launch: the best of rounds in which the programs take turns."""
    with tempfile.TemporaryDirectory() as cache:
        rounds = [[it.run(count, launches, Path(cache))["seconds"] for it in programs.values()] for _ in range(repeat)]
    return {name: min(times) / launches for name, times in zip(programs, zip(*rounds, strict=True), strict=True)}


def start_times(program: Program, repeat: int) -> list[float]:
    """Median seconds from before the imports to the end of a first launch, with an empty cache and then a full one."""
    rounds = []
    for _ in range(repeat):
        with tempfile.TemporaryDirectory() as cache:
            rounds.append([program.run(SMALL, 0, Path(cache))["first_seconds"] for _ in ("cold", "warm")])
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def print_launches(title: str, times: dict[str, float], scale: float) -> None:
    own = next(iter(times.values()))
    rows = [[name, format_number(scale * time), f"{time / own:.2f}"] for name, time in times.items()]
    print(format_grid([title, "time", "against weft from Python"], rows), end="\n\n", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rust", type=Path, help="a release build of the example launch_benchmark")
    parser.add_argument("--warp-python", default=sys.executable, help="an interpreter that has Warp, if not this one")
    parser.add_argument("--repeat", type=int, default=5, help="rounds")
    parser.add_argument("--launches", type=int, default=20_000, help="small launches in a round")
    parser.add_argument(
        "--large", type=int, default=4_000_000, help="elements of a large launch, of which there are 100"
    )
    arguments = parser.parse_args()

    weft = {"weft from Python": Program([sys.executable, PROGRAMS / "weft_launches.py"])}
    rust, warp, recorded = {}, {}, {}
    notes = [f"Processor: {processor_name()}."]
    if arguments.rust:
        rust["weft from Rust"] = Program([arguments.rust.resolve(), PROGRAMS / "drift.rs"])
    else:
        notes.append("Skipped Rust: there is no --rust.")
    if subprocess.run([arguments.warp_python, "-c", "import warp"], capture_output=True).returncode == 0:
        command = [arguments.warp_python, PROGRAMS / "warp_launches.py"]
        warp["Warp"] = Program(command)
        recorded["Warp, replaying a recorded launch"] = Program(command, ["recorded"])
    else:
        notes.append("Skipped Warp: it is not installed.")

    small = launch_times(weft | warp | recorded | rust, SMALL, arguments.launches, arguments.repeat)
    print_launches(f"µs for a launch of {SMALL} elements", small, 1e6)
    large = launch_times(weft | rust, arguments.large, 100, arguments.repeat)
    print_launches(f"ms for a launch of {arguments.large:,} elements", large, 1e3)
    starts = {name: start_times(program, arguments.repeat) for name, program in (weft | warp).items()}
    rows = [[name, *map(format_number, times)] for name, times in starts.items()]
    print(format_grid(["seconds from `import` to a first result", "cold cache", "warm cache"], rows), end="\n\n")
    notes += [f"{name}: {program.backend}." for name, program in (weft | rust | warp).items()]
    print("\n".join(f"- {note}" for note in notes))


if __name__ == "__main__":
    main()
