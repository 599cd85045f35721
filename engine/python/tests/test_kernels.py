"""Kernels and procedures on the caller's arrays. Most calls are made twice, since the second takes a shortcut."""

import array
import ctypes
import dataclasses
import enum
import pickle
import sys
import tracemalloc

import numpy as np
import pytest
import scipy.sparse
import torch

import weft_engine as weft

kernels = weft.Kernels("""
    struct Grain { wet: bool, position: Vec3, mass: f64 }
    struct Frame { basis: Mat2, id: i32 }
    struct Pair<T> { low: T, high: T }
    enum Phase { Ice = 1, Water, Steam }

    /// Scales each point.
    #[kernel] fn scale(x: &mut Array<Vec3>, by: f32) { x[tid()] *= by; }
    #[kernel] fn add(out: &mut Array<f32>, x: &Array<f32>) { out[tid()] += x[tid()]; }
    #[kernel] fn dot(out: &mut Array<f32>, a: &Array<f32>, b: &Array<f32>) { out[0] += a[tid()] * b[tid()]; }
    #[kernel] fn number(x: &mut Array2<i32>) { let (i, j) = tid2(); x[[i, j]] = 10 * i + j; }
    #[kernel] fn apply(out: &mut Array<Vec3>, m: &Array<Mat3>, v: Vec3) { out[tid()] = m[tid()] * v; }
    #[kernel] fn corner(m: &mut Array<Matrix<f64, 2, 3>>) { m[tid()][[0, 2]] = 7.0; }
    #[kernel] fn soak(g: &mut Array<Grain>) { if g[tid()].wet { g[tid()].mass += g[tid()].position.y as f64; } }
    #[kernel] fn shear(f: &mut Array<Frame>) { f[tid()].basis[[0, 1]] += f[tid()].id as f32; }
    #[kernel] fn melt(p: &mut Array<Phase>, to: Phase) { if p[tid()] == Phase::Ice { p[tid()] = to; } }
    #[kernel] fn turn(z: &mut Array<Complex<f32>>, by: Complex<f32>) { z[tid()] *= by; }
    #[kernel] fn negate(out: &mut Array<bool>, x: &Array<bool>) { out[tid()] = !x[tid()]; }
    #[kernel] fn fill<T>(a: &mut Array<T>, value: T) { a[tid()] = value; }
    #[kernel] fn times<T, S>(a: &mut Array<T>, by: S) { a[tid()] *= by; }
    #[kernel] fn last<T, const N: usize>(out: &mut Array<T>, a: &Array<[T; N]>) { out[tid()] = a[tid()][N - 1]; }
    #[kernel] fn widen<T>(p: &mut Array<Pair<T>>) { p[tid()].high += p[tid()].low; }
    #[kernel] fn mark(x: &mut Array<f32>) { x[tid()] = 1.0; }
    #[kernel] fn mark(x: &mut Array<i32>) { x[tid()] = 2; }
    #[kernel] fn mark(x: &mut Array<Vec2>) { x[tid()] = Vec2::splat(3.0); }
    #[kernel] fn mark(x: &mut Array<f32>, v: i32) { x[tid()] = 4.0; }
    #[kernel] fn mark(x: &mut Array<f32>, v: f32) { x[tid()] = 5.0; }
    #[kernel] fn shift(x: &mut Array<f32>) { x[tid() + 1] = 0.0; }
    #[kernel] fn load(x: &mut Array<f32>, over: f32, device: f32) { x[tid()] = over - device; }

    #[procedure] fn normalise(a: &mut Array<f32>, total: f32) -> f32 { let s = sum(a); *a *= total / s; s }
    #[procedure] fn ends(a: &Array<f32>) -> (f32, Array<f32>) { (a[0], a * 2.0) }
    #[procedure] fn trade(a: &mut Array<f32>, b: &mut Array<f32>) { swap(a, b); }
    #[procedure] fn count(calls: &mut i32) { *calls += 1; }
    #[procedure] fn twice<T>(x: T) -> T { x + x }
    mod forces { #[kernel] pub fn pull(x: &mut Array<f32>) { x[tid()] -= 1.0; } }
""")

