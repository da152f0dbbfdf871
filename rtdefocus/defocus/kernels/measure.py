"""From pixels to band powers and features."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdefocus import simd
from rtdefocus.defocus.kernels import LANES, loader
from rtdefocus.defocus.kernels.features import write_features, write_summary
from rtdefocus.defocus.kernels.fourier import real_transform
from rtdefocus.defocus.spectrum import pairs, window
from rtdefocus.simd import Array, Value, Variable, fused, loop

CLIPPED = 0.96  # of white
CLIP_STRIDE = 8  # clipping is counted in one column of this many


class Shape(NamedTuple):
    """What the kernel must know of a `Spectrum` when it is compiled."""

    tile: int
    taper: float
    planes: tuple[int, ...]  # the planes that are transformed: a grey picture has one, whatever the profile wants
    wanted: int  # how many planes the features have
    rings: int
    sectors: int
    features: str


def scratch_shape(tile: int, planes: int) -> tuple[int, ...]:
    """Transformed rows: kx × plane × (real, imaginary) × y × lanes. A spare y keeps columns off one cache set."""
    return tile // 2, planes, 2, tile + 1, LANES


@simd.kernel
def measure(
    picture: Sequence[Array],
    tables: Sequence[Array],
    scratch: Array,
    features: Array,
    summary: Array,
    white: Value,
    shot_noise: Value,
    start: Value,
    stop: Value,
    *,
    shape: Shape,
    layout: loader.Layout,
) -> None:
    """Fills `features` and `summary` (each items × tiles) for vectors `start` to `stop` of tiles.

    `picture` is the pixels and any chroma planes. `tables` is the band of each bin [kx, ky], the last ky inside the
    rings for each kx, each band's scale, each band's share of its ring, and each ring's threshold.
    """
    band_of, reach, scales, shares, threshold = tables
    tile, count = shape.tile, len(shape.planes)
    across = picture[0].shape[1] // tile
    last = picture[0].shape[0] // tile * across - 1
    rows = scratch.reshape(*scratch_shape(tile, count))
    for vector in loop(start, stop):
        tiles = [simd.minimum(vector * LANES + lane, last) for lane in range(LANES)]
        sources = loader.sources(picture, [(n // across * tile, n % across * tile) for n in tiles], tile, layout)
        means, clipped = _transform_rows(sources, rows, white, shape, layout)
        powers = _transform_columns(rows, means, band_of, reach, shape)
        for band in loop(0, shape.rings * shape.sectors):
            for pair in range(len(pairs(count))):
                powers[band, pair, 0] = powers.load((band, pair, 0), LANES) * (scales[band] / (white * white))
        means = [mean / white for mean in means]
        write_summary(summary, vector * LANES, powers, means, clipped, shares, shot_noise, shape.planes, shape.sectors)
        write_features(features, vector * LANES, powers, means, clipped, threshold, shot_noise, *shape[3:])


def _transform_rows(
    sources: Sequence[loader.Source], rows: Array, white: Value, shape: Shape, layout: loader.Layout
) -> tuple[list[Value], list[Value]]:
    """Windows and transforms every row. Returns each plane's mean under the window, and its share of clipped pixels."""
    tile, taper = shape.tile, window(shape.tile, shape.taper)
    clipped = [Variable(_zeros()) for _ in shape.planes]
    for y in loop(1, tile):  # the window is zero on the first row and column
        row = loader.Row(sources, y, tile, layout, shape.planes)
        for index, plane in enumerate(shape.planes):

            def sample(x: int, row: loader.Row = row, plane: int = plane, count: Variable = clipped[index]) -> Value:
                light = row.light(plane, x)
                if x % CLIP_STRIDE == CLIP_STRIDE // 2:
                    count.value = simd.where(light > CLIPPED * white, count.value + 1, count.value)
                return light * taper[x] if x else _zeros()

            for kx, *parts in real_transform(sample, range(tile)):
                for part, value in enumerate(parts):
                    if kx < tile // 2:
                        rows[kx, index, part, y, 0] = _zeros() if value is None else value
    weights = taper / taper.sum() ** 2
    means = [
        sum((rows.load((0, index, 0, y, 0), LANES) * weights[y] for y in range(1, tile)), _zeros())
        for index in range(len(shape.planes))
    ]
    return means, [count.value * (CLIP_STRIDE / (tile * (tile - 1))) for count in clipped]


def _transform_columns(rows: Array, means: Sequence[Value], band_of: Array, reach: Array, shape: Shape) -> Array:
    """Transforms the real and the imaginary column of each kx, and sums products into bands × pairs × lanes."""
    tile, count, taper = shape.tile, len(shape.planes), window(shape.tile, shape.taper)
    powers = simd.local([shape.rings * shape.sectors + 1, len(pairs(count)), LANES], np.float32)
    for line in loop(0, powers.shape[0] * powers.shape[1]):
        powers.reshape(1, LANES)[line, 0] = _zeros()
    leak = simd.local([tile // 2], np.float32)  # what a mean of one leaves in each real column
    leak[0] = simd.constant(np.fft.rfft(taper).real[: tile // 2], np.float32)
    offsets = simd.local([count, 2, LANES], np.float32)
    column = simd.local([tile // 2, 2 * count, 2, LANES], np.float32)
    for kx in loop(0, tile // 2):
        for index, mean in enumerate(means):
            offsets[index, 0, 0], offsets[index, 1, 0] = mean * leak[kx], _zeros()
        for part in loop(0, 2 * count):
            source = rows.at(kx).reshape(2 * count, tile + 1, LANES).at(part)
            offset = offsets.reshape(2 * count, LANES).load((part, 0), LANES)

            def sample(y: int, source: Array = source, offset: Value = offset) -> Value:
                return (source.load((y, 0), LANES) - offset) * taper[y] if y else _zeros()

            for k, real, imaginary in real_transform(sample, range(tile)):
                if k < tile // 2:
                    column[k, part, 0, 0] = real
                    column[k, part, 1, 0] = _zeros() if imaginary is None else imaginary
        for ky in loop(0, reach[kx] + 1):
            # A bin stands for its mirrors across both axes, unless it lies on one.
            mirrors = (1 + (kx > 0).astype(np.float32)) * (1 + (ky > 0).astype(np.float32))
            terms = [
                [column.at(ky, 2 * index).reshape(4, LANES).load((n, 0), LANES) for n in range(4)]
                for index in range(count)
            ]
            if shape.sectors == 1:  # within a ring the cross terms of ky and -ky cancel
                _accumulate(powers.at(band_of[kx, ky]), terms, mirrors)
            else:
                _accumulate(powers.at(band_of[kx, ky]), [[a - d, b + c] for a, b, c, d in terms], mirrors / 2)
                _accumulate(
                    powers.at(band_of[kx, -ky & tile - 1]), [[a + d, c - b] for a, b, c, d in terms], mirrors / 2
                )
    return powers


def _accumulate(band: Array, terms: Sequence[Sequence[Value]], weight: Value) -> None:
    for pair, (first, second) in enumerate(pairs(len(terms))):
        products = [a * b for a, b in zip(terms[first], terms[second])]
        band[pair, 0] = fused(sum(products[1:], products[0]), weight, band.load((pair, 0), LANES))


def _zeros() -> Value:
    return simd.constant(-0.0, np.float32, LANES)  # LLVM may drop the addition of minus zero, but not of zero
