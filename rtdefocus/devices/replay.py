"""Files played as devices. Replays loop, and stamp a frame after decoding it."""

import time
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from rtdefocus.core.frames import Frame, Picture
from rtdefocus.devices.pacing import Pacer
from rtdefocus.devices.protocols import ViewSet
from rtdefocus.files.sweeps import Sweep

RATE = 30.0
KEPT_IMAGES = 4  # a search goes back and forth between a few; a whole sweep may not fit in memory


class SweepLens:
    """Lands at once on the nearest recorded position. It starts at the lowest."""

    def __init__(self, positions: np.ndarray) -> None:
        self.limits = float(positions[0]), float(positions[-1])
        self.step = float(np.median(np.diff(positions)))
        self.index = 0
        self._positions = positions

    def open(self) -> None:
        pass

    def move(self, target: float) -> None:
        self.index = int(np.abs(self._positions - target).argmin())

    def position(self) -> float:
        return float(self._positions[self.index])

    def close(self) -> None:
        pass


class SweepCamera:
    """Shows the image that was taken where its lens stands."""

    def __init__(self, sweep: Sweep, rate: float = RATE) -> None:
        self.lens = SweepLens(sweep.positions)
        self._positions = sweep.positions
        self._image = lru_cache(KEPT_IMAGES)(sweep.image)
        self._pacer = Pacer(rate)

    def open(self) -> None:
        pass

    def read(self, timeout: float) -> Frame | None:
        if (sequence := self._pacer.wait(timeout)) is None:
            return None
        index = self.lens.index
        picture = Picture.of(self._image(index))
        return Frame(picture, sequence, time.monotonic_ns(), float(self._positions[index]))

    def close(self) -> None:
        pass


class ReplayedArray:
    """Gives the same views again and again."""

    def __init__(self, views: Sequence[np.ndarray], rate: float = RATE) -> None:
        self._views = views
        self._pacer = Pacer(rate)

    def open(self) -> None:
        pass

    def read(self, timeout: float) -> ViewSet | None:
        if (sequence := self._pacer.wait(timeout)) is None:
            return None
        return ViewSet(self._views, sequence, time.monotonic_ns())

    def close(self) -> None:
        pass
