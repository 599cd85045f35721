"""The workloads of the GPU comparison in JAX: those of the standard suite, and four that scatter, sort or iterate."""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from harness.adapters import jax_adapter
from harness.adapters.jax_adapter import Updates
from harness.model import Arrays, Params, State
from harness.scene import Scene
from peers import jax_peer as standard
from peers.jax_peer import Vectors, advance

__all__ = ["VARIANTS", "Simulation"]


class Simulation(jax_adapter.Simulation):
    def __init__(self, step: Callable[[State, Params], Updates], scene: Scene, inputs: Arrays, device: str) -> None:
        jax.config.update("jax_enable_x64", "f64" in scene.types.values())
        super().__init__(step, scene, inputs, device)


def dot(a: Vectors, b: Vectors) -> Array:
    return sum(x * y for x, y in zip(a, b, strict=True))


def nbody(s: State, p: Params) -> Updates:
    """In batches, whose pairs fit in memory even if XLA does not fuse them into the sums."""
    pull = lax.map(lambda here: standard.pull_on(here, s, p), s.position, batch_size=min(len(s.mass), 4096))
    return standard.move_stars(s, p, pull)


def cloth(s: State, p: Params) -> Updates:
    a, b = s.spring
    d = tuple(x[b] - x[a] for x in s.position)
    length = jnp.sqrt(dot(d, d))
    closing = dot(tuple(v[b] - v[a] for v in s.velocity), d) / length
    tension = (p.stiffness * (length - s.rest_length) + p.damping * closing) / length
    force = [jnp.zeros_like(s.inverse_mass).at[a].add(x * tension).at[b].add(-x * tension) for x in d]
    is_free = s.inverse_mass > 0.0
    acceleration = tuple(f * s.inverse_mass + g * is_free for f, g in zip(force, p.gravity, strict=True))
    velocity = advance(s.velocity, acceleration, p.dt)
    return {"velocity": velocity, "position": advance(s.position, velocity, p.dt)}


def mpm(s: State, p: Params) -> Updates:
    """The nine nodes around a particle are the first axis of `node`, `weight` and each `arm`."""
    n = p.cells
    corner = [jnp.floor(x * n - 0.5) for x in s.position]
    shift = jnp.indices((3, 3)).reshape(2, 9, 1)
    arm = [shift[k] - (s.position[k] * n - corner[k]) for k in range(2)]
    spline = [jnp.where(shift[k] == 1, 0.75 - arm[k] ** 2, 0.5 * (1.5 - jnp.abs(arm[k])) ** 2) for k in range(2)]
    weight = spline[0] * spline[1]
    node = (corner[0].astype(jnp.int32) + shift[0]) * n + corner[1].astype(jnp.int32) + shift[1]

    stress = 4.0 * n * n * p.dt * p.bulk_modulus * (1.0 - s.volume)
    mass = jnp.zeros(n * n).at[node].add(weight)
    velocity = []
    gradient = []
    for k, line in enumerate(jnp.indices((n, n)).reshape(2, -1)):
        transfer = (s.affine[:, k, 0] * arm[0] + s.affine[:, k, 1] * arm[1] + stress * arm[k]) / n
        momentum = jnp.zeros(n * n).at[node].add(weight * (s.velocity[k] + transfer))
        v = momentum / jnp.where(mass > 0.0, mass, 1.0) + p.gravity[k] * p.dt
        share = jnp.where(((line < 3) & (v < 0.0)) | ((line > n - 4) & (v > 0.0)), 0.0, v)[node] * weight
        velocity.append(share.sum(axis=0))
        gradient.append([4.0 * n * (share * along).sum(axis=0) for along in arm])
    return {
        "position": advance(s.position, tuple(velocity), p.dt),
        "velocity": tuple(velocity),
        "affine": jnp.stack([jnp.stack(row, axis=-1) for row in gradient], axis=1),
        "volume": s.volume * (1.0 + p.dt * (gradient[0][0] + gradient[1][1])),
    }


def grains(s: State, p: Params) -> Updates:
    """Sorted by cell, a grain's neighbours lie in nine runs. All grains walk along theirs together."""
    n = len(s.position[0])
    reach = 2.0 * p.radius
    width = round((n / 25) ** 0.5) + 4
    dims = (width, 32, width)
    x, y, z = (
        jnp.clip(jnp.floor(along / reach).astype(jnp.int32) + 1, 1, dim - 2)
        for along, dim in zip(s.position, dims, strict=True)
    )
    cell, order = lax.sort_key_val((x * dims[1] + y) * dims[2] + z, jnp.arange(n))
    start = jnp.cumsum(jnp.zeros(dims[0] * dims[1] * dims[2] + 1, jnp.int32).at[cell + 1].add(1))
    position, velocity = (tuple(along[order] for along in vectors) for vectors in (s.position, s.velocity))
    rows = cell + jnp.array([[(a * dims[1] + b) * dims[2]] for a, b in itertools.product((-1, 0, 1), repeat=2)])
    first, end = start[rows - 1], start[rows + 2]

    def visit(k: Array, push: Vectors) -> Vectors:
        j = jnp.minimum(first + k, n - 1)
        gap = tuple(along - along[j] for along in position)
        distance = jnp.sqrt(dot(gap, gap))
        touches = (first + k < end) & (j != jnp.arange(n)) & (distance < reach)
        terms = (
            (g * (p.stiffness / distance) + (v[j] - v) * p.damping) * (reach - distance)
            for g, v in zip(gap, velocity, strict=True)
        )
        return tuple(f + jnp.where(touches, term, 0.0).sum(axis=0) for f, term in zip(push, terms, strict=True))

    ground = p.stiffness * jnp.maximum(p.radius - position[1], 0.0) - p.gravity
    push = lax.fori_loop(0, (end - first).max(), visit, (jnp.zeros(n), ground, jnp.zeros(n)))
    force = tuple(jnp.zeros(n).at[order].set(f, unique_indices=True) for f in push)
    moving = advance(s.velocity, force, p.dt)
    return {"force": force, "velocity": moving, "position": advance(s.position, moving, p.dt)}


def cg(s: State, p: Params) -> Updates:
    def apply(u: Array) -> Array:
        east = s.east[:-1] * (u[:-1] - u[1:])
        north = s.north[:, :-1] * (u[:, :-1] - u[:, 1:])
        eastward = jnp.pad(east, ((0, 1), (0, 0))) - jnp.pad(east, ((1, 0), (0, 0)))
        return u + eastward + jnp.pad(north, ((0, 0), (0, 1))) - jnp.pad(north, ((0, 0), (1, 0)))

    def iterate(state: Vectors) -> Vectors:
        head, r, direction, previous = state
        q = apply(direction)
        alpha = previous / jnp.sum(direction * q)
        r -= alpha * q
        z = r / s.diagonal
        rho = jnp.sum(r * z)
        return head + alpha * direction, r, z + rho / previous * direction, rho

    r = s.head - apply(s.head)
    start = (s.head, r, r / s.diagonal, jnp.sum(r * r / s.diagonal))
    return {"head": lax.while_loop(lambda state: state[3] > p.tolerance**2, iterate, start)[0]}


VARIANTS = {
    "nbody": {"batched": nbody},
    "particles": {"plain": standard.particles},
    "wave": {"plain": standard.wave},
    "lbm": {"plain": standard.lbm},
    "cloth": {"plain": cloth},
    "mpm": {"plain": mpm},
    "mandelbrot": {"plain": standard.mandelbrot},
    "reduce": {"plain": standard.reduce},
    "chain": {"plain": standard.chain},
    "grains": {"plain": grains},
    "cg": {"plain": cg},
}
