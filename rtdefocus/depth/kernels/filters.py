"""Filters on planes of fractional labels."""

import numpy as np

from rtdefocus.depth.kernels import FLOATS, LANES, ONE_LABEL
from rtdefocus.depth.kernels.planes import clamp, colour_at, colour_distance, repeat_edges, zeros
from rtdefocus.simd import (
    Array,
    Value,
    Variable,
    highest,
    kernel,
    local,
    loop,
    maximum,
    minimum,
    subtract_saturating,
    where,
)


@kernel
def weighted_median(
    labels: Array, guide: Array, taps: Array, limit: Value, target: Array, width: Value, start: Value, stop: Value
) -> None:
    """Moves edges in depth onto edges in colour: a tap's weight falls to nothing at a colour distance of `limit`.

    `taps` is up to 64 × (dy, dx). The median is found by halving the range that the taps span.
    """
    height, count = guide.shape[0], taps.shape[0]
    values, weights = local((64, LANES), np.int16), local((64, LANES), np.int16)
    gain = (255.0 / limit.astype(np.float32) * 32).astype(np.int32).astype(np.uint16)
    for y in loop(start, stop):
        for x in loop(0, width, LANES):
            colour, centre = colour_at(guide, y, x), labels.load((y, x + LANES), LANES)
            low, high, whole = Variable(centre), Variable(centre), Variable(zeros(np.int16))
            for tap in loop(0, count):
                value = labels.load((clamp(y + taps[tap, 0], 0, height - 1), x + LANES + taps[tap, 1]), LANES)
                distance = colour_distance(colour, colour_at(guide, y + taps[tap, 0], x + taps[tap, 1]))
                nearness = subtract_saturating(limit.astype(np.uint8).broadcast(LANES), distance).astype(np.uint16)
                nearness = (nearness * gain) >> 5
                weight = ((nearness * nearness) >> 7).view(np.int16)
                values[tap, 0], weights[tap, 0] = value, weight
                low.value, high.value = minimum(low.value, value), maximum(high.value, value)
                whole.value += weight
            span = highest(high.value - low.value).astype(np.float32)
            halvings = (span.view(np.int32) >> 23) - 126  # the number of bits in the span
            for _ in loop(0, halvings):
                middle, below = low.value + ((high.value - low.value) >> 1), Variable(zeros(np.int16))
                for tap in loop(0, count):
                    heavier = below.value + weights.load((tap, 0), LANES)
                    below.value = where(values.load((tap, 0), LANES) <= middle, heavier, below.value)
                enough = below.value >= whole.value - below.value
                low.value, high.value = where(enough, low.value, middle + 1), where(enough, middle, high.value)
            target[y, x + LANES] = high.value
        repeat_edges(target.at(y), width)


def _along_line(values: list[Value], tolerance: Value) -> Value:
    """The mean of five values, less each opposite two that are not on a gentle line through the middle one."""
    centre, change, count = values[2], zeros(np.float32, FLOATS), 1 + zeros(np.float32, FLOATS)
    for ahead, behind in ((values[3], values[1]), (values[4], values[0])):
        bend = ahead + behind - 2 * centre
        in_line = (abs(bend) < tolerance) & (abs(ahead - behind) < 4 * tolerance)
        change, count = where(in_line, change + bend, change), where(in_line, count + 2, count)
    return centre + change / count


@kernel
def smooth(
    labels: Array, row: Array, tolerance: Value, scale: tuple[Value, ...], target: Array, start: Value, stop: Value
) -> None:
    """Disparity from labels, smoothed so that slopes and edges survive.

    `scale` is the first label's disparity, the spacing, and the lowest and highest result. `row` is a float32 plane's.
    """
    height, width = target.shape
    first, spacing, low, high = scale
    for y in loop(start, stop):
        rows = [labels.at(clamp(y + dy, 0, height - 1)) for dy in range(-2, 3)]
        for x in loop(LANES - FLOATS, width + LANES + 2, FLOATS):
            column = [each.load(x, FLOATS).astype(np.float32) for each in rows]
            row[x] = _along_line(column, tolerance * ONE_LABEL)
        for place in loop(0, width, FLOATS):
            x = minimum(place, width - FLOATS)
            label = _along_line([row.load(x + LANES + dx, FLOATS) for dx in range(-2, 3)], tolerance * ONE_LABEL)
            target[y, x] = clamp(first + label * (spacing / ONE_LABEL), low, high)
