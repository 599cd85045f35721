"""Printing, warnings, signals, threads and forks."""

import _thread
import contextlib
import importlib.resources
import mmap
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import weft_engine as weft

kernels = weft.Kernels("""
    #[kernel] fn speak(x: &Array<i32>) { println!("x is {}", x[tid()]); }
    #[kernel] fn bump(x: &mut Array<i32>) { x[tid()] = x[tid()] + 1; }
    #[kernel] fn meet(flags: &mut Array<i32>, rest: &mut Array<u8>) {
        flags.atomic_exchange(0, 1);
        while flags.atomic_add(1, 0) == 0 { flags.atomic_add(2, 1); }
        rest[rest.len() - 1] = 1;
    }
    #[procedure] fn double(x: &mut Array<i32>) { *x *= 2; }
    #[procedure] fn spin(x: &mut Array<i32>) { println!("spinning"); while x[0] >= 0 { *x = (x + 1) % 9; } }
""")

COUNTER = """
    steps = 1_000_000_000_000
    params.rate = 1.0
    entities.e.x = { type = "f64", shape = [2] }
    step = [{ set = "x", to = "x + rate" }, { print = "step", if = "step == 3" }]
"""

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="this system does not fork")


@contextlib.contextmanager
def on_print(action):
    class Listener:
        def write(self, text):
            action()

    with contextlib.redirect_stdout(Listener()):
        yield


@contextlib.contextmanager
def amid_a_launch(rest):
    """The block runs while another thread's kernel waits for it, which it can only if that released the GIL."""
    flags = np.zeros(3, np.int32)
    with ThreadPoolExecutor() as pool:
        launch = pool.submit(kernels.meet, flags, rest, over=1, device="portable")
        while not flags[0] and not launch.done():
            time.sleep(0.001)
        try:
            yield
        finally:
            # The kernel's update of the flag may overwrite this one.
            while not launch.done():
                flags[1] = 1
                time.sleep(0.001)
        launch.result()


def test_printing_goes_to_sys_stdout(capsys):
    kernels.speak(np.array([5], np.int32))
    scene = weft.Scene.parse(COUNTER)
    scene.build().step(4)
    scene.run(steps=4)
    assert capsys.readouterr().out == "x is 5\n3\n3\n"


def test_a_warning_points_at_the_caller():
    with pytest.warns(weft.Warning, match="before its `until` was met") as caught:
        weft.Scene.parse('until = "step > 5"').run()
    assert caught[0].filename == __file__


def test_the_lack_of_llvm_is_a_warning(python):
    program = """
        import warnings
        with warnings.catch_warnings(record=True) as caught:
            print(weft.Device().backend, *(warning.category is weft.Warning for warning in caught))
    """
    assert python(program, WEFT_LLVM="nothing").split() == ["portable", "True"]


def test_ctrl_c_ends_steps_between_two():
    simulation = weft.Scene.parse(COUNTER).build()
    with pytest.raises(KeyboardInterrupt), on_print(_thread.interrupt_main):
        simulation.step(10**15)
    simulation.step(2)
    assert simulation["x"].tolist() == [simulation.steps] * 2


@pytest.mark.parametrize(
    "call",
    [
        lambda: weft.Scene.parse(COUNTER).run(),
        lambda: weft.Scene.parse(COUNTER).gradient("sum(x)", "rate", memory=10**6),
        lambda: weft.Scene.parse(COUNTER).sweep({"rate": [1, 2]}),
        lambda: kernels.spin(np.zeros(1, np.int32)),
    ],
)
def test_ctrl_c_ends_any_long_call(call):
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        call()


def test_a_second_ctrl_c_ends_a_step_that_never_would():
    scene = """
        source = '#[procedure] fn spin(n: &mut i32) { println!("spinning"); while *n >= 0 { *n = (*n + 1) % 9; } }'
        params.n = 0
        step = [{ call = "spin" }]
    """
    simulation = weft.Scene.parse(scene).build("portable")
    timers = [threading.Timer(delay, _thread.interrupt_main) for delay in (0.1, 0.4)]
    with pytest.raises(KeyboardInterrupt), on_print(lambda: [timer.start() for timer in timers]):
        simulation.step()
    with pytest.raises(weft.Error, match="cannot go on"):
        simulation.step()


