from functools import cache
from types import SimpleNamespace

import numpy as np
import pytest

from rtdefocus import Rig
from rtdefocus.depth.rig import Calibration, Pinhole
from rtdefocus.scenes.arrays import objects, render, true_disparity

HEIGHT, WIDTH, RANGE = 120, 160, (0.5, 7)


@pytest.fixture(scope="session")
def scene():
    """Objects before a wall. `views(rig)` shows them to any rig, and `bad(disparity)` is the share that is wrong."""
    layers = objects(np.random.default_rng(3), HEIGHT, WIDTH, 1, 6.5)
    truth, view = true_disparity(layers), cache(lambda offset: render(layers, [offset])[0])
    return SimpleNamespace(
        truth=truth,
        range=RANGE,
        calibration=Calibration((WIDTH, HEIGHT), Pinhole(200, 200, 79.5, 59.5), step=0.05),
        grid=Rig.grid(3, 3),
        views=lambda rig: [view(offset).copy() for offset in rig.positions],
        bad=lambda disparity, tolerance=0.3: float(np.mean(~(np.abs(disparity - truth) <= tolerance))),
    )
