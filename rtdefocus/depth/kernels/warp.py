"""The careful matching cost: many views, warped onto each plane, each counted only where it can see the point."""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from rtdefocus.depth.kernels import FRACTION_BITS, LANES, ONE_LABEL, WORDS
from rtdefocus.depth.kernels.planes import RING, Colour, clamp, multiply_high, read_row, repeat_edges, truncate, zeros
from rtdefocus.depth.kernels.tiles import Tile
from rtdefocus.simd import Array, Value, Variable, constant, kernel, local, loop, maximum, minimum, shuffle, when, where

BLOCK = 16  # rows: a block of BLOCK × WORDS pixels keeps its share of the reference in the first-level cache
GREY, RED, BLUE, NEAREST = range(4)  # a view's int16 planes: R + G + B, R − G, B − G, and the nearest label it sees
UNIT = 16  # of the first three, in a grey level
SAMPLES = (GREY, -1), (GREY, 1), (RED, 0), (BLUE, 0)  # what is interpolated, and how far to the right
SHIFT_BITS = 15  # of a shift, below the pixel
OUTSIDE = 32767
TEXTURE_CAP, COLOUR_CAP = 32, 56  # the most that a neighbour's difference costs, and the pixel's own colour

# Interpolation errs in proportion to the picture's slope, so an error is judged against noise plus a share of that.
TEXTURE_SLOPE, COLOUR_SLOPE = 0.5, 0.1
OTHER_SURFACE = 0.045  # the weight that is left to a neighbour of another colour
# A view in which the point should be hidden still counts for this much if it shows the point's colour, because the
# first pass closes narrow gaps. Without views, the cost tends to a share of the most that it could be.
PERHAPS_SEEN, PRIOR = 0.44, 0.6
COST_GAIN = 0.27  # from those sums to the volume's 8 bits, with room for the penalties


@kernel
def unpack(image: Array, planes: Array, gains: tuple[Value, Value, Value], softening: tuple[Value, Value]) -> None:
    """An H × W × (1 or 3) picture into H × 4 planes, with each channel times its gain.

    Grey moves toward each of its four neighbours by a share of their difference, up to a limit: `softening` is both.
    Interpolation smooths noise most between pixels, and would otherwise draw faint surfaces to such planes.
    """
    height, width = image.shape[:2]
    share, limit = truncate(softening[0] * 65536, np.int16), truncate(minimum(softening[1], 4000), np.int16)
    factors = [(gain * UNIT * 256).astype(np.int32) for gain in gains]

    def convert(colour: Colour) -> list[Value]:
        scaled = [(channel.astype(np.int32) * factor) >> 8 for channel, factor in zip(colour, factors)]
        red, green, blue = (minimum(channel, 255 * UNIT).astype(np.int16) for channel in scaled)
        return [red + green + blue, red - green, blue - green]

    for y in loop(0, height):
        read_row(image, y, [planes.at(y, plane) for plane in (NEAREST, RED, BLUE)], convert)
    for y in loop(0, height):
        for x in loop(LANES, width + LANES, WORDS):
            centre, *around = (
                planes.load((clamp(y + dy, 0, height - 1), NEAREST, x + dx), WORDS) for dy, dx in [(0, 0), *RING[::2]]
            )
            pull = reduce(Value.__add__, (clamp(each - centre, -limit, limit) for each in around))
            planes[y, GREY, x] = centre + multiply_high(pull, share)
        repeat_edges(planes.at(y, GREY), width)


def _nearest_pixel(shift: Value) -> Value:
    return (shift + (1 << SHIFT_BITS - 1)) >> SHIFT_BITS


