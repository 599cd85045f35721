"""Conjugate gradients as one jitted loop. Rows are padded to one length, which makes the product a gather: that
is several times as fast as JAX's own sparse matrices."""

import jax
import jax.numpy as jnp
import numpy as np
import scipy.sparse as sp
from jax import Array, lax

from solvers.peer import Step, Task, inverse_diagonal, main

jax.config.update("jax_enable_x64", True)


# For each place within a row, the columns and the values of all the rows.
Padded = list[tuple[Array, Array]]


def padded(matrix: sp.sparray) -> Padded:
    lengths = np.diff(matrix.indptr)
    within = np.arange(lengths.max())[:, None]
    entries = matrix.indptr[:-1] + np.minimum(within, lengths - 1)
    values = matrix.data[entries]
    values[within >= lengths] = 0
    return list(zip(jnp.asarray(matrix.indices[entries]), jnp.asarray(values), strict=True))


def times(blocks: Array, x: Array) -> Array:
    return blocks * x if x.ndim == 1 else sum(blocks[:, :, k] * x[:, k, None] for k in range(x.shape[1]))


def product(matrix: Padded, x: Array) -> Array:
    return sum(times(values, x.at[columns].get(mode="promise_in_bounds")) for columns, values in matrix)


def solve(matrix: Padded, inverse: Array | None, b: Array, tolerance: float) -> tuple:
    def precondition(r: Array) -> Array:
        return r if inverse is None else times(inverse, r)

    def iterate(state: tuple) -> tuple:
        count, x, r, p, energy = state
        q = product(matrix, p)
        length = energy / jnp.vdot(p, q)
        r -= length * q
        z = precondition(r)
        next_energy = jnp.vdot(r, z)
        return count + 1, x + length * p, r, z + next_energy / energy * p, next_energy

    goal = tolerance**2 * jnp.vdot(b, b)
    start = (0, jnp.zeros_like(b), b, precondition(b), jnp.vdot(b, precondition(b)))
    return lax.while_loop(lambda state: jnp.vdot(state[2], state[2]) > goal, iterate, start)[:2]


def conjugate_gradients(task: Task) -> Step:
    matrix = task.matrix()
    inverse = jnp.asarray(inverse_diagonal(matrix)) if matrix.format == "bsr" else None
    arguments = (padded(matrix), inverse, jnp.asarray(task.array("b")), task.tolerance)
    compiled = jax.jit(solve).lower(*arguments).compile()

    def step() -> tuple:
        count, x = jax.block_until_ready(compiled(*arguments))
        return int(count), lambda: x

    return step


if __name__ == "__main__":
    main({"padded": conjugate_gradients})
