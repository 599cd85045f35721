"""The gradients as one jitted `jax.grad` of a `lax.scan`."""

from collections.abc import Callable, Sequence
from functools import partial

import jax
import jax.numpy as jnp
from jax import Array, lax

from gradients.cases import Run, time_peer, timed
from harness.model import Arrays, State
from harness.scene import Scene
from peers import jax_peer

Pair = tuple[Array, Array]
# A step, the state that it starts from, and the result as a function of the last state.
Problem = tuple[Callable[[Pair], Pair], Pair, Callable[[Pair], Array]]


def wave(s: State) -> Problem:
    def step(state: Pair) -> Pair:
        return jax_peer.wave(State(height=state[0], previous=state[1]), s)["previous"], state[0]

    return step, (s.height, s.previous), lambda state: jnp.sum(state[0] ** 2)


def cloth(s: State) -> Problem:
    a, b, inverse_mass = s.spring[:, 0], s.spring[:, 1], s.inverse_mass[:, None]

    def step(state: Pair) -> Pair:
        position, velocity = state
        d = position[b] - position[a]
        length = jnp.sqrt(jnp.sum(d * d, axis=1))
        direction = d / length[:, None]
        closing = jnp.sum((velocity[b] - velocity[a]) * direction, axis=1)
        f = direction * (s.stiffness * (length - s.rest_length) + s.damping * closing)[:, None]
        force = jnp.zeros_like(position).at[a].add(f, indices_are_sorted=True).at[b].add(-f)
        velocity += jnp.where(inverse_mass > 0.0, (force * inverse_mass + s.gravity) * s.dt, 0.0)
        return position + jnp.where(inverse_mass > 0.0, velocity * s.dt, 0.0), velocity

    return step, (s.position, s.velocity), lambda state: jnp.sum(state[1] ** 2)


def prepare(
    problem: Callable[[State], Problem], recomputes: bool, unroll: int, scene: Scene, inputs: Arrays, wrt: Sequence[str]
) -> Run:
    def result(varied: dict[str, Array], fixed: dict[str, Array]) -> Array:
        step, start, finish = problem(State(**varied, **fixed))
        step = jax.checkpoint(step, prevent_cse=False) if recomputes else step
        return finish(lax.scan(lambda state, _: (step(state), None), start, length=scene.steps, unroll=unroll)[0])

    fixed = {name: jnp.asarray(value) for name, value in (vars(scene.params) | inputs).items()}
    varied = {name: fixed.pop(name) for name in wrt}
    gradient = jax.jit(jax.grad(result))
    return lambda: timed(lambda: jax.block_until_ready(gradient(varied, fixed)))


if __name__ == "__main__":
    ways = [(False, 1), (False, 2), (True, 1)]
    time_peer({problem.__name__: [partial(prepare, problem, *way) for way in ways] for problem in (wave, cloth)})
