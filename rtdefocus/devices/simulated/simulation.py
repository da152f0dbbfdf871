"""The simulated camera and lens with no clock: each picture is one frame of time."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np

from rtdefocus.devices.simulated.imaging import REFERENCE, Capture, develop
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.scenery import Layer, still_life, view

_GRAIN_SHIFTS = 1 << 16  # drawing fresh noise would cost more than the rest of a frame, so one draw is shifted about


class Simulation:
    """`scene`, `motor`, `capture`, `breathing` and `shake` may be changed between pictures."""

    def __init__(
        self,
        scene: Sequence[Layer] | None = None,
        motor: Motor | None = None,
        capture: Capture = REFERENCE,
        *,
        breathing: float = 0.0,
        shake: float = 0.0,
        seed: int = 0,
    ) -> None:
        self.scene = still_life() if scene is None else scene
        self.motor = motor or Motor()
        self.capture = capture
        self.breathing = breathing  # the picture's growth for each dioptre, as a share
        self.shake = shake  # the standard deviation of each picture's shift, in pixels
        self._rng = np.random.default_rng(seed)
        self._grain = self._rng.standard_normal(self.scene[0].light.size + _GRAIN_SHIFTS, np.float32)
        self._view = lru_cache(maxsize=2)(view)

    def move(self, target: float) -> None:
        self.motor.move(target)

    def picture(self) -> tuple[np.ndarray, float | None]:
        """The next H×W×3 picture, and the position that the motor reports for it."""
        dioptres, position = self.motor.tick()
        return self.expose(dioptres), position

    def expose(self, dioptres: float) -> np.ndarray:
        """A picture with the glass focused at `dioptres`."""
        light = self._view(tuple(self.scene), dioptres)
        if self.breathing or self.shake:
            height, width = light.shape[:2]
            warp = cv2.getRotationMatrix2D((width / 2, height / 2), 0, 1 + self.breathing * dioptres)
            warp[:, 2] += np.rint(self._rng.normal(0, self.shake, 2))
            light = cv2.warpAffine(light, warp, (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
        grain = self._grain[self._rng.integers(_GRAIN_SHIFTS) :][: light.size].reshape(light.shape)
        return develop(light, self.capture, grain)
