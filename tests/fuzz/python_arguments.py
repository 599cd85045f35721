"""Gives random arguments to the Python package. Each call must return, or raise an ordinary exception.

A panic, a crash or a hang is a failure. So is a copy that differs from its source, and a write outside an array.
"""

import argparse
import contextlib
import faulthandler
import io
import random as unseeded
import signal
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from pathlib import Path
from random import Random

import numpy as np
from python_objects import any_array, any_value, as_lists, damaged, exported, filled, leaves, relocated

import weft_engine as weft

try:
    import scipy.sparse
except ImportError:
    scipy = None

TIMEOUT_SECONDS = 20
ELEMENTS = [
    *("f32", "f16", "f64", "i32", "u8", "u64", "bool", "Vec3", "IVec2", "BVec3", "Quat", "Mat3", "Matrix<f64, 2, 3>"),
    *("Complex<f32>", "[Vec2; 3]", "(u8, f64)", "Phase", "Grain", "Body", "[Grain; 2]"),
]
TYPES = """
enum Phase { Ice, Water }
struct Grain { position: Vec3, mass: f64, is_wet: bool }
struct Body { frame: Mat2, phase: Phase, x: [Grain; 2] }
"""
GENERIC = """
#[kernel] fn copy<T>(to: &mut Array<T>, from: &Array<T>) { to[tid()] = from[tid()]; }
#[kernel] fn copy2<T>(to: &mut Array2<T>, from: &Array2<T>) { to[[0, 0]] = from[[0, 0]]; }
#[kernel] fn set<T>(to: &mut Array<T>, value: T) { to[tid()] = value; }
#[kernel] fn first<T, const N: usize>(to: &mut Array<T>, value: [T; N]) { to[tid()] = value[0]; }
#[kernel] fn lookup(to: &mut Array<f32>, at: &Array<i32>) { to[at[tid()]] += 1.0; }
#[kernel] fn scale(x: &mut Array<f32>, by: f32) { x[tid()] *= by; }
#[kernel] fn scale(x: &mut Array<f32>, by: i64) { x[tid()] *= by as f32; }
#[kernel] fn scale(x: &mut Array<Vec3>, by: Vec3) { x[tid()] *= by; }
#[procedure] fn same<A, B>(a: A, b: B) -> (B, A) { (b, a) }
#[procedure] fn total<A>(a: &A, count: &mut i32) -> f64 { *count += 1; sum(a) as f64 }
#[procedure] fn exchange<A>(a: &mut A, b: &mut A) { swap(a, b); }
#[procedure] fn pick<T>(a: &Array<T>, at: &Array<i32>) -> Array<T> { gather(a, at) }
#[kernel] fn near(to: &mut Array<i32>, grid: &HashGrid) { for j in grid.query(Vec3::ONE, 1.0) { to[tid()] += j; } }
#[kernel] fn closest(to: &mut Array<f32>, mesh: &Mesh) { to[tid()] = mesh.signed_distance(Vec3::ONE); }
#[kernel] fn boxes(to: &mut Array<i32>, b: &Bvh) { for j in b.query_box(Vec3::ZERO, Vec3::ONE) { to[tid()] += j; } }
#[kernel] fn rows(to: &mut Array<f64>, k: &Sparse<f64>) { for (j, value) in k.row(tid()) { to[j] += value; } }
#[kernel] fn add<T>(k: &mut Sparse<T>) { k[[tid(), 0]] += k[[0, tid()]]; }
"""
CONCRETE = """
#[kernel] fn copy_NUMBER(to: &mut Array<ELEMENT>, from: &Array<ELEMENT>) { to[tid()] = from[tid()]; }
#[kernel] fn set_NUMBER(to: &mut Array<ELEMENT>, value: ELEMENT) { to[tid()] = value; }
#[procedure] fn assign_NUMBER(to: &mut Array<ELEMENT>, from: &Array<ELEMENT>) { *to = from; }
"""
SCENE = f"""
source = '''{TYPES}'''
step = [{{ set = "x", to = "x + dt * g[1]" }}]
[params]
dt = 0.5
n = 3
g = [0.0, 1.0, 0.0]
label = {{ type = "String", value = "run" }}
phase = {{ type = "Phase", value = "Ice" }}
grain = {{ type = "Grain", value = {{ position = [0, 0, 0], mass = 1, is_wet = false }} }}
[entities.e]
x = {{ type = "f32", shape = ["n"] }}
names = {{ type = "String", shape = [3] }}
k = {{ type = "Sparse<f32>", pattern = "array_{ELEMENTS.index("IVec2")}", size = 3 }}
""" + "".join(f'array_{number} = {{ type = "{it}", shape = [3] }}\n' for number, it in enumerate(ELEMENTS))
NAMES = ["dt", "n", "g", "label", "phase", "grain", "step", "x", "e.x", "names", "k", "e"]


