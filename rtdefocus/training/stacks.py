"""A sweep once its frames are measured: each tile's detail at each position, and where each tile is sharp."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.core.maps import DefocusMap, Reason
from rtdefocus.core.progress import Progress, silent
from rtdefocus.defocus.estimator import DefocusEstimator
from rtdefocus.defocus.profile import Profile
from rtdefocus.defocus.spectrum import Spectrum
from rtdefocus.defocus.tiles import TileMeter
from rtdefocus.files.sweeps import Sweep
from rtdefocus.focus.readings import SHARPNESS, Detail

MIN_FRAMES = 7
MIN_TILES = 3
_MAX_UNREST = 0.05  # a hand-held camera stays below a third of this


@cache
def generic() -> DefocusEstimator:
    return DefocusEstimator(Profile.load("generic"))


@cache
def _sign_meter(grey: bool) -> TileMeter:
    """It measures what could give the sign: the colours, or without them the blur's orientation."""
    spectrum = generic().profile.spectrum
    return TileMeter(replace(spectrum, sectors=4) if grey else replace(spectrum, colours=(0, 1, 2)))


class Measured(NamedTuple):
    """One frame."""

    tiles: DefocusMap  # by the generic profile
    features: np.ndarray  # tiles × features ...
    spectrum: Spectrum  # ... of this

    @classmethod
    def of(cls, image: Picture | np.ndarray) -> "Measured":
        meter = _sign_meter(Picture.of(image).format == "GREY")
        return cls(generic().estimate(image), meter.features(image), meter.spectrum)


@dataclass(frozen=True, eq=False)
class Stack:
    name: str
    positions: np.ndarray  # rising
    frames: Sequence[Measured]
    picture: Callable[[int], Picture | np.ndarray]
    fitted: np.ndarray | bool = True  # which tiles may be learned from

    @classmethod
    def of(cls, sweep: Sweep, progress: Progress = silent) -> "Stack":
        frames = []
        for index in range(len(sweep)):
            frames.append(Measured.of(sweep.image(index)))
            progress(f"measuring {sweep.folder}", len(frames) / len(sweep))
        return cls(str(sweep.folder), sweep.positions, frames, sweep.image)

    def maps_by(self, profile: Profile) -> list[DefocusMap]:
        estimator = DefocusEstimator(profile)
        return [estimator.estimate(self.picture(index)) for index in range(len(self.frames))]

    @cached_property
    def maps(self) -> list[DefocusMap]:
        return [frame.tiles for frame in self.frames]

    @cached_property
    def details(self) -> list[Detail]:
        return [Detail(tiles) for tiles in self.maps]

    @cached_property
    def readings(self) -> np.ndarray:
        """Tiles × positions × 9."""
        return np.stack([detail.readings() for detail in self.details], axis=1)

    @cached_property
    def sharpness(self) -> np.ndarray:
        """Tiles × positions, with peaks of 1."""
        level = self.readings[..., SHARPNESS]
        return np.exp(level - level.max(axis=1, keepdims=True))

    @cached_property
    def peaked(self) -> np.ndarray:
        """Which tiles have one clear peak."""
        return has_one_peak(self.sharpness) & self.fitted

    def region_sharpness(self, weights: np.ndarray) -> np.ndarray:
        """`sharpness` for a region, or a stack of them."""
        level = np.stack([detail.reading(weights)[..., SHARPNESS] for detail in self.details], axis=-1)
        return np.exp(level - level.max(axis=-1, keepdims=True))

    def field(self, name: str) -> np.ndarray:
        """One array of the maps, as tiles × positions."""
        return np.stack([getattr(tiles, name).ravel() for tiles in self.maps], axis=1)

    def peaks(self, travel: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each tile's sharp place on `travel`, and its peak's half-width at 70%. Both are NaN without a whole peak."""
        low, high = (crossing(self.sharpness, 0.7, travel, side) for side in (-1, 1))
        top = sum(crossing(self.sharpness, 0.85, travel, side) for side in (-1, 1)) / 2
        width = np.where(np.isnan(low), high - top, np.where(np.isnan(high), top - low, (high - low) / 2))
        usable = self.peaked & np.isfinite(width)
        return np.where(usable, top, np.nan), np.where(usable, width, np.nan)

    def check(self) -> None:
        """Refuses a sweep that cannot teach anything, and says how to take a better one."""
        if problem := self._problem():
            raise InputError(f"{self.name}: {problem}")

    def _problem(self) -> str | None:
        if len(self.positions) < MIN_FRAMES:
            return f"{len(self.positions)} frames are too few; take at least {MIN_FRAMES}, and better 30"
        brightness = np.log(np.stack([detail.brightness for detail in self.details], axis=1) + 0.003)
        jolts = np.diff(brightness - np.median(brightness, axis=0), 2, axis=1)
        if np.median(np.abs(jolts)) > _MAX_UNREST:
            return "the scene moves between frames; fix the camera in place, and keep the scene still"
        needed = min(max(MIN_TILES, len(self.sharpness) // 50), len(self.sharpness))
        if np.isfinite(self.peaks(self.positions)[0]).sum() >= needed:
            return None
        if self.peaked.sum() >= needed:
            end = self.positions[
                0 if np.median(self.sharpness[self.peaked].argmax(axis=1)) < len(self.maps) / 2 else -1
            ]
            return f"there is no peak, as it is sharpest at {end:g}; sweep past that end, or move the subject"
        if np.isin(self.field("reason"), (Reason.NO_TEXTURE, Reason.CLIPPED)).all(axis=1).mean() > 0.7:
            return "there is no texture; aim the camera at a well-lit scene with fine detail, such as a printed page"
        return (
            "no position is clearly the sharpest; check that the lens moves and the scene is still, and sweep further"
        )


def has_one_peak(sharpness: np.ndarray) -> np.ndarray:
    """For curves with peaks of 1: whether each falls below 0.5, and is above 0.7 in one unbroken run."""
    high = sharpness > 0.7
    runs = high[..., 0] + (high[..., 1:] & ~high[..., :-1]).sum(axis=-1)
    return (sharpness.min(axis=-1) < 0.5) & (runs == 1)


def sample(table: np.ndarray, rows: np.ndarray, index: np.ndarray) -> np.ndarray:
    """`table[rows, index]` for an index with a fraction: straight between neighbours, and level beyond the ends."""
    index = np.clip(index, 0, table.shape[1] - 1)
    lower = np.minimum(index.astype(int), table.shape[1] - 2)
    low, share = table[rows, lower], (index - lower).astype(table.dtype)
    return low + (table[rows, lower + 1] - low) * share.reshape(share.shape + (1,) * (table.ndim - 2))


def crossing(curves: np.ndarray, level: float, axis: np.ndarray, side: int) -> np.ndarray:
    """Where each curve first falls below `level` on one side (-1 or 1) of its peak; NaN if it never does."""
    curves, axis = curves[..., ::side], axis[::side]
    below = (curves < level) & (np.arange(len(axis)) > curves.argmax(axis=-1)[..., None])
    after = below.argmax(axis=-1)
    high, low = (np.take_along_axis(curves, (after - back)[..., None], -1)[..., 0] for back in (1, 0))
    share = np.clip((high - level) / np.maximum(high - low, 1e-9), 0, 1)
    place = axis[after - 1] + share * (axis[after] - axis[after - 1])
    return np.where(below.any(axis=-1), place, np.nan)
