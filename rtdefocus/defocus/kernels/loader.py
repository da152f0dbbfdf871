"""Reading a row of each lane's tile as linear light. Only this part of the kernel depends on the pixel format."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdefocus import simd
from rtdefocus.core import srgb
from rtdefocus.core.frames import BAYER_FORMATS
from rtdefocus.defocus.kernels import LANES
from rtdefocus.simd import Array, Value, fused

LUMA = -1  # as a plane, beside red 0, green 1 and blue 2
LUMA_WEIGHTS = (0.299, 0.587, 0.114)  # BT.601, so that an RGB frame and its YUV form read alike
_CHROMA_WEIGHTS = ((0, 1.402), (-0.344136, -0.714136), (1.772, 0))  # of U and V in red, green and blue
_ROWS_AHEAD = 2

# A cubic through black follows sRGB to within two codes. Errors are weighed in codes.
_CODES = np.arange(256.0)
_LIGHT = srgb.decode(_CODES / 255)
_WEIGHTS = 1 / np.gradient(_LIGHT)
SRGB_CUBIC = np.linalg.lstsq((_CODES ** np.c_[[3, 2, 1]] * _WEIGHTS).T, _LIGHT * _WEIGHTS, rcond=None)[0]


class Layout(NamedTuple):
    """What the loader must know of a picture when it is compiled."""

    format: str
    linear: bool
    full_range: bool


class Source:
    """One array of a picture, and where each lane's tile starts in it."""

    def __init__(self, array: Array, samples: int, corners: Sequence[tuple[Value, Value]], shrink: int) -> None:
        self.dtype, self.shrink, self.stride = array.dtype, shrink, array.strides[0]
        self.bytes = array.reshape(1, 1, dtype=np.uint8)
        self.row_bytes = samples * array.dtype.itemsize
        self.starts = simd.local([LANES], np.int64)
        for lane, (y, x) in enumerate(corners):
            self.starts[lane] = y // shrink * self.stride + x // shrink * array.strides[1]

    def row(self, y: Value) -> Array:
        """Row `y` of every tile as words × lanes: a 32-bit word holds neighbouring samples of one tile."""
        words = simd.local([self.row_bytes // 4, LANES], np.uint32)
        count = min(LANES, self.row_bytes // 4 & -(self.row_bytes // 4))
        row = self.bytes.at(y // self.shrink * self.stride)
        for first in simd.loop(0, self.row_bytes // 4, count):
            parts = []
            for lane in range(LANES):
                start = self.starts[lane] + 4 * first
                parts.append(row.load(start, count, np.uint32))
                row.prefetch(start + _ROWS_AHEAD * self.stride)
            while len(parts) > count:  # rows shorter than a vector are laid end to end
                order = range(2 * parts[0].lanes)
                parts = [simd.shuffle(a, b, order) for a, b in zip(parts, parts[len(parts) // 2 :])]
            for offset, word in enumerate(simd.transpose(parts)):
                words[first + offset, 0] = word
        return words

    def sample(self, words: Array, place: int) -> Value:
        word, part = divmod(place, 4 // self.dtype.itemsize)
        if self.dtype.kind == "f":
            return words.load((word, 0), LANES, np.float32)
        bits = 8 * self.dtype.itemsize
        return (words.load((word, 0), LANES) >> bits * part & 2**bits - 1).view(np.int32).astype(np.float32)


def sources(arrays: Sequence[Array], corners: Sequence[tuple[Value, Value]], tile: int, layout: Layout) -> list[Source]:
    """The picture's pixels, then any chroma planes."""
    samples = {"RGB": 3, "BGR": 3, "YUYV": 2, "UYVY": 2}.get(layout.format, 1) * tile
    chroma = tile if layout.format == "NV12" else tile // 2
    return [Source(arrays[0], samples, corners, 1), *(Source(array, chroma, corners, 2) for array in arrays[1:])]


class Row:
    """Row `y` of every lane's tile."""

    def __init__(self, sources: Sequence[Source], y: Value, tile: int, layout: Layout, planes: Sequence[int]) -> None:
        self.sources, self.tile, self.layout = sources, tile, layout
        colour = LUMA not in planes
        self.words = [source.row(y) for source in (sources if colour else sources[:1])]
        if layout.format in BAYER_FORMATS:
            self.odd = (y & 1) == 1
            if colour:
                self.words.append(sources[0].row(y ^ 1))

    def light(self, plane: int, x: int) -> Value:
        """Linear light, with white at the picture's largest sample value, or at 1 if it was sRGB."""
        code = self._code(plane, x)
        if self.layout.linear:
            return code
        return fused(fused(code, SRGB_CUBIC[0], SRGB_CUBIC[1]), code, SRGB_CUBIC[2]) * code

    def _code(self, plane: int, x: int) -> Value:
        name = self.layout.format
        if name == "GREY":
            return self._sample(0, x)
        if name in BAYER_FORMATS:
            return self._demosaicked(1 if plane == LUMA else plane, x)
        if name not in ("RGB", "BGR"):
            return self._from_yuv(plane, x)
        if plane != LUMA:
            return self._sample(0, 3 * x + name.index("RGB"[plane]))
        red, green, blue = (self._code(colour, x) for colour in range(3))
        return fused(red, LUMA_WEIGHTS[0], fused(green, LUMA_WEIGHTS[1], blue * LUMA_WEIGHTS[2]))

    def _from_yuv(self, plane: int, x: int) -> Value:
        pair = x // 2
        luma, *chroma = {
            "YUYV": [(0, 2 * x), (0, 4 * pair + 1), (0, 4 * pair + 3)],
            "UYVY": [(0, 2 * x + 1), (0, 4 * pair), (0, 4 * pair + 2)],
            "NV12": [(0, x), (1, 2 * pair), (1, 2 * pair + 1)],
            "YUV420": [(0, x), (1, pair), (2, pair)],
        }[self.layout.format]
        black, luma_gain, chroma_gain = (0, 1, 1) if self.layout.full_range else (16, 255 / 219, 255 / 224)
        weights = (0, 0) if plane == LUMA else np.multiply(_CHROMA_WEIGHTS[plane], chroma_gain)
        offset = simd.constant(-black * luma_gain - 128 * sum(weights), np.float32)
        for place, weight in zip(chroma, weights):
            if weight:
                offset = fused(self._sample(*place), weight, offset)
        return fused(self._sample(*luma), luma_gain, offset)

    def _demosaicked(self, plane: int, x: int) -> Value:
        """A missing sample is the mean of its neighbours in the row. Red and blue serve both rows of a pair."""
        sites = [divmod(site, 2) for site, colour in enumerate(self.layout.format) if colour == "RGB"[plane]]

        def along(words: Array, parity: int) -> Value:
            if x % 2 == parity:
                return self.sources[0].sample(words, x)
            left, right = abs(x - 1), x + 1 if x + 1 < self.tile else x - 1
            return (self.sources[0].sample(words, left) + self.sources[0].sample(words, right)) * 0.5

        if plane == 1:
            return simd.where(self.odd, along(self.words[0], sites[1][1]), along(self.words[0], sites[0][1]))
        ((row, parity),) = sites
        return along(self.words[0].choose(self.odd if row else ~self.odd, self.words[1]), parity)

    def _sample(self, source: int, place: int) -> Value:
        return self.sources[source].sample(self.words[source], place)
