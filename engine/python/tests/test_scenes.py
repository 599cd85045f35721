"""Scenes and their simulations."""

import copy
import gc
import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import weft_engine as weft

TANK = """
    source = "struct Frame { basis: Mat2, id: i32 } enum Phase { Ice = 1, Water }"
    steps = 4
    params = { inflow = 1.0, wind = { type = "Vec2", value = [1, 2] }, cells = 3 }
    step = [{ set = "level", to = "level + inflow" }]
    check = [{ name = "no spill", that = "max(level) < 10.0" }]
    [entities.tank]
    level = { type = "f32", shape = ["cells"] }
    stress = { type = "Mat2", values = [[[1, 2], [3, 4]]] }
    frame = { type = "Frame", values = [{ basis = [[1, 2], [3, 4]], id = 5 }] }
    phase = { type = "Phase", shape = [2] }
    open = { type = "bool", shape = [2] }
    label = { type = "String", values = ["né", "b"] }
"""

# Each step replaces `x` by one of another length.
SHRINKING = """
    entities.e.x = { type = "i32", shape = [300000], fill = 7 }
    step = [{ set = "x", to = "slice(x, [0], [x.len() / 100])", resize = true }]
"""


@pytest.fixture
def tank():
    return weft.Scene.parse(TANK).build(device="portable")


def command(*words):
    return subprocess.run([sys.executable, "-m", "weft_engine", *words], capture_output=True, text=True, check=False)


def test_a_simulation_steps_and_is_steered():
    simulation = weft.Scene.parse(TANK, inflow=2, cells=np.int64(2), wind=np.array([3.0, 4.0])).build()
    assert simulation.step(3) == 3
    simulation["inflow"] = -0.5
    simulation.step()
    assert (simulation.steps, simulation["tank.level"].tolist(), simulation.eval("sum(level)")) == (4, [5.5, 5.5], 11)
    assert (type(simulation["inflow"]), type(simulation["cells"])) == (float, int)
    assert simulation["wind"].tolist() == [3, 4]
    assert weft.Scene.parse(TANK, inflow="cells as f64 / 2.0").build()["inflow"] == 1.5


def test_every_kind_of_element_is_read_and_written(tank):
    assert tank["stress"].tolist() == tank["frame"]["basis"].tolist() == [[[1, 2], [3, 4]]]
    assert (tank["label"].tolist(), tank.eval("join(label)")) == (["né", "b"], "néb")
    tank["stress"] = [[[5, 6], [7, 8]]]
    frames = tank["frame"]
    frames["basis"][0, 0, 1] = 9
    tank["frame"] = frames
    tank["phase"] = ["Water", "Ice"]
    tank["label"] = ["x", "y"]
    assert tank.eval("stress[0] * Vec2::Y").tolist() == [6, 8]
    assert tank.eval("frame[0].basis * Vec2::Y").tolist() == [9, 4]
    assert (tank["phase"].tolist(), tank.eval("join(label)")) == ([2, 1], "xy")
    assert tank.parameters == ["inflow", "wind", "cells"]
    assert "level" in tank
    assert list(dict(tank)) == tank.parameters + tank.arrays


def test_an_array_takes_what_fits(tank):
    for value, expected in [(np.arange(3.0)[::-1], [2, 1, 0]), (4, [4, 4, 4]), ("level / 2.0", [2, 2, 2])]:
        tank["level"] = value
        assert tank["level"].tolist() == expected
    for name, value in [
        ("level", np.ones(4)),
        ("level", [1e300] * 3),
        ("level", 1j),
        ("phase", [1, 7]),
        ("phase", 1.5),
    ]:
        before = tank[name]
        with pytest.raises(weft.Error):
            tank[name] = value
        np.testing.assert_array_equal(tank[name], before)
    tank.replace("level", np.ones(2))
    tank.step()
    assert tank["level"].tolist() == [2, 2]


