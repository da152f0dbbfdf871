"""The Markov random field that every method solves: a cost for each pixel and plane, and penalties between pixels."""

import math

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import DTypeLike

from rtdefocus.core.pool import share
from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.filters import rate, smooth, weighted_median
from rtdefocus.depth.kernels.paths import pass_columns, pass_rows
from rtdefocus.depth.kernels.planes import jump_penalties, split
from rtdefocus.depth.kernels.strips import fill_unmatched, unturn
from rtdefocus.depth.kernels.tiles import lay_out
from rtdefocus.simd import aligned

Costs = Callable[[np.ndarray, np.ndarray, int], None]  # fills a column of tiles, given the volume and its table


@dataclass(frozen=True)
class Sweep:
    """Evenly spaced planes that cover a range of disparity, with one to spare at each end."""

    low: float
    high: float
    spacing: float

    @property
    def first(self) -> float:
        return (math.floor(self.low / self.spacing) - 1) * self.spacing

    @property
    def count(self) -> int:
        return math.ceil(self.high / self.spacing) - math.floor(self.low / self.spacing) + 3

    @property
    def disparities(self) -> np.ndarray:
        return self.first + self.spacing * np.arange(self.count)


@dataclass(frozen=True)
class Penalties:
    step: int  # for a change of one label between neighbours
    jump: int  # for a larger one, where colour does not change
    edge_gain: float  # the jump's penalty is divided by 1 + this × the change in colour


@dataclass(frozen=True)
class CrossCheck:
    """For a lone view beside the reference: each label's shift to that view's column, and labels in a pixel."""

    shifts: np.ndarray
    tolerance: int


RUN = 3


class Field:
    """The solver and its memory, for pictures of one size. They are at least `LANES` wide."""

    def __init__(self, height: int, width: int, threads: int) -> None:
        self.height, self.width, self.threads = height, width, threads
        self.rows, self.columns = -(-height // LANES), -(-width // LANES)
        self.pitch = (self.columns + 2) * LANES
        self._memory: dict[object, np.ndarray] = {}
        self.guide = self.buffer("guide", (height, 3, self.pitch), np.uint8)
        self.labels = self.plane("labels", np.int16)
        self.costs, self.leads = self.plane("costs", np.uint8), self.plane("leads", np.uint8)
        self.contrast = 1.0  # of the reference view; about 1 in a smooth picture

    def buffer(self, name: object, shape: Sequence[int], dtype: DTypeLike) -> np.ndarray:
        """Memory that is kept between frames, since fresh pages cost more than the work on them."""
        size = math.prod(shape) * np.dtype(dtype).itemsize
        if len(self._memory.get(name, ())) < size:
            self._memory[name] = aligned(size, np.uint8)
            self._memory[name].fill(0)
        return self._memory[name][:size].view(dtype).reshape(shape)

    def plane(self, name: object, dtype: DTypeLike) -> np.ndarray:
        return self.buffer(name, (self.rows * LANES, self.pitch), dtype)

    def share(self, work: Callable[[int, int], object], count: int) -> None:
        share(work, count, self.threads)

    def look_at(self, reference: np.ndarray) -> None:
        """Takes the reference view, whose colours guide the penalties and the filters."""
        sample = reference[:: -(-self.height // 32)]
        self.contrast = max(cv2.norm(sample[:, 1:], sample[:, :-1], cv2.NORM_L1) / sample.size, 0.5) / 3
        self.share(lambda start, stop: split(reference, self.guide, start, stop), self.height)

    def solve(
        self,
        costs: Costs,
        labels: int,
        penalties: Penalties,
        runs: tuple[np.ndarray, np.ndarray] | None = None,
        check: CrossCheck | None = None,
    ) -> None:
        """Fills `labels`, `costs` and `leads`. `runs` limits each tile to a first label and a count."""
        shape = self.rows, self.columns
        tiles, size = lay_out(*(runs or (np.zeros(shape, int), np.full(shape, labels))))
        volume = self.buffer("volume", (size,), np.uint8)
        down = self.buffer("down", (self.columns, self.rows * LANES, LANES), np.uint8)
        across = self.buffer("across", (self.rows, self.columns * LANES, LANES), np.uint8)
        jump = float(penalties.jump), float(penalties.edge_gain)
        self.share(lambda start, stop: jump_penalties(self.guide, down, across, *jump, start, stop), self.rows)

        def scratch(part: int) -> tuple[np.ndarray, np.ndarray]:
            messages = self.buffer(("messages", part), (max(shape) * (labels | 1) * LANES**2,), np.uint8)
            return messages, self.buffer(("carried", part), (labels + 2, LANES), np.uint8)

        def columns(start: int, stop: int) -> None:
            memory = scratch(min(start, 1) and start * self.threads // self.columns + 1)
            for column in range(start, stop):
                costs(volume, tiles, column)
                pass_columns(volume, tiles, column, *memory, down, penalties.step, self.height)

        def rows(start: int, stop: int) -> None:
            memory = scratch(min(start, 1) and start * self.threads // self.rows + 1)
            planes = self.labels, self.costs, self.leads
            found = tuple(
                self.buffer(("strip", index, start), (self.pitch, LANES), each.dtype)
                for index, each in enumerate(planes)
            )
            ends = self.buffer(("ends", start), (self.pitch, LANES), np.int16)
            shifts = check.shifts if check else np.zeros(1, np.int64)
            origin = max(-int(shifts.min()), 0)
            winners = self.buffer(
                ("winners", start), (origin + self.width + max(int(shifts.max()), 0), 2, LANES), np.uint8
            )
            other = shifts + origin, winners
            for row in range(start, stop):
                winners.fill(255)
                pass_rows(
                    volume,
                    tiles,
                    row,
                    *memory,
                    across,
                    penalties.step,
                    self.width,
                    found,
                    other,
                    cross_check=bool(check),
                )
                if check:
                    fill_unmatched(found[0], found[2], other, ends, self.width, origin, check.tolerance, RUN)
                for strip, plane in zip(found, planes):
                    unturn(strip, plane, row, self.width)

        self.share(columns, self.columns)
        self.share(rows, self.rows)

    def median(self, taps: np.ndarray, limit: float) -> None:
        source, target = self.labels, self.plane("spare", np.int16)
        limit = int(np.clip(limit, 8, 255))
        self.share(
            lambda *rows: weighted_median(source, self.guide, taps, limit, target, self.width, *rows), self.height
        )
        self._memory["spare"], self._memory["labels"] = self._memory["labels"], self._memory["spare"]
        self.labels = target

    def result(self, sweep: Sweep, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
        """Disparity and confidence."""
        disparity, confidence = (np.empty((self.height, self.width), np.float32) for _ in range(2))
        scale = float(sweep.first), float(sweep.spacing), float(sweep.low), float(sweep.high)

        def finish(start: int, stop: int) -> None:
            row = self.buffer(("row", start), (self.pitch,), np.float32)
            smooth(self.labels, row, float(tolerance), scale, disparity, start, stop)
            rate(self.labels, self.costs, self.leads, self.guide, confidence, start, stop)

        self.share(finish, self.height)
        return disparity, confidence