GRAIN = [("wet", "?"), ("position", "f4", 3), ("mass", "f8")]


def floats(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.float32).reshape(shape)


def unaligned(values):
    shifted = np.zeros(values.nbytes + 1, np.uint8)[1:].view(values.dtype).reshape(values.shape)
    shifted[...] = values
    return shifted


class Versioned:
    def __init__(self, source):
        self.source = source

    def __dlpack__(self, **options):
        return self.source.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.source.__dlpack_device__()


class Unversioned(Versioned):
    def __dlpack__(self, stream=None):
        return self.source.__dlpack__()


def python_calls(call):
    """The number of Python functions that a call runs."""
    events = []
    sys.setprofile(lambda frame, event, _: events.append(event))
    try:
        call()
    finally:
        sys.setprofile(None)
    return events.count("call") - 1


@pytest.mark.parametrize("wrap", [lambda it: it, memoryview, Versioned, Unversioned])
def test_an_array_is_changed_where_it_lies(wrap):
    points = np.ones((100_000, 3), np.float32)
    kernels.scale(points[:1], 1.0)
    tracemalloc.start()
    assert kernels.scale(wrap(points), by=2.0) is None
    kernels.scale(wrap(points), by=3.0)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert (points == 6).all()
    assert peak < points.nbytes / 4


def test_a_repeated_call_runs_no_python_code():
    points, pairs = floats(4, 3), floats(4, 2)
    calls = [
        lambda: kernels.scale(points[:2], 2.0),
        lambda: kernels.scale(by=2, x=points, over=[1], device="portable"),
        lambda: kernels.fill(pairs, (1.0, 2.0)),
        lambda: kernels.mark(pairs),
    ]
    for call in calls:
        call()
        assert python_calls(call) == 0
    assert python_calls(lambda: kernels.scale(points, 3.0)) == 0
    assert python_calls(lambda: kernels.scale(points[::2], 3.0)) > 0


def test_a_tensor_is_changed_where_it_lies_and_autograd_knows():
    out, weights = torch.zeros(4), torch.ones(4, requires_grad=True)
    loss = (weights * out).sum()
    for x in [torch.ones(4), torch.ones(4), torch.ones(8)[1::2]]:
        kernels.add(out, x)
    assert out.tolist() == [3, 3, 3, 3]
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()
    with pytest.raises(weft.Error, match="detach"):
        kernels.add(out, weights)
    with pytest.raises(RuntimeError, match="not resizable"):
        out.resize_(1000)
    # Some versions of PyTorch have changed the shape by then.
    if len(out) == 1000:
        with pytest.raises(weft.Error, match="larger than its storage"):
            kernels.add(out, torch.ones(1000))


def test_the_standard_librarys_buffers_serve():
    out = array.array("f", [1, 2])
    for x in [(ctypes.c_float * 2)(10, 20), memoryview(floats(2).tobytes()).cast("f")]:
        kernels.add(out, x)
    assert out.tolist() == [12, 24]
    raw = bytearray(3)
    kernels.fill(raw, 7)
    assert raw == b"\7\7\7"


@pytest.mark.parametrize(
    "arrange",
    [
        lambda it: np.repeat(it, 2, axis=0)[::2],
        lambda it: it[::-1, ::-1].copy()[::-1, ::-1],
        np.asfortranarray,
        lambda it: it.astype(">f4"),
        unaligned,
    ],
)
def test_any_layout_gives_the_same_result(arrange):
    kernels.scale(floats(4, 3), 1.0)
    points = arrange(floats(4, 3))
    for _ in range(2):
        kernels.scale(points, 2.0)
    np.testing.assert_array_equal(points, 4 * floats(4, 3))


def test_a_transposed_square_is_not_taken_for_the_array_itself():
    table = np.zeros((2, 2), np.int32)
    kernels.number(table)
    kernels.number(table.T)
    assert table.tolist() == [[0, 10], [1, 11]]


