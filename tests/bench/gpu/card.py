"""The adapter that weft runs on, and the acceptance scenes there."""

import re
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

from harness.model import EngineError

ACCEPTANCE = Path(__file__).resolve().parents[2] / "acceptance"


@dataclass(frozen=True)
class Card:
    """One adapter of one weft."""

    weft: Path
    number: str
    description: str

    @classmethod
    def find(cls, weft: Path, choice: str) -> Self:
        try:
            listing = subprocess.run([weft, "devices"], capture_output=True, text=True, timeout=60, check=False)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise EngineError(f"cannot run {weft}: {error}") from error
        adapters = dict(re.findall(r"^ *--adapter (\d+): (.*)$", listing.stdout, re.MULTILINE))
        is_number = choice.isdigit() and int(choice) < 100
        for number, description in adapters.items():
            if number == choice if is_number else choice.lower() in description.lower():
                return cls(weft, number, description)
        raise EngineError(f"there is no GPU adapter `{choice}`. `weft devices` says:\n{listing.stdout}{listing.stderr}")

    @property
    def name(self) -> str:
        return re.split(r", (?:Vulkan|Metal|Dx12),", self.description)[0]

    @property
    def is_software(self) -> bool:
        return "(software" in self.description

    @property
    def has_f64(self) -> bool:
        return "no f64" not in self.description


@dataclass
class Acceptance:
    """How the acceptance scenes fared."""

    passed: int = 0
    skipped: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)


def run_acceptance(card: Card, seconds: float) -> Acceptance:
    folders = sorted(folder for folder in ACCEPTANCE.iterdir() if folder.name != "cpu_only")
    with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
        report = Path(scratch) / "report.xml"
        command = [card.weft, "test", *folders, "--device", "gpu", "--adapter", card.number, "--junit", report]
        try:
            done = subprocess.run(command, capture_output=True, errors="replace", timeout=seconds, check=False)
        except subprocess.TimeoutExpired as error:
            last = (error.stdout or b"").decode(errors="replace").strip().rpartition("\n")[2]
            return Acceptance(failures=[f"no end in {seconds:.0f} s; the last line was `{last}`"])
        cases = [*ElementTree.parse(report).iter("testcase")] if report.is_file() else []
    outcome = Acceptance()
    for case in cases:
        name = case.get("name", "").removeprefix(f"{ACCEPTANCE}/")
        if (failure := case.find("failure")) is not None:
            outcome.failures.append(f"{name}: {failure.text or failure.get('message')}")
        elif case.find("skipped") is not None:
            outcome.skipped.append(name)
        else:
            outcome.passed += 1
    if not outcome.failures and (done.returncode != 0 or outcome.passed == 0):
        last_lines = (done.stdout + done.stderr).splitlines()[-10:]
        outcome.failures.append("\n".join([f"exit status {done.returncode}", *last_lines]))
    return outcome
