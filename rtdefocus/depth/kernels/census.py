"""The quick matching cost: census bits and gradients, found once for each view and fraction of a pixel."""

from functools import reduce

import numpy as np

from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.planes import clamp, colour_at, colour_distance, difference, read_row, zeros
from rtdefocus.depth.kernels.tiles import Tile
from rtdefocus.simd import Array, Value, iota, kernel, loop, minimum, popcount, when, where

RING = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
NEIGHBOURS = [RING, [(2 * y, 2 * x) for y, x in RING]]  # a byte of census bits for each
REACH = 2
FEATURES = len(NEIGHBOURS) + 2  # planes: the census bytes, then two gradients, which are 0 only outside the picture
PHASES = 4  # a view can be sampled at quarters of a pixel
HISTORY = 8  # rows of grey that are kept, a power of two above 2 * REACH


def _bits(flags: list[Value]) -> Value:
    byte = zeros(np.uint8)
    for bit, flag in enumerate(flags):
        byte = where(flag, byte + (1 << bit), byte)
    return byte


@kernel
def describe(
    image: Array, features: Array, rows: Array, phase: tuple[Value, Value], gain: Value, start: Value, stop: Value
) -> None:
    """Features of rows of an H × W × (1 or 3) picture, sampled `phase` quarters of a pixel down and to the right.

    `features` is H × FEATURES × columns, and `rows` is scratch: (HISTORY + 2) rows of an int16 plane.
    """
    width = image.shape[1]
    down, right = (part.astype(np.int16) for part in phase)
    slope = (gain * (1 << 16) / PHASES**2).astype(np.int32).astype(np.int16).broadcast(LANES).astype(np.int32)
    for y in loop(start - REACH - 1, stop + REACH):
        upper, lower = rows.at(HISTORY + (y & 1)), rows.at(HISTORY + (~y & 1))
        read_row(image, y + 1, [lower], lambda colour: [sum(channel.astype(np.int16) for channel in colour)])
        for x in loop(LANES - REACH, width + LANES + REACH, LANES):
            here, beside = (
                upper.load(x + step, LANES) * (PHASES - down) + lower.load(x + step, LANES) * down for step in (0, 1)
            )
            rows[y & (HISTORY - 1), x] = here * (PHASES - right) + beside * right
        with when(y - REACH >= start):
            near = {dy: rows.at((y - REACH + dy) & (HISTORY - 1)) for dy in range(-REACH, REACH + 1)}
            for x in loop(0, width, LANES):
                grey = {at: near[at[0]].load(x + LANES + at[1], LANES) for ring in NEIGHBOURS for at in ring}
                centre, target = near[0].load(x + LANES, LANES), features.at(y - REACH)
                inside = iota(np.uint8, LANES) < minimum(width - x, LANES).astype(np.uint8)
                for plane, ring in enumerate(NEIGHBOURS):
                    target[plane, x] = _bits([grey[at] > centre for at in ring])
                for plane, (dy, dx) in enumerate([(0, 1), (1, 0)], len(NEIGHBOURS)):
                    gradient = (((grey[dy, dx] - grey[-dy, -dx]).astype(np.int32) * slope) >> 16).astype(np.int16)
                    target[plane, x] = where(inside, clamp(gradient + 128, 1, 255).astype(np.uint8), 0)


@kernel
def census_costs(
    volume: Array,
    tiles: Array,
    column: Value,
    guide: Array,
    features: Array,
    origin: Value,
    offsets: Array,
    pitch: Value,
    limits: tuple[Value, Value, Value],
    *,
    groups: tuple[int, ...],
) -> None:
    """Fills a column of tiles with the sum over groups of views of each group's lowest cost.

    `features` holds every view's, with rows `pitch` apart. The reference's start at `origin`, and
    `offsets[label, view]` is where a view's start once it is moved onto that plane. `limits` are the colour distance
    beyond which a neighbour is ignored, the most that a gradient can cost, and the cost of a point outside a view.
    """
    colour_limit, gradient_cap, unseen = (limit.astype(np.uint8) for limit in limits)
    x = column * LANES
    for row in loop(0, tiles.shape[0]):
        tile = Tile(tiles.at(row, column))
        for line in loop(0, minimum(guide.shape[0] - row * LANES, LANES)):
            y = row * LANES + line
            planes = [features.at((y * FEATURES + plane) * pitch + x).reshape(1) for plane in range(FEATURES)]
            own = [plane.load(origin, LANES) for plane in planes]
            colour = colour_at(guide, y, x)
            same_surface = [
                _bits([colour_distance(colour, colour_at(guide, y + dy, x + dx)) <= colour_limit for dy, dx in ring])
                for ring in NEIGHBOURS
            ]
            costs = tile.costs(volume).at(line)
            for label in loop(0, tile.count):
                each = []
                for view in range(sum(groups)):
                    other = [plane.load(offsets[tile.first + label, view], LANES) for plane in planes]
                    census = [popcount((a ^ b) & mask) for a, b, mask in zip(own, other, same_surface)]
                    slopes = [minimum(difference(a, b), gradient_cap) for a, b in zip(own[-2:], other[-2:])]
                    each.append(where(other[-1] == 0, unseen, sum(census + slopes)))
                costs[label, 0] = sum(reduce(minimum, [each.pop(0) for _ in range(size)]) for size in groups)