def test_a_stride_of_zero_can_be_read_but_not_written():
    out = np.zeros(3, np.float32)
    kernels.add(out, np.broadcast_to(np.float32(5), 3))
    assert out.tolist() == [5, 5, 5]
    with pytest.raises(weft.Error, match="elements overlap"):
        kernels.add(np.lib.stride_tricks.as_strided(out, strides=[0]), floats(3))
    with pytest.raises(weft.Error, match="past the limit"):
        kernels.add(out, np.broadcast_to(np.float32(5), 2**40))


def test_an_empty_array_launches_nothing():
    kernels.scale(np.zeros((0, 3), np.float32), 2.0)
    kernels.scale(np.zeros((0, 3), ">f4"), 2.0)
    assert kernels.normalise(np.zeros(0, np.float32), 1.0) == 0


def test_a_matrix_is_rows_of_columns():
    matrices, out = floats(2, 3, 3), np.zeros((2, 3), np.float32)
    for given in [matrices, matrices.mT.copy().mT] * 2:
        kernels.apply(out, given, [1, 0, 2])
        np.testing.assert_array_equal(out, matrices @ [1, 0, 2])
    wide = np.zeros((1, 2, 3))
    kernels.corner(wide)
    assert wide.tolist() == [[[0, 0, 7], [0, 0, 0]]]


@pytest.mark.parametrize(
    "dtype",
    [kernels.dtype("Grain"), GRAIN, GRAIN[::-1], np.dtype(GRAIN, align=True), np.dtype(GRAIN).newbyteorder()],
)
def test_a_struct_is_a_record(dtype):
    grains = np.zeros(2, dtype)
    grains["wet"], grains["position"], grains["mass"] = [True, False], floats(2, 3), 0.5
    for _ in range(2):
        kernels.soak(grains)
    assert grains["mass"].tolist() == [4.5, 0.5]


def test_a_matrix_in_a_record_is_rows_of_columns_too():
    frames = np.array([([[1, 2], [3, 4]], 10)], kernels.dtype("Frame"))
    for _ in range(2):
        kernels.shear(frames)
    assert frames["basis"].tolist() == [[[1, 22], [3, 4]]]


def test_a_field_that_a_view_leaves_out_is_not_taken_for_padding():
    copy = weft.Kernels("struct S { a: u8, c: u32 } #[procedure] fn copy(x: &mut Array<S>, y: &Array<S>) { *x = y; }")
    source = np.array([(1, 2)], copy.dtype("S"))
    copy.copy(source.copy(), source)
    whole = np.array([(0, 9, 0)], np.dtype([("a", "u1"), ("b", "u1"), ("c", "u4")], align=True))
    copy.copy(whole[["a", "c"]], source)
    assert whole.tolist() == [(1, 9, 2)]


def test_an_enum_is_its_integer():
    phases = np.array([1, 3, 1], kernels.dtype("Phase"))
    kernels.melt(phases[:1], "Water")
    kernels.melt(phases, enum.Enum("Phase", "Steam").Steam)
    assert phases.tolist() == [2, 3, 3]
    phases[:2] = 1, 9
    with pytest.raises(weft.Error, match="9 is no variant"):
        kernels.melt(phases, 2)
    assert phases.tolist() == [1, 9, 3]


def test_complex_numbers_and_halves():
    z = np.array([1 + 2j], np.complex64)
    kernels.turn(z, 1j)
    assert z.tolist() == [-2 + 1j]
    halves = np.ones(2, np.float16)
    kernels.fill(halves, 0.25)
    assert halves.tolist() == [0.25, 0.25]


def test_any_byte_but_zero_is_true():
    out = np.zeros(3, bool)
    for raw in [b"\0\1\1", b"\0\2\xff"]:
        kernels.negate(out, np.frombuffer(raw, bool))
        assert out.view(np.uint8).tolist() == [1, 0, 0]


