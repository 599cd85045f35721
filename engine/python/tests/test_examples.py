"""The programs in examples/. They run in this process, which has imported PyTorch already."""

import re
import runpy
from pathlib import Path

import matplotlib
import pytest
from matplotlib.image import imread

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example, checks that it draws something, and gives the numbers that it prints."""

    def run(name):
        matplotlib.use("agg")
        picture = tmp_path / "picture.png"
        monkeypatch.setattr("sys.argv", [name, str(picture)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        assert imread(picture).std() > 0.05
        return [float(number) for number in re.findall(r"\d[\d.]*(?:e[-+]\d+)?", capsys.readouterr().out)]

    return run


def test_the_crane_learns_to_deliver_its_load_at_rest(run):
    first_cost, last_cost, metres, degrees = run("train_crane.py")
    assert last_cost < first_cost / 30
    assert metres < 0.2 and degrees < 1.0


def test_the_solitons_merge_into_the_exact_peak(run):
    lowest_peak, error = run("plot_solitons.py")
    # Midway, the exact solution is 6 sech^2(x).
    assert lowest_peak == pytest.approx(6.0, abs=0.1)
    assert error < 1e-3
