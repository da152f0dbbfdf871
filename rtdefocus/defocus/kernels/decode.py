"""From features to a posterior, and from that to an answer or a reason."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdefocus import simd
from rtdefocus.core.maps import Reason
from rtdefocus.defocus.kernels import LANES
from rtdefocus.defocus.kernels.features import BRIGHTNESS, CLIPPING, TEXTURE
from rtdefocus.simd import Array, Value, Variable, fused, loop, where

BLOCK = 8  # outputs summed at once: enough to hide an addition's latency, few enough for 16 registers
ANSWERS = ("defocus", "magnitude", "sigma", "p_positive")

MAX_WRONG_SIGN = 0.03
MAX_FOREIGN = 0.2  # a wrong answer costs more than none
MIN_TEXTURE = 5  # times the shot noise
MOSTLY_CLIPPED, PARTLY_CLIPPED = 0.8, 0.1  # the first always refuses; the second explains a refusal
NIGHT = 0.1  # of white. What clips in a darker tile is a lamp, and clipping gives its blur an edge that looks sharp.


class Network(NamedTuple):
    """What the kernel must know of a `Decoder` when it is compiled."""

    widths: tuple[int, ...]  # the features, then each layer's outputs
    activation: str
    signed: bool


def blocked(layer: np.ndarray) -> np.ndarray:
    """A layer as the kernel reads it: blocks × (inputs, then the bias) × outputs of the block."""
    padded = np.pad(layer, ((0, 0), (0, -layer.shape[1] % BLOCK)))
    return np.ascontiguousarray(padded.reshape(len(layer), -1, BLOCK).swapaxes(0, 1), np.float32)


@simd.kernel
def decode(
    features: Array,
    summary: Array,
    tables: Sequence[Array],
    answers: Array,
    reasons: Array,
    posteriors: Array,
    start: Value,
    stop: Value,
    *,
    network: Network,
) -> None:
    """Fills `answers` (ANSWERS × tiles), `reasons`, and as many levels × tiles as `posteriors` has.

    `tables` is the features' centres and scales, the levels, the decoder's five limits, and its `blocked` layers.
    """
    centre, scale, levels, limits, *layers = tables
    count = network.widths[-1] - 1
    for vector in loop(start, stop):
        at = vector * LANES
        values, novelty = _vectors(network.widths[0]), _running(0)
        for item in loop(0, network.widths[0]):
            values[item, 0] = standard = (features.load((item, at), LANES) - centre[item]) * scale[item]
            novelty.value += standard * standard
        for layer, width in zip(layers[:-1], network.widths[1:]):
            values = _apply(layer, values, width, rectify=network.activation == "relu")
            values = _with_products(values) if network.activation == "quadratic" else values
        posterior = _apply(layers[-1], values, count + 1, rectify=False)
        mode, foreign = _softmax(posterior, levels, count, network.signed)
        for level in loop(0, posteriors.shape[0]):
            posteriors[level, at] = posterior.load((level, 0), LANES)
        unfamiliar = (foreign > MAX_FOREIGN) | (novelty.value > limits[4] * network.widths[0])
        *results, reason = _answer(
            _moments(posterior, levels, count, mode, limits),
            unfamiliar,
            [summary.load((row, at), LANES) for row in (BRIGHTNESS, CLIPPING, TEXTURE)],
            limits,
            network.signed,
        )
        for row, result in enumerate(results):
            answers[row, at] = result
        reasons[at] = reason.astype(np.uint8)


def _vectors(count: int) -> Array:
    """Room for `count` vectors, and for a last block's overhang."""
    return simd.local([count + BLOCK, LANES], np.float32).reshape(count, LANES)


def _running(start: float) -> Variable:
    return Variable(simd.constant(start, np.float32, LANES))


