#!/usr/bin/env python3
"""Time copies of the chain workload as one batch, beside the same copies run one after another."""

import argparse
import json
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from workloads import chain

SCENES = Path(__file__).resolve().parent / "scenes"


def run(command: list[str], folder: Path, *flags: str) -> tuple[dict, np.ndarray]:
    """The report, with the time of the whole process, and the displacements at the end."""
    start = time.perf_counter()
    done = subprocess.run([*command, "--json", "--dump", "dump", *flags], cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    report = json.loads(done.stdout.splitlines()[-1])
    return {**report, "process_seconds": seconds}, np.load(folder / "dump" / "chain.displacement.npy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--copies", type=int, default=1000)
    parser.add_argument("--repeat", type=int, default=3, help="runs of the batch, of which the fastest counts")
    arguments = parser.parse_args()
    command = [str(arguments.weft.resolve()), "run", "chain.toml", "--device", arguments.device]

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file in ("chain.toml", "chain.rs"):
            shutil.copy(SCENES / file, folder)
        np.save(folder / "displacement.npy", chain(np.random.default_rng(0), {})["displacement"])
        sweep = f"dt=0.005..=0.015:{arguments.copies}"
        runs = [run(command, folder, "--batch", sweep) for _ in range(arguments.repeat)]
        batch, together = min(runs, key=lambda found: found[0]["step_seconds"])
        singles = [run(command, folder, "--set", f"dt={copy['parameters']['dt']}") for copy in batch["copies"]]

    np.testing.assert_allclose(together, np.stack([array for _, array in singles]), rtol=0, atol=1e-4)
    print(f"{arguments.copies} copies on {batch['device']}, {batch['threads']} threads")
    print(f"{'':16}{'batch':>12}{'one by one':>12}{'ratio':>8}")
    for key in ("step_seconds", "compile_seconds", "process_seconds"):
        apart = sum(report[key] for report, _ in singles)
        print(f"{key:16}{batch[key]:12.3f}{apart:12.3f}{apart / batch[key]:8.1f}")
    # A busy machine slows some of the single runs, and this bound leaves that out.
    best = min(report["step_seconds"] for report, _ in singles) * arguments.copies
    print(f"{'fastest, times N':16}{batch['step_seconds']:12.3f}{best:12.3f}{best / batch['step_seconds']:8.1f}")


if __name__ == "__main__":
    main()
