"""The Markov random field that every method solves: a cost for each pixel and plane, and penalties between pixels."""

import math
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import DTypeLike

from rtdefocus.core.errors import InputError
from rtdefocus.core.memory import require_memory
from rtdefocus.core.pool import share
from rtdefocus.depth.kernels import LANES, MAX_LABELS
from rtdefocus.depth.kernels.confidence import POOLS, rate
from rtdefocus.depth.kernels.filters import smooth, weighted_median
from rtdefocus.depth.kernels.paths import pass_columns, pass_rows
from rtdefocus.depth.kernels.planes import jump_penalties, split
from rtdefocus.depth.kernels.strips import fill_unmatched, unturn
from rtdefocus.depth.kernels.tiles import lay_out
from rtdefocus.simd import aligned

Maps = tuple[np.ndarray, np.ndarray]  # disparity and confidence
Range = tuple[float, float]
LARGE = 1 << 26  # bytes: worth asking whether they are free
CURE = "narrow the range, or lower the working scale"
SHORTEST_RUN = 3  # pixels in a row that a cross-check must confirm


@dataclass(frozen=True)
class Sweep:
    """Evenly spaced planes that cover a range of disparity, with one to spare at each end."""

    low: float
    high: float
    spacing: float

    def __post_init__(self) -> None:
        if not (self.high - self.low) / self.spacing < MAX_LABELS - 4 or not abs(self.low / self.spacing) < 1e9:
            raise InputError(f"disparity from {self.low:g} to {self.high:g} takes over {MAX_LABELS} planes: {CURE}")

    @property
    def first(self) -> float:
        return (math.floor(self.low / self.spacing) - 1) * self.spacing

    @property
    def count(self) -> int:
        return math.ceil(self.high / self.spacing) - math.floor(self.low / self.spacing) + 3

    @property
    def disparities(self) -> np.ndarray:
        return self.first + self.spacing * np.arange(self.count)


class Penalties(NamedTuple):
    """What a change of label between neighbours costs: down a column, and then along a row."""

    step: float  # of one label
    jump: float  # of more, where colour does not change
    row_step: float
    row_jump: float
    edge_gain: float  # a jump's penalty is divided by 1 + this × the change in colour / √contrast

    def times(self, factor: float) -> "Penalties":
        return Penalties(*(factor * penalty for penalty in self[:4]), self.edge_gain)  # type: ignore[call-arg]

    def toward(self, other: "Penalties", share: float) -> "Penalties":
        return Penalties(*(own + share * (theirs - own) for own, theirs in zip(self, other)))


class Median(NamedTuple):
    """The filter that moves edges in depth onto edges in colour."""

    taps: np.ndarray  # up to 64 × (dy, dx)
    colour_limit: float  # × √contrast: a tap counts within this distance in colour

    @classmethod
    def disc(cls, radius: float, colour_limit: float) -> "Median":
        square = np.mgrid[-4:5, -4:5].reshape(2, -1).T
        return cls(square[np.hypot(*square.T) <= radius], colour_limit)

    @classmethod
    def spiral(cls, radius: float, pairs: int, colour_limit: float) -> "Median":
        """A sparse spiral and its mirror image. On a lattice, odd and even pixels would decide apart, as a checker."""
        turns = np.arange(pairs) + 0.5
        arm = radius * np.sqrt(turns / pairs)[:, None] * np.c_[np.sin(1.9416 * turns), np.cos(1.9416 * turns)]
        return cls(np.rint(np.r_[[(0, 0)], arm, -arm]).astype(np.int64), colour_limit)


class Volume(NamedTuple):
    """A cost for each pixel and label, for a method to fill: see `kernels.tiles`."""

    costs: np.ndarray
    tiles: np.ndarray


class CrossCheck(NamedTuple):
    """For a lone view beside the reference: each label's shift to that view's column, and labels in a pixel."""

    shifts: np.ndarray
    tolerance: int


