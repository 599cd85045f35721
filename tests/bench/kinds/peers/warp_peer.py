"""The table of neighbours in Warp."""

import warp as wp

from harness.adapters.warp_adapter import Simulation, kernel
from harness.model import Params, State

__all__ = ["VARIANTS", "Simulation"]

Vectors = wp.array(dtype=wp.vec3)


@kernel("molecules")
def add_scaled(target: Vectors, source: Vectors, factor: float) -> None:
    i = wp.tid()
    target[i] = target[i] + source[i] * factor


@kernel("molecules")
def find_forces(
    force: Vectors,
    position: Vectors,
    neighbour: wp.array2d(dtype=int),
    count: wp.array(dtype=int),
    side: float,
    cutoff: float,
) -> None:
    i = wp.tid()
    here, total, inverse = position[i], wp.vec3(), 1.0 / side
    for slot in range(count[i]):
        d = here - position[neighbour[i, slot]]
        d -= wp.vec3(wp.rint(d.x * inverse), wp.rint(d.y * inverse), wp.rint(d.z * inverse)) * side
        r2 = wp.length_sq(d)
        if r2 < cutoff * cutoff:
            inverse2 = 1.0 / r2
            inverse6 = inverse2 * inverse2 * inverse2
            total += d * (48.0 * inverse6 * (inverse6 - 0.5) * inverse2)
    force[i] = total


def molecules(s: State, p: Params) -> None:
    atoms = s.count.shape
    wp.launch(add_scaled, atoms, [s.velocity, s.force, 0.5 * p.dt])
    wp.launch(add_scaled, atoms, [s.position, s.velocity, p.dt])
    wp.launch(find_forces, atoms, [s.force, s.position, s.neighbour, s.count, p.side, p.cutoff])
    wp.launch(add_scaled, atoms, [s.velocity, s.force, 0.5 * p.dt])


VARIANTS = {"molecules": {"plain": molecules}}
