"""Work on a row of tiles while it is still transposed: x × lanes, with the margins of a plane."""

from functools import reduce

import numpy as np

from rtdefocus.depth.kernels import FRACTION_BITS, LANES, ONE_LABEL
from rtdefocus.depth.kernels.planes import turn, window, zeros
from rtdefocus.simd import Array, Value, Variable, constant, highest, iota, kernel, loop, lowest, minimum, where

UNKNOWN = 32767


@kernel
def fill_unmatched(
    labels: Array,
    leads: Array,
    other: tuple[Array, Array],
    ends: Array,
    size: tuple[Value, Value],
    origin: Value,
    tolerance: Value,
    run: Value,
) -> None:
    """Gives the farther of its neighbours in the row to each pixel that the other view does not confirm.

    `other` is as `pass_rows` left it, with the other view's first column at `origin`. A confirmed run of fewer than
    `run` pixels counts for nothing. Filled pixels lose their lead. `ends` is scratch, shaped as `labels`.
    `size` is the picture's width, and its number of rows from this strip on.
    """
    (shifts, winners), (width, lines) = other, size
    neighbours = {dy: iota(np.int16, LANES) + dy for dy in (-2, -1, 1, 2)}
    there = {dy: (line >= 0) & (line < minimum(lines, LANES).astype(np.int16)) for dy, line in neighbours.items()}
    tolerance, run = tolerance.astype(np.uint8), run.astype(np.int16)
    length, before = Variable(zeros(np.int16)), Variable(zeros(np.int16))
    for x in loop(0, width):
        label = labels.load((x + LANES, 0), LANES)
        whole = (label + ONE_LABEL // 2) >> FRACTION_BITS
        answer = Variable(whole.astype(np.uint8) + 128)
        for each in loop(lowest(whole), highest(whole) + 1):
            column = x + shifts[each]
            hit = (whole == each.astype(np.int16)) & (column >= origin) & (column < origin + width)
            answer.value = where(hit, winners.load((column, 1, 0), LANES), answer.value)
        agrees = answer.value - whole.astype(np.uint8) + tolerance <= 2 * tolerance
        beside = [where(there[dy], abs(labels.load((x + LANES, dy), LANES) - label), UNKNOWN) for dy in there]
        agrees &= reduce(minimum, beside) <= tolerance.astype(np.int16) * (3 * ONE_LABEL // 2)  # not a lone streak
        continues = abs(label - before.value) <= tolerance.astype(np.int16) * ONE_LABEL
        length.value = where(agrees, where(continues, length.value, 0) + 1, 0)
        before.value = label
        ends[x + LANES, 0] = length.value
    sides = Variable(constant(UNKNOWN, np.int16, LANES)), Variable(constant(UNKNOWN, np.int16, LANES))

    def meet(label: Value, trusted: Value) -> Value:
        """The last trusted label but one, since the pixel beside a gap is the likeliest to be wrong."""
        last, clear = sides
        near = abs(label - last.value) <= 4 * ONE_LABEL
        clear.value = where(trusted, where(near, last.value, label), clear.value)
        last.value = where(trusted, label, last.value)
        return clear.value

    long = Variable(zeros(np.uint8) != 0)
    for x in loop(width + LANES - 1, LANES - 1, -1):
        count = ends.load((x, 0), LANES)
        trusted = (count >= run) | (long.value & (count > 0))
        long.value = trusted & (count > 1)
        ends[x, 0] = where(trusted, -1, meet(labels.load((x, 0), LANES), trusted))
    for side in sides:
        side.value = UNKNOWN
    for x in loop(LANES, width + LANES):
        label, right = labels.load((x, 0), LANES), ends.load((x, 0), LANES)
        background = minimum(meet(label, right < 0), right)
        labels[x, 0] = where((right < 0) | (background == UNKNOWN), label, background)
        leads[x, 0] = where(right < 0, leads.load((x, 0), LANES), 0)


@kernel
def unturn(strip: Array, plane: Array, row: Value, width: Value) -> None:
    """Writes a strip to its rows of a plane, margins included."""
    for x in loop(0, LANES):
        strip[x, 0] = strip.load((LANES, 0), LANES)
    for x in loop(width + LANES, strip.shape[0]):
        strip[x, 0] = strip.load((width + LANES - 1, 0), LANES)
    for x in loop(0, strip.shape[0], LANES):
        turn(window(strip, x, 0), window(plane, row * LANES, x))
