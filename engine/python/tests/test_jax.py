"""Kernels, procedures and scenes as functions of JAX arrays. The same formulas in JAX give the expected values."""

from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.test_util import check_grads

import weft_engine as weft

HERE = Path(__file__).parent
KERNELS = weft.Kernels.load(HERE / "differentiable.rs")
mix, multiply, transform, relax, pick, ramp = (
    weft.jax.function(getattr(KERNELS, name)) for name in ["mix", "multiply", "transform", "relax", "pick", "ramp"]
)
RANDOM = np.random.default_rng(0)


def random(*shape):
    return jnp.asarray(RANDOM.normal(size=shape))


@pytest.fixture
def x64():
    with jax.enable_x64():
        yield


def assert_close(found, expected):
    jax.tree.map(partial(np.testing.assert_allclose, rtol=1e-5, atol=1e-6, strict=True), found, expected)


def own(x, gain):
    """`mix`, with an array that is passed three times and an output that is left unused."""
    scaled, product, _ = mix(x, x, np.zeros(3, np.int32), w=x, gain=gain)
    return scaled + product


def by_hand(x, gain):
    return gain * jnp.sin(x) + x * jnp.roll(x, -1)


def total(f):
    return lambda *arguments: f(*arguments).sum()


def grad(f):
    return jax.grad(total(f), (0, 1))


def scan(f):
    return lambda x, gain: jax.lax.scan(lambda x, _: (f(x, gain), None), x, length=3)[0]


def vmap(f):
    return jax.vmap(f, (1, None))


@pytest.mark.parametrize("call", [mix, jax.jit(mix)])
def test_a_kernel_returns_each_mutable_parameter_and_changes_none(call):
    x, w, count = np.float32([1, 2, 3]), random(3), jnp.arange(3)
    outputs = call(x, jnp.zeros(3), count, gain=1.5, w=w)
    assert type(outputs) is tuple and all(isinstance(output, jax.Array) for output in outputs)
    assert_close(outputs, (1.5 * np.sin(x), x * np.roll(w, -1), count + 1))
    assert (x.tolist(), count.tolist()) == ([1, 2, 3], [0, 1, 2])


@pytest.mark.parametrize(
    ("transformed", "shape"),
    [
        pytest.param(grad, (3,), id="grad"),
        pytest.param(vmap, (3, 2), id="vmap"),
        pytest.param(vmap, (3, 0), id="empty vmap"),
        pytest.param(lambda f: grad(jax.jit(f)), (3,), id="grad jit"),
        pytest.param(lambda f: jax.jit(grad(vmap(f))), (3, 2), id="jit grad vmap"),
        pytest.param(lambda f: jax.jit(vmap(vmap(grad(f)))), (3, 2, 4), id="jit vmap vmap grad"),
        pytest.param(lambda f: jax.jit(grad(vmap(scan(jax.checkpoint(f))))), (3, 2), id="jit grad vmap scan remat"),
        pytest.param(lambda f: jax.jit(vmap(jax.jacrev(f, (0, 1)))), (3, 2), id="jit vmap jacrev"),
        pytest.param(lambda f: jax.jit(vmap(jax.jacfwd(f, (0, 1)))), (3, 2), id="jit vmap jacfwd"),
        pytest.param(lambda f: jax.jit(jax.jacfwd(vmap(f), (0, 1))), (3, 2), id="jit jacfwd vmap"),
    ],
)
def test_transformations_combine(transformed, shape):
    x = random(*shape)
    assert_close(transformed(own)(x, 0.5), jax.jit(transformed(by_hand))(x, 0.5))


def test_check_grads_passes_in_every_mode(x64):
    check_grads(own, (random(3), 0.5), order=1)
    check_grads(transform, (random(2, 3), random(2, 3, 3), random(3)), order=1)
    check_grads(lambda u, rate: relax(u, rate, 3), (random(4), 0.3), order=1, modes=["fwd", "rev", "lin"])
    check_grads(weft.jax.function(KERNELS.spectrum), (random(4) + 1j * random(4),), order=1)