def succeeds(function: Callable[..., object], /, *args: object, **kwargs: object) -> bool:
    """A panic is no `Exception`, and so passes through."""
    try:
        function(*args, **kwargs)
    except (AssertionError, SystemError):
        raise
    except Exception:
        return False
    return True


def are_equal(one: np.ndarray, other: np.ndarray) -> bool:
    pairs = zip(leaves(one), leaves(other), strict=True)
    return all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def bytes_around(array: np.ndarray) -> bytes:
    """The buffer of a `relocated` array, with its own elements blanked."""
    copy = bytearray(array.base)
    offset = array.ctypes.data - np.frombuffer(array.base, np.uint8).ctypes.data
    np.ndarray(array.shape, f"V{array.itemsize}", copy, offset, array.strides)[...] = bytes(array.itemsize)
    return bytes(copy)


class Fuzzer:
    """Each case follows from its number. Functions and the simulation last, so that calls meet earlier ones' caches."""

    def __init__(self, devices: list[str]) -> None:
        concrete = (CONCRETE.replace("NUMBER", str(n)).replace("ELEMENT", it) for n, it in enumerate(ELEMENTS))
        self.kernels = weft.Kernels(TYPES + GENERIC + "".join(concrete))
        self.generic_names = [name for name in self.kernels if "_" not in name]
        self.devices = [weft.Device(name, threads=1) for name in devices]
        self.simulation = weft.Scene.parse(SCENE).build(self.devices[0])
        self.start = self.simulation.checkpoint()
        self.random = Random()

    def run(self, case: int) -> bool:
        """Gives whether the package accepted the arguments."""
        self.random.seed(case)
        kinds = [self.copy, self.copy, self.alias, self.value, self.anything, self.anything, self.structure]
        kinds += [self.sparse if scipy else self.structure, self.state, self.state]
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            return (self.scene if self.chance(0.03) else self.random.choice(kinds))()

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def call(self, name: str, *args: object, **kwargs: object) -> bool:
        return succeeds(self.kernels[name], *args, **{"device": self.random.choice(self.devices), **kwargs})

    def elements(self, number: int, *shape: int) -> np.ndarray:
        return relocated(self.random, filled(self.random, shape, self.kernels.dtype(ELEMENTS[number])))

    def any_element(self) -> int:
        return self.random.randrange(len(ELEMENTS))

    def mostly(self, usual: object) -> object:
        return usual if self.chance(0.8) else damaged(self.random, usual)

    def few_steps(self) -> object:
        return 1 if self.chance(0.8) else self.random.choice([0, 2, -1, 2**64, 1.0, "1", None, True, np.uint8(2), [1]])

    def copy(self) -> bool:
        """Arrays of the right type, in odd memory."""
        number = self.any_element()
        length = self.random.choice([0, 1, 2, 3, 37])
        target = self.elements(number, length)
        source = self.elements(number, length)
        around, source_bytes, target_bytes = bytes_around(target), bytes(source.base), bytes(target.base)
        name = self.random.choice([f"copy_{number}", f"assign_{number}", "copy"])
        is_accepted = self.call(name, exported(self.random, target), exported(self.random, source))
        assert bytes(source.base) == source_bytes, f"`{name}` changed what it only reads"
        assert bytes_around(target) == around, f"`{name}` wrote outside its array"
        assert are_equal(target, source) if is_accepted else bytes(target.base) == target_bytes, f"`{name}` is wrong"
        return is_accepted

    def alias(self) -> bool:
        """Two slices of one array."""
        number = self.any_element()
        whole = self.elements(number, 12)
        target, source = (whole[self.random.randrange(3, 6) :: self.random.choice([1, 1, 2, -1])][:3] for _ in "ab")
        expected = source.copy()
        is_accepted = self.call(self.random.choice([f"copy_{number}", f"assign_{number}"]), target, source)
        if is_accepted:
            assert not np.shares_memory(target, source), "arrays that overlap were accepted"
            assert are_equal(target, expected), "the copy is wrong"
        return is_accepted

    def value(self) -> bool:
        number = self.any_element()
        source = self.elements(number, 1)
        target = self.elements(number, 1)
        value = self.random.choice([source[0], source[0, ...], as_lists(source[0, ...])])
        if self.chance(0.6):
            return self.call(self.random.choice([f"set_{number}", "set"]), target, damaged(self.random, value))
        is_accepted = self.call(f"set_{number}", target, value)
        assert not is_accepted or are_equal(target, source), f"the `{ELEMENTS[number]}` {value} was changed"
        return is_accepted

    def anything(self) -> bool:
        """Any function, with any objects."""
        first = self.elements(self.any_element(), 3) if self.chance(0.4) else any_array(self.random)
        like_first = relocated(self.random, first) if type(first) is np.ndarray and first.ndim < 9 else first
        indices = self.elements(ELEMENTS.index("i32"), self.random.choice([1, 3]))
        second = self.random.choice([like_first, like_first, indices, any_value(self.random), any_value(self.random)])
        args = (
            [first, second] if self.chance(0.9) else [any_value(self.random) for _ in range(self.random.randrange(4))]
        )
        keywords = [name for name in ("over", "over", "device", "to", "\ud800") if self.chance(0.04)]
        name = self.random.choice(self.generic_names)
        return self.call(name, *args, **{keyword: any_value(self.random) for keyword in keywords})

    def structure(self) -> bool:
        count = self.random.choice([0, 1, 3, 40])

        def rows(element: str) -> object:
            dtype = self.kernels.dtype(element)
            return self.mostly(relocated(self.random, filled(self.random, (count,), dtype)))

        match self.random.randrange(3):
            case 0:
                period = self.random.choice([None, 4.0, [4.0, 4.0, 4.0]])
                grid = weft.HashGrid(rows("Vec3"), self.mostly(1.0), self.mostly(period))
                return self.call("near", np.zeros(2, np.int32), grid)
            case 1:
                return self.call("closest", np.zeros(2, np.float32), weft.Mesh(rows("Vec3"), rows("IVec3")))
        return self.call("boxes", np.zeros(2, np.int32), weft.Bvh(rows("Vec3"), rows("Vec3")))

    def sparse(self) -> bool:
        shape = (self.random.choice([0, 2, 4]), self.random.choice([0, 2, 4]))
        dense = filled(self.random, shape, np.dtype(self.random.choice(["f8", "f8", "f4", "i4", "c16", "?"])))
        matrix = scipy.sparse.csr_array(dense).asformat(self.random.choice(["csr", "csr", "bsr", "coo", "csc"]))
        # SciPy trusts its own indices, so they are damaged only once it has no more use for them.
        if matrix.format == "csr" and matrix.has_canonical_format and self.chance(0.6):
            part = self.random.choice(["data", "indices", "indptr"])
            old = getattr(matrix, part)
            new = [relocated(self.random, old), filled(self.random, old.shape, old.dtype), old[1:], old[::-1]]
            setattr(matrix, part, self.random.choice([*new, any_array(self.random)]))
        return self.call("add", matrix) if self.chance(0.5) else self.call("rows", np.zeros(4), matrix)

    def state(self) -> bool:
        """Changes the simulation, and steps it."""
        simulation = self.simulation
        number = self.any_element()
        source = self.elements(number, 3 if self.chance(0.8) else self.random.randrange(5))
        name = f"array_{number}"
        value = self.random.choice([exported(self.random, source), as_lists(source)])
        is_intact = self.chance(0.3)
        if not is_intact:
            name = self.mostly(self.random.choice([name, self.random.choice(NAMES)]))
            value = damaged(self.random, value)
        is_accepted = succeeds(self.random.choice([simulation.__setitem__, simulation.replace]), name, value)
        if is_accepted and is_intact and len(source) == 3:
            assert are_equal(simulation[name], source), f"the `{ELEMENTS[number]}`s {value} were changed"
        succeeds(simulation.__getitem__, name)
        succeeds(self.write_view, name)
        succeeds(simulation.step, self.few_steps())
        if self.chance(0.2):
            succeeds(simulation.eval, self.random.choice([name, "k.values()", any_value(self.random)]))
            checkpoint = bytearray(self.start)
            checkpoint[self.random.randrange(len(checkpoint))] ^= self.random.randrange(256)
            succeeds(simulation.restore, self.mostly(bytes(checkpoint)))
        if not succeeds(simulation.restore, self.start):
            self.simulation = weft.Scene.parse(SCENE).build(self.devices[0])
        return is_accepted

    def write_view(self, name: str) -> None:
        with self.simulation.view(name) as view:
            for leaf in leaves(view):
                (leaf.view(np.uint8) if leaf.dtype == bool else leaf)[...] = self.random.choice([0, 1, 1, 100])

    def scene(self) -> bool:
        scene = weft.Scene.parse(SCENE)
        name = self.random.choice(NAMES[:7])
        device = self.devices[0]
        match self.random.randrange(5):
            case 0:
                values = self.mostly({name: [self.mostly(1), self.mostly(2)]})
                return succeeds(scene.sweep, values, self.mostly(["sum(x)"]), device=device)
            case 1:
                inputs = self.mostly(["dt", self.random.choice(NAMES)])
                return succeeds(scene.gradient, self.mostly("sum(x)"), inputs, device=device, memory=self.mostly(None))
        setting = any_value(self.random)
        return succeeds(scene.set, **{name: setting}) and succeeds(scene.run, device, steps=self.few_steps())


