"""The cost volume's layout. Each tile has a run of labels of its own, and a block of line × label × lane bytes."""

from typing import TypeVar

import numpy as np

from rtdefocus.depth.kernels import LANES
from rtdefocus.simd import Array, Value

Count = TypeVar("Count", np.ndarray, Value)


def lay_out(first: np.ndarray, count: np.ndarray) -> np.ndarray:
    """The rows × columns × 3 table that `Tile` reads."""
    sizes = tile_bytes(count.T.astype(np.int64))  # a column's tiles lie together
    ends = sizes.cumsum().reshape(sizes.shape)
    return np.ascontiguousarray(np.dstack([first, count, (ends - sizes).T]), np.int64)


def tile_bytes(count: Count) -> Count:
    return (count | 1) * LANES**2  # an odd pitch spreads a label's lines over the cache's sets


class Tile:
    def __init__(self, entry: Array) -> None:
        self.first, self.count, self.offset = entry[0], entry[1], entry[2]

    def costs(self, memory: Array, offset: Value | None = None) -> Array:
        """The tile's block in the volume, or at an offset in other memory."""
        return memory.at(self.offset if offset is None else offset).reshape(LANES, self.count | 1, LANES)
