"""Steps a scene of the gallery, in which a tall soliton overtakes a short one, and plots its run with matplotlib.

Run it as `python plot_solitons.py [PICTURE]`.
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import weft_engine as weft

SCENE = Path(__file__).resolve().parents[3] / "scenes" / "solitons.toml"
SAMPLES = 81
STEPS_BETWEEN = 40


def main() -> None:
    simulation = weft.Scene(SCENE).build()
    times, profiles, exact_peaks = [], [], []
    for sample in range(SAMPLES):
        simulation.step(STEPS_BETWEEN if sample else 0)
        times.append(simulation.eval("start + step * dt"))
        # What is read is a copy, so later steps leave it as it is.
        profiles.append(simulation["u"])
        exact_peaks.append(simulation.eval("max(two_solitons(x, start + step * dt))"))
    peaks = np.max(profiles, axis=1)
    error = np.abs(peaks - exact_peaks).max()
    print(f"the peak falls to {peaks.min():.3f}, and is always within {error:.1e} of the exact one")

    _, (waterfall, heights) = plt.subplots(1, 2, figsize=(10, 4), width_ratios=(3, 2), layout="constrained")
    for time, profile in zip(times[::10], profiles[::10], strict=True):
        waterfall.fill_between(simulation["x"], time, time + profile / 60, alpha=0.8, color="tab:blue", linewidth=0.8)
    waterfall.set(title="The wave u at nine moments", xlabel="x", ylabel="t")
    heights.plot(times, exact_peaks, color="black", linewidth=1, label="exact")
    heights.plot(times, peaks, ".", color="tab:orange", label="simulated")
    heights.set(title="The highest point dips as they pass", xlabel="t", ylabel="max u on the grid")
    heights.legend()
    plt.savefig(sys.argv[1] if len(sys.argv) > 1 else "solitons.png")


if __name__ == "__main__":
    main()
