"""The random field's solver: messages pass up and down the columns, and what they leave passes along the rows.

Each pixel thus hears from the whole picture, through a tree with its row as the trunk. A vector holds neighbouring
columns in the first stage and neighbouring rows in the second, so tiles are transposed in between.
"""

from collections.abc import Iterator

import numpy as np

from rtdefocus.depth.kernels import FRACTION_BITS, LANES, ONE_LABEL
from rtdefocus.depth.kernels.planes import turn, zeros
from rtdefocus.depth.kernels.tiles import Tile, tile_bytes
from rtdefocus.simd import (
    Array,
    Value,
    Variable,
    add_saturating,
    average,
    constant,
    kernel,
    loop,
    maximum,
    minimum,
    rint,
    where,
)

AHEAD = 2048  # bytes: the volume is seldom in the cache, and the processor's own prefetching stops at each page


def _full() -> Value:
    return constant(255, np.uint8, LANES)


class _Path:
    """Costs carried along a run of tiles. `carried` is (labels + 2) × lanes, and `jumps` is place × lanes."""

    def __init__(self, tiles: Array, carried: Array, jumps: Array, step: Value, length: Value, forward: bool) -> None:
        self.tiles, self.jumps, self.length, self.forward = tiles, jumps, length, forward
        self.carried, self.step = carried.reshape(1, LANES), step.astype(np.uint8)
        self.least = Variable(_full())

    def walk(self, scratch: Array, used: Variable) -> Iterator[tuple[Tile, Array, Value]]:
        """Each tile, its block of scratch, and its first place. The way back meets the same blocks."""
        first, stop = Variable(constant(0, np.int64)), Variable(constant(0, np.int64))
        for index in self._order(self.tiles.shape[0]):
            tile = Tile(self.tiles.at(index))
            kept = maximum(first.value, tile.first), minimum(stop.value, tile.first + tile.count)
            first.value, stop.value = tile.first, tile.first + tile.count
            self.least.value = _full()
            for label in loop(first.value - 1, stop.value + 1):
                cost = where((label >= kept[0]) & (label < kept[1]), self.carried.load((label + 1, 0), LANES), 255)
                self.carried[label + 1, 0] = cost
                self.least.value = minimum(self.least.value, cost)
            before = used.value
            used.value = before + tile_bytes(tile.count) * (1 if self.forward else -1)
            yield tile, tile.costs(scratch, minimum(before, used.value)), index * LANES

    def lines(self, start: Value) -> Iterator[Value]:
        return self._order(minimum(self.length - start, LANES))

    def advance(self, tile: Tile, costs: Array, place: Value) -> Iterator[tuple[Value, Value, Value]]:
        """Steps onto one line, and yields each label with its own cost and the message that arrives for it."""
        jump = self.jumps.load((place if self.forward else minimum(place + 1, self.length - 1), 0), LANES)
        step, least = minimum(jump, self.step), self.least.value
        carried = self.carried.at(tile.first).reshape(1, LANES)
        ceiling = add_saturating(least, jump)
        below, here = Variable(_full()), Variable(carried.load((1, 0), LANES))
        self.least.value = _full()
        for label in loop(0, tile.count):
            above, cost = carried.load((label + 2, 0), LANES), costs.load((label, 0), LANES)
            slope = add_saturating(minimum(below.value, above), step)
            message = minimum(minimum(here.value, ceiling), slope) - least
            carried[label + 1, 0] = total = add_saturating(cost, message)
            self.least.value = minimum(self.least.value, total)
            below.value, here.value = here.value, above
            yield label, cost, message

    def _order(self, count: Value) -> Iterator[Value]:
        return loop(0, count) if self.forward else loop(count - 1, -1, -1)


def _there_and_back(
    volume: Array, tiles: Array, scratch: Array, carried: Array, jumps: Array, step: Value, length: Value
) -> tuple[_Path, Iterator[tuple[Tile, Array, Value]]]:
    """Stores the forward messages in scratch, and gives the path back with its walk."""
    used = Variable(constant(0, np.int64))
    path = _Path(tiles, carried, jumps, step, length, forward=True)
    for tile, messages, start in path.walk(scratch, used):
        for line in path.lines(start):
            for label, _, message in path.advance(tile, tile.costs(volume).at(line), start + line):
                messages[line, label, 0] = message
                tile.costs(volume).prefetch((line, label, AHEAD))
    path = _Path(tiles, carried, jumps, step, length, forward=False)
    return path, path.walk(scratch, used)


