"""Pictures, as a notebook gets them."""

import base64
import io

import pytest
from IPython.core.formatters import DisplayFormatter
from matplotlib.image import imread

import weft_engine as weft

POND = """
steps = 3
params.depth = 1.0
entities.pond.height = { type = "f32", values = [[0, 1, 0], [1, 2, 4]] }
setup = [{ set = "height", to = "height * depth" }]
step = [{ set = "height", to = "height * 0.5 + 1.0" }]
output = [
    { file = "top.png", columns = { top = "max(height)" }, every = 1 },
    { file = "pond.png", image = "height", size = [240, 160] },
]
"""


def shown(value):
    """The PNG that a notebook's cell would show, if any."""
    png = DisplayFormatter().format(value)[0].get("image/png")
    return base64.b64decode(png) if isinstance(png, str) else png


def file_after(steps, folder, **settings):
    weft.Scene.parse(POND, **settings).run(steps=steps, out=folder)
    return (folder / "pond.png").read_bytes()


def test_a_scene_shows_its_start_and_a_simulation_its_present_state(tmp_path):
    scene = weft.Scene.parse(POND)
    assert shown(scene) == file_after(0, tmp_path)
    simulation = scene.build()
    simulation.step(3)
    assert shown(simulation) == shown(simulation.picture("pond.png")) == file_after(3, tmp_path) != shown(scene)
    assert imread(io.BytesIO(simulation.picture().png)).shape[:2] == (160, 240)


def test_showing_a_simulation_leaves_its_setup_to_do(tmp_path):
    simulation = weft.Scene.parse(POND).build()
    simulation["depth"] = 2.0
    assert shown(simulation) == file_after(0, tmp_path, depth=2.0)
    simulation["depth"] = 3.0
    simulation.setup()
    assert simulation["height"].max() == 12.0


def test_any_expression_can_be_drawn():
    simulation = weft.Scene.parse(POND).build()
    simulation.step(1)
    assert simulation.picture("height * height").png != simulation.picture("height").png
    with pytest.raises(weft.Error, match="hieght"):
        simulation.picture("hieght")


def test_a_scene_with_nothing_to_draw_shows_as_text():
    scene = weft.Scene.parse("params.a = 1.0")
    assert shown(scene) is None
    with pytest.raises(weft.Error, match="nothing to draw"):
        scene.build().picture()
