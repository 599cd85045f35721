"""Times the wave scene on one process and on shards, and measures each process's peak memory.

Usage: compare_shards.py WEFT, where WEFT was built with the feature `mpi`. Needs NumPy, and Open MPI's `mpirun`.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import harness  # noqa: F401  It turns off the cache of compiled code.

SCENES = Path(__file__).parent / "scenes"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n"]
ROUNDS = 9
# Runs its arguments, and prints their peak memory in MiB, in one write since processes share the stream.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, close_fds=False);"
    "sys.stdout.write(f' {resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024} ')"
)


def write_scene(folder: Path, side: int) -> None:
    shutil.copy(SCENES / "wave.rs", folder)
    (folder / "wave.toml").write_text((SCENES / "wave.toml").read_text() + "\n[shard]\npond = { halo = 1 }\n")
    along = np.arange(side, dtype=np.float32)
    np.save(folder / "height.npy", 2 + np.outer(np.sin(0.05 * along), np.cos(0.03 * along)))


def run(folder: Path, command: list[str]) -> str:
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def speed(folder: Path, weft: str, side: int, steps: int) -> None:
    write_scene(folder, side)
    scene = [weft, "run", "wave.toml", "--json", "--steps", str(steps), "--threads"]
    commands = {
        "one process, 2 threads": [*scene, "2"],
        "one process, 1 thread": [*scene, "1"],
        "--shards 2, 1 thread each": [*scene, "1", "--shards", "2"],
        "mpirun -n 2, 1 thread each": [*MPIRUN, "2", *scene, "1"],
    }
    # In turns, so that all meet the same noise.
    rounds = [[json.loads(run(folder, it))["step_seconds"] for it in commands.values()] for _ in range(ROUNDS)]
    for index, name in enumerate(commands):
        seconds = statistics.median(times[index] for times in rounds)
        ratio = statistics.median(times[0] / times[index] for times in rounds)
        print(f"{side}^2, {name}: {1e3 * seconds / steps:.3f} ms a step, {ratio:.2f} of the first's speed")


def memory(folder: Path, weft: str, side: int) -> None:
    write_scene(folder, side)
    for count in (1, 2, 4):
        start = [*MPIRUN, str(count), sys.executable, "-c", PEAK, weft, "run", "wave.toml", "--threads", "1"]
        first = run(folder, [*start, "--steps", "2", "--checkpoint", "c", "--dump", "dump"])
        second = run(folder, [*start, "--steps", "4", "--resume", "c"])
        peak = max(map(int, (first + second).split()))
        print(f"{side}^2, {count} processes: a share is {8 * side * side // count >> 20} MiB, and the peak {peak} MiB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        binary = str(Path(sys.argv[1]).resolve())
        speed(Path(name), binary, 2048, 1000)
        speed(Path(name), binary, 8192, 40)
        memory(Path(name), binary, 16384)
