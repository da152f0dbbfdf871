"""`fast`: census costs from up to four views, on planes half a pixel apart."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtdefocus.core.pool import share
from rtdefocus.depth.field import Costs, CrossCheck, Field, Maps, Penalties, Range, Sweep
from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.census import EDGE_RUN, FEATURES, HISTORY, census_costs, describe
from rtdefocus.depth.layouts import cross, opposite_groups
from rtdefocus.simd.memory import CACHE_LINE


class Tuning(NamedTuple):
    penalties: Penalties
    colour_limit: float  # × contrast: a neighbour further off in colour is probably on another surface
    median_limit: float
    gradient_gain: float


# Two groups of views make a cost that is twice as large and much surer, so it needs less smoothing.
TWO_GROUPS = Tuning(Penalties(5, 40, 30, 56, 0.35), 20, 70, 0.75)
ONE_GROUP = Tuning(Penalties(11, 140, 30, 200, 0.3), 70, 90, 0.55)
WIDE = Tuning(Penalties(5, 140, 20, 200, 0.3), 70, 90, 0.55)
HALF_PIXEL_SPAN = 32  # pixels: a wider search takes whole-pixel planes, which are then both quicker and better
LARGEST_SHIFT = 21  # pixels
BRIGHTNESS_GAIN = 0.17
SAME_EXPOSURE = 0.08  # a view's mean may differ by this share merely because it sees other things
SMOOTHING = 1.5
DOUBT = 1.8
# The median's taps: a spiral and its mirror image. On a lattice, odd and even pixels would decide apart, as a checker.
_SPIRAL = 6 * np.sqrt((np.arange(12) + 0.5) / 12) * np.exp(1.9416j * (np.arange(12) + 0.5))
TAPS = np.rint([(0, 0), *((side * at.imag, side * at.real) for at in _SPIRAL for side in (1, -1))]).astype(np.int64)


def longest_baseline(limits: Range) -> float:
    """One that keeps the search narrow and shifts small: a real rig's errors and its occlusions grow with them."""
    return min(HALF_PIXEL_SPAN / (limits[1] - limits[0]), LARGEST_SHIFT / max(map(abs, limits)))


class FastMatcher:
    @staticmethod
    def choose(offsets: np.ndarray, present: Sequence[int], limits: Range) -> list[int]:
        return cross(offsets, present, longest_baseline(limits))

    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None:
        groups = opposite_groups(offsets, views)
        self.field, self._reference, self._groups = field, views[0], tuple(map(len, groups))
        self._others = [view for group in groups for view in group]
        baseline = np.abs(offsets[self._others]).max()
        self.per_pixel = 2 if baseline * (high - low) <= 1.25 * HALF_PIXEL_SPAN else 1
        self.sweep = Sweep(low, high, 1 / (self.per_pixel * baseline))
        self._tuning = TWO_GROUPS if len(groups) == 2 else ONE_GROUP if self.per_pixel == 2 else WIDE
        field.reserve(self.sweep.count)
        size = np.array([field.height, field.width])
        shifts = (-self.sweep.disparities[:, None, None] * offsets[self._others]).clip(-size, size)
        self.shifts, phases = np.divmod(np.rint(2 * shifts).astype(np.int64), 2)  # labels × views × (dy, dx)
        down, right = np.abs(offsets[self._others[0]])
        beside = len(self._others) == 1 and down < right / 2
        self._check = CrossCheck(self.shifts[:, 0, 1].copy(), self.per_pixel) if beside else None
        self._lay_out(phases)

    def match(self, views: Mapping[int, np.ndarray]) -> Maps:
        self.label(views)
        return self.field.result(self.sweep, SMOOTHING, DOUBT)

    def label(self, views: Mapping[int, np.ndarray]) -> None:
        """Leaves its labels in the field."""
        self.field.look_at(views[self._reference])
        self.field.solve(self._costs(views), self.sweep.count, self._tuning.penalties, check=self._check)
        self.field.median(TAPS, self._tuning.median_limit)

    def _lay_out(self, phases: np.ndarray) -> None:
        """Stacks the features of each view and phase, with blank room around them for every shift."""
        field, down, right = self.field, self.shifts[..., 0], self.shifts[..., 1]
        places: dict[tuple[int, ...], int] = {(self._reference, 0, 0): 0}
        keys = ((view, *phase) for label in phases.tolist() for view, phase in zip(self._others, label))
        slots = np.reshape([places.setdefault(key, len(places)) for key in keys], down.shape)
        above, before = int(np.abs(down).max()), -(-int(np.abs(right).max()) // LANES)
        pitch = (field.columns + before | 1) * LANES  # one row's right margin is the next one's left
        rows, row = field.height + above, FEATURES * pitch
        origin = above * row + before * LANES
        self._features = field.buffer("features", (origin + len(places) * rows * row + pitch,), np.uint8)
        self._blocks = dict(zip(places, self._features[origin:-pitch].reshape(-1, rows, FEATURES, pitch)))
        offsets = origin + (slots * rows + down) * row + right
        seen = np.c_[1 - right[:, 0], field.width - 1 - right[:, 0]]
        seen = seen.clip((0, EDGE_RUN), (field.width - EDGE_RUN, field.width))
        # Walking down a column of tiles defeats the processor's own prefetching.
        lines = np.r_[origin, offsets.ravel(), offsets.ravel() + LANES - 1]
        now, soon, later = ((lines + ahead * row) // CACHE_LINE for ahead in range(3))
        self._layout = pitch, origin, offsets, seen, np.setdiff1d(later, np.r_[now, soon]) * CACHE_LINE

    def _costs(self, views: Mapping[int, np.ndarray]) -> Costs:
        field, tuning = self.field, self._tuning
        means = {view: sum(cv2.mean(views[view][:: -(-field.height // 32)])) + 1 for view, _, _ in self._blocks}
        ratios = {view: means[self._reference] / mean for view, mean in means.items()}
        gains = {view: 1.0 if abs(ratio - 1) < SAME_EXPOSURE else ratio for view, ratio in ratios.items()}

        def prepare(start: int, stop: int) -> None:
            rows = field.buffer(("grey", start), (HISTORY + 2, field.pitch + LANES), np.int16)
            for (view, down, right), block in self._blocks.items():
                scales = BRIGHTNESS_GAIN * gains[view], tuning.gradient_gain * gains[view]
                describe(views[view], block, rows, (down, right), scales, start, stop)

        share(prepare, field.height, field.threads)
        inputs = field.guide, min(int(tuning.colour_limit * field.contrast), 255), self._features, self._layout
        return lambda *where: census_costs(*where, *inputs, groups=self._groups)