def test_a_parameter_keeps_its_shape(tank):
    for value in [[1.0, 2.0], np.ones(1), 1j, True, "Vec2::ONE"]:
        with pytest.raises(weft.Error, match="`inflow` holds one real number"):
            tank["inflow"] = value
    tank.step()
    assert tank["level"].tolist() == [1, 1, 1]

    simulation = weft.Scene.parse("params = { count = 1, pair = [1, 2] }").build(device="portable")
    for value in [3, [1, 2, 3]]:
        with pytest.raises(weft.Error, match=r"in the shape \[2\]"):
            simulation["pair"] = value
    simulation["count"] = 0.5
    simulation["pair"] = "[count, 2.0]"
    assert simulation["pair"].tolist() == [0.5, 2]


def test_mistakes_are_errors(tank):
    for mistake, message in [
        (lambda: tank["levle"], "did you mean `level`"),
        (lambda: tank.__setitem__("inflwo", 1.0), "did you mean `inflow`"),
        (lambda: tank.__setitem__("wind", [1, 2, 3]), "Vec2"),
        (lambda: tank.__setitem__("step", 1), "built in"),
        (lambda: tank.step(-1), "cannot be -1"),
        (lambda: tank.eval("level +"), "expected"),
        (lambda: tank.view("inflow").__enter__(), "is a parameter"),
        (lambda: tank.view("label").__enter__(), "String"),
        (lambda: weft.Scene.parse(TANK, inflwo=1), "no parameter `inflwo`"),
    ]:
        with pytest.raises(weft.Error, match=message):
            mistake()
    assert tank.step() == 1


def test_what_was_read_stays_as_it_is():
    simulation = weft.Scene.parse(SHRINKING).build("portable")
    read, evaluated = simulation["x"], simulation.eval("x")
    simulation["x"][:] = 0
    simulation.step()
    assert simulation["x"].tolist() == [7] * 3000
    del simulation
    gc.collect()
    assert (read.sum(), evaluated.sum()) == (7 * 300000, 7 * 300000)


def test_a_view_is_the_array_itself(tank):
    with tank.view("level") as level:
        level[:] = 1, 2, 3
        assert (tank["level"].tolist(), tank.eval("sum(level)")) == ([1, 2, 3], 6)
        tank["inflow"] = 10.0
        address = level.ctypes.data
    with tank.view("tank.level") as level:
        assert level.ctypes.data == address
    del level
    tank.step()
    with tank.view("level") as level:
        assert (level.ctypes.data, level.tolist()) == (address, [11, 12, 13])


def test_a_view_shows_matrices_as_rows_and_leaves_only_valid_elements(tank):
    with tank.view("stress") as stress, tank.view("frame") as frame, tank.view("open") as flags:
        stress[0, 0, 1] = frame["basis"][0, 0, 1] = 9
        flags.view(np.uint8)[0] = 200
    assert tank.eval("(stress[0] + frame[0].basis) * Vec2::Y").tolist() == [18, 8]
    assert tank["open"].view(np.uint8).tolist() == [1, 0]
    with pytest.raises(weft.Error, match="7 is no variant"), tank.view("phase") as phase:
        phase[0] = 7
    assert tank["phase"].tolist() == [1, 1]


def test_nothing_moves_an_array_under_a_view(tank):
    saved = tank.checkpoint()
    with tank.view("level") as level:
        changes = [tank.step, tank.setup, tank.finish, lambda: tank.restore(saved)]
        for change in [*changes, lambda: tank.replace("level", [1]), lambda: tank.__setitem__("level", 1)]:
            with pytest.raises(weft.Error, match=r"`tank\.level` is lent to a view"):
                change()
        level += 1
    tank.step()
    assert tank["level"].tolist() == [2, 2, 2]


@pytest.mark.parametrize("keep", [lambda it: it, lambda it: it[:], memoryview])
@pytest.mark.parametrize("steps", [0, 1])
def test_a_view_outlives_its_block_and_its_owner(keep, steps):
    simulation = weft.Scene.parse(SHRINKING).build("portable")
    with simulation.view("x") as x:
        kept = keep(x)
    with pytest.raises(ValueError, match="WRITEABLE"):
        x.flags.writeable = True
    del x
    if steps:
        simulation.step(steps)
    del simulation
    gc.collect()
    assert np.sum(kept) == 7 * 300000


