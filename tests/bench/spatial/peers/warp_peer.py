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
    """Launches one by one, which lets a step make a mesh. The state also holds the number of the step."""

    def run(self, steps: int) -> None:
        for self._state.step in range(steps):
            self._step(self._state, self._params)
        wp.synchronize()


@cache
def grid(*buckets: int) -> wp.HashGrid:
    """Each workload asks for one just large enough that no two of its cells share a bucket."""
    return wp.HashGrid(*buckets)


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


def grains(s: State, p: Params, radii_per_cell: float) -> None:
    width = 1 << round((p.count / 25) ** 0.5).bit_length()
    near = grid(width, 32, width)
    near.build(s.position, radii_per_cell * p.radius)
    constants = [p.radius, p.stiffness, p.damping, p.gravity]
    wp.launch(collide, s.position.shape, [near.id, s.position, s.velocity, s.force, *constants])
    wp.launch(advance, s.position.shape, [s.position, s.velocity, s.force, p.dt])


# pile and small_pile


@wp.func
def contact(normal: wp.vec3, depth: float, relative: wp.vec3, material: wp.vec3) -> wp.vec3:
    """`material` is the stiffness, the damping and the friction."""
    closing = wp.dot(relative, normal)
    press = depth * (material[0] - material[1] * wp.min(closing, 0.0))
    slip = relative - normal * closing
    return normal * press - slip * (material[2] * press / (wp.length(slip) + 0.1))


@kernel("pile")
def press(
    near: wp.uint64,
    anchor: Vec3s,
    position: Vec3s,
    velocity: Vec3s,
    force: Vec3s,
    reach: float,
    radius: float,
    material: wp.vec3,
) -> None:
    i = wp.hash_grid_point_id(near, wp.tid())
    here = position[i]
    moving = velocity[i]
    total = contact(wp.vec3(0.0, 1.0, 0.0), wp.max(radius - here[1], 0.0), moving, material)
    for j in wp.hash_grid_query(near, anchor[i], reach):
        gap = here - position[j]
        squared = wp.length_sq(gap)
        if squared < 4.0 * radius * radius and j != i:
            distance = wp.sqrt(squared)
            total += contact(gap / distance, 2.0 * radius - distance, moving - velocity[j], material)
    force[i] = total


@kernel("pile")
def fall(position: Vec3s, velocity: Vec3s, force: Vec3s, gravity: float, dt: float) -> None:
    i = wp.tid()
    velocity[i] = velocity[i] + (force[i] - wp.vec3(0.0, gravity, 0.0)) * dt
    position[i] = position[i] + velocity[i] * dt


def substep(s: State, p: Params, near: wp.HashGrid, anchor: Vec3s, reach: float) -> None:
    material = wp.vec3(p.stiffness, p.damping, p.friction)
    wp.launch(press, s.position.shape, [near.id, anchor, s.position, s.velocity, s.force, reach, p.radius, material])
    wp.launch(fall, s.position.shape, [s.position, s.velocity, s.force, p.gravity, p.dt])


def pile(s: State, p: Params, cells_per_reach: int) -> None:
    near = grid(32, 64, 32)
    wp.copy(s.anchor, s.position)
    near.build(s.anchor, p.reach / cells_per_reach)
    for _ in range(p.substeps):
        substep(s, p, near, s.anchor, p.reach)


def small_pile(s: State, p: Params, radii_per_cell: float) -> None:
    near = grid(32, 16, 32)
    near.build(s.position, radii_per_cell * p.radius)
    substep(s, p, near, s.position, 2.0 * p.radius)


# sph


@kernel("sph")
def weigh(near: wp.uint64, position: Vec3s, density: Floats, h: float, scale: float) -> None:
    i = wp.hash_grid_point_id(near, wp.tid())
    here = position[i]
    total = wp.float32(0.0)
    for j in wp.hash_grid_query(near, here, h):
        rest = wp.max(h * h - wp.length_sq(here - position[j]), 0.0)
        total += rest * rest * rest
    density[i] = total * scale