def test_a_matrix_is_by_rows_and_a_vector_may_be_a_list(x64):
    point, frame, shift = RANDOM.normal(size=(3, 2)).T, RANDOM.normal(size=(2, 3, 3)).mT, [1.0, 2.0, 3.0]
    for call in [transform, jax.jit(transform)]:
        assert_close(call(point, frame, shift), (np.einsum("nij,nj->ni", frame, point) + shift, frame * shift))


def test_a_scene_is_a_function_of_what_is_named(x64):
    run = weft.jax.function(weft.Scene(HERE / "repulsion.toml"), of="position", wrt=["position", "stiffness"])
    check_grads(jax.jit(run), (jnp.array([[0.0, 0.0], [0.5, 0.1], [3.0, 0.0]]), 2.0), order=1, modes=["rev"])


def test_tracing_finds_shapes_and_runs_nothing(x64):
    assert [it.shape for it in jax.eval_shape(relax, random(5), 0.1, 3)] == [(5,), (), (4,)]
    # Zeros would be out of bounds for `pick`, and no variant for `melt`.
    ones = jnp.ones(2, np.float32)
    assert jax.jit(pick)(ones, np.float32([3, 4]), np.int32([2, 1]))[0].tolist() == [4, 3]
    assert jax.jit(weft.jax.function(KERNELS.melt))(ones, np.uint8([1, 2]))[0].tolist() == [0.5, 1]


def test_a_shape_or_a_recursion_follows_from_a_static_number_but_not_a_traced_one():
    power = weft.jax.function(KERNELS.power)
    assert jax.jit(ramp, static_argnums=0)(3, 2.0)[0].tolist() == [0, 2, 4]
    assert jax.jit(jax.grad(lambda x: power(x, 3)[0]))(2.0) == 12
    with pytest.raises(weft.Error, match="static_argnums"):
        jax.jit(ramp)(3, 2.0)
    with pytest.raises(weft.Error, match="recursion"):
        jax.jit(power)(2.0, 3)


def test_the_data_may_decide_a_shape_outside_jit():
    positive = weft.jax.function(KERNELS.positive)
    a = jnp.array([1.0, -2.0, 3.0])
    assert jax.grad(lambda a: positive(a)[0].sum())(a).tolist() == [2, 0, 6]
    with pytest.raises(weft.Error, match="shape of output 0"):
        jax.jit(positive)(a)


def test_results_of_64_bits_are_narrowed_where_they_fit():
    widen = weft.jax.function(KERNELS.widen)
    a = jnp.array([1.0, 2.0])
    assert_close(jax.jit(widen)(a, 4), (np.float32(5), np.int32(16)))
    assert jax.grad(lambda a: widen(a, 4)[0])(a).tolist() == [2, 4]
    with pytest.raises(weft.Error, match="jax_enable_x64"):
        widen(a, 40)


def test_a_product_is_linear_in_its_seed():
    x, by = random(3), random(3)
    _, pull_back = jax.vjp(lambda x: multiply(x, by)[0], x)
    assert_close(jax.grad(lambda seed: pull_back(seed)[0].sum())(x), by)


@pytest.mark.parametrize("outer", [jax.jacfwd, jax.jacrev])
@pytest.mark.parametrize("inner", [jax.jacfwd, jax.jacrev])
def test_a_second_derivative_is_refused_and_never_zero(outer, inner):
    with pytest.raises(weft.Error, match="`mix` has no second derivative"):
        jax.jit(outer(inner(total(own))))(random(3), 0.5)


def test_errors_are_wefts_own_except_for_a_fault_in_compiled_code():
    values, beyond = jnp.ones(2), jnp.array([1, 3])
    with pytest.raises(weft.Error, match="int32"):
        jax.jit(pick)(values, beyond, beyond)
    with pytest.raises(weft.Error, match="out of bounds"):
        jax.grad(lambda values: pick(values, values, beyond)[0].sum())(values)
    with pytest.raises(weft.Error, match="out of bounds"):
        jax.vmap(pick, (None, None, 0))(values, values, beyond[None])
    with pytest.raises(jax.errors.JaxRuntimeError, match="out of bounds"):
        jax.block_until_ready(jax.jit(pick)(values, values, beyond))