def test_a_call_from_within_a_call_is_refused_if_it_needs_the_same():
    simulation = weft.Scene.parse(COUNTER).build("portable")
    x, other = np.zeros(1, np.int32), np.zeros(1, np.int32)
    for outer, inner in [
        (lambda: simulation.step(10**15), simulation.step),
        (lambda: kernels.spin(x), lambda: kernels.bump(x)),
    ]:
        with pytest.raises(weft.Error, match="in use by a call"), on_print(inner):
            outer()
    with on_print(lambda: kernels.bump(other)):
        kernels.speak(x)
    assert (other[0], simulation.step()) == (1, 1)


def test_nothing_is_resized_or_closed_under_a_launch():
    owned, raw, mapped = np.zeros(100, np.uint8), bytearray(100), mmap.mmap(-1, 100)
    for given, resize in [
        (owned, lambda: owned.resize(10**6, refcheck=False)),
        (owned[::2], lambda: owned.resize(10**6, refcheck=False)),
        (raw, raw.clear),
        (np.ndarray(100, np.uint8, mapped), mapped.close),
    ]:
        for _ in range(2):
            with amid_a_launch(given), pytest.raises((BufferError, ValueError)):
                resize()
            assert given[-1] == 1
    owned.resize(5, refcheck=False)
    raw.clear()


def test_nothing_is_resized_while_a_procedure_prints():
    x = np.zeros(1, np.int32)
    with pytest.raises(ValueError, match="cannot resize"), on_print(lambda: x.resize(10**6, refcheck=False)):
        kernels.spin(x)


def test_threads_take_turns_at_an_array_and_at_a_simulation():
    x = np.zeros(50_000, np.int32)
    simulation = weft.Scene.parse(COUNTER).build()

    def work(_):
        kernels.bump(x)
        simulation.step(3)
        return simulation["x"][0] % 3

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(work, range(200))) == {0}
    assert (set(x), simulation["x"][0]) == ({200}, 600)


def test_indices_that_another_thread_changes_stay_in_bounds(python):
    program = """
        kernels = weft.Kernels('''
            #[kernel] fn read(out: &mut Array<Vec3>, x: &Array<Vec3>, at: &Array<i32>) { out[tid()] = x[at[tid()]]; }
            #[kernel] fn own(out: &mut Array<Vec3>, x: &Array<Vec3>, at: &mut Array<i32>) { out[tid()] = x[at[tid()]]; }
            #[procedure] fn pass_on(out: &mut Array<Vec3>, x: &Array<Vec3>, at: &mut Array<i32>) { read(out, x, at); }
        ''')
        out, x, at = np.zeros((64, 3), np.float32), np.ones((8, 3), np.float32), np.zeros(64, np.int32)
        kernels.read(out, x, at)

        def meddle():
            last = np.lib.stride_tricks.as_strided(at[-1:], [10**6], [0])
            values = np.resize(np.array([2**30, 0], np.int32), 10**6)
            while True:
                last[:] = values

        threading.Thread(target=meddle, daemon=True).start()
        for function in [kernels.read, kernels.own, kernels.pass_on] * 500:
            try:
                function(out, x, at)
            except weft.Error as error:
                assert error.kind == "fault"
        assert (out == 1).all()
    """
    python(program)


def test_a_procedure_writes_integers_from_any_thread():
    counts = np.arange(8, dtype=np.int32)
    with ThreadPoolExecutor() as pool:
        pool.submit(kernels.double, counts).result()
    assert counts.tolist() == list(range(0, 16, 2))


FORKING = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        SCENE = 'entities.e.x = { type = "f32", shape = [1000000] }\\nstep = [{ set = "x", to = "x + 1.0" }]'
        TEXT = "#[kernel] fn bump(x: &mut Array<f32>) { x[tid()] += 1.0; }"
        kernels, x = weft.Kernels(TEXT), np.zeros(1000000, np.float32)

        def in_child(*calls):
            sys.stdout.flush()
            if os.fork() == 0:
                for call in calls:
                    try:
                        print(call())
                    except weft.Error as error:
                        print(error.kind)
                sys.exit(7)
            assert os.waitstatus_to_exitcode(os.wait()[1]) == 7