def _apply(layer: Array, inputs: Array, width: int, rectify: bool) -> Array:
    count, outputs = inputs.shape[0], _vectors(width)
    weights = layer.reshape(1, count + 1, BLOCK)
    for block in loop(0, -(-width // BLOCK)):
        sums = [Variable(weights[block, count, n].broadcast(LANES)) for n in range(BLOCK)]
        for item in loop(0, count):
            value = inputs.load((item, 0), LANES)
            for n, running in enumerate(sums):
                running.value = fused(value, weights[block, item, n], running.value)
        for n, running in enumerate(sums):
            outputs[block * BLOCK + n, 0] = simd.maximum(running.value, 0) if rectify else running.value
    return outputs


def _with_products(responses: Array) -> Array:
    """The responses, then their products in the order of `np.triu_indices`."""
    singles = [responses.load((n, 0), LANES) for n in range(responses.shape[0])]
    terms = singles + [a * b for n, a in enumerate(singles) for b in singles[n:]]
    expanded = _vectors(len(terms))
    for n, term in enumerate(terms):
        expanded[n, 0] = term
    return expanded


def _softmax(logits: Array, levels: Array, count: int, signed: bool) -> tuple[Value, Value]:
    """Makes the levels' logits a posterior, in place. Returns its mode, and the chance that the frame is foreign.

    An end level holds all that is out of range, so it tops any broad posterior. It is never the mode.
    """
    peak, mode, total = _running(-np.inf), _running(0), _running(0)
    for level in loop(int(signed), count - 1):
        logit = logits.load((level, 0), LANES)
        mode.value = where(logit > peak.value, levels[level], mode.value)
        peak.value = simd.maximum(logit, peak.value)
    for end in 0, count - 1:
        peak.value = simd.maximum(logits.load((end, 0), LANES), peak.value)
    for level in loop(0, count):
        logits[level, 0] = weight = simd.exp(logits.load((level, 0), LANES) - peak.value)
        total.value += weight
    share = 1 / total.value
    for level in loop(0, count):
        logits[level, 0] = logits.load((level, 0), LANES) * share
    odds = simd.exp(simd.minimum(logits.load((count, 0), LANES) - peak.value, 30)) * share
    return mode.value, odds / (1 + odds)


class _Moments(NamedTuple):
    estimate: Value  # the mean near the mode
    spread: Value  # about the estimate, leaving out the wrong sign
    size: Value  # the mean magnitude near the mode's
    size_spread: Value
    positive: Value  # the chances of a positive sign, the opposite sign to the mode's, and an end level
    opposite: Value
    beyond: Value


def _moments(posterior: Array, levels: Array, count: int, mode: Value, limits: Array) -> _Moments:
    sharp, radius = limits[0], limits[1]
    near, near_sum, alike, alike_sum, positive, opposite = (_running(0) for _ in range(6))
    for index in loop(0, count):
        level, chance = levels[index], posterior.load((index, 0), LANES)
        close = where(abs(level - mode) <= radius, chance, 0)
        near.value += close
        near_sum.value += close * level
        close = where(abs(abs(level) - abs(mode)) <= radius, chance, 0)
        alike.value += close
        alike_sum.value += close * abs(level)
        positive.value += chance * ((level > 0).astype(np.float32) + (level >= 0).astype(np.float32))
    estimate, size = near_sum.value / near.value, alike_sum.value / alike.value
    variance, size_variance = _running(0), _running(0)
    for index in loop(0, count):
        level, chance = levels[index], posterior.load((index, 0), LANES)
        error, size_error = level - estimate, abs(level) - size
        wrong = where((level * mode <= 0) & (abs(error) > 2 * sharp), chance, 0)
        opposite.value += wrong
        variance.value += (chance - wrong) * error * error
        size_variance.value += chance * size_error * size_error
    beyond = posterior.load((count - 1, 0), LANES) + where(levels[0] < 0, posterior.load((0, 0), LANES), 0)
    spread, size_spread = simd.sqrt(variance.value), simd.sqrt(size_variance.value)
    return _Moments(estimate, spread, size, size_spread, positive.value / 2, opposite.value, beyond)


def _answer(moments: _Moments, unfamiliar: Value, summary: Sequence[Value], limits: Array, signed: bool) -> list[Value]:
    """ANSWERS, then the reason."""
    brightness, clipping, texture = summary
    sharp, _, max_sigma, sigma_gain = (limits[n] for n in range(4))
    if signed:
        has_sign = moments.opposite < MAX_WRONG_SIGN
        defocus, p_positive = moments.estimate, simd.minimum(moments.positive, 1)
        magnitude = where(has_sign, abs(defocus), moments.size)
        sigma = where(has_sign, moments.spread, moments.size_spread) * sigma_gain
    else:
        magnitude, sigma = moments.size, moments.size_spread * sigma_gain
        has_sign = (magnitude <= sharp) & (sigma <= 2 * sharp)
        defocus, p_positive = (simd.constant(value, np.float32, LANES) for value in (0, 0.5))
    vague = ~(sigma < max_sigma)
    blank = ~(texture > MIN_TEXTURE)  # written so, NaN pixels are blank too
    reason = simd.constant(Reason.ANSWERED, np.int32, LANES)
    for fault, name in [  # the last that holds is given
        (~has_sign, Reason.SIGN_UNKNOWN),
        (vague, Reason.NO_TEXTURE),
        (moments.beyond > 0.5, Reason.OUT_OF_RANGE),
        (unfamiliar, Reason.UNFAMILIAR),
        (blank, Reason.NO_TEXTURE),
        ((clipping > MOSTLY_CLIPPED) | (vague | blank | unfamiliar) & (clipping > PARTLY_CLIPPED), Reason.CLIPPED),
        ((clipping > 0) & (brightness < NIGHT), Reason.CLIPPED),
    ]:
        reason = where(fault, name, reason)
    answered = reason == Reason.ANSWERED
    sized = answered | (reason == Reason.SIGN_UNKNOWN)
    return [
        where(answered, defocus, np.nan),
        where(sized, magnitude, np.nan),
        where(sized, sigma, np.nan),
        where(sized | (reason == Reason.OUT_OF_RANGE), p_positive, 0.5),
        reason,
    ]