class Field:
    """The solver and its memory, for pictures of one size. They are at least `LANES` wide."""

    def __init__(self, height: int, width: int, threads: int) -> None:
        self.height, self.width, self.threads = height, width, threads
        self.rows, self.columns = -(-height // LANES), -(-width // LANES)
        self.pitch = (self.columns + 2) * LANES
        self._memory: dict[Hashable, np.ndarray] = {}
        self.guide = self.buffer("guide", (height, 3, self.pitch), np.uint8)
        self.raw, self.labels = self.plane("raw", np.int16), self.plane("labels", np.int16)  # before the median, after
        self.costs, self.leads = self.plane("costs", np.uint8), self.plane("leads", np.uint8)
        self.contrast = 1.0  # of the reference view: a third of the mean difference between neighbours

    def buffer(self, name: Hashable, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
        """Memory that starts as zeros and is kept between frames, since fresh pages cost more than the work on them."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if len(self._memory.get(name, ())) < size:
            self._memory.pop(name, None)
            if size > LARGE:
                require_memory(size, f"depth at {self.width}×{self.height}", CURE)
            self._memory[name] = aligned(size, np.uint8)
            self._memory[name].fill(0)
        return self._memory[name][:size].view(dtype).reshape(shape)

    def plane(self, name: Hashable, dtype: DTypeLike) -> np.ndarray:
        return self.buffer(name, (self.rows * LANES, self.pitch), dtype)

    def inside(self, plane: np.ndarray) -> np.ndarray:
        """The picture in a plane, without its margins."""
        return plane[: self.height, LANES : LANES + self.width]

    def reserve(self, labels: int) -> np.ndarray:
        """The cost volume, which is the largest need: so a job that is too large is refused before any work."""
        return self.buffer("volume", (self.rows * self.columns * (labels | 1) * LANES**2,), np.uint8)

    def volume(self, labels: int, runs: tuple[np.ndarray, np.ndarray] | None = None) -> Volume:
        """`runs` limits each tile to a first label and a count."""
        shape = self.rows, self.columns
        return Volume(self.reserve(labels), lay_out(*(runs or (np.zeros(shape, int), np.full(shape, labels)))))

    def each(self, work: Callable[[int, int], object], count: int) -> None:
        """Calls `work(thread, item)` for each item, on whichever thread is free."""
        items, threads = iter(range(count)), min(self.threads, count)
        share(lambda thread, _: [work(thread, item) for item in items], threads, threads)

    def look_at(self, reference: np.ndarray) -> None:
        """Takes the reference view, whose colours guide the penalties and the filters."""
        sample = reference[:: -(-self.height // 32)]
        self.contrast = max(cv2.norm(sample[:, 1:], sample[:, :-1], cv2.NORM_L1) / sample.size, 0.5) / 3
        split(reference, self.guide)

    def solve(self, volume: Volume, penalties: Penalties, check: CrossCheck | None = None) -> None:
        """Fills `raw`, `costs` and `leads`, and uses the volume up."""
        shape, labels = (self.rows, self.columns), int(volume.tiles[..., :2].sum(axis=2).max())
        down = self.buffer("down", (self.columns, self.rows * LANES, LANES), np.uint8)
        across = self.buffer("across", (self.rows, self.columns * LANES, LANES), np.uint8)
        step, jump, row_step, row_jump = (min(round(penalty), 255) for penalty in penalties[:4])
        jumps = (float(jump), float(row_jump)), penalties.edge_gain / self.contrast**0.5

        @cache
        def scratch(thread: int) -> tuple[np.ndarray, np.ndarray]:
            messages = self.buffer(("messages", thread), (max(shape) * (labels | 1) * LANES**2,), np.uint8)
            return messages, self.buffer(("carried", thread), (labels + 2, LANES), np.uint8)

        def solve_column(thread: int, column: int) -> None:
            jump_penalties(self.guide, down, across, *jumps, column)
            pass_columns(*volume, column, *scratch(thread), down, step, self.height)

        shifts = check.shifts if check else np.zeros(1, np.int64)
        origin, planes = max(-int(shifts.min()), 0), (self.raw, self.costs, self.leads)
        seen = origin + self.width + max(int(shifts.max()), 0), 2, LANES

        @cache
        def strips(thread: int) -> list[np.ndarray]:
            """One for each plane, one to spare, and the other view's winners."""
            kinds = [*(((self.pitch, LANES), plane.dtype) for plane in (*planes, self.raw)), (seen, self.costs.dtype)]
            return [self.buffer(("strip", index, thread), *kind) for index, kind in enumerate(kinds)]

        def solve_row(thread: int, row: int) -> None:
            *found, ends, winners = strips(thread)
            other, path = (shifts + origin, winners), (*scratch(thread), across, row_step, self.width)
            if check:
                winners.fill(255)
            pass_rows(*volume, row, *path, tuple(found), other, cross_check=bool(check))
            if check:
                size = self.width, self.height - row * LANES
                fill_unmatched(found[0], found[2], other, ends, size, origin, check.tolerance, SHORTEST_RUN)
            for strip, plane in zip(found, planes):
                unturn(strip, plane, row, self.width)

        self.each(solve_column, self.columns)
        self.each(solve_row, self.rows)

    def median(self, median: Median) -> None:
        """Fills `labels` from `raw`."""
        limit = int(min(max(median.colour_limit * self.contrast**0.5, 8), 255))
        work = partial(weighted_median, self.raw, self.guide, median.taps, limit, self.labels, self.width)
        share(work, self.height, self.threads)

    def result(self, sweep: Sweep, smoothing: float, doubt: tuple[float, float]) -> Maps:
        """Disparity, smoothed where labels bend by less than `smoothing`, and confidence: see `rate` for `doubt`."""
        # As two blocks, glibc would give their pages back to the kernel after every frame.
        disparity, confidence = np.empty((2, self.height, self.width), np.float32)
        scale = float(sweep.first), float(sweep.spacing), float(sweep.low), float(sweep.high)
        found = self.labels, self.raw, self.costs, self.leads

        def finish(start: int, stop: int) -> None:
            smooth(
                self.labels,
                self.buffer(("row", start), (self.pitch,), np.float32),
                smoothing,
                scale,
                disparity,
                start,
                stop,
            )
            rows = self.buffer(("sums", start), (len(POOLS), self.pitch), np.int16)
            rate(found, self.guide, rows, sweep.count, doubt, confidence, start, stop)

        share(finish, self.height, self.threads)
        return disparity, confidence