@pytest.mark.parametrize("by", [2, 2.0, np.float64(2), np.int8(2), np.array(2.0), Versioned(np.array(2.0))])
def test_a_value_converts_where_it_fits(by):
    points = floats(1, 3)
    for _ in range(2):
        kernels.scale(points, by)
    assert points.tolist() == [[4, 8, 12]]


def test_a_struct_value_is_a_dict_a_dataclass_or_a_record():
    fields = {"wet": True, "position": (1, 2, 3), "mass": 0.1}
    record = np.array([tuple(fields.values())], GRAIN)
    for value in [fields, dataclasses.make_dataclass("Grain", fields)(**fields), record[0]]:
        grains = np.zeros(1, GRAIN)
        kernels.fill(grains, value)
        assert grains == record


def test_a_generic_kernel_is_instantiated_from_the_arguments():
    for dtype, value in [("f8", 0.1), ("u8", 2**64 - 1), ("f4", [1, 2, 3]), ("f8", [[1, 2], [3, 4]]), ("c16", 1j)]:
        out = np.zeros((2, *np.shape(value)), dtype)
        kernels.fill(out, value)
        assert out.tolist() == [value, value]
    points, out = floats(2, 3), floats(2)
    kernels.times(points, 2.0)
    kernels.last(out, points)
    assert out.tolist() == [6, 12]
    pairs = np.array([(1, 2)], [("low", "i2"), ("high", "i2")])
    kernels.widen(pairs)
    assert pairs.tolist() == [(1, 3)]
    rotations = np.zeros((1, 4), np.float32)
    kernels["fill::<Quat>"](rotations, [0, 0, 0, 1])
    assert rotations.tolist() == [[0, 0, 0, 1]]


def test_the_overload_that_fits_best_runs():
    cases = [("f4", 1, (), 1), ("i4", 1, (), 2), ("f4", (1, 2), (), 3), ("f4", 1, [0], 4), ("f4", 1, [0.0], 5)]
    for dtype, shape, values, expected in cases * 2:
        x = np.zeros(shape, dtype)
        kernels.mark(x, *values)
        assert (x == expected).all()
    with pytest.raises(weft.Error, match="fit no `mark`"):
        kernels.mark(np.zeros(1))
    both = weft.Kernels("#[kernel] fn f(x: &mut Array<Vec2>) {} #[kernel] fn f(x: &mut Array2<f32>) {}")
    both.f(floats(2, 3))
    with pytest.raises(weft.Error, match="equally well"):
        both.f(floats(2, 2))


def test_over_gives_the_shape_of_the_launch():
    table = np.full((2, 3), -1, np.int32)
    kernels.number(table, over=(1, 2))
    assert table.tolist() == [[0, 1, -1], [-1, -1, -1]]
    out = np.zeros(1, np.float32)
    for count in [2, 3, np.int64(1), None]:
        kernels.dot(out, floats(3), floats(3), over=count)
    assert out[0] == 5 + 14 + 1 + 1


def test_a_kernel_keeps_its_names():
    x = floats(2)
    kernels.load(x, over=5, device=2)
    kernels.load(x, 1, 2, over=1, device="portable")
    kernels.forces.pull(x)
    assert x.tolist() == [-2, 2]
    assert "forces::pull" in kernels
    assert "Scales each point." in kernels.scale.__doc__
    assert not hasattr(kernels, "scael")
    with pytest.raises(weft.Error, match="did you mean `scale`"):
        kernels["scael"]


