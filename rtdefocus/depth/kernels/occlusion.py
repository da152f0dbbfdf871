"""The cost that fills a pair's occlusions: keep what both views agree on, and block nothing that the other one sees."""

import numpy as np

from rtdefocus.depth.kernels import FRACTION_BITS, LANES, ONE_LABEL
from rtdefocus.depth.kernels.planes import clamp
from rtdefocus.depth.kernels.tiles import Tile
from rtdefocus.simd import Array, Value, constant, kernel, loop, minimum, where

UNTRUSTED = 32767
KEEP, HINT = 12, 1  # what it costs to leave a trusted label, and an untrusted one, by a whole label or more
BLOCKING = 30  # and to stand before what the other view sees,
CLEARANCE = 40  # by more than this many sixteenths of a label


@kernel
def occlusion_costs(
    volume: Array,
    tiles: Array,
    column: Value,
    labels: Array,
    trusted: tuple[Array, Array],
    shifts: Array,
    height: Value,
) -> None:
    """Fills a column of tiles. `trusted` has each view's labels, as planes with UNTRUSTED in gaps and margins.

    `shifts[label]` is the whole (dy, dx) to the other view.
    """
    own, other = trusted
    x = (column + 1) * LANES
    for row in loop(0, tiles.shape[0]):
        tile = Tile(tiles.at(row, column))
        for line in loop(0, minimum(height - row * LANES, LANES)):
            y = row * LANES + line
            found, sure = labels.load((y, x), LANES), own.load((y, x), LANES) != UNTRUSTED
            leaving = where(sure, constant(KEEP, np.int16), HINT)
            for label in loop(tile.first, tile.first + tile.count):
                here = (label << FRACTION_BITS).astype(np.int16)
                there = clamp(y + shifts[label, 0], 0, height - 1), clamp(x + shifts[label, 1], 0, own.shape[1] - LANES)
                blocks = ~sure & (other.load(there, LANES) < here - CLEARANCE)
                cost = (minimum(abs(found - here), ONE_LABEL) * leaving + ONE_LABEL // 2) >> FRACTION_BITS
                tile.costs(volume)[line, label - tile.first, 0] = where(blocks, BLOCKING, cost).astype(np.uint8)
