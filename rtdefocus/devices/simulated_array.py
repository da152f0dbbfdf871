"""A 3×3 camera array that looks at shapes drifting before a wall."""

import time
from functools import cached_property

import numpy as np

from rtdefocus.depth.rig import Calibration, Pinhole, Rig
from rtdefocus.devices.pacing import Pacer
from rtdefocus.devices.protocols import ViewSet
from rtdefocus.scenes.arrays import Layer, objects, render, true_disparity

WIDTH, HEIGHT = 320, 240
FOCAL, STEP = 300.0, 0.02  # pixels and metres: the scene lies from 0.6 to 4 m
MOMENTS, FRAMES_A_MOMENT = 8, 6  # the motion is a loop of moments, each rendered once
SWAY = 4.0  # pixels


class SimulatedArray:
    """A `CameraArray` with a calibrated rig. `views` and `truth` need no clock."""

    disparity_range = (1.5, 10.0)
    rig = Rig(
        Rig.grid(3, 3).positions,
        Calibration((WIDTH, HEIGHT), Pinhole(FOCAL, FOCAL, (WIDTH - 1) / 2, (HEIGHT - 1) / 2), STEP),
        {"source": "simulation"},
    )

    def __init__(self, seed: int = 0, rate: float = 15.0) -> None:
        self._seed, self._pacer = seed, Pacer(rate)
        self._rendered: dict[int, list[np.ndarray]] = {}

    def views(self, frame: int = 0) -> list[np.ndarray]:
        moment = frame // FRAMES_A_MOMENT % MOMENTS
        if moment not in self._rendered:
            self._rendered[moment] = render(self._scene(frame), self.rig.offsets)
        return [view.copy() for view in self._rendered[moment]]

    def truth(self, frame: int = 0) -> np.ndarray:
        """The reference view's disparity."""
        return true_disparity(self._scene(frame))

    def open(self) -> None:
        self.views()

    def read(self, timeout: float) -> ViewSet | None:
        sequence = self._pacer.wait(timeout)
        return None if sequence is None else ViewSet(self.views(sequence), sequence, time.monotonic_ns())

    def close(self) -> None:
        pass

    @cached_property
    def _layers(self) -> list[Layer]:
        return objects(np.random.default_rng(self._seed), HEIGHT, WIDTH, *self.disparity_range)

    def _scene(self, frame: int) -> list[Layer]:
        turn = 2 * np.pi * (frame // FRAMES_A_MOMENT % MOMENTS) / MOMENTS
        wall, *shapes = self._layers
        return [wall, *(shape.moved(0, SWAY * np.sin(turn + 2 * index)) for index, shape in enumerate(shapes))]
