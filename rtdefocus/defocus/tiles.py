"""Running the `measure` kernel on pictures."""

import threading

import numpy as np

from rtdefocus import simd
from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.defocus.kernels import LANES
from rtdefocus.defocus.kernels.features import RINGS
from rtdefocus.defocus.kernels.loader import LUMA, Layout
from rtdefocus.defocus.kernels.measure import Shape, measure, scratch_shape
from rtdefocus.defocus.spectrum import TILES, Spectrum, window


class _Scratch(threading.local):
    """Each thread's room for the largest tile. Pages that a smaller one never touches cost nothing."""

    def __init__(self) -> None:
        self.rows = simd.aligned(scratch_shape(max(TILES), 3), np.float32)


_scratch = _Scratch()


class TileMeter:
    """Measures every whole tile of a picture."""

    def __init__(self, spectrum: Spectrum) -> None:
        self.spectrum = spectrum
        band_of, bins = spectrum.band_of, spectrum.bins
        inside = band_of[:, : spectrum.tile // 2] >= 0
        energy = np.sum(window(spectrum.tile, spectrum.taper) ** 2) ** 2
        self._tables = (
            np.where(band_of < 0, bins.size, band_of).astype(np.int32),  # the kernel has a spare band for the rest
            (inside * np.arange(spectrum.tile // 2)).max(axis=1).astype(np.int32),
            (1 / (energy * np.maximum(bins, 1))).astype(np.float32).ravel(),
            (bins / bins.sum(axis=1, keepdims=True)).astype(np.float32).ravel(),
            np.array(spectrum.threshold or [0] * spectrum.rings, np.float32),
        )
        rest = spectrum.planes, spectrum.rings, spectrum.sectors, spectrum.features
        self._grey = Shape(spectrum.tile, spectrum.taper, (LUMA,), *rest)
        self._colour = self._grey._replace(planes=spectrum.colours or (LUMA,))
        self._items = spectrum.feature_count, RINGS + spectrum.rings

    def grid(self, picture: Picture) -> tuple[int, int]:
        """Rows and columns of tiles."""
        if picture.format == "MJPEG":
            raise InputError("an MJPEG picture must be decoded before its defocus is estimated")
        (height, width), tile = picture.pixels.shape[:2], self.spectrum.tile
        if min(height, width) < tile:
            raise InputError(f"a {width}×{height} frame is smaller than one {tile}×{tile} tile: use a larger size")
        return height // tile, width // tile

    def allocate(self, tiles: int) -> tuple[np.ndarray, np.ndarray]:
        """Room for the features and the summary."""
        padded = tiles + -tiles % LANES
        return np.empty((self._items[0], padded), np.float32), np.empty((self._items[1], padded), np.float32)

    def measure(self, picture: Picture, features: np.ndarray, summary: np.ndarray, start: int, stop: int) -> None:
        """Fills in vectors `start` to `stop` of a `packed` picture's tiles."""
        linear = self.spectrum.linear or picture.is_linear
        measure(
            (picture.pixels, *picture.chroma),
            self._tables,
            _scratch.rows,
            features,
            summary,
            float(picture.white) if linear else 1.0,
            self.spectrum.shot_noise,
            start,
            stop,
            shape=self._grey if picture.format == "GREY" else self._colour,
            layout=Layout(picture.format, linear, picture.is_yuv and picture.full_range),
        )

    def features(self, image: Picture | np.ndarray) -> np.ndarray:
        """Tiles × features, with the tiles row by row."""
        picture = packed(Picture.of(image))
        rows, columns = self.grid(picture)
        features, summary = self.allocate(rows * columns)
        self.measure(picture, features, summary, 0, features.shape[1] // LANES)
        return features[:, : rows * columns].T


def packed(picture: Picture) -> Picture:
    """The picture, copied only if the samples within a row are not side by side."""
    arrays = picture.pixels, *picture.chroma
    if all(array.flags.c_contiguous or array[0].flags.c_contiguous for array in arrays):
        return picture
    pixels, *chroma = map(np.ascontiguousarray, arrays)
    return Picture(pixels, picture.format, tuple(chroma), picture.bits, picture.full_range)