def save_finding(folder: Path, case: int, error: BaseException) -> None:
    """Keeps one case for each line of the fuzzer that fails, and each kind of exception."""
    line = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.name != "succeeds"][2]
    path = folder / f"{type(error).__name__}-{line}"
    path.write_text(f"{case}\n")
    path.with_suffix(".log").write_text("".join(traceback.format_exception(error)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time. With 0, it runs one case")
    parser.add_argument("--seed", type=int, default=unseeded.randrange(2**40), help="the number of the first case")
    parser.add_argument("--findings", type=Path, help="a folder for failures, which then do not end the run")
    options = parser.parse_args()
    print(f"seed: {options.seed}", flush=True)
    faulthandler.enable()
    faulthandler.register(signal.SIGPROF, chain=True)
    fuzzer = Fuzzer(["portable", "cpu"])
    case = options.seed
    accepted = 0
    # If the process dies, this file says in which case.
    with Path("fatal").open("w", buffering=1) if options.findings else io.StringIO() as current:
        while case == options.seed or time.process_time() < options.seconds:
            current.seek(0)
            current.write(f"{case}\n")
            signal.setitimer(signal.ITIMER_PROF, TIMEOUT_SECONDS)
            try:
                accepted += fuzzer.run(case)
            except KeyboardInterrupt:
                raise
            except BaseException as error:
                if not options.findings:
                    print(f"case {case} failed", file=sys.stderr)
                    raise
                save_finding(options.findings, case, error)
            case += 1
    print(f"number_of_executed_units: {case - options.seed}, of which {accepted} were accepted")


if __name__ == "__main__":
    main()
