"""What weft_launches.py does, in Warp. With `recorded` as a third argument, it replays a recorded launch."""

import json
import sys
import time

start = time.perf_counter()

import warp as wp  # noqa: E402  The import is timed.

wp.config.enable_backward = False


@wp.kernel
def drift(position: wp.array(dtype=wp.vec3), velocity: wp.array(dtype=wp.vec3), dt: float) -> None:
    i = wp.tid()
    position[i] = position[i] + velocity[i] * dt


count, launches = map(int, sys.argv[1:3])
wp.set_device("cpu")
position = wp.zeros(count, dtype=wp.vec3)
velocity = wp.full(count, wp.vec3(1.0, 2.0, -3.0), dtype=wp.vec3)
wp.launch(drift, count, [position, velocity, 0.25])
first = time.perf_counter()
if sys.argv[3:] == ["recorded"]:
    recorded = wp.launch(drift, count, [position, velocity, 0.25], record_cmd=True)
    for _ in range(launches):
        recorded.launch()
else:
    for _ in range(launches):
        wp.launch(drift, count, [position, velocity, 0.25])
end = time.perf_counter()

bounds = [position.numpy().min(axis=0).tolist(), position.numpy().max(axis=0).tolist()]
backend = f"{wp.__version__} on one CPU thread"
print(json.dumps({"first_seconds": first - start, "seconds": end - first, "bounds": bounds, "backend": backend}))
