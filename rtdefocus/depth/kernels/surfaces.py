"""Surfaces carried on into gaps: a pixel gets the plane that best fits the measured pixels of its own surface.

The sums for least squares are H × W × MOMENTS. They are float64, because they are taken about the picture's corner.
"""

import numpy as np

from rtdefocus.simd import Array, Value, Variable, kernel, loop, when

MOMENTS = 9
FLATNESS = 5.0, 1.0  # square pixels, across and down: support that is narrower than this gives little slope
FAINTEST = 1e-4  # the least weight that makes a plane


@kernel
def gather(disparity: Array, weights: Array, moments: Array, start: Value, stop: Value) -> None:
    for row in loop(start, stop):
        for column in loop(0, disparity.shape[1]):
            at = row, column
            y, x, d, weight = (each.astype(np.float64) for each in (*at, disparity[at], weights[at]))
            for index, term in enumerate((1, x, y, d, x * x, x * y, y * y, x * d, y * d)):
                moments[row, column, index] = weight * term


@kernel
def spread(moments: Array, links: Array, start: Value, stop: Value) -> None:
    """A recursive filter along rows, there and back. `links[y, x]` is the share that passes between x and x + 1."""
    last = moments.shape[1] - 1
    for y in loop(start, stop):
        carried = Variable(moments.load((y, 0, 0), MOMENTS))
        for places, link in ((loop(1, last + 1), -1), (loop(last - 1, -1, -1), 0)):
            for x in places:
                own = moments.load((y, x, 0), MOMENTS)
                moments[y, x, 0] = carried.value = own + links[y, x + link].astype(np.float64) * (carried.value - own)


@kernel
def fit(moments: Array, wanted: Array, disparity: Array, start: Value, stop: Value) -> None:
    """Replaces the disparity wherever `wanted` is not zero."""
    for row in loop(start, stop):
        for column in loop(0, disparity.shape[1]):
            weight = moments[row, column, 0]
            with when((wanted[row, column] != 0) & (weight > FAINTEST)):
                x, y, d, xx, xy, yy, xd, yd = (moments[row, column, index] / weight for index in range(1, MOMENTS))
                xx, yy = xx - x * x + FLATNESS[0], yy - y * y + FLATNESS[1]
                xy, xd, yd = xy - x * y, xd - x * d, yd - y * d
                right, down = column.astype(np.float64) - x, row.astype(np.float64) - y
                rise = ((xd * yy - yd * xy) * right + (yd * xx - xd * xy) * down) / (xx * yy - xy * xy)
                disparity[row, column] = (d + rise).astype(np.float32)