@kernel
def project(labels: Array, shifts: Array, planes: Array, width: Value) -> None:
    """Fills a view's NEAREST plane from the reference's labels. `shifts[label]` is that view's (dy, dx)."""
    height = planes.shape[0]
    for y in loop(0, height):
        row = planes.at(y, NEAREST)
        for x in loop(LANES, width + LANES, LANES):
            row[x] = zeros(np.int16)
        for margin in (0, width + LANES, row.shape[0] - LANES):
            row[margin] = constant(OUTSIDE, np.int16, LANES)
    for y in loop(0, height):
        for x in loop(0, width):
            label = (labels[y, x + LANES] + ONE_LABEL // 2) >> FRACTION_BITS
            down, right = y + _nearest_pixel(shifts[label, 0]), x + _nearest_pixel(shifts[label, 1])
            with when((down >= 0) & (down < height) & (right >= 0) & (right < width)):
                planes[down, NEAREST, right + LANES] = maximum(planes[down, NEAREST, right + LANES], label)


class _Block:
    """A block of the reference view: its samples, and a gain and a cap for each comparison at each pixel."""

    def __init__(self, planes: Array, top: Value, x: Value, texture: Value, colour: Value, reach: Value) -> None:
        self.top, self.x, self.height = top, x + LANES, planes.shape[0]
        self.samples = local((BLOCK + 2, len(SAMPLES), WORDS), np.int16)
        self.scales = local((BLOCK, len(RING) + 1, 2, WORDS), np.uint16)
        for line in loop(0, BLOCK + 2):
            for index, (plane, dx) in enumerate(SAMPLES):
                self.samples[line, index, 0] = self._row(planes, line - 1).load((plane, self.x + dx), WORDS)
        for line in loop(0, BLOCK):
            centre, *around = (
                [self._row(planes, line + dy).load((plane, self.x + dx), WORDS) for plane in (GREY, RED, BLUE)]
                for dy, dx in [(0, 0), *RING]
            )
            slopes = zeros(np.float32, WORDS)
            for index, neighbour in enumerate(around):
                grey, red, blue = (abs(a - b) for a, b in zip(neighbour, centre))
                distance = (grey + red + blue).astype(np.float32)
                cap = TEXTURE_CAP * maximum(1 - distance / reach, OTHER_SURFACE)
                self._set(line, index, cap, texture + TEXTURE_SLOPE * grey.astype(np.float32))
                slopes += distance
            self._set(line, len(RING), constant(COLOUR_CAP, np.float32, WORDS), colour + COLOUR_SLOPE * slopes)

    def _set(self, line: Value, index: int, cap: Value, capped_at: Value) -> None:
        self.scales[line, index, 0, 0] = truncate(minimum(65536 * cap / capped_at, 65535), np.uint16)
        self.scales[line, index, 1, 0] = truncate(cap, np.uint16)

    def _row(self, planes: Array, line: Value | int) -> Array:
        return planes.at(clamp(self.top + line, 0, self.height - 1))

    def most(self, line: Value) -> Value:
        return reduce(Value.__add__, (self.scales.load((line, index, 1, 0), WORDS) for index in range(len(RING) + 1)))

    def compare(self, planes: Array, dy: Value, dx: Value) -> Iterator[tuple[Value, Value, Value, Value]]:
        """Each line against a shifted view: its number, cost, distance in colour, and the nearest label seen there."""
        down, right = ((shift & ((1 << SHIFT_BITS) - 1)).astype(np.int16) for shift in (dy, dx))
        start = clamp(self.x + (dx >> SHIFT_BITS), 1, planes.shape[2] - WORDS - 2)

        def across(line: Value | int) -> list[Value]:
            row = self._row(planes, (dy >> SHIFT_BITS) + line)
            pairs = [[row.load((plane, start + step + side), WORDS) for side in (0, 1)] for plane, step in SAMPLES]
            return [_between(left, beside, right) for left, beside in pairs]

        def errors(line: Value | int) -> list[Value]:
            """In grey to the left, here and to the right, and then in colour. Lines must come in order."""
            found = []
            for index, (above, below) in enumerate(zip(upper, across(line + 1))):
                found.append(_between(above.value, below, down) - self.samples.load((line + 1, index, 0), WORDS))
                above.value = below
            before, after, red, blue = found
            here = shuffle(before, after, [*range(1, WORDS), 2 * WORDS - 2])
            return [before, here, after, abs(here) + ((abs(red) + abs(blue)) >> 1)]

        upper = [Variable(each) for each in across(-1)]
        kept = [[Variable(each) for each in errors(line)] for line in (-1, 0)]
        for line in loop(0, BLOCK):
            near = [*([each.value for each in row] for row in kept), errors(line + 1)]
            faults = [*(abs(near[ny + 1][nx + 1] - near[1][1]) for ny, nx in RING), near[1][3]]
            cost = zeros(np.uint16, WORDS)
            for index, fault in enumerate(faults):
                gain, cap = (self.scales.load((line, index, part, 0), WORDS) for part in (0, 1))
                cost += minimum(multiply_high(fault.view(np.uint16), gain), cap)
            y, x = self.top + line + _nearest_pixel(dy), start + _nearest_pixel(dx) - (dx >> SHIFT_BITS)
            nearest = planes.load((clamp(y, 0, self.height - 1), NEAREST, x), WORDS)
            yield line, cost, near[1][3], where((y >= 0) & (y < self.height), nearest, OUTSIDE)
            for variables, values in zip(kept, near[1:]):
                for variable, value in zip(variables, values):
                    variable.value = value


def _between(first: Value, second: Value, fraction: Value) -> Value:
    return first + multiply_high((second - first) << 1, fraction)


@kernel
def warp_costs(
    volume: Array,
    tiles: Array,
    column: Value,
    planes: Array,
    runs: Array,
    shifts: Array,
    margins: Array,
    sums: Array,
    scales: tuple[Value, Value, Value, Value],
    prior_weight: Value,
) -> None:
    """Fills a column of tiles. `planes` is views × H × 4 planes, the reference first, and there are under 200 views.

    `runs[row, column]` is a block's first label and its stop, `shifts[view, label]` is (dy, dx), and a point is hidden
    by one that is nearer by `margins[view]` labels. `scales` are the errors at which texture and colour cost the most,
    and the distances in colour within which a neighbour counts and a view seems to show the point.
    `sums` is scratch: labels × BLOCK × (costs where seen, costs where perhaps seen, both counts) × WORDS.
    """
    alike = truncate(minimum(scales[3], OUTSIDE), np.int16)
    sums = sums.reshape(1, BLOCK, 3, WORDS)
    for index in loop(0, 2 * runs.shape[0]):
        top, left = (index >> 1) * BLOCK, (index & 1) * WORDS
        first, stop = (runs[index >> 1, 2 * column + (index & 1), end] for end in (0, 1))
        block = _Block(planes.at(0), top, column * LANES + left, *scales[:3])
        for place in loop(0, (stop - first) * BLOCK * 3):
            sums.reshape(1, WORDS)[place, 0] = zeros(np.uint16, WORDS)
        for view in loop(1, planes.shape[0]):
            for label in loop(first, stop):
                behind, shift = (label + margins[view]).astype(np.int16), shifts.at(view, label)
                for line, cost, distance, nearest in block.compare(planes.at(view), shift[0], shift[1]):
                    total, visible = sums.at(label - first, line), nearest <= behind
                    perhaps = ~visible & (distance < alike)
                    sure, unsure, counts = (total.load((part, 0), WORDS) for part in range(3))
                    total[0, 0], total[1, 0] = where(visible, sure + cost, sure), where(perhaps, unsure + cost, unsure)
                    total[2, 0] = where(visible, counts + 1, where(perhaps, counts + 256, counts))
        tile = Tile(tiles.at(top // LANES, column))
        for line in loop(0, BLOCK):
            costs = tile.costs(volume).at(top % LANES + line)
            for label in loop(0, tile.count):
                costs[label, left] = constant(255, np.uint8, WORDS)
            expected = block.most(line).astype(np.float32) * (PRIOR * prior_weight)
            for label in loop(first, stop):
                sure, unsure, counts = (sums.load((label - first, line, part, 0), WORDS) for part in range(3))
                cost, weight = (
                    seen.astype(np.float32) + PERHAPS_SEEN * perhaps.astype(np.float32)
                    for seen, perhaps in ((sure, unsure), (counts & 255, counts >> 8))
                )
                mean = (cost + expected) / (weight + prior_weight)
                costs[label - tile.first, left] = truncate(COST_GAIN * mean + 0.5, np.uint8)
