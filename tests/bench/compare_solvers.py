#!/usr/bin/env python3
"""Time solves, assembly and Fourier transforms beside SciPy, PyAMG, Warp and JAX. README.md describes the method."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from compare_shards import PEAK
from harness.report import processor_name
from solvers.cases import CASES, Case, Variant
from solvers.problems import Problem

HERE = Path(__file__).resolve().parent
PEERS = ("scipy", "pyamg", "warp", "jax")
WEFT = Variant("weft", "")
# A peer that takes this many times as long as another gets no further round.
OUTRUN = 1.3
# The side of a problem so small that the process's memory is all overhead.
TINY = 4


@dataclass
class Run:
    milliseconds: float  # Of a step, or of an iteration if the case counts those.
    iterations: int
    peak_mib: int


@dataclass
class Result:
    case: Case
    side: int
    needed_mib: float
    overhead_mib: int
    runs: dict[Variant, Run]

    def best(self, *engines: str) -> Run | None:
        runs = [run for variant, run in self.runs.items() if variant.engine in engines]
        return min(runs, key=lambda run: run.milliseconds, default=None)


def stage(case: Case, side: int, folder: Path) -> Problem:
    for scene in (HERE / "solvers").glob("*.toml"):
        shutil.copy(scene, folder)
    (folder / "scene.toml").write_text(case.scene(side))
    return case.problem(folder, side, case.tolerance)


def run(case: Case, variant: Variant, weft: Path, folder: Path, problem: Problem) -> Run:
    """One process, whose result is checked."""
    if variant == WEFT:
        command = [weft, "run", folder / "scene.toml", "--json", "--out", folder, "--steps", str(case.steps)]
    else:
        module = f"solvers.{variant.engine}_peer"
        command = [sys.executable, "-m", module, variant.name, folder, str(case.tolerance), str(case.steps)]
    environment = os.environ | {"WARP_CACHE_PATH": str(folder.parent / "warp")}
    if variant.has_serial_blas:
        environment["OPENBLAS_NUM_THREADS"] = "1"
    (folder / "x.npz").unlink(missing_ok=True)
    done = subprocess.run(
        [sys.executable, "-c", PEAK, *command], cwd=HERE, env=environment, capture_output=True, text=True
    )
    if done.returncode != 0:
        raise SystemExit(f"{case.name}: {variant} failed\n{done.stderr}")
    *_, line, peak = done.stdout.splitlines()
    report = json.loads(line)
    error = problem.check(np.load(folder / "x.npz")["x"])
    if not error <= 1:
        raise SystemExit(f"{case.name}: the error of {variant} is {error:.3g} times what is allowed")
    iterations = report.get("solver_iterations", 0)
    count = iterations if case.is_timed_by_iteration else case.steps
    return Run(1e3 * report["step_seconds"] / count, iterations // case.steps, int(peak))


def measure(case: Case, side: int, weft: Path, folder: Path, repeat: int) -> Result:
    folder.mkdir()
    tiny = run(case, WEFT, weft, folder, stage(case, TINY, folder))
    problem = stage(case, side, folder)
    result = Result(case, side, problem.bytes / 2**20, tiny.peak_mib, {})
    peers = case.peers
    for _ in range(repeat):
        for variant in (WEFT, *peers):
            new = run(case, variant, weft, folder, problem)
            result.runs[variant] = min(new, result.runs.get(variant, new), key=lambda run: run.milliseconds)
        peers = [peer for peer in peers if result.runs[peer].milliseconds <= OUTRUN * result.best(*PEERS).milliseconds]
    shutil.rmtree(folder)
    return result


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(title: str, *columns: str) -> None:
    print(f"\n{title}\n")
    print_row("workload", *columns)
    print_row("---", *["---:"] * len(columns))


def number(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def print_times(result: Result) -> None:
    def cell(run: Run | None) -> str:
        if run is None:
            return ""
        return number(run.milliseconds) + (f" ({run.iterations})" if run.iterations else "")

    speed_up = result.best(*PEERS).milliseconds / result.runs[WEFT].milliseconds
    print_row(result.case.name, result.side, *(cell(result.best(it)) for it in ("weft", *PEERS)), number(speed_up))


def print_memory(result: Result) -> None:
    own = result.runs[WEFT].peak_mib
    ratio = (own - result.overhead_mib) / result.needed_mib
    peers = [run.peak_mib if (run := result.best(peer)) else "" for peer in PEERS]
    print_row(result.case.name, number(result.needed_mib), own, result.overhead_mib, number(ratio), *peers)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help=", ".join(it.name for it in CASES))
    parser.add_argument("--repeat", type=int, default=2, help="rounds to take the best of")
    parser.add_argument("--small", action="store_true", help="divide every side by 4, to try it out")
    arguments = parser.parse_args()
    if unknown := [it for it in arguments.only if not any(case.name.startswith(it) for case in CASES)]:
        parser.error(f"no workload's name starts with {unknown[0]}")
    if arguments.repeat < 1:
        parser.error("--repeat must be 1 or more")
    print(f"{processor_name()}, {len(os.sched_getaffinity(0))} threads")
    title = "Milliseconds for an iteration of cg, or for the whole of any other, with the iterations in brackets:"
    print_head(title, "side", "weft", *PEERS, "speed-up over fastest peer")
    results = []
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as temporary:
        for case in (case for case in CASES if case.name.startswith(tuple(arguments.only))):
            side = case.side // 4 if arguments.small else case.side
            results.append(measure(case, side, arguments.weft.resolve(), Path(temporary, "case"), arguments.repeat))
            print_times(results[-1])
    if solves := [result for result in results if result.needed_mib]:
        print_head("Peak memory in MiB:", "matrix and vectors", "weft", "its overhead", "ratio without that", *PEERS)
        for result in solves:
            print_memory(result)


if __name__ == "__main__":
    main()
