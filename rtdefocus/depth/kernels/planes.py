"""Pictures as planes, and what the other kernels read from the reference view."""

from collections.abc import Callable, Sequence

import numpy as np

from rtdefocus.depth.kernels import LANES
from rtdefocus.simd import (
    Array,
    Value,
    Variable,
    add_saturating,
    constant,
    kernel,
    local,
    loop,
    maximum,
    minimum,
    shuffle,
    transpose,
    when,
)

Colour = Sequence[Value]
RING = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


def clamp(value: Value, low: Value | float, high: Value | float) -> Value:
    return minimum(maximum(value, low), high)


def difference(first: Value, second: Value) -> Value:
    return maximum(first, second) - minimum(first, second)


def multiply_high(words: Value, factor: Value) -> Value:
    """16-bit lanes times a factor in 65536ths."""
    wide = np.int32 if words.dtype.kind == "i" else np.uint32
    return ((words.astype(wide) * factor.broadcast(words.lanes).astype(wide)) >> 16).astype(words.dtype)


def truncate(floats: Value, dtype: type) -> Value:
    """Floats that are in range as narrow integers, by the way that processors have."""
    return floats.astype(np.int32).astype(dtype)


def join(first: Value, second: Value) -> Value:
    return shuffle(first, second, range(2 * first.lanes))


def colour_at(guide: Array, y: Value, x: Value, lanes: int = LANES) -> Colour:
    """Red, green and blue from a guide: H × 3 planes of uint8. Rows beyond the picture repeat its edge."""
    row = guide.at(clamp(y, 0, guide.shape[0] - 1))
    return [row.load((channel, x + LANES), lanes) for channel in range(3)]


def colour_distance(first: Colour, second: Colour) -> Value:
    red, green, blue = map(difference, first, second)
    return add_saturating(add_saturating(red, green), blue)


def read_row(image: Array, y: Value, rows: Sequence[Array], convert: Callable[[Colour], Sequence[Value]]) -> None:
    """Fills rows of planes from row y of an H × W × (1 or 3) picture, which is at least `LANES` wide."""
    height, width, channels = image.shape
    source = image.at(clamp(y, 0, height - 1))
    for start in loop(0, width, LANES):
        x = minimum(start, width - LANES)
        colour = [Variable(source.load((x, 0), LANES)) for _ in range(3)]
        with when(channels == 3):
            packed = source.load((x, 0), 3 * LANES)
            for channel, variable in enumerate(colour):
                variable.value = packed[channel::3]
        for row, values in zip(rows, convert([variable.value for variable in colour])):
            row[x + LANES] = values
    for row in rows:
        repeat_edges(row, width)


def repeat_edges(row: Array, width: Value) -> None:
    row[0] = row[LANES].broadcast(LANES)
    last = row[width + LANES - 1].broadcast(LANES)
    row[width + LANES] = last
    row[row.shape[0] - LANES] = last


def turn(source: Array, target: Array) -> None:
    """Transposes a tile. The loads gather 16-byte blocks, which leaves only shuffles within blocks."""
    block = 16 // source.dtype.itemsize
    lanes = LANES // source.dtype.itemsize
    for y in loop(0, LANES, lanes):
        for x in loop(0, LANES, block):
            rows = []
            for row in range(block):
                parts = [source.load((y + row + part, x), block) for part in range(0, lanes, block)]
                while len(parts) > 1:
                    parts = list(map(join, parts[::2], parts[1::2]))
                rows += parts
            for column, values in enumerate(transpose(rows)):
                target[x + column, y] = values


def window(array: Array, *index: Value | int) -> Array:
    """The array's last two axes, from an index on."""
    return Array(array.at(*index).pointer, array.dtype, array.shape[-2:], array.strides[-2:])


@kernel
def split(image: Array, guide: Array) -> None:
    """An H × W × (1 or 3) picture into H × 3 planes."""
    for y in loop(0, image.shape[0]):
        read_row(image, y, [guide.at(y, channel) for channel in range(3)], lambda colour: colour)


@kernel
def jump_penalties(
    guide: Array, down: Array, across: Array, penalties: tuple[Value, Value], edge_gain: Value, column: Value
) -> None:
    """What a jump in depth costs between each pixel and the one before it: less across an edge in colour.

    For one column of tiles. `down` is tile columns × y × lanes, and `across` is tile rows × x × lanes.
    """
    tile, x = local((LANES, LANES), np.uint8), column * LANES
    for row in loop(0, across.shape[0]):
        for line in loop(0, LANES):
            y = row * LANES + line
            here, targets = colour_at(guide, y, x), (down.at(column, y), tile.at(line))
            for target, before, penalty in zip(targets, ((y - 1, x), (y, x - 1)), penalties):
                red, green, blue = map(difference, here, colour_at(guide, *before))
                edge = maximum(maximum(red, green), blue).astype(np.float32)
                target[0] = truncate(penalty / (1 + edge_gain * edge), np.uint8)
        turn(tile, window(across, row, x, 0))


def zeros(dtype: type, lanes: int = LANES) -> Value:
    return constant(0, dtype, lanes)