"""


@needs_fork
def test_a_forked_child_goes_on_with_what_it_inherits(python):
    program = """
        device = weft.Device(threads=3)
        simulation = weft.Scene.parse(SCENE).build(device)
        for _ in range(3):
            kernels.bump(x, device=device)
            simulation.step()
            in_child(
                lambda: kernels.bump(x, device=device) or weft.Kernels(TEXT.replace("1.0", "2.0")).bump(x) or x.min(),
                lambda: simulation.step() and simulation["x"].min(),
            )
    """
    assert python(FORKING + program).split() == ["4.0", "2.0", "5.0", "3.0", "6.0", "4.0"]


@needs_fork
def test_a_child_that_is_forked_amid_a_call_raises(python):
    program = """
        simulation = weft.Scene.parse(SCENE + '\\nsetup = [{ print = 0 }]').build()
        started = threading.Event()
        sys.stdout = type("Listener", (), {"write": lambda *_: started.set()})()
        threading.Thread(target=simulation.step, args=[10**15], daemon=True).start()
        started.wait()
        sys.stdout = sys.__stdout__
        in_child(simulation.step, lambda: kernels.bump(x), lambda: weft.Kernels(""))
    """
    assert python(FORKING + program).split() == ["device"] * 3


@needs_fork
def test_a_forked_child_refuses_the_gpu_and_keeps_the_cpu(python, gpu, tmp_path):
    program = """
        scene = weft.Scene.parse(SCENE.replace("1000000", "4"))
        amid_host = weft.Scene.parse(SCENE.replace("1000000", "4").replace("{ set", '{ device = "gpu", set')).build()
        simulation = scene.build("gpu")
        simulation.step()
        kernels.bump(x[:4], device="gpu")
        on_gpu = [lambda: kernels.bump(x[:4], device="gpu"), lambda: weft.Device("gpu")]
        in_child(simulation.step, amid_host.step, *on_gpu, lambda: scene.build().step())
        print(simulation.step())
    """
    # With its cache on, Mesa has threads that its exit handler joins. The child must still exit cleanly.
    cache = {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": str(tmp_path)}
    assert python(FORKING + program, **cache).split() == ["device"] * 4 + ["1", "1"]


def test_the_interpreter_ends_while_a_daemon_thread_compiles(python):
    program = """
        def compile_for_ever():
            for n in range(10**6):
                text = f"#[kernel] fn f(x: &mut Array<f64>) {{ x[tid()] = x[tid()].sin() + {n}.0; }}"
                weft.Kernels(text).f(np.ones(99))
                started.set()

        started = threading.Event()
        threading.Thread(target=compile_for_ever, daemon=True).start()
        started.wait()
    """
    python(program, WEFT_NO_CACHE="1")


def test_the_fast_path_comes_from_llvmlite_and_nothing_heavy_is_imported(python):
    program = """
        weft.Kernels("#[kernel] fn f(x: &mut Array<f64>) { x[tid()] = 1.0; }").f(np.ones(99))
        print(weft.Device().backend, weft.Device(), {"jax", "llvmlite", "scipy", "torch"} & set(sys.modules))
    """
    printed = python(program)
    assert printed.startswith("llvm ")
    assert printed.endswith(" set()\n")
    assert "llvmlite" in printed


def test_the_package_is_typed():
    assert {"py.typed", "_native.pyi"} <= {path.name for path in importlib.resources.files(weft).iterdir()}


def test_the_command_has_the_fast_path_and_starts_itself_again(tmp_path):
    command = [sys.executable, "-m", "weft_engine"]
    assert "llvmlite" in subprocess.check_output([*command, "devices"], text=True).partition("\n")[0]
    (tmp_path / "a.toml").write_text('step = [{ print = "6 * 7" }]')
    with subprocess.Popen([*command, "run", tmp_path / "a.toml", "--watch"], stdout=subprocess.PIPE) as watcher:
        try:
            assert watcher.stdout.readline().strip() == b"42"
        finally:
            watcher.terminate()
    assert watcher.returncode == 128 + signal.SIGTERM or sys.platform == "win32"
