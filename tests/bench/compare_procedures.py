#!/usr/bin/env python3
"""Time procedures beside the same entries written out."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import harness  # noqa: F401  It turns off the cache of compiled code.

SCENES = Path(__file__).resolve().parent / "procedures"
FORMS = ("entries", "procedure")


def run(command: list[str], scene: Path, dump: Path) -> dict:
    done = subprocess.run([*command, scene, "--json", "--dump", dump], capture_output=True, text=True)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help="the command to time")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--repeat", type=int, default=5, help="rounds that take turns, of which the fastest counts")
    arguments = parser.parse_args()
    command = [str(arguments.weft.resolve()), "run", "--device", arguments.device]

    print(f"{'':24}{'entries':>10}{'procedure':>10}{'ratio':>8}")
    for name in ("wave", "cg", "chain"):
        reports = {form: [] for form in FORMS}
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(arguments.repeat):
                for form in FORMS:
                    reports[form].append(run(command, SCENES / f"{name}_{form}.toml", Path(folder, form)))
            for dump in Path(folder, "procedure").iterdir():
                if dump.read_bytes() != Path(folder, "entries", dump.name).read_bytes():
                    raise SystemExit(f"{name}: the two forms give different {dump.stem}")
        for key in ("step_seconds", "compile_seconds"):
            entries, procedure = (min(report[key] for report in reports[form]) for form in FORMS)
            print(f"{name:8}{key:16}{entries:10.3f}{procedure:10.3f}{procedure / entries:8.2f}")


if __name__ == "__main__":
    main()
