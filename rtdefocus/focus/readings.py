"""What autofocus reads from a map: how much detail there is at each scale.

A *reading* is the logarithm of contrast power in `BANDS` bands, and then of sharpness, which is gradient energy.
It does not change with exposure.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from rtdefocus.core.maps import DefocusMap

Window = tuple[float, float, float, float]

BANDS = 8
SHARPNESS = BANDS  # its place in a reading
_CENTRES = np.geomspace(1.3, 26, BANDS) / 64  # cycles a pixel. Far from focus, only the lowest still change.
_TONE = 0.6  # Tiles are weighed as if brightness were raised to this, so that one highlight does not decide.
_BLACK = 1e-4  # the least brightness that is divided by
_FAINT = -11.0  # a reading of about 0.5% contrast
_NOISE_SLOPE = -1.5  # white noise reads 3.4 less in the third band than in the seventh; scenes read more
_GLARE = 0.5  # contrast power; lit scenes stay well below
_FLOOR = 1e-10  # far below the noise of any sensor


def band_weights(frequencies: np.ndarray) -> np.ndarray:
    """Rings × 9: what each ring adds to each band, and to sharpness. Any layout of rings gives much the same sums."""
    return _band_weights(tuple(frequencies.tolist()))


@lru_cache(maxsize=8)
def _band_weights(rings: tuple[float, ...]) -> np.ndarray:
    frequency = np.array(rings)
    area = frequency * np.gradient(frequency)
    apart = (np.log(frequency[:, None] / _CENTRES) / np.log(_CENTRES[1] / _CENTRES[0])) ** 2
    bands = np.exp(-3 * (apart - apart.min(axis=0))) * (area / frequency**2)[:, None]
    bands *= frequency[:, None] ** 2 / bands.sum(axis=0)  # natural scenes then read about the same in every band
    heading = np.linspace(0, np.pi / 2, 16)[:, None]
    along, across = 2 * np.pi * frequency * np.cos(heading), 2 * np.pi * frequency * np.sin(heading)
    sobel = np.mean(np.sin(along) ** 2 * np.cos(across / 2) ** 4, axis=0) * area
    return np.column_stack([bands, sobel]).astype(np.float32)


class Detail:
    """One frame's tiles, row by row, ready to be pooled."""

    def __init__(self, tiles: DefocusMap) -> None:
        self.brightness = np.maximum(tiles.brightness.ravel(), np.float32(_BLACK))
        self.tone = self.brightness**_TONE
        rings = tiles.bands.reshape(len(self.tone), -1)
        self.power = rings @ band_weights(tiles.frequencies) * ((self.tone / self.brightness) ** 2)[:, None]

    def reading(self, weights: np.ndarray) -> np.ndarray:
        """The reading of a region. Its weights, one a tile, sum to 1. Several regions may be stacked."""
        return np.log(weights @ self.power / (weights @ self.tone)[..., None] ** 2 + np.float32(_FLOOR))

    def contrast(self) -> np.ndarray:
        """Each tile's power at a scale coarse enough to survive moderate blur."""
        return self.power[:, 2] + np.float32(_FLOOR)

    def is_glare(self) -> np.ndarray:
        """Which tiles are lights in the dark. Clipping gives their blur discs hard edges, so one frame looks sharp."""
        return self.power[:, 2] > _GLARE * self.tone**2

    def levels(self) -> np.ndarray:
        """Each tile's mean log power in the middle bands, which falls steadily from focus to far beyond it."""
        return np.log(self.power[:, 2:7] + np.float32(_FLOOR)) @ np.full(5, 0.2, np.float32) - 2 * np.log(self.tone)

    def readings(self) -> np.ndarray:
        """Each tile's own reading."""
        return np.log(self.power / self.tone[:, None] ** 2 + np.float32(_FLOOR))


def window_weights(tiles: DefocusMap, window: Window) -> np.ndarray:
    """Each tile's share of the window. One that lies in the margin beyond the last whole tiles gets the nearest."""

    def overlaps(start: float, length: float, pixels: int, count: int) -> np.ndarray:
        low = min(start * pixels / tiles.tile, count - 0.01)
        high = max((start + length) * pixels / tiles.tile, low + 0.01)
        return np.maximum(np.minimum(np.arange(count) + 1, high) - np.maximum(np.arange(count), low), 0)

    (x, y, w, h), (width, height), (rows, columns) = window, tiles.size, tiles.reason.shape
    # Squared, since the less of a tile is inside, the likelier it is that its detail belongs to something else.
    shares = np.outer(overlaps(y, h, height, rows), overlaps(x, w, width, columns)).ravel() ** 2
    return (shares / shares.sum()).astype(np.float32)


def weighted_quantile(values: np.ndarray, weights: np.ndarray, shares: Any) -> Any:
    """One of `values` for each share, leaving out NaN; NaN if none has any weight."""
    known = np.flatnonzero(np.isfinite(values) & (weights > 0))
    if not known.size:
        return np.full(np.shape(shares), np.nan)
    order = known[np.argsort(values[known])]
    running = np.cumsum(weights[order])
    return values[order[np.searchsorted(running, np.multiply(shares, running[-1]))]]


class View:
    """A frame taken with the glass at a known position."""

    def __init__(self, tiles: DefocusMap, position: float, signed: bool) -> None:
        self.tiles, self.position, self.signed, self.detail = tiles, position, signed, Detail(tiles)

    def reading(self, weights: np.ndarray) -> np.ndarray:
        return self.detail.reading(weights)

    def is_blank(self, weights: np.ndarray) -> bool:
        """Whether there is nothing but noise and shading, even at coarse scales."""
        reading = self.reading(weights)
        return bool(reading[2] < max(_FAINT, reading[6] + _NOISE_SLOPE))
