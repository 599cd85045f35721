"""Launch `drift` once and then many times, from Python. The arguments are the elements and the further launches."""

import json
import sys
import time
from pathlib import Path

start = time.perf_counter()

import numpy as np  # noqa: E402  The imports are timed.
import weft_engine as weft  # noqa: E402

count, launches = map(int, sys.argv[1:])
kernels = weft.Kernels.load(Path(__file__).with_name("drift.rs"))
position = np.zeros((count, 3), np.float32)
velocity = np.full((count, 3), [1.0, 2.0, -3.0], np.float32)
kernels.drift(position, velocity, 0.25)
first = time.perf_counter()
for _ in range(launches):
    kernels.drift(position, velocity, 0.25)
end = time.perf_counter()

bounds = [position.min(axis=0).tolist(), position.max(axis=0).tolist()]
backend = weft.Device().backend
print(json.dumps({"first_seconds": first - start, "seconds": end - first, "bounds": bounds, "backend": backend}))
