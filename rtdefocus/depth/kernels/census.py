"""The quick matching cost: census bits, brightness and gradients, found once for each view and half-pixel phase.

Such a view and phase is a *source*. Its features live in a ring of just the rows that the planes reach, so they are
made and used while they are in the cache.
"""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.planes import (
    RING,
    clamp,
    colour_at,
    colour_distance,
    multiply_high,
    read_row,
    truncate,
    zeros,
)
from rtdefocus.depth.kernels.tiles import Tile
from rtdefocus.simd import Array, Value, Variable, average, iota, kernel, loop, minimum, popcount, total, when, where

NEIGHBOURS = [RING, [(2 * y, 2 * x) for y, x in RING]]  # a byte of census bits for each
REACH = 2
FEATURES = len(NEIGHBOURS) + 3  # planes: the census bytes, brightness, and two gradients that are 0 only outside
BRIGHTNESS_CAP, GRADIENT_CAP = 3, 4  # the most that each can cost, in census bits
UNSEEN = 10  # the cost of a point outside a view: between a match and a mismatch
BLOCKED = 3  # the most that a group's worse view adds
HISTORY = 8  # rows of grey that are kept, a power of two above 2 * REACH
EDGE_RUN = 8  # pixels
# A source's entry in its table: bytes from the reference's pixels to its own; half pixels down and to the right; the
# first and last row that is read, from the one being matched; and its ring's first row, and its length less one.
PLACE, DOWN, RIGHT, FIRST, LAST, RING_START, RING_MASK = range(7)


def _bits(flags: list[Value]) -> Value:
    byte = zeros(np.uint8)
    for bit, flag in enumerate(flags):
        byte = where(flag, byte + (1 << bit), byte)
    return byte


def _read_grey(image: Array, source: Array, rows: Array, y: Value) -> None:
    """Adds row y to the history, as four times R + G + B at the source's phase. Rows must come in order."""
    upper, newest = rows.at(HISTORY + (y & 1)), rows.at(HISTORY + (~y & 1))
    read_row(image, y + 1, [newest], lambda colour: [reduce(Value.__add__, (c.astype(np.int16) for c in colour))])
    lower, right = rows.at(HISTORY + ((y + source[DOWN]) & 1)), source[RIGHT]
    for x in loop(LANES - REACH, image.shape[1] + LANES + REACH, LANES):
        rows[y & (HISTORY - 1), x] = sum(row.load(at, LANES) for row in (upper, lower) for at in (x, x + right))


def _describe(rows: Array, y: Value, width: Value, gains: Array, features: Array) -> None:
    """One row's features, from the history."""
    brightness, slope = (truncate(minimum(gains[index] * (65536 / 4), 32767), np.int16) for index in (0, 1))
    near = {dy: rows.at((y + dy) & (HISTORY - 1)) for dy in range(-REACH, REACH + 1)}
    for x in loop(0, width, LANES):
        grey = {at: near[at[0]].load(x + LANES + at[1], LANES) for ring in NEIGHBOURS for at in ring}
        centre = near[0].load(x + LANES, LANES)
        inside = iota(np.uint8, LANES) < minimum(width - x, LANES).astype(np.uint8)
        found = [_bits([grey[at] > centre for at in ring]) for ring in NEIGHBOURS]
        found.append(minimum(multiply_high(centre, brightness), 255).astype(np.uint8))
        for dy, dx in ((0, 1), (1, 0)):
            gradient = multiply_high(grey[dy, dx] - grey[-dy, -dx], slope)
            found.append(where(inside, clamp(gradient + 128, 1, 255).astype(np.uint8), 0))
        for plane, values in enumerate(found):
            features[plane, x] = values


def _ring_row(source: Array, y: Value) -> Value:
    return source[RING_START] + (y & source[RING_MASK])


def _catch_up(sources: tuple[Array, ...], rings: Array, y: Value, fresh: Value) -> None:
    """Puts into the rings what row y needs: one more row for each source, or all of them if they are `fresh`."""
    reference, table, gains, history = sources
    height, width = reference.shape[:2]
    for index in loop(0, table.shape[0]):
        source, rows = table.at(index), history.at(index)
        image = Array(reference.reshape(1).at(source[PLACE]).pointer, np.uint8, reference.shape, reference.strides)
        first = y + where(fresh, source[FIRST], source[LAST])
        for row in loop(where(fresh, first - 2 * REACH - 1, first), y + source[LAST] + 1):
            _read_grey(image, source, rows, row + REACH)
            features, inside = rings.at(_ring_row(source, row)), (row >= 0) & (row < height)
            with when((row >= first) & inside):
                _describe(rows, row, width, gains.at(index), features)
            with when(~inside):
                for x in loop(0, width, LANES):
                    features[FEATURES - 1, x] = zeros(np.uint8)


