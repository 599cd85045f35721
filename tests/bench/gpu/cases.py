"""The workloads of the GPU comparison, each at a size that fills a large card and at a tiny one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import kinds.workloads
import spatial.workloads
import workloads
from harness.model import Tolerance, Workload

BENCH = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Size:
    """What replaces values of the scene's file, and what the function that makes the inputs is given."""

    scene: Mapping[str, float]
    inputs: Mapping[str, Any] = field(default_factory=dict)

    def applied_to(self, scene_text: str) -> str:
        for key, value in self.scene.items():
            scene_text, count = re.subn(rf"^{key} = .*$", f"{key} = {value!r}", scene_text, flags=re.MULTILINE)
            if count != 1:
                raise ValueError(f"the scene sets {key} on {count} lines")
        return scene_text


@dataclass(frozen=True)
class Case:
    """A workload of another suite, whose scenes and Warp kernels are under `folder`."""

    name: str
    full: Size
    small: Size
    folder: Path = BENCH

    def workload(self, size: Size) -> Workload:
        everything = [*workloads.WORKLOADS, *spatial.workloads.WORKLOADS, *kinds.workloads.WORKLOADS]
        workload = next(workload for workload in everything if workload.name == self.name)
        return replace(workload, inputs=partial(workload.inputs, **size.inputs))


def between_engines(tolerance: Tolerance) -> Tolerance:
    """Both sides round in `f32`, over more steps and larger coordinates than the tolerance was chosen for."""
    return Tolerance(4.0 * tolerance.error, max(tolerance.outliers, 1e-3) if tolerance.outliers else 0.0)


# At the full size, a workload's arrays exceed a cache of 50 MB, or its arithmetic keeps 130,000 threads busy. The small
# sizes are no multiples of a block of threads.
CASES = [
    Case("nbody", Size({"steps": 10}, {"stars": 1 << 17}), Size({"steps": 4}, {"stars": 300})),
    Case("particles", Size({"steps": 200}, {"count": 12_000_000}), Size({"steps": 10}, {"count": 1000})),
    Case("wave", Size({"steps": 400}, {"side": 6144}), Size({"steps": 10}, {"side": 50})),
    Case("lbm", Size({"steps": 400}, {"side": 2048}), Size({"steps": 10}, {"side": 40})),
    Case("cloth", Size({"steps": 200}, {"side": 1024}), Size({"steps": 10}, {"side": 20})),
    Case(
        "mpm",
        Size({"steps": 100, "cells": 1024, "dt": 1.25e-5}, {"block": (2048, 1024)}),
        Size({"steps": 10, "cells": 20, "dt": 5e-4}, {"block": (36, 18)}),
    ),
    Case("mandelbrot", Size({"steps": 50, "size": 4096}), Size({"steps": 2, "size": 128})),
    Case(
        "reduce",
        Size({"steps": 200}, {"vectors": 12_000_000, "side": 6144}),
        Size({"steps": 2}, {"vectors": 5000, "side": 70}),
    ),
    Case("chain", Size({"steps": 300}, {"links": 1 << 24}), Size({"steps": 20}, {"links": 300})),
    Case("grains", Size({"steps": 20, "count": 2_000_000}), Size({"steps": 4, "count": 900}), BENCH / "spatial"),
    Case("cg", Size({"steps": 4}, {"shape": (2048, 2048)}), Size({"steps": 2}, {"shape": (20, 18)}), BENCH / "kinds"),
]