@kernel("sph")
def accelerate(
    near: wp.uint64,
    position: Vec3s,
    velocity: Vec3s,
    density: Floats,
    acceleration: Vec3s,
    h: float,
    scale: float,
    stiffness: float,
    rest_density: float,
    viscosity: float,
) -> None:
    i = wp.hash_grid_point_id(near, wp.tid())
    here = position[i]
    moving = velocity[i]
    own = density[i]
    total = wp.vec3()
    for j in wp.hash_grid_query(near, here, h):
        gap = here - position[j]
        squared = wp.length_sq(gap)
        if squared < h * h and j != i:
            distance = wp.sqrt(squared)
            mean_pressure = stiffness * (0.5 * (own + density[j]) - rest_density)
            push = gap * (mean_pressure * (h - distance) / distance) + (velocity[j] - moving) * viscosity
            total += push * ((h - distance) / density[j])
    acceleration[i] = total * (scale / own)


def sph(s: State, p: Params, cells_per_reach: int) -> None:
    near, shape = grid(64, 64, 64), s.position.shape
    near.build(s.position, p.h / cells_per_reach)
    wp.launch(weigh, shape, [near.id, s.position, s.density, p.h, p.mass * 315.0 / (64.0 * wp.pi * p.h**9)])
    constants = [p.h, p.mass * 45.0 / (wp.pi * p.h**6), p.stiffness, p.rest_density, p.viscosity]
    wp.launch(accelerate, shape, [near.id, s.position, s.velocity, s.density, s.acceleration, *constants])
    wp.launch(fall, shape, [s.position, s.velocity, s.acceleration, p.gravity, p.dt])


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


# deforming


@kernel("deforming")
def deform(vertex: Vec3s, time: float) -> None:
    i = wp.tid()
    at = vertex[i]
    vertex[i] = at - wp.vec3(0.0, 0.02 * wp.sin(at[0]) * wp.sin(time), 0.0)


@kernel("deforming")
def slide(surface: wp.uint64, position: Vec3s, velocity: Vec3s, reach: float, margin: float, dt: float) -> None:
    i = wp.tid()
    here = position[i]
    target = here + (velocity[i] * (1.0 - 0.1 * dt) - wp.vec3(0.0, 9.8 * dt, 0.0)) * dt
    hit = wp.mesh_query_point_sign_normal(surface, target, reach)  # The cheapest of Warp's ways to find a sign.
    if hit.result:
        point = wp.mesh_eval_position(surface, hit.face, hit.u, hit.v)
        distance = wp.length(target - point) * hit.sign
        if distance < margin:
            target = point + (target - point) * (margin / distance)
    velocity[i] = (target - here) / dt
    position[i] = target


def deforming(s: State, p: Params, leaf_size: int | None) -> None:
    wp.launch(deform, s.vertex.shape, [s.vertex, s.step * p.dt])
    if s.step == 0:
        s.surface = wp.Mesh(s.vertex, s.triangle.view(wp.int32).flatten(), bvh_leaf_size=leaf_size)
    else:
        s.surface.refit()
    wp.launch(slide, s.position.shape, [s.surface.id, s.position, s.velocity, p.reach, p.margin, p.dt])


VARIANTS = {
    "grains": {"fine": partial(grains, radii_per_cell=2.0), "coarse": partial(grains, radii_per_cell=4.0)},
    "pile": {"fine": partial(pile, cells_per_reach=2), "coarse": partial(pile, cells_per_reach=1)},
    "small_pile": {"fine": partial(small_pile, radii_per_cell=2.0), "coarse": partial(small_pile, radii_per_cell=4.0)},
    "sph": {"fine": partial(sph, cells_per_reach=2), "coarse": partial(sph, cells_per_reach=1)},
    "deforming": {"default": partial(deforming, leaf_size=None), "single": partial(deforming, leaf_size=1)},
    "mesh": {"default": partial(mesh, leaf_size=None), "single": partial(mesh, leaf_size=1)},
}
