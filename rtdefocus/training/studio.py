"""Tiles of known defocus: scenes seen through a described camera."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeVar

import cv2
import numpy as np
from msgspec.structs import replace
from scipy import fft

from rtdefocus.core import pool
from rtdefocus.core.frames import Picture
from rtdefocus.core.progress import Progress
from rtdefocus.optics import light
from rtdefocus.optics.description import Camera, Processing, Sensor
from rtdefocus.optics.sensor import capture
from rtdefocus.optics.spread import Optics
from rtdefocus.training.scenery import PATCH

MIN_CONTRAST = 0.05  # RMS, of a sharp tile that counts in a score
_EYE_EXPOSURE = 0.5  # an eye adapts, and never clips
_Result = TypeVar("_Result")


class Kind(IntEnum):
    FAITHFUL = 0
    COLOURLESS = 1  # grey, or lit by one wavelength: the colours hold no sign
    FOREIGN = 2  # through a pixel path that the camera does not have


@dataclass(frozen=True)
class Shot:
    """How a patch is photographed."""

    kind: Kind = Kind.FAITHFUL
    exposure: tuple[float, float, float] | float = 1.0
    gain: float = 1.0
    noise: float = 1.0

    @classmethod
    def varied(cls, rng: np.random.Generator, kind: Kind) -> "Shot":
        """Any light that a camera meets: mostly good, and at times coloured, dim, glaring or free of noise."""
        tint = rng.normal(0, 1.5 if rng.random() < 0.05 else 0.12, 3)
        dimming = np.exp(rng.uniform(0, 6)) if rng.random() < 0.15 else 1
        exposure = np.exp(tint - tint.max()) * np.exp(rng.uniform(-0.7, 0.9)) / dimming
        gain = dimming ** rng.choice([0, rng.random(), 1])
        noise = rng.choice([1, rng.uniform(0, 2), 0], p=[0.7, 0.25, 0.05])
        return cls(kind, tuple(exposure), float(gain), float(noise))


class Studio:
    """Photographs patches through a camera. A patch wraps round, so every tile of it is usable."""

    def __init__(self, camera: Camera) -> None:
        self.camera, self.optics = camera, Optics(camera)
        sensor, pixel = camera.sensor, 1 / camera.blur_per_dioptre
        self.signed = any(self.optics.gives_sign(blur * pixel) for blur in (3, 8))
        shares = [light.primaries(channel, sensor.illuminant) for channel in sensor.channels]
        self._mixing = np.array(shares if len(shares) > 1 else [[0.2126, 0.7152, 0.0722]], np.float32)

    def transfer(self, dioptres: float, rng: np.random.Generator | None = None) -> np.ndarray:
        """Each channel's transfer function on a patch's frequencies."""
        kernels = self.optics.kernels(dioptres, rng)
        places = (np.arange(kernels.shape[1]) - kernels.shape[1] // 2) % PATCH
        wrapped = np.zeros((len(kernels), PATCH, PATCH), np.float32)
        np.add.at(wrapped, np.ix_(np.arange(len(kernels)), places, places), kernels)
        return fft.rfft2(wrapped)

    def view(
        self, patch: np.ndarray, transfer: np.ndarray, tile: int, rng: np.random.Generator
    ) -> tuple[Picture, np.ndarray]:
        """The middle of a patch in good light, clear of the seam, and which of its tiles count in a score."""
        middle = np.s_[tile // 2 : -tile // 2, tile // 2 : -tile // 2]
        picture = self.photograph(patch, transfer, Shot(), rng)
        return Picture(picture.pixels[middle], picture.format), textured(patch[middle], tile)

    def photograph(self, patch: np.ndarray, transfer: np.ndarray, shot: Shot, rng: np.random.Generator) -> Picture:
        sensor, processing = self.camera.sensor, self.camera.processing
        mixing = self._mixing * np.array(_EYE_EXPOSURE if sensor.is_eye else shot.exposure, np.float32)
        planes = (mixing @ patch.astype(np.float32).reshape(-1, 3).T).reshape(-1, PATCH, PATCH)
        grey = shot.kind == Kind.COLOURLESS and processing.output != "raw" and rng.random() < 0.5
        if shot.kind == Kind.COLOURLESS and not grey:
            transfer = transfer[rng.integers(len(transfer))]
        if shot.kind == Kind.FOREIGN:
            sensor, processing = self._foreign(rng)
        image = np.atleast_3d(cv2.merge(list(fft.irfft2(fft.rfft2(planes) * transfer))))
        picture = capture(image, sensor, processing, rng, 1 if sensor.is_eye else shot.gain, shot.noise)
        if grey:
            pixels = picture.pixels
            return Picture.of(pixels[..., 1] if rng.random() < 0.5 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
        return picture

    def _foreign(self, rng: np.random.Generator) -> tuple[Sensor, Processing]:
        """The camera with one or two steps that it does not have."""
        sensor, own = self.camera.sensor, self.camera.processing
        changes: dict = {"output": "srgb", "unprocessed_share": 0.0}
        steps = foreign_steps(self.camera)
        for step in rng.choice(steps, min(rng.choice([1, 1, 2]), len(steps)), replace=False):
            if step == "mosaic":
                sensor = replace(sensor, mosaic=str(rng.choice(["RGGB", "GRBG"])))
            else:
                changes[str(step)] = _FOREIGN_STEPS[step][rng.choice(len(_FOREIGN_STEPS[step]))]
        return sensor, replace(own, **changes)


_FOREIGN_STEPS: dict[str, Sequence] = {
    "jpeg_quality": [(20, 80), (80, 100)],
    "chroma": ["422", "420"],
    "smoothing_px": [(0.55, 1.5)],
    "sharpening": [(0.7, 2.5)],
}


def foreign_steps(camera: Camera) -> list[str]:
    """The steps of other cameras' pixel paths that this one lacks. An eye has no pixel path."""
    if camera.sensor.is_eye:
        return []
    colour, plain = len(camera.sensor.channels) == 3, Processing()
    steps = [step for step in _FOREIGN_STEPS if getattr(camera.processing, step) == getattr(plain, step)]
    if not colour or camera.processing.jpeg_quality:
        steps = [step for step in steps if step != "chroma"]
    return steps + ["mosaic"] * (colour and camera.sensor.mosaic == "none")


def in_parallel(
    job: Callable[[int, np.random.Generator], _Result], count: int, seed: Sequence[int], stage: str, progress: Progress
) -> list[_Result]:
    """`job(index, rng)` for each index, on every core. The results do not depend on how many there are."""
    results: dict[int, _Result] = {}
    order = np.random.default_rng(0).permutation(count)  # jobs differ in cost, so each thread gets a mixture

    def work(start: int, stop: int) -> None:
        for index in order[start:stop]:
            results[index] = job(index, np.random.default_rng([*seed, index]))
            progress(stage, len(results) / count)

    pool.share(work, count, pool.cores())
    return [results[index] for index in range(count)]


def textured(patch: np.ndarray, tile: int) -> np.ndarray:
    """Which of a sharp scene's tiles, row by row, have enough contrast in green to be scored."""
    rows, columns = patch.shape[0] // tile, patch.shape[1] // tile
    green = patch[: rows * tile, : columns * tile, 1].astype(np.float32).reshape(rows, tile, columns, tile)
    return (green.std(axis=(1, 3)) >= MIN_CONTRAST * np.maximum(green.mean(axis=(1, 3)), 1e-6)).ravel()
