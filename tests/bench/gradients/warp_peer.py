"""The gradients by Warp's tape. That needs new arrays for each step, which are made and cleared outside the timing."""

from collections.abc import Callable, Sequence

import warp as wp

from gradients.cases import Run, time_peer, timed
from harness.adapters.warp_adapter import TYPES, kernel
from harness.model import Arrays, State
from harness.scene import Scene

wp.config.enable_backward = True
wp.set_device("cpu")

Floats = wp.array[float]
Floats2 = wp.array2d[float]
Vec3s = wp.array[wp.vec3]


@kernel("wave")
def propagate(height: Floats2, previous: Floats2, courant2: Floats, out: Floats2) -> None:
    i, j = wp.tid()
    h = height[i, j]
    around = height[wp.max(i - 1, 0), j] + height[wp.min(i + 1, height.shape[0] - 1), j]
    around += height[i, wp.max(j - 1, 0)] + height[i, wp.min(j + 1, height.shape[1] - 1)]
    out[i, j] = 2.0 * h - previous[i, j] + courant2[0] * (around - 4.0 * h)


@kernel("cloth")
def pull_springs(
    spring: wp.array[wp.vec2i],
    rest_length: Floats,
    position: Vec3s,
    velocity: Vec3s,
    stiffness: Floats,
    damping: float,
    force: Vec3s,
) -> None:
    s = wp.tid()
    a, b = spring[s].x, spring[s].y
    d = position[b] - position[a]
    length = wp.length(d)
    direction = d / length
    closing = wp.dot(velocity[b] - velocity[a], direction)
    f = direction * (stiffness[0] * (length - rest_length[s]) + damping * closing)
    wp.atomic_add(force, a, f)
    wp.atomic_sub(force, b, f)


@kernel("cloth")
def integrate(
    position: Vec3s,
    velocity: Vec3s,
    force: Vec3s,
    inverse_mass: Floats,
    gravity: wp.vec3,
    dt: float,
    next_position: Vec3s,
    next_velocity: Vec3s,
) -> None:
    i = wp.tid()
    if inverse_mass[i] > 0.0:
        v = velocity[i] + (force[i] * inverse_mass[i] + gravity) * dt
        next_velocity[i] = v
        next_position[i] = position[i] + v * dt
    else:
        next_velocity[i] = velocity[i]
        next_position[i] = position[i]


def load(scene: Scene, inputs: Arrays, wrt: Sequence[str], parameter: str) -> State:
    """A parameter has a derivative only as an array."""
    s = {name: wp.array(a, dtype=TYPES[scene.types[name]], requires_grad=name in wrt) for name, a in inputs.items()}
    s[parameter] = wp.array([getattr(scene.params, parameter)], dtype=float, requires_grad=parameter in wrt)
    return State(**vars(scene.params) | s)


def series(first: wp.array, count: int) -> list[wp.array]:
    return [first, *(wp.zeros_like(first, requires_grad=True) for _ in range(count))]


def sum_of_squares(s: State, wrt: Sequence[str], steps: Callable[[], wp.array], cleared: Sequence[wp.array]) -> Run:
    """Differentiates the sum of the squares of what `steps` returns."""

    def both_ways() -> wp.Tape:
        with wp.Tape() as tape:
            last = steps()
        last.grad.assign(2.0 * last.numpy())
        tape.backward()
        return tape

    def run() -> tuple[float, Arrays]:
        seconds, tape = timed(both_ways)
        derivatives = {name: getattr(s, name).grad.numpy().copy() for name in wrt}
        tape.zero()
        for array in cleared:
            array.zero_()
        return seconds, derivatives

    return run


def wave(scene: Scene, inputs: Arrays, wrt: Sequence[str]) -> Run:
    s = load(scene, inputs, wrt, "courant2")
    heights = [s.previous, *series(s.height, scene.steps)]

    def steps() -> wp.array:
        for k in range(scene.steps):
            wp.launch(propagate, s.height.shape, [heights[k + 1], heights[k], s.courant2], [heights[k + 2]])
        return heights[-1]

    return sum_of_squares(s, wrt, steps, [])


def cloth(scene: Scene, inputs: Arrays, wrt: Sequence[str]) -> Run:
    s = load(scene, inputs, wrt, "stiffness")
    x, v, force = (series(first, scene.steps) for first in (s.position, s.velocity, s.force))

    def steps() -> wp.array:
        for k in range(scene.steps):
            springs = [s.spring, s.rest_length, x[k], v[k], s.stiffness, s.damping]
            wp.launch(pull_springs, s.spring.shape, springs, [force[k + 1]])
            nodes = [x[k], v[k], force[k + 1], s.inverse_mass, wp.vec3(s.gravity), s.dt]
            wp.launch(integrate, s.position.shape, nodes, [x[k + 1], v[k + 1]])
        return v[-1]

    return sum_of_squares(s, wrt, steps, force)


if __name__ == "__main__":
    time_peer({"wave": [wave], "cloth": [cloth]})
