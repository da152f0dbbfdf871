"""How far each pixel's label can be trusted."""

from functools import reduce

import numpy as np

from rtdefocus.depth.kernels import LANES, ONE_LABEL, WORDS
from rtdefocus.depth.kernels.planes import clamp, colour_at, colour_distance
from rtdefocus.simd import Array, Value, exp, kernel, loop, maximum, minimum, where

WINDOW = range(-2, 3)
AREA = len(WINDOW) ** 2
WIDER = (-8, -4, 4, 8)
POOLS = (Value.__add__,) * 4 + (maximum, minimum, minimum)  # how each row of `rate`'s scratch gathers its window
FAINTEST = 0.25  # a mean difference between neighbours, in R + G + B, at which confidence is halved
NOISE_GAIN = 1.0  # and how much that rises with the cost of a poor match


def _log(value: Value) -> Value:
    """Within 0.03, from a float's bits."""
    return value.view(np.int32).astype(np.float32) * (np.log(2) / 2**23) - 126.96 * np.log(2)


def _log_labels(sixteenths: Value) -> Value:
    return _log(minimum(sixteenths / ONE_LABEL, 8) + 0.5)


@kernel
def rate(
    found: tuple[Array, Array, Array, Array],
    guide: Array,
    rows: Array,
    count: Value,
    doubt: tuple[Value, Value],
    target: Array,
    start: Value,
    stop: Value,
) -> None:
    """Confidence from planes of labels after the median and before it, the winners' costs and their leads.

    The log odds of an error are a weighted sum of logarithms. `doubt` suits the method's costs: a term of that sum,
    and the cost above which faint texture may be mere noise.
    `count` is the number of labels, and `rows` is scratch: a row of an int16 plane for each of `POOLS`.
    """
    labels, leads, (height, width) = found[0], found[3], target.shape
    for y in loop(start, stop):
        near, wider = ([clamp(y + dy, 0, height - 1) for dy in steps] for steps in (WINDOW, WIDER))
        for x in loop(LANES - WORDS, width + LANES + WIDER[-1], WORDS):
            parts = []
            for row in near:
                label, before, cost, lead = (plane.load((row, x), WORDS).astype(np.int16) for plane in found)
                slope = colour_distance(*(colour_at(guide, row + step, x - LANES + step, WORDS) for step in (0, -1)))
                parts.append(
                    [cost, lead, minimum(abs(label - before), 4 * ONE_LABEL), slope.astype(np.int16), label, label]
                )
            pooled = [reduce(pool, values) for pool, values in zip(POOLS, zip(*parts))]
            pooled.append(reduce(minimum, (labels.load((row, x), WORDS) for row in wider), pooled[-1]))
            for index, values in enumerate(pooled):
                rows[index, x] = values
        for place in loop(0, width, WORDS):
            x = minimum(place, width - WORDS) + LANES
            cost, lead, moved, texture, nearest, farthest, behind = (
                reduce(pool, (rows.load((index, x + dx), WORDS) for dx in steps)).astype(np.float32)
                for index, (pool, steps) in enumerate(zip(POOLS, [WINDOW] * 6 + [(0, *WIDER)]))
            )
            label, own_lead = (plane.load((y, x), WORDS).astype(np.float32) for plane in (labels, leads))
            risk = doubt[0] + _log((cost + 4 * AREA) / (lead + 4 * AREA)) - 0.6 * _log(own_lead + 4)
            risk += 0.5 * _log_labels(nearest - farthest)  # at an edge,
            risk += 0.5 * _log_labels(label - behind)  # and most on its near side, which tends to spread
            risk += 0.7 * _log_labels(moved * (4 / AREA))  # where the median had work to do
            grain = texture / (FAINTEST * AREA + NOISE_GAIN * maximum(cost - doubt[1] * AREA, 0))
            odds = exp(risk) + 2 / (1 + grain * grain * grain * grain)  # a blank area is only a guess, if a fair one
            spare = (label < ONE_LABEL / 2) | (label > (count.astype(np.float32) - 1.5) * ONE_LABEL)
            target[y, x - LANES] = where(spare, 0, 1 / (1 + odds))
