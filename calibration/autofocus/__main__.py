"""Rebuilds the shipped autofocus network from simulated cameras alone: `python -m calibration.autofocus`."""

from importlib import resources
from itertools import pairwise

import numpy as np

from calibration.autofocus.cameras import Tiles, measure_cameras
from calibration.autofocus.windows import pool_windows
from rtdefocus.cli.output import progress_bar
from rtdefocus.core.progress import Progress
from rtdefocus.focus import network
from rtdefocus.training.practice.learning import learn
from rtdefocus.training.practice.searches import Searches

CAMERAS = 1500
WINDOWS = 120_000
HIDDEN = 256, 192, 128
POOL = 1 << 14  # searches played between spells of learning
STEPS = 90_000
RATE = 2e-3


def teach(tiles: Tiles, progress: Progress) -> list[np.ndarray]:
    rng = np.random.default_rng(1)
    windows = pool_windows(rng, tiles, WINDOWS)
    first = Searches(rng, windows, 1)
    sizes = network.encode(first.evidence(first.everyone))[0].shape[1], *HIDDEN, network.OUTPUTS
    layers = [rng.standard_normal((a + 1, b), np.float32) * np.float32(a**-0.5) for a, b in pairwise(sizes)]
    layers[-1] *= 0.1
    layers[-1][-1, network.COSTS] = 1
    learn(layers, lambda: Searches(rng, windows, POOL), STEPS, RATE, lambda share: progress("practising", share))
    return layers


if __name__ == "__main__":
    with progress_bar() as progress:
        progress("photographing", 0)
        layers = teach(measure_cameras(np.random.default_rng(0), CAMERAS), progress)
    named = {f"layer{index}": layer.astype(np.float16) for index, layer in enumerate(layers)}
    np.savez_compressed(str(resources.files("rtdefocus.focus") / "network.npz"), **named)
