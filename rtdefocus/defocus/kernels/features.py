"""From a vector of tiles' band powers to what the decoder and the controller read."""

from collections.abc import Sequence

import numpy as np

from rtdefocus import simd
from rtdefocus.defocus.kernels import LANES
from rtdefocus.defocus.kernels.loader import LUMA_WEIGHTS
from rtdefocus.defocus.spectrum import pairs
from rtdefocus.simd import Array, Value, Variable, loop

BRIGHTNESS, CLIPPING, TEXTURE, RINGS = range(4)  # rows of the summary; the rings run on from the last
DARKEST = 1e-4  # of white: a third of the first 8-bit code
FLOOR = 0.1  # of the shot noise: keeps logarithms tame where a frame has been smoothed
TEXTURE_RINGS = 4  # blur spares the lowest rings, so they tell a blurred tile from a blank one


def write_summary(
    summary: Array,
    at: Value,
    powers: Array,
    means: Sequence[Value],
    clipped: Sequence[Value],
    shares: Array,
    shot_noise: Value,
    planes: Sequence[int],
    sectors: int,
) -> None:
    """Luma's mean and ring powers, the share of pixels clipped, and low rings' power over the shot noise."""
    weights = np.take(LUMA_WEIGHTS, planes) / np.take(LUMA_WEIGHTS, planes).sum()
    brightness = sum((mean * weight for mean, weight in zip(means[1:], weights[1:])), means[0] * weights[0])
    summary[BRIGHTNESS, at] = brightness
    summary[CLIPPING, at] = clipped[(len(planes) - 1) // 2]
    for ring in loop(0, shares.shape[0] // sectors):
        parts = [
            powers.load((band, pair, 0), LANES) * (shares[band] * (weights[a] * weights[b] * (1 + (a != b))))
            for band in (ring * sectors + sector for sector in range(sectors))
            for pair, (a, b) in enumerate(pairs(len(planes)))
        ]
        summary[RINGS + ring, at] = sum(parts[1:], parts[0])
    low = [summary.load((RINGS + ring, at), LANES) for ring in range(TEXTURE_RINGS)]
    summary[TEXTURE, at] = sum(low[1:], low[0]) / (simd.maximum(brightness, DARKEST) * (shot_noise * TEXTURE_RINGS))


def write_features(
    features: Array,
    at: Value,
    powers: Array,
    means: Sequence[Value],
    clipped: Sequence[Value],
    threshold: Array,
    shot_noise: Value,
    planes: int,
    rings: int,
    sectors: int,
    kind: str,
) -> None:
    """Features for `planes` planes. Where only one was measured, it stands for all."""
    measured, bands = len(means), rings * sectors
    source = [plane % measured for plane in range(planes)]
    gains = [1 / simd.maximum(means[plane], DARKEST) for plane in source]

    def contrast(band: Value, a: int, b: int) -> Value:
        """The band's power in the contrast images, which are the planes over their means."""
        return powers.load((band, pairs(measured).index((source[a], source[b])), 0), LANES) * (gains[a] * gains[b])

    def detected(band: Value, plane: int) -> Value:
        return simd.maximum(contrast(band, plane, plane), threshold[band // sectors]) + gains[plane] * (
            FLOOR * shot_noise
        )

    if kind == "paper":
        for band in loop(0, bands):
            for plane in range(planes):
                features[plane * bands + band, at] = simd.log(detected(band, plane))
        _normalise(features, at, planes * bands)
        return
    middle = (planes - 1) // 2
    for plane in range(planes):
        features[plane, at] = -simd.log(gains[plane])
        features[planes + plane, at] = simd.sqrt(clipped[source[plane]])
    for band in loop(0, bands):
        own = [detected(band, plane) for plane in range(planes)]
        logs = [simd.log(power) for power in own]
        for pair, (a, b) in enumerate(pairs(planes)):
            if a == b:
                feature = logs[a] if a == middle else logs[a] - logs[middle]
            else:  # Fisher's transform spreads out the coherences near one, where most of them are
                seen = simd.minimum(contrast(band, a, a), contrast(band, b, b)) >= threshold[band // sectors]
                both, shared = simd.sqrt(own[a] * own[b]) * 1.0001, simd.where(seen, contrast(band, a, b), 0)
                feature = simd.log((both + shared) / (both - shared))
            features[2 * planes + pair * bands + band, at] = feature


def _normalise(features: Array, at: Value, count: int) -> None:
    """To zero mean and unit length."""
    total, energy = (Variable(simd.constant(start, np.float32, LANES)) for start in (0, 1e-12))
    for item in loop(0, count):
        total.value += features.load((item, at), LANES)
    for item in loop(0, count):
        features[item, at] = centred = features.load((item, at), LANES) - total.value * (1 / count)
        energy.value += centred * centred
    scale = 1 / simd.sqrt(energy.value)
    for item in loop(0, count):
        features[item, at] = features.load((item, at), LANES) * scale
