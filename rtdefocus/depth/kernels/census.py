"""The quick matching cost: census bits, brightness and gradients, found once for each view and half-pixel phase."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.planes import (
    RING,
    clamp,
    colour_at,
    colour_distance,
    difference,
    multiply_high,
    read_row,
    truncate,
    zeros,
)
from rtdefocus.depth.kernels.tiles import Tile
from rtdefocus.simd import Array, Value, Variable, iota, kernel, loop, minimum, popcount, total, when, where

NEIGHBOURS = [RING, [(2 * y, 2 * x) for y, x in RING]]  # a byte of census bits for each
REACH = 2
FEATURES = len(NEIGHBOURS) + 3  # planes: the census bytes, brightness, and two gradients that are 0 only outside
BRIGHTNESS_CAP, GRADIENT_CAP = 3, 4  # the most that each can cost, in census bits
UNSEEN = 10  # the cost of a point outside a view: between a match and a mismatch
HISTORY = 8  # rows of grey that are kept, a power of two above 2 * REACH
EDGE_RUN = 8  # pixels


def _bits(flags: list[Value]) -> Value:
    byte = zeros(np.uint8)
    for bit, flag in enumerate(flags):
        byte = where(flag, byte + (1 << bit), byte)
    return byte


@kernel
def describe(
    image: Array,
    features: Array,
    rows: Array,
    phase: tuple[Value, Value],
    gains: tuple[Value, Value],
    start: Value,
    stop: Value,
) -> None:
    """Features of rows of an H × W × (1 or 3) picture, sampled `phase` half pixels down and to the right.

    Grey is R + G + B, and `gains`, below 2, scale it and its gradients. `features` is H × FEATURES × columns, and
    `rows` is scratch: HISTORY + 2 rows of an int16 plane, with a tile to spare.
    """
    width = image.shape[1]
    brightness, slope = (truncate(minimum(gain * (65536 / 4), 32767), np.int16) for gain in gains)
    for y in loop(start - REACH - 1, stop + REACH):
        upper, newest = rows.at(HISTORY + (y & 1)), rows.at(HISTORY + (~y & 1))
        read_row(image, y + 1, [newest], lambda colour: [reduce(Value.__add__, (c.astype(np.int16) for c in colour))])
        lower = rows.at(HISTORY + ((y + phase[0]) & 1))
        for x in loop(LANES - REACH, width + LANES + REACH, LANES):
            corners = (row.load(at, LANES) for row in (upper, lower) for at in (x, x + phase[1]))
            rows[y & (HISTORY - 1), x] = sum(corners)
        with when(y - REACH >= start):
            near = {dy: rows.at((y - REACH + dy) & (HISTORY - 1)) for dy in range(-REACH, REACH + 1)}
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
                    features[y - REACH, plane, x] = values


def _compare(own: Sequence[Value], other: Sequence[Value], masks: Sequence[Value | int]) -> Value:
    census = [popcount((a ^ b) & mask) for a, b, mask in zip(own, other, masks)]
    caps = BRIGHTNESS_CAP, GRADIENT_CAP, GRADIENT_CAP
    levels = [minimum(difference(a, b), cap) for a, b, cap in zip(own[-3:], other[-3:], caps)]
    return reduce(Value.__add__, census + levels)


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
    column: Value,
    guide: Array,
    colour_limit: Value,
    features: Array,
    layout: tuple[Value, Value, Array, Array, Array],
    *,
    groups: tuple[int, ...],
) -> None:
    """Fills a column of tiles with the sum over groups of views of each group's lowest cost.

    A neighbour further off in colour than `colour_limit` is ignored. `features` holds every view's, and `layout` is:
    their rows' pitch; where the reference's start; for each label and view, where that view's start once it is moved
    onto that plane; for each label, the columns that the first view covers; and where later rows will be read.
    """
    pitch, origin, offsets, seen, coming = layout
    x, limit = column * LANES, colour_limit.astype(np.uint8)
    for row in loop(0, tiles.shape[0]):
        tile = Tile(tiles.at(row, column))
        for line in loop(0, minimum(guide.shape[0] - row * LANES, LANES)):
            y = row * LANES + line
            planes = [features.at((y * FEATURES + plane) * pitch).reshape(1) for plane in range(FEATURES)]
            for ahead in loop(0, coming.shape[0]):
                for plane in planes:
                    plane.prefetch(coming[ahead] + x)
            own, colour = [plane.load(origin + x, LANES) for plane in planes], colour_at(guide, y, x)
            same_surface = [
                _bits([colour_distance(colour, colour_at(guide, y + dy, x + dx)) <= limit for dy, dx in ring])
                for ring in NEIGHBOURS
            ]
            costs = tile.costs(volume).at(line)
            for label in loop(tile.first, tile.first + tile.count):
                each = []
                for view in range(sum(groups)):
                    offset = offsets[label, view]
                    unseen = _cost_at_edge(planes, origin, offset, x, seen.at(label)) if groups == (1,) else UNSEEN
                    other = [plane.load(offset + x, LANES) for plane in planes]
                    each.append(where(other[-1] == 0, unseen, _compare(own, other, same_surface)))
                best = [reduce(minimum, [each.pop(0) for _ in range(size)]) for size in groups]
                costs[label - tile.first, 0] = sum(best)
