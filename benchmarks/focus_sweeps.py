"""Real sweeps made ready for scoring: their maps, and the true sharpness of each window and tile."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from rtdefocus import Profile
from rtdefocus.files.sweeps import read_sweep
from rtdefocus.training.blur_curve import fit_curve
from rtdefocus.training.calibration import fit_profile
from rtdefocus.training.stacks import Measured, Stack, has_one_peak

COLUMNS, ROWS = 5, 4
WINDOWS = [(x / COLUMNS, y / ROWS, 1 / COLUMNS, 1 / ROWS) for y in range(ROWS) for x in range(COLUMNS)]


def sharpness(image, columns, rows):
    """Green Sobel energy over the squared mean, in each of rows × columns equal boxes."""
    green = (image[..., 1] if image.ndim == 3 else image).astype(np.float32)
    energy = cv2.Sobel(green, cv2.CV_32F, 1, 0) ** 2 + cv2.Sobel(green, cv2.CV_32F, 0, 1) ** 2
    energy, mean = (cv2.resize(each, (columns, rows), interpolation=cv2.INTER_AREA) for each in (energy, green))
    return (energy / np.maximum(mean, 1e-3) ** 2).ravel()


def scored(curves):
    """Those that fall below 0.5, peak inside the sweep, and are above 0.7 in one unbroken run."""
    peak = curves.argmax(axis=1)
    return np.flatnonzero(has_one_peak(curves) & (peak > 0) & (peak < curves.shape[1] - 1))


@dataclass(frozen=True)
class RealSweep:
    stack: Stack
    windows: np.ndarray  # WINDOWS × positions, with peaks of 1
    tiles: np.ndarray  # the same for tiles

    @classmethod
    def read(cls, folder: Path) -> "RealSweep":
        sweep = read_sweep(folder)
        images = [sweep.image(index) for index in range(len(sweep))]
        stack = Stack(folder.name, sweep.positions, list(map(Measured.of, images)), sweep.image)
        (rows, columns), side = stack.maps[0].reason.shape, stack.maps[0].tile
        windows = np.transpose([sharpness(image, COLUMNS, ROWS) for image in images])
        tiles = np.transpose([sharpness(image[: rows * side, : columns * side], columns, rows) for image in images])
        return cls(stack, *(each / each.max(axis=1, keepdims=True).clip(1e-9) for each in (windows, tiles)))

    def uncalibrated(self):
        """Yields a profile, its maps, and the windows to score it on."""
        yield Profile.load("generic"), self.stack.maps, scored(self.windows)

    def calibrated(self):
        """The same twice: one side of the frame is calibrated on, and the other scored. They share no tile."""
        first, kept = self.stack.maps[0], scored(self.windows)
        left = np.indices(first.reason.shape)[1].ravel() * first.tile / first.size[0]
        right = left + first.tile / first.size[0]
        for fitted, windows in (left >= 0.4, kept[kept % COLUMNS < 2]), (right <= 0.4, kept[kept % COLUMNS >= 2]):
            stacks = [replace(self.stack, fitted=fitted)]
            profile = fit_profile(stacks, fit_curve(stacks))
            yield profile, self.stack.maps_by(profile), windows

    def calibrated_on(self, other: "RealSweep"):
        profile = fit_profile([other.stack], fit_curve([other.stack]))
        yield profile, self.stack.maps_by(profile), scored(self.windows)
