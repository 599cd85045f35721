"""Builds the fuzzer, and runs each target in turn until it has had its share of CPU time. See README.md."""

import argparse
import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import seeds
from seeds import HERE, ROOT

TARGETS = [*seeds.SEEDS, "python"]
ADDRESS_SPACE = 8 << 30


def build(folder: Path) -> Path:
    """Starts from the workspace's lock file, so as to test the same versions of the dependencies."""
    shutil.copy(ROOT / "Cargo.lock", HERE)
    command = ["cargo", "build", "--target", "host-tuple", "--target-dir", str(folder / "target")]
    environment = {**os.environ, "RUSTC_WRAPPER": str(HERE / "instrument.sh")}
    subprocess.run(command, cwd=HERE, env=environment, check=True)
    return next(folder.glob("target/*/debug/weft-fuzz"))


def name_of(data: bytes) -> str:
    return hashlib.sha1(data).hexdigest()


def prepare(target: str, folder: Path) -> None:
    (folder / "findings").mkdir(parents=True, exist_ok=True)
    if target == "python" or (folder / "corpus").exists():
        return
    (folder / "corpus").mkdir()
    for seed in seeds.SEEDS[target]():
        (folder / "corpus" / name_of(seed)).write_bytes(seed)
    (folder / "vocabulary").write_bytes(seeds.vocabulary(target))
    (folder / "dictionary").write_text("".join(f'"{word}"\n' for word in ["0", *seeds.format_words(target)]))


def command_for(target: str, fuzzer: Path, seconds: int) -> list[str]:
    if target == "python":
        return [sys.executable, str(HERE / "python_arguments.py"), f"--seconds={seconds}", "--findings=findings"]
    return [
        *(str(fuzzer), f"--target={target}", f"--cpu-seconds={seconds}", "--vocabulary=vocabulary"),
        *("--findings=findings", "-exact_artifact_path=fatal", "-dict=dictionary", "-print_final_stats=1"),
        *("-timeout=0", "-report_slow_units=100000", "-rss_limit_mb=2048", "-mutate_depth=3", "-print_funcs=0"),
        *("-reload=0", f"-max_len={16000 if target in seeds.READERS else 3000}", "corpus"),
    ]


def run_once(command: list[str], folder: Path) -> tuple[float, int]:
    """Runs until the time is up or the process dies. It gives the CPU seconds and the number of executions."""

    def limit() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))

    with (folder / "log").open("wb") as log:
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log, preexec_fn=limit)
        _, status, usage = os.wait4(process.pid, 0)
    output = (folder / "log").read_text(errors="replace")[-4000:]
    if status != 0:
        keep_fatal_input(folder, output)
    executions = re.search(r"number_of_executed_units: *(\d+)", output)
    return usage.ru_utime + usage.ru_stime, int(executions[1]) if executions else 0


def keep_fatal_input(folder: Path, output: str) -> None:
    fatal = folder / "fatal"
    if not fatal.exists():
        sys.exit(f"the fuzzer failed, and saved no input:\n{output}")
    is_memory = "out-of-memory" in output or "memory allocation of" in output
    kind = "timeout" if "timeout: one input" in output else "memory" if is_memory else "crash"
    name = name_of(fatal.read_bytes())
    # If it is a seed, every restart would end at it.
    (folder / "corpus" / name).unlink(missing_ok=True)
    fatal.rename(folder / "findings" / f"{kind}-{name[:12]}")
    (folder / "findings" / f"{kind}-{name[:12]}.log").write_text(output)


def findings(folder: Path) -> list[Path]:
    return [path for path in folder.glob("findings/*") if path.suffix != ".log"]


def totals(folder: Path) -> tuple[float, int]:
    path = folder / "totals.json"
    seconds, executions = json.loads(path.read_text()) if path.exists() else (0.0, 0)
    return seconds, executions


def progress(folder: Path) -> str:
    lines = [f"{'target':14}{'CPU seconds':>12}{'executions':>12}{'findings':>10}\n"]
    for target in TARGETS:
        seconds, executions = totals(folder / target)
        lines.append(f"{target:14}{seconds:12.0f}{executions:12}{len(findings(folder / target)):10}\n")
    return "".join(lines)


def fuzz(target: str, fuzzer: Path, folder: Path, wanted: int) -> None:
    own = folder / target
    prepare(target, own)
    seconds, executions = totals(own)
    while seconds < wanted:
        more_seconds, more_executions = run_once(command_for(target, fuzzer, int(wanted - seconds) + 1), own)
        seconds += more_seconds
        executions += more_executions
        (own / "totals.json").write_text(json.dumps([seconds, executions]))
        (folder / "progress.txt").write_text(progress(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the build, the corpora and the findings")
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--seconds", type=int, default=600, help="of CPU time for each, counting earlier runs")
    parser.add_argument("--fuzzer", type=Path, help="a fuzzer that has been built already")
    options = parser.parse_args()
    folder = options.folder.resolve()
    fuzzer = (options.fuzzer or build(folder)).resolve()
    for target in options.targets:
        fuzz(target, fuzzer, folder, options.seconds)
    print(progress(folder), end="")
    sys.exit(any(findings(folder / target) for target in options.targets))


if __name__ == "__main__":
    main()