def read_only(values):
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: kernels.add(x, np.ones(6)), "float64"),
        (lambda x: kernels.add(x, floats(6, 1)), r"shape \[6, 1\]"),
        (lambda x: kernels.add(x, np.array(1, np.float32)), r"shape \[\]"),
        (lambda x: kernels.add(x, np.ones(6, object)), "object"),
        (lambda x: kernels.add(x, [1.0] * 6), "is given a `list`"),
        (lambda x: kernels.scale(x.reshape(3, 2), 2.0), r"\[\*, 3\]"),
        (lambda x: kernels.scale(x, 2.0), r"\[\*, 3\]"),
        (lambda x: kernels.soak(x), "Grain"),
        (lambda x: kernels.add(read_only(x[:]), floats(6)), "read-only"),
        (lambda x: kernels.add(read_only(x[::2]), floats(3)), "read-only"),
        (lambda x: kernels.add(Versioned(read_only(x[:])), floats(6)), "read-only"),
        (lambda x: kernels.add(x, x), "`out` and `x` overlap"),
        (lambda x: kernels.add(x[:3], x[2:5]), "overlap"),
        (lambda x: kernels.add(x[::2], memoryview(x[::-1][1::2])), "overlap"),
        (lambda x: kernels.trade(x, x), "overlap"),
        (lambda x: kernels.scale(x.reshape(2, 3), 1e300), "does not fit `f32`"),
        (lambda x: kernels.scale(x.reshape(2, 3), 10**400), "too large"),
        (lambda x: kernels.scale(x.reshape(2, 3), None), "no value"),
        (lambda x: kernels.scale(x.reshape(2, 3), [1.0, 2.0]), "expected one `f32`"),
        (lambda x: kernels.add(x), "needs an argument for `x`"),
        (lambda x: kernels.add(x, floats(6), y=1), "no parameter `y`"),
        (lambda x: kernels.add(x, floats(6), out=x), "twice"),
        (lambda x: kernels.add(x, floats(6), over=-1), "cannot be -1"),
        (lambda x: kernels.add(x, floats(6), over=2**40), "past the limit"),
        (lambda x: kernels.add(x, floats(6), over=[1] * 9), "axes"),
        (lambda x: kernels.add(x, floats(6), device="tpu"), "no device `tpu`"),
        (lambda x: kernels.normalise(x, 1.0, over=2), "no parameter `over`"),
    ],
)
def test_a_refusal_changes_nothing(call, message):
    kernels.add(floats(6), floats(6))
    kernels.add(floats(6), floats(6), over=6)
    kernels.scale(floats(2, 3), 1.0)
    x = floats(6)
    with pytest.raises(weft.Error, match=message) as refusal:
        call(x)
    assert refusal.value.kind == "invalid"
    np.testing.assert_array_equal(x, floats(6))


def test_a_list_that_holds_itself_is_refused():
    endless = []
    endless.append(endless)
    with pytest.raises(weft.Error, match="nested too deeply"):
        kernels.scale(floats(1, 3), endless)


def test_arrays_may_interleave_or_be_read_twice():
    x, out = floats(6), np.zeros(1, np.float32)
    kernels.dot(out, x, x, over=2)
    kernels.add(x[::2], x[1::2])
    kernels.add(x[:3], x[3:])
    assert (out[0], x.tolist()) == (5, [7, 13, 13, 4, 11, 6])


def test_a_procedure_returns_its_results():
    shares = np.array([1, 3], np.float32)
    assert [kernels.normalise(shares, total=100) for _ in range(2)] == [4, 100]
    assert shares.tolist() == [25, 75]
    first, doubled = kernels.ends(shares[::-1])
    assert (type(first), first, doubled.tolist()) == (float, 75, [150, 50])
    assert kernels.trade(shares, doubled) is None
    assert (shares.tolist(), doubled.tolist()) == ([150, 50], [25, 75])
    calls = np.zeros((), np.int32)
    kernels.count(calls)
    kernels.count(calls[np.newaxis])
    assert calls == 2
    assert (kernels.twice(0.1), kernels.twice(3), kernels.twice(floats(2, 1)).tolist()) == (0.2, 6, [[2], [4]])


def test_a_fault_names_its_line():
    with pytest.raises(weft.Error, match="out of bounds") as fault:
        kernels.shift(floats(3))
    error = pickle.loads(pickle.dumps(fault.value))
    assert (type(error), error.kind, error.file, str(error)) == (weft.Error, "fault", "<kernels>", str(fault.value))
    assert f"<kernels>:{error.line}:{error.column}" in str(error)


