"""Kernels, procedures and scenes as functions of PyTorch tensors."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from torch.autograd import gradcheck, gradgradcheck
from torch.testing import assert_close

import weft_engine as weft

HERE = Path(__file__).parent
KERNELS = weft.Kernels.load(HERE / "differentiable.rs")
mix, scale, multiply, transform, relax = (
    weft.torch.function(getattr(KERNELS, name)) for name in ["mix", "scale", "multiply", "transform", "relax"]
)


def random(*shape, dtype=torch.float64):
    return torch.randn(shape, dtype=dtype, requires_grad=True)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def test_neither_library_is_imported_until_it_is_asked_for(python):
    assert python("weft.Kernels, dir(weft); print({'torch', 'jax'} & sys.modules.keys())") == "set()\n"


def test_a_kernel_returns_each_mutable_parameter_and_changes_none():
    x, y, w = (random(3) for _ in range(3))
    count = torch.tensor([4, 5, 6], dtype=torch.int32)
    before = [it.detach().clone() for it in (x, y, count, w)]
    outputs = mix(x, y, gain=1.5, w=w, count=count)
    assert type(outputs) is tuple
    assert_close(outputs, (1.5 * x.sin(), x * w.roll(-1), count + 1))
    assert [it.requires_grad for it in outputs] == [True, True, False]
    assert_close([x, y, count, w], before, rtol=0, atol=0)


def test_gradcheck_passes_in_both_modes():
    count = torch.zeros(3, dtype=torch.int32)
    assert gradcheck(mix, (random(3), random(3), count, random(3), random()), check_forward_ad=True)
    assert gradcheck(relax, (random(4), random(), 3), check_forward_ad=True)


def test_a_matrix_is_by_rows_and_may_be_transposed_in_memory():
    point, frame, shift = random(3, 2).T, random(2, 3, 3).mT, random(6)[::2]
    assert_close(transform(point, frame, shift), ((frame @ point[..., None])[..., 0] + shift, frame * shift))
    assert gradcheck(transform, (point, frame, shift))


def test_complex_numbers_follow_the_convention_of_autograd():
    spectrum = weft.torch.function(KERNELS.spectrum)
    z = random(4, dtype=torch.complex128)
    assert_close(spectrum(z.conj())[0], torch.fft.fft(z.conj() ** 2))
    assert gradcheck(spectrum, z, check_forward_ad=True)


def test_a_tensor_may_be_passed_twice_and_an_output_left_unused():
    x = random(3)
    _, y, _ = mix(x, x, torch.zeros(3, dtype=torch.int32), x, 2.0)
    assert_close(torch.autograd.grad(y.sum(), x)[0], x.roll(1) + x.roll(-1))


def test_a_value_converts_and_gets_a_derivative_of_its_own_type():
    x = torch.tensor([1.0, 2.0])
    by = torch.tensor(3.0, dtype=torch.float64, requires_grad=True)
    (scaled,) = scale(x, by)
    assert_close(scaled, 3 * x)
    scaled.sum().backward()
    assert_close(by.grad, torch.tensor(3.0, dtype=torch.float64))
    assert_close(scale(x, 2)[0], 2 * x)
    assert_close(scale(x, 2.0, over=1)[0], torch.tensor([2.0, 2.0]))
    assert_close(weft.torch.function(KERNELS.tally)(1, x), (torch.tensor(5.0),))


def test_a_gpu_gives_the_same_gradient(gpu):
    x = torch.tensor([1.0, 2.0], requires_grad=True)
    assert torch.autograd.grad(multiply(x, x, device=gpu)[0].sum(), x)[0].tolist() == [2.0, 4.0]


def test_a_tensor_in_a_list_keeps_its_gradient():
    height = random()
    point, _ = transform(random(2, 3), random(2, 3, 3), [0.0, height, 1.0])
    assert torch.autograd.grad(point.sum(), height)[0] == 2.0


def test_what_is_no_tensor_is_a_constant_from_the_moment_of_the_call():
    x, factors = random(2), np.array([2.0, 3.0])
    (product,) = multiply(x, factors)
    factors[:] = 0.0
    assert torch.autograd.grad(product.sum(), x)[0].tolist() == [2.0, 3.0]

    settings = np.array((2.0, 1.0), [("gain", "f4"), ("offset", "f4")])
    assert weft.torch.function(KERNELS.adjust)(torch.ones(1), settings)[0].tolist() == [3.0]


def test_the_data_may_decide_a_shape():
    a = torch.tensor([1.0, -2.0, 3.0], requires_grad=True)
    (squares,) = weft.torch.function(KERNELS.positive)(a)
    squares.backward(torch.tensor([1.0, 10.0]))
    assert (squares.tolist(), a.grad.tolist()) == ([1.0, 9.0], [2.0, 0.0, 60.0])


def test_the_transforms_of_torch_func_apply():
    def own(x, by):
        return multiply(x, by)[0]

    rows, by = random(4, 3), random(3)
    assert_close(torch.vmap(own, (1, None))(rows.T, by), rows * by)
    assert_close(torch.autograd.grad(torch.vmap(own, (0, None))(rows, by).sum(), by)[0], rows.sum(0))
    assert_close(torch.vmap(torch.func.grad(lambda x: own(x, x).sum()))(rows), 2 * rows)
    for jacobian in [torch.func.jacrev, torch.func.jacfwd]:
        assert_close(jacobian(own)(rows[0], by), by.diag())


@pytest.mark.filterwarnings("error:Dynamo detected")
def test_compiled_code_calls_it_without_tracing_it():
    x = random(2)
    compiled = torch.compile(lambda x: multiply(2 * x, x)[0].sum(), backend="eager")
    assert_close(torch.autograd.grad(compiled(x), x)[0], 4 * x)


def test_a_scene_is_a_function_of_what_is_named():
    def by_hand(position, stiffness):
        for _ in range(2):
            away = position[:, None] - position
            position = position + (away * (0.1 * stiffness * (1 - away.square().sum(2)).relu())[..., None]).sum(1)
        return position, position[:, 0].sum()

    scene = weft.Scene(HERE / "repulsion.toml")
    run = weft.torch.function(scene, of=["position", "sum(position.x)"], wrt=["position", "stiffness"])
    position = torch.tensor([[0.0, 0.0], [0.5, 0.1], [3.0, 0.0]], dtype=torch.float64, requires_grad=True)
    assert_close(run(position, stiffness=2.0), by_hand(position, 2.0))
    assert gradcheck(run, (position, random()))


def test_threads_may_share_a_function_and_a_copy_of_it_works():
    def slope(factor):
        x = torch.ones(2, requires_grad=True)
        return torch.autograd.grad(scale(x, factor)[0].sum(), x)[0].tolist()

    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(slope, range(12))) == [[factor] * 2 for factor in range(12)]
    assert pickle.loads(pickle.dumps(scale))(torch.ones(1), 2.0)[0].tolist() == [2.0]


def test_a_second_derivative_is_refused_and_never_zero():
    x = random(2)
    (slope,) = torch.autograd.grad(multiply(x, x)[0].sum() + (x**3).sum(), x, create_graph=True)
    with pytest.raises(weft.Error, match="`multiply` has no second derivative"):
        slope.sum().backward()
    with pytest.raises(weft.Error, match="no second derivative"):
        gradgradcheck(multiply, (x, random(2)))
    with pytest.raises(weft.Error, match="no second derivative"):
        torch.func.hessian(lambda x: multiply(x, x)[0].sum())(x)


def test_an_input_that_changes_before_the_backward_pass_is_noticed():
    by = torch.ones(2, dtype=torch.float64)
    (product,) = multiply(random(2), by)
    by += 1
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_a_fault_is_an_error_and_leaves_the_function_usable():
    pick = weft.torch.function(KERNELS.pick)
    values = torch.tensor([1.0, 2.0])
    with pytest.raises(weft.Error, match="out of bounds") as caught:
        pick(values, values, torch.tensor([1, 3], dtype=torch.int32))
    assert caught.value.kind == "fault"
    assert pick(values, values, torch.tensor([2, 1], dtype=torch.int32))[0].tolist() == [2.0, 1.0]


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda: transform(torch.ones(2, 3), random(2, 3, 3), random(3)), "float32"),
        (lambda: transform(random(2, 4), random(2, 3, 3), random(3)), "shape"),
        (lambda: scale(random(2)), "by"),
        (lambda: scale(torch.ones(2, dtype=torch.bfloat16), 1.0), "bfloat16"),
        (lambda: scale(torch.ones(2).to_sparse(), 1.0), "dense"),
        (lambda: relax(random(4), 0.1, 1, over=2), "no parameter `over`"),
        (lambda: weft.torch.function(KERNELS.adjust)(torch.ones(1), {"gain": random(), "offset": 0}), "gradient"),
        (lambda: weft.torch.function(KERNELS.retune)(np.zeros(1, [("gain", "f4"), ("offset", "f4")])), "Settings"),
        (lambda: weft.torch.function(KERNELS.crowd)(torch.ones(1), None), "scene"),
        (lambda: weft.torch.function(print), "a kernel, a procedure or a scene"),
        (lambda: weft.torch.function(KERNELS.scale, wrt=["x"]), "for a scene"),
        (lambda: weft.torch.function(weft.Scene(HERE / "repulsion.toml")), "`of`"),
        (lambda: torch.func.jvp(lambda x: scale(x, 1.0), (random(5000),), (random(5000),)), "use reverse mode"),
    ],
)
def test_mistakes_are_refused(attempt, words):
    with pytest.raises(weft.Error, match=words):
        attempt()