def _one_label(block: Array, label: Value) -> Array:
    return Array(block.at(0, label).pointer, np.uint8, (LANES, LANES), (block.strides[0], 1))


@kernel
def pass_columns(
    volume: Array, tiles: Array, column: Value, scratch: Array, carried: Array, jumps: Array, step: Value, height: Value
) -> None:
    """Adds a quarter of the messages from above and below to a column of tiles' costs, and transposes the tiles."""
    run = Array(tiles.at(0, column).pointer, np.int64, tiles.shape[::2], tiles.strides[::2])
    path, walk = _there_and_back(volume, run, scratch, carried, jumps.at(column), step, height)
    for tile, messages, start in walk:
        for line in path.lines(start):
            for label, cost, message in path.advance(tile, tile.costs(volume).at(line), start + line):
                both = average(message, messages.load((line, label, 0), LANES))
                messages[line, label, 0] = add_saturating(cost, both >> 1)
        for label in loop(0, tile.count):
            turn(_one_label(messages, label), _one_label(tile.costs(volume), label))


class _Winner:
    """The cheapest label so far, its neighbours' costs, and the cheapest that is no neighbour."""

    def __init__(self) -> None:
        self.cost, self.below, self.above, self.rival, self.last, self.older = (Variable(_full()) for _ in range(6))
        self.label, self.just_won = Variable(zeros(np.int16)), Variable(zeros(np.uint8) != 0)

    def offer(self, label: Value, cost: Value) -> None:
        wins, just_won = cost < self.cost.value, self.just_won.value
        rival = where(just_won, self.rival.value, minimum(self.rival.value, cost))
        self.rival.value = where(wins, self.older.value, rival)
        self.above.value = where(just_won, cost, self.above.value)
        self.below.value = where(wins, self.last.value, self.below.value)
        self.label.value = where(wins, label.astype(np.int16), self.label.value)
        self.older.value, self.cost.value = self.cost.value, minimum(self.cost.value, cost)
        self.last.value, self.just_won.value = cost, wins

    def fraction(self) -> Value:
        """Where a V through the winner and its neighbours has its point, in sixteenths. The run's ends have none."""
        below, cost, above = (each.value.astype(np.float32) for each in (self.below, self.cost, self.above))
        shift = rint((below - above) * (ONE_LABEL / 2) / maximum(maximum(below, above) - cost, 1))
        return where((self.label.value == 0) | self.just_won.value, 0, shift.astype(np.int32).astype(np.int16))


@kernel
def pass_rows(
    volume: Array,
    tiles: Array,
    row: Value,
    scratch: Array,
    carried: Array,
    jumps: Array,
    step: Value,
    width: Value,
    found: tuple[Array, Array, Array],
    other: tuple[Array, Array],
    *,
    cross_check: bool,
) -> None:
    """Finds the winners in a row of transposed tiles.

    `found` is x × lanes each: the fractional label, its cost, and its lead over its rival. For a cross-check, `other`
    is each label's shift to the other view's column, and for each such column its own winner's cost and label.
    """
    (labels, costs, leads), (shifts, winners) = found, other
    path, walk = _there_and_back(volume, tiles.at(row), scratch, carried, jumps.at(row), step, width)
    for tile, messages, start in walk:
        for line in path.lines(start):
            x, winner = start + line, _Winner()
            for label, cost, message in path.advance(tile, tile.costs(volume).at(line), x):
                total = add_saturating(cost, average(message, messages.load((line, label, 0), LANES)))
                winner.offer(label, total)
                if cross_check:
                    seen = winners.reshape(1, 2, LANES).at(x + shifts[tile.first + label])
                    least = seen.load((0, 0), LANES)
                    seen[0, 0] = minimum(least, total)
                    seen[1, 0] = where(total < least, (tile.first + label).astype(np.uint8), seen.load((1, 0), LANES))
            whole = winner.label.value + tile.first.astype(np.int16)
            labels[x + LANES, 0] = (whole << FRACTION_BITS) + winner.fraction()
            costs[x + LANES, 0] = winner.cost.value
            leads[x + LANES, 0] = winner.rival.value - winner.cost.value
