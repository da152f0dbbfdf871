"""Synthetic aperture: the mean of shifted views."""

import numpy as np

from rtdefocus.depth.kernels import WORDS
from rtdefocus.simd import Array, Value, constant, kernel, loop, maximum, minimum, when

STEPS = 16  # positions between two pixels
SUM_BITS = 21  # a running sum holds eighths of a grey level, and above them the number of views that it is of


@kernel
def shift_and_add(
    first: Array, places: Array, shifts: Array, sums: Array, stack: Array, start: Value, stop: Value
) -> None:
    """Rows of a stack of pictures, slices × H × W × channels, as uint8 or float32.

    The views are contiguous and like `first`, and lie `places` bytes from it. `shifts[slice, view]` is (dy, dx) in
    `STEPS` of a pixel. A view counts where it covers the picture. `sums` is a uint32 row, with `WORDS` to spare.
    """
    height, width, channels = first.shape
    length = width * channels
    for y in loop(start, stop):
        for plane in loop(0, stack.shape[0]):
            for x in loop(0, length, WORDS):
                sums[x] = constant(0, np.uint32, WORDS)
            for view in loop(0, places.shape[0]):
                dy, dx = shifts[plane, view, 0], shifts[plane, view, 1]
                above, below = y + (dy >> 4), y + ((dy + STEPS - 1) >> 4)
                left, right = (dx >> 4) * channels, ((dx + STEPS - 1) >> 4) * channels
                down, across = dy & (STEPS - 1), dx & (STEPS - 1)
                corners = [
                    (first.reshape(1).at(places[view] + row * length + column).reshape(1), (tall * wide).astype("u2"))
                    for row, tall in ((above, STEPS - down), (below, down))
                    for column, wide in ((left, STEPS - across), (right, across))
                ]
                with when((above >= 0) & (below < height)):
                    _add_row(corners, sums, maximum(-left, 0), minimum(length - right, length))
            _write_means(sums, stack.at(plane, y).reshape(1), length)


def _add_row(corners: list[tuple[Array, Value]], sums: Array, start: Value, stop: Value) -> None:
    def sample(x: Value, lanes: int) -> Value:
        blend = sum((row.load(x, lanes).astype(np.uint16) * weight for row, weight in corners), constant(16, "u2"))
        return (blend >> 5).astype(np.uint32) + (1 << SUM_BITS)

    last = stop - WORDS
    with when(last >= start):
        before = sums.load(last, WORDS)  # the last vector overlaps the others, so it adds to what was there first
        for x in loop(start, last, WORDS):
            sums[x] = sums.load(x, WORDS) + sample(x, WORDS)
        sums[last] = before + sample(last, WORDS)
    with when(last < start):
        for x in loop(start, stop):
            sums[x] = sums[x] + sample(x, 1)


def _write_means(sums: Array, target: Array, length: Value) -> None:
    def write(x: Value, lanes: int) -> None:
        both = sums.load(x, lanes).view(np.int32)
        count = (both.view(np.uint32) >> SUM_BITS).view(np.int32).astype(np.float32)
        mean = (both & ((1 << SUM_BITS) - 1)).astype(np.float32) / (8 * count)
        target[x] = mean if target.dtype.kind == "f" else (mean + 0.5).astype(np.int32).astype(np.uint8)

    whole = length - length % WORDS
    for x in loop(0, whole, WORDS):
        write(x, WORDS)
    for x in loop(whole, length):
        write(x, 1)