def _compare(own: Sequence[Value], other: Sequence[Value], masks: Sequence[Value | int]) -> Value:
    census = [popcount((a ^ b) & mask) for a, b, mask in zip(own, other, masks)]
    # Differences wrap, which saves an instruction and errs only between the very ends of the scale.
    gaps = [abs((a - b).view(np.int8)).view(np.uint8) for a, b in zip(own[-3:], other[-3:])]
    return reduce(Value.__add__, [*census, *map(minimum, gaps, (BRIGHTNESS_CAP, GRADIENT_CAP, GRADIENT_CAP))])


def _of_group(costs: list[Value], outside: list[Value]) -> Value:
    """Opposite views give their mean, which has less noise, unless one is far worse or does not reach the point."""
    if len(costs) == 1:
        return costs[0]
    cost = minimum(average(*costs), minimum(*costs) + BLOCKED)
    for missing, other in zip(outside, costs[::-1]):
        cost = where(missing, other, cost)
    return cost


def _cost_at_edge(planes: list[Array], origin: Value, offset: Value, x: Value, seen: Array) -> Value:
    """For points beyond a lone view's side, the cost of the last ones inside: so a surface runs on to the border."""
    cost = Variable(zeros(np.uint8, 1) + UNSEEN)
    with when((x < seen[0]) | (x + LANES > seen[1])):
        edge = where(x < seen[0], seen[0], seen[1] - EDGE_RUN)
        own, other = ([plane.load(at + edge, EDGE_RUN) for plane in planes] for at in (origin, offset))
        cost.value = (total(_compare(own, other, [255] * len(NEIGHBOURS))) // EDGE_RUN).astype(np.uint8)
    return cost.value


@kernel
def census_costs(
    volume: Array,
    tiles: Array,
    guide: Array,
    colour_limit: Value,
    sources: tuple[Array, Array, Array, Array],
    sweep: tuple[Array, Array, Array],
    scratch: tuple[Array, Array],
    start: Value,
    stop: Value,
    *,
    groups: tuple[int, ...],
) -> None:
    """Fills rows of the volume with the sum of the costs of one or two groups, each of one or two views.

    A neighbour further off in colour than `colour_limit` is ignored. `sources` is the reference, H × W × (1 or 3); the
    table, whose first source is the reference; float32 gains below 2 for each one's brightness and gradients; and
    scratch for each, as HISTORY + 2 rows of an int16 plane with a tile to spare. `sweep` is (source, dy, dx) for each
    label and view; for each label, the columns that the first view covers; and the top, bottom, left and right of what
    all views cover on every plane. `scratch` is the rings, rows × FEATURES × columns with room for every dx, which
    start as zeros and with a row that no source uses; and an int64 for each label and view.
    """
    (moves, seen, covered), (rings, offsets), table = sweep, scratch, sources[1]
    planes, limit = [rings.at(0, plane) for plane in range(FEATURES)], colour_limit.astype(np.uint8)
    offsets = offsets.reshape(1, sum(groups))
    for y in loop(start, stop):
        _catch_up(sources, rings, y, y == start)
        origin = _ring_row(table.at(0), y) * rings.strides[0]
        for label in loop(0, moves.shape[0]):
            for view in range(sum(groups)):
                source, dy, dx = (moves[label, view, part] for part in range(3))
                offsets[label, view] = _ring_row(table.at(source), y + dy) * rings.strides[0] + dx
        for x in loop(0, sources[0].shape[1], LANES):
            own, colour = [plane.load(origin + x, LANES) for plane in planes], colour_at(guide, y, x)
            same_surface = [
                _bits([colour_distance(colour, colour_at(guide, y + dy, x + dx)) <= limit for dy, dx in ring])
                for ring in NEIGHBOURS
            ]
            block = Tile(tiles.at(y // LANES, x // LANES)).costs(volume)
            costs, coming = block.at(y % LANES), block.at(y % LANES + 1)
            inner = (y >= covered[0]) & (y < covered[1]) & (x >= covered[2]) & (x + LANES <= covered[3])
            for at_edge in (False, True):
                for label in loop(0, where(~inner if at_edge else inner, moves.shape[0], 0)):
                    each, outside = [], []
                    for view in range(sum(groups)):
                        other = [plane.load(offsets[label, view] + x, LANES) for plane in planes]
                        each.append(_compare(own, other, same_surface))
                        if at_edge:
                            lone = planes, origin, offsets[label, view], x, seen.at(label)
                            outside.append(other[-1] == 0)
                            each[-1] = where(outside[-1], _cost_at_edge(*lone) if groups == (1,) else UNSEEN, each[-1])
                    parts = np.s_[: groups[0], groups[0] :][: len(groups)]
                    costs[label, 0] = sum(_of_group(each[part], outside[part]) for part in parts)
                    coming.prefetch(label)