def test_kernels_come_from_files_and_survive_pickling(tmp_path):
    (tmp_path / "all.rs").write_text("mod parts; use parts::halve;")
    (tmp_path / "parts.rs").write_text("#[kernel] pub fn halve(x: &mut Array<f32>) { x[tid()] /= 2.0; }")
    loaded = weft.Kernels.load(tmp_path / "all.rs", device="portable")
    x = floats(2)
    pickle.loads(pickle.dumps(loaded)).halve(x)
    pickle.loads(pickle.dumps(loaded.parts.halve))(x)
    assert x.tolist() == [0.25, 0.5]
    with pytest.raises(weft.Error) as missing:
        weft.Kernels.load(tmp_path / "none.rs")
    assert missing.value.kind == "io"
    with pytest.raises(weft.Error, match=r"Kernels\.load\('code/all\.rs'\)"):
        weft.Kernels("code/all.rs")


def test_grids_meshes_and_trees_are_arguments():
    spatial = weft.Kernels(
        """
        #[kernel] fn crowd(n: &mut Array<i32>, p: &Array<Vec2>, near: &HashGrid) {
            for j in near.query(p[tid()], 1.5) { n[tid()] += 1; }
        }
        #[kernel] fn depth(t: &mut Array<f32>, mesh: &Mesh) {
            t[0] = mesh.ray(Vec3::new(0.2, 0.2, 3.0), -Vec3::Z, 9.0).distance;
        }
        #[kernel] fn boxes(n: &mut Array<i32>, tree: &Bvh) {
            for j in tree.query_box(Vec3::ZERO, Vec3::ONE) { n[0] += 1; }
        }
        """,
        device="portable",
    )
    points = np.array([[0, 0], [1, 0], [9, 0]], np.float32)
    for period, expected in [(None, [2, 2, 1]), (10, [3, 2, 2])]:
        counts = np.zeros(3, np.int32)
        spatial.crowd(counts, points, weft.HashGrid(points, 1.5, period))
        assert counts.tolist() == expected
    corners, depth = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1]], np.float32), floats(1)
    spatial.depth(depth, weft.Mesh(corners, np.array([[0, 1, 2]])))
    assert depth[0] == pytest.approx(2)
    with pytest.raises(weft.Error):
        spatial.depth(depth, weft.Mesh(corners, np.array([[0, 1, 3]])))
    counts = np.zeros(1, np.int32)
    spatial.boxes(counts, weft.Bvh(floats(2, 3) - 3, floats(2, 3)))
    assert counts[0] == 1


def test_a_scipy_matrix_is_an_argument():
    sparse = weft.Kernels(
        """
        #[kernel] fn product<T, V>(y: &mut Array<V>, k: &Sparse<T>, x: &Array<V>) {
            for (j, value) in k.row(tid()) { y[tid()] += value * x[j]; }
        }
        #[kernel] fn stiffen(k: &mut Sparse<f64>) { k[[tid(), tid()]] += 1.0; }
        """,
        device="portable",
    )
    dense = np.array([[1.0, 2, 0, 0], [0, 3, 0, 0], [4, 0, 5, 0], [0, 0, 6, 7]])
    x = np.arange(4.0)
    for matrix, shape in [
        (scipy.sparse.coo_array(dense), 4),
        (scipy.sparse.bsr_array(dense, blocksize=(2, 2)), (2, 2)),
    ]:
        y = np.zeros(shape)
        sparse.product(y, matrix, x.reshape(shape))
        np.testing.assert_array_equal(y.ravel(), dense @ x)
    matrix = scipy.sparse.csr_array(dense)
    sparse.stiffen(matrix)
    np.testing.assert_array_equal(matrix.toarray(), dense + np.eye(4))
    with pytest.raises(weft.Error, match="cannot be written in place"):
        sparse.stiffen(matrix.tocsc())


def test_each_device_runs_a_kernel(gpu):
    for device in ["cpu", "portable", "sanitizer", weft.Device(threads=1), gpu] * 2:
        points = floats(2, 3)
        kernels.scale(points, 2.0, device=device)
        np.testing.assert_array_equal(points, 2 * floats(2, 3))
