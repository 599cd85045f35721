"""Times one workload on the GPU, and checks each engine's arrays.

NumPy would take hours at the full size. So a witness, which is CUDA or else weft's device `cpu`, is checked against
NumPy at the small size, and every other engine against the witness at the full size.
"""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from gpu.card import Card
from gpu.cases import Case, Size, between_engines
from harness.check import Expectation
from harness.engines import Runs, run_peer, run_weft
from harness.expected import compute_reference
from harness.model import (
    NOT_IMPLEMENTED,
    WEFT,
    Arrays,
    EngineError,
    Result,
    Suite,
    Timing,
    UnavailableError,
    Workload,
)
from harness.runner import check_runs, stage
from harness.scene import Scene

CUDA = "cupy"
WEFT_ON_CPU = "weft on cpu"
PEERS_FOLDER = Path(__file__).resolve().parent / "peers"
LONGEST_RUN_SECONDS = 120.0
OUT_OF_TIME = "out of time"

Expected = dict[str, Expectation]


@dataclass(frozen=True)
class Staged:
    """A workload at one size, with its files in place."""

    suite: Suite
    workload: Workload
    scene: Scene
    inputs: Arrays

    @classmethod
    def of(cls, case: Case, size: Size, folder: Path) -> "Staged":
        workload = case.workload(size)
        suite = Suite([workload], case.folder / "scenes", case.folder / "peers")
        return cls(suite, workload, *stage(suite, workload, folder, edit=size.applied_to))

    def expected_by_numpy(self) -> Expected:
        final = compute_reference(self.suite, self.workload, self.scene, self.inputs)
        outputs = self.workload.outputs.items()
        return {name: Expectation.of(name, self.inputs[name], final[name], limit) for name, limit in outputs}

    def expected_by_witness(self, dump: Path) -> Expected:
        try:
            return {
                name: Expectation.of(
                    name, self.inputs[name], np.load(self.scene.dump_path(dump, name)), between_engines(limit)
                )
                for name, limit in self.workload.outputs.items()
            }
        except ValueError as error:
            raise EngineError(str(error)) from error

    def with_first_step_in_setup(self) -> Scene:
        """That step moves weft's arrays to the GPU, which the peers also do outside the timing."""
        text = self.scene.path.read_text(encoding="utf-8")
        setup = text[text.index("[[step]]") :].replace("[[step]]", "[[setup]]")
        path = self.scene.path.with_name("warmed.toml")
        path.write_text(Size({"steps": self.scene.steps - 1}).applied_to(f"{text}\n{setup}"), encoding="utf-8")
        return replace(self.scene, path=path, steps=self.scene.steps - 1)


@dataclass
class Comparison:
    """Which engines run, where, and until when."""

    card: Card
    peers: Sequence[str]
    peer_device: str
    is_small: bool
    end: float  # On the clock `time.monotonic`.
    absent: dict[str, str] = field(default_factory=dict)  # The peers that cannot run here, and why.

    def measure(self, case: Case, seconds: float) -> Result:
        """JAX and Warp start only within `seconds`, so that later workloads still get weft and CUDA."""
        share_end = time.monotonic() + seconds
        size = case.small if self.is_small else case.full
        result = Result(case.name, int(size.scene["steps"]))
        if case.name == "cg" and not self.card.has_f64:
            result.skipped[WEFT] = "the adapter has no f64"
            return result
        if time.monotonic() > self.end:
            result.failed[WEFT] = OUT_OF_TIME
            return result
        with tempfile.TemporaryDirectory(prefix="weft-bench-") as folder:
            small = Staged.of(case, case.small, Path(folder) / "checked")
            timed = Staged.of(case, size, Path(folder) / "timed")
            expected = self._expected(small, timed, result)
            if expected is None:
                result.failed[WEFT] = "not run, since nothing could check it"
                return result
            for engine in [WEFT, *self.peers]:
                if engine in {*result.timings, *result.skipped, *result.failed}:
                    continue
                if engine not in (WEFT, CUDA) and time.monotonic() > share_end:
                    result.skipped[engine] = OUT_OF_TIME
                    continue
                with self._outcome_in(result, engine):
                    result.timings[engine] = self._checked(engine, timed, expected)
        return result

    def _expected(self, small: Staged, timed: Staged, result: Result) -> Expected | None:
        by_numpy = small.expected_by_numpy()
        for witness in [CUDA, WEFT_ON_CPU] if CUDA in self.peers else [WEFT_ON_CPU]:
            with self._outcome_in(result, witness):
                self._checked(witness, small, by_numpy)
                with tempfile.TemporaryDirectory(dir=timed.scene.path.parent) as dump:
                    runs = self._run(witness, timed, Path(dump))
                    expected = timed.expected_by_witness(runs[0][1])
                    check_runs(runs[1:], timed.scene, expected)
                result.timings[witness] = fastest(runs)
                return expected
        return None

    @contextmanager
    def _outcome_in(self, result: Result, engine: str) -> Iterator[None]:
        """Notes why an engine was skipped or failed, and goes on."""
        try:
            yield
        except UnavailableError as reason:
            result.skipped[engine] = str(reason)
            if str(reason) != NOT_IMPLEMENTED:
                self.absent[engine] = str(reason)
        except EngineError as error:
            result.failed[engine] = str(error)
            print(f"{result.workload}: {engine} FAILED: {error}", file=sys.stderr)

    def _checked(self, engine: str, staged: Staged, expected: Expected) -> Timing:
        with tempfile.TemporaryDirectory(dir=staged.scene.path.parent) as dump:
            runs = self._run(engine, staged, Path(dump))
            check_runs(runs, staged.scene, expected)
        return fastest(runs)

    def _run(self, engine: str, staged: Staged, dump: Path) -> Runs:
        if engine in self.absent:
            raise UnavailableError(self.absent[engine])
        scene = staged.scene
        timeout = min(self.end - time.monotonic(), LONGEST_RUN_SECONDS)
        if timeout <= 0.0:
            raise EngineError(OUT_OF_TIME)
        if engine == WEFT_ON_CPU:
            runs = run_weft(self.card.weft, scene, "cpu", dump, timeout=timeout)
        elif engine == WEFT:
            warmed = staged.with_first_step_in_setup()
            [(timing, _)] = run_weft(self.card.weft, warmed, "gpu", dump, ["--adapter", self.card.number], timeout)
            runs = [(replace(timing, step_seconds=timing.step_seconds * scene.steps / warmed.steps), dump)]
        else:
            folder = staged.suite.peers if engine == "warp" else PEERS_FOLDER
            outputs = staged.workload.outputs
            runs = run_peer(engine, folder, scene, self.peer_device, outputs, dump, scene.path.parent, timeout)
        milliseconds = 1e3 * fastest(runs).step_seconds / scene.steps
        print(f"{staged.workload.name}, {scene.path.parent.name}: {engine}, {milliseconds:.4g} ms", file=sys.stderr)
        return runs


def fastest(runs: Runs) -> Timing:
    return min((timing for timing, _ in runs), key=lambda timing: timing.step_seconds)
