"""Arguments that are small in memory, but stand for far too much, are refused before they are expanded."""

import functools
import itertools

import numpy as np
import pytest

import weft_engine as weft

kernels = weft.Kernels(
    """
    #[kernel] fn scale(x: &mut Array<f32>, by: f32) { x[tid()] *= by; }
    #[kernel] fn any_value<T>(x: &mut Array<f32>, value: T) {}
    #[kernel] fn any_array<T>(x: &Array<T>) {}
    #[kernel] fn last(x: &mut Array<f32>, table: [[f32; 1]; 65536]) { x[tid()] = table[65535][0]; }
    """,
    device="portable",
)
scene = weft.Scene.parse("params.p = 1.0\nentities.e.u = { type = 'f32', shape = [4] }")


def doubled(times):
    return functools.reduce(lambda half, _: [half, half], range(times), 1.0)


def holding_itself_twice():
    endless = []
    endless += [endless, endless]
    return endless


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: doubled(40), "limit of"),
        (lambda: range(10**30), "limit of"),
        (holding_itself_twice, "nested too deeply"),
    ],
)
def test_a_huge_list_is_refused_wherever_it_is_given(make, message):
    x = np.ones(4, np.float32)
    simulation = scene.build("portable")
    for use in (
        lambda value: kernels.scale(x, value),
        lambda value: kernels.any_value(x, value),
        lambda value: scene.set(p=value),
        lambda value: simulation.__setitem__("p", value),
        lambda value: simulation.__setitem__("u", value),
    ):
        with pytest.raises(weft.Error, match=message):
            use(make())


@pytest.mark.parametrize("shape", [(10**10,), (10**10, 0)])
def test_a_long_array_is_no_value(shape):
    with pytest.raises(weft.Error, match="limit of 262144 items"):
        kernels.scale(np.ones(4, np.float32), np.broadcast_to(np.float32(0), shape))


def test_the_largest_value_is_within_the_limit():
    x = np.zeros(1, np.float32)
    kernels.last(x, [[float(index)] for index in range(65536)])
    assert x[0] == 65535


def test_a_long_launch_shape_or_sweep_is_refused():
    x = np.ones(4, np.float32)
    kernels.scale(x, 1.0, over=[4])
    with pytest.raises(weft.Error, match="more than 4 axes"):
        kernels.scale(x, 1.0, over=range(10**12))
    with pytest.raises(weft.Error, match="limit of 1000000 copies"):
        scene.sweep({"p": itertools.count()})


@pytest.mark.parametrize(("depth", "width", "message"), [(400, 1, "limit of 64"), (17, 2, "limit of 65536 fields")])
def test_huge_records_are_refused(depth, width, message):
    dtype = np.dtype(np.float32)
    for _ in range(depth):
        dtype = np.dtype([(f"f{position}", dtype) for position in range(width)])
    with pytest.raises(weft.Error, match=message):
        kernels.any_array(np.zeros(1, dtype))
