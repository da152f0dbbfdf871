"""How a tile's spectrum is windowed, pooled into bands and turned into features."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, pairwise
from typing import Literal

import numpy as np

from rtdefocus.core.errors import InputError

TILES = (32, 64, 128)


def ring_edges(tile: int, growth: float) -> tuple[float, ...]:
    """Rings up to the Nyquist frequency, in cycles a tile: one cycle wide, or `growth` of their radius if more."""
    edges = [0.5]
    while edges[-1] < tile / 2 - 0.5:
        edges.append(edges[-1] + max(round(growth * edges[-1]), 1))
    return (*edges[:-1], tile / 2 - 0.5)


def window(tile: int, taper: float) -> np.ndarray:
    """A periodic raised cosine whose slopes take `taper` of its width. It is even, so its transform is real."""
    inward = np.minimum(np.arange(tile), tile - np.arange(tile))
    return np.sin(np.pi / 2 * np.minimum(2 * inward / (taper * tile), 1)) ** 2


def pairs(planes: int) -> list[tuple[int, int]]:
    """The products of planes that are pooled: each with itself, then each with each other."""
    return [*((plane, plane) for plane in range(planes)), *combinations(range(planes), 2)]


@dataclass(frozen=True)
class Spectrum:
    """The chain from pixels to features.

    `features` is "paper" for Burge and Geisler's: each plane's log power, thresholded, with zero mean and unit length.
    "cross" adds what the scene cancels out of: the planes' ratios and coherences.
    """

    tile: int
    edges: tuple[float, ...]  # of the rings, in cycles a tile
    colours: tuple[int, ...] = ()  # red 0, green 1, blue 2; none for luma
    taper: float = 0.5  # 1 is Hann's window
    sectors: int = 1  # of each ring; two are the paper's bowties
    angle: float = 0.0  # of the first sector's middle, in degrees from x toward y
    features: Literal["cross", "paper"] = "cross"
    shot_noise: float = 1e-4  # the variance of white, which is one over the full well
    threshold: tuple[float, ...] = ()  # the least contrast power that each ring can detect
    linear: bool = False  # whether even 8-bit samples are linear light

    def __post_init__(self) -> None:
        if self.tile not in TILES:
            raise InputError(f"a tile is 32, 64 or 128 pixels a side, not {self.tile}")
        rising = self.rings > 1 and all(0 < inner < outer < self.tile / 2 for inner, outer in pairwise(self.edges))
        if not (rising and 1 <= self.sectors <= 8 and 0 < self.taper <= 1 and len(self.threshold) in (0, self.rings)):
            raise InputError("the spectrum's rings, sectors, window or threshold are out of range")
        if list(self.colours) != sorted({0, 1, 2} & set(self.colours)):
            raise InputError(f"the spectrum's colours must rise from 0 to 2, not be {self.colours}")

    @property
    def rings(self) -> int:
        return len(self.edges) - 1

    @property
    def planes(self) -> int:
        return max(len(self.colours), 1)

    @property
    def feature_count(self) -> int:
        bands = self.rings * self.sectors
        return self.planes * bands if self.features == "paper" else 2 * self.planes + len(pairs(self.planes)) * bands

    @cached_property
    def band_of(self) -> np.ndarray:
        """Each bin's band, ring × sectors + sector, indexed [kx, ky] with kx from 0 to tile/2 - 1; -1 outside all."""
        kx, ky = np.meshgrid(np.arange(self.tile // 2), np.fft.fftfreq(self.tile, 1 / self.tile), indexing="ij")
        ring = np.searchsorted(self.edges, np.hypot(kx, ky)) - 1
        turn = (np.degrees(np.arctan2(ky, kx)) - self.angle) / 180
        sector = np.floor(turn * self.sectors + 0.5 + 1e-9).astype(int) % self.sectors
        return np.where((ring >= 0) & (ring < self.rings), ring * self.sectors + sector, -1)

    def pool(self, values: np.ndarray) -> np.ndarray:
        """Sums values on the bins of `band_of` into rings × sectors. Bins with kx > 0 stand for their mirrors too."""
        weighted = values * np.where(np.arange(self.tile // 2) == 0, 1, 2)[:, None] * np.ones(self.tile)
        inside = self.band_of >= 0
        return np.bincount(self.band_of[inside], weighted[inside], self.rings * self.sectors).reshape(self.rings, -1)

    @cached_property
    def bins(self) -> np.ndarray:
        """How many Fourier bins each band has, rings × sectors."""
        return self.pool(np.ones(1))

    @cached_property
    def frequencies(self) -> np.ndarray:
        """Each ring's mean frequency, in cycles a pixel."""
        radius = np.hypot(np.arange(self.tile // 2)[:, None] / self.tile, np.fft.fftfreq(self.tile))
        means = (self.pool(radius).sum(axis=1) / self.bins.sum(axis=1)).astype(np.float32)
        means.flags.writeable = False  # every map shares it
        return means
