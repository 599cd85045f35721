"""The spatial workloads with NVIDIA Warp's HashGrid and Mesh."""

from functools import cache, partial

import warp as wp

from harness.adapters import warp_adapter
from harness.adapters.warp_adapter import kernel
from harness.model import Params, State

__all__ = ["VARIANTS", "Simulation"]

Floats = wp.array[float]
Vec3s = wp.array[wp.vec3]


class Simulation(warp_adapter.Simulation):
    """Launches one by one, since these launches are far too long to gain from a graph."""

    def run(self, steps: int) -> None:
        for _ in range(steps):
            self._step(self._state, self._params)
        wp.synchronize()


# grains


@kernel("grains")
def collide(
    near: wp.uint64,
    position: Vec3s,
    velocity: Vec3s,
    force: Vec3s,
    radius: float,
    stiffness: float,
    damping: float,
    gravity: float,
) -> None:
    i = wp.hash_grid_point_id(near, wp.tid())  # Threads in the order of the cells, as Warp advises.
    here = position[i]
    moving = velocity[i]
    push = wp.vec3(0.0, stiffness * wp.max(radius - here[1], 0.0) - gravity, 0.0)
    for j in wp.hash_grid_query(near, here, 2.0 * radius):
        gap = here - position[j]
        squared = wp.length_sq(gap)
        if squared < 4.0 * radius * radius and j != i:
            distance = wp.sqrt(squared)
            push += (gap * (stiffness / distance) + (velocity[j] - moving) * damping) * (2.0 * radius - distance)
    force[i] = push


@kernel("grains")
def advance(position: Vec3s, velocity: Vec3s, force: Vec3s, dt: float) -> None:
    i = wp.tid()
    velocity[i] = velocity[i] + force[i] * dt
    position[i] = position[i] + velocity[i] * dt


@cache
def grid() -> wp.HashGrid:
    """Just large enough that no two cells of the heap share a bucket."""
    return wp.HashGrid(128, 32, 128)


def grains(s: State, p: Params, radii_per_cell: float) -> None:
    grid().build(s.position, radii_per_cell * p.radius)
    constants = [p.radius, p.stiffness, p.damping, p.gravity]
    wp.launch(collide, s.position.shape, [grid().id, s.position, s.velocity, s.force, *constants])
    wp.launch(advance, s.position.shape, [s.position, s.velocity, s.force, p.dt])


# mesh


@kernel("mesh")
def measure(surface: wp.uint64, at: Vec3s, gap: Floats, reach: float) -> None:
    i = wp.tid()
    hit = wp.mesh_query_point_no_sign(surface, at[i], reach)
    gap[i] = reach
    if hit.result:
        gap[i] = wp.length(wp.mesh_eval_position(surface, hit.face, hit.u, hit.v) - at[i])


@kernel("mesh")
def shoot(surface: wp.uint64, at: Vec3s, toward: Vec3s, free_path: Floats, reach: float) -> None:
    i = wp.tid()
    hit = wp.mesh_query_ray(surface, at[i], toward[i], reach)
    free_path[i] = wp.where(hit.result, hit.t, reach)


def mesh(s: State, p: Params, leaf_size: int | None) -> None:
    surface = wp.Mesh(s.vertex, s.triangle.view(wp.int32).flatten(), bvh_leaf_size=leaf_size)
    wp.launch(measure, s.at.shape, [surface.id, s.at, s.gap, p.reach])
    wp.launch(shoot, s.at.shape, [surface.id, s.at, s.toward, s.free_path, p.reach])
    wp.synchronize()  # The mesh must outlive its launches.


VARIANTS = {
    "grains": {"fine": partial(grains, radii_per_cell=2.0), "coarse": partial(grains, radii_per_cell=4.0)},
    "mesh": {"default": partial(mesh, leaf_size=None), "single": partial(mesh, leaf_size=1)},
}
