"""What is differentiated, and the process that times one peer: `python -m gradients.PEER_peer CASE SCENE OUT.npz`."""

import json
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from harness.model import Array, Arrays
from harness.scene import Scene


@dataclass(frozen=True)
class Case:
    workload: str
    of: str
    wrt: Sequence[str]


# Wave is linear in its heights, so only a derivative by the parameter needs the states of the run.
CASES = {
    "wave": Case("wave", "inner(height, height)", ["height"]),
    "wave_speed": Case("wave", "inner(height, height)", ["height", "courant2"]),
    "cloth": Case("cloth", "sum(velocity.length_squared())", ["position", "stiffness"]),
}

# Runs forwards and backwards, and gives the seconds that took and the derivatives.
Run = Callable[[], tuple[float, Mapping[str, Array]]]
Variant = Callable[[Scene, Arrays, Sequence[str]], Run]


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def time_peer(variants: Mapping[str, Sequence[Variant]]) -> None:
    """The fastest variant counts, after a rehearsal that compiles it and touches its memory."""
    case, scene = CASES[sys.argv[1]], Scene.read(Path(sys.argv[2]))
    inputs = {name: np.load(scene.input_path(name)) for name in scene.types}
    results = []
    for variant in variants[case.workload]:
        run = variant(scene, inputs, case.wrt)
        run()
        results.append(run())
    seconds, derivatives = min(results, key=lambda result: result[0])
    np.savez(sys.argv[3], **{name: derivatives[name] for name in case.wrt})
    print(json.dumps({"seconds": seconds}))