def test_a_slice_that_is_kept_cannot_reach_the_simulation(tank):
    with tank.view("level") as level:
        tail = level[1:]
        tail[:] = 1
    tail[:] = 99
    assert tank["level"].tolist() == [0, 1, 1]


def test_a_view_of_a_gpus_array_comes_and_goes(gpu):
    simulation = weft.Scene.parse(SHRINKING.replace("step =", "finish =") + 'step = [{ set = "x", to = "x * 2" }]')
    simulation = simulation.build(gpu)
    simulation.step()
    with simulation.view("x") as x:
        x[0] += 1
    simulation.step()
    assert (simulation["x"][:2].tolist(), x[:2].tolist()) == ([30, 28], [15, 14])


def test_checkpoints_are_files_or_bytes(tank, tmp_path):
    tank.step(2)
    saved = tank.checkpoint()
    tank.save_checkpoint(tmp_path / "saved")
    for go_back in [lambda: tank.restore(saved), lambda: tank.resume(tmp_path / "saved")]:
        tank.step(5)
        go_back()
        assert (tank.steps, tank["level"][0]) == (2, 2)


def without_times(report):
    return {key: type(value) if key.endswith("seconds") else value for key, value in report.items()}


def test_reports_and_errors_are_the_commands(tmp_path):
    path = tmp_path / "tank.toml"
    path.write_text(TANK, encoding="utf-8")
    with pytest.warns(weft.Warning, match="no spill"):
        report = pickle.loads(pickle.dumps(weft.Scene(path, inflow=3))).run()
    printed = command("run", path, "--json", "--set", "inflow=3")
    assert (printed.returncode, report["checks"]) == (1, [{"name": "no spill", "passed": False}])
    assert without_times(report) == without_times(json.loads(printed.stdout))
    with pytest.raises(weft.Error) as error:
        weft.Scene(path, inflow="rain").build()
    assert f"{error.value}\n" == command("run", path, "--set", "inflow=rain").stderr


def test_outputs_are_written_when_asked_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scene = weft.Scene.parse(TANK + '[[output]]\nfile = "level.csv"\ncolumns = { top = "max(level)" }')
    assert (scene.run(steps=2)["steps"], list(tmp_path.iterdir())) == (2, [])
    scene.run(out="results")
    assert (tmp_path / "results/level.csv").read_text().split()[-1] == "4.0"


def test_a_sweep_has_a_copy_for_each_combination():
    report = weft.Scene.parse(TANK).sweep(
        {"inflow": np.array([0.5, 1]), "wind": [[1, 0], [2, 0]]}, {"water": "sum(level) * wind.x"}
    )
    assert [each["columns"]["water"] for each in report["copies"]] == [6, 12, 12, 24]
    report = weft.Scene.parse(TANK).sweep({"inflow": [1, 2]}, ["sum(level)"])
    assert [each["columns"] for each in report["copies"]] == [{"sum(level)": 12}, {"sum(level)": 24}]


def test_pythons_habits_are_refused_and_not_misread():
    simulation = weft.Scene.parse(TANK).build()
    with pytest.raises(weft.Error, match="powi"):
        simulation.eval("level**2")
    with pytest.raises(weft.Error, match="powi"):
        simulation.eval("level^2")
    with pytest.raises(weft.Error, match="expected integers, found a float"):
        weft.Scene.parse(TANK, cells=2.0).build()
    with pytest.raises(AttributeError):
        simulation.inflow = 2.0
    with pytest.raises(weft.Error, match="checkpoint"):
        copy.copy(simulation)


def test_gradients_and_fits_are_by_name():
    scene = weft.Scene.parse(TANK)
    value, derivatives = scene.gradient(of="sum(level * level)", wrt=["inflow", "tank.level"])
    assert (value, derivatives["inflow"], derivatives["tank.level"].tolist()) == (48, 96, [8, 8, 8])
    value, fitted = scene.fit("(level[0] - 2.0) * (level[0] - 2.0)", "inflow")
    assert (value, fitted) == (pytest.approx(0, abs=1e-9), {"inflow": pytest.approx(0.5)})
    with pytest.warns(weft.Warning, match="the fit diverged"):
        scene.fit("-inflow * inflow", "inflow", iterations=2)
