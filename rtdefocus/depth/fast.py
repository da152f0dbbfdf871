"""`fast`: census costs from up to four views, on planes half a pixel apart."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtdefocus.core.pool import share
from rtdefocus.depth.field import CrossCheck, Field, Maps, Median, Penalties, Range, Sweep, Volume
from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.kernels.census import EDGE_RUN, FEATURES, HISTORY, PLACE, census_costs
from rtdefocus.depth.layouts import cross, opposite_groups


class Tuning(NamedTuple):
    penalties: Penalties
    colour_limit: float  # × contrast: a neighbour further off in colour is probably on another surface
    median: Median
    gradient_gain: float
    doubt: float  # see `rate`


# Two groups of views make a cost that is twice as large and much surer, so it needs less smoothing.
TWO_GROUPS = Tuning(Penalties(5, 32, 30, 56, 0.35), 20, Median.spiral(4.5, 8, 70), 0.75, 1.8)
ONE_GROUP = Tuning(Penalties(8, 95, 40, 255, 0.3), 45, Median.spiral(6, 9, 67), 1.1, 1.8)
WIDE = Tuning(Penalties(3, 180, 17, 190, 0.3), 125, Median.spiral(6, 12, 78), 0.55, 0.9)
NOISY = Penalties(6, 120, 22, 160, 0.35)  # what two groups' penalties become as matches get poor
CLEAN_COST, NOISY_COST, RUN = 10, 17, 8  # between these, in the lower quartile of runs of so many pixels at their best
HALF_PIXEL_SPAN = 32  # pixels: a wider search takes whole-pixel planes, which are then both quicker and better
LARGEST_SHIFT = 21  # pixels: see `longest_baseline`
BRIGHTNESS_GAIN = 0.15  # cost for each level of R + G + B
SAME_EXPOSURE = 0.08  # a view's mean may differ by this share merely because it sees other things
SMOOTHING, POOR_COST = 1.5, 22.0  # see `Field.result`
LONE_DOUBT = 1.0  # added with neither a second group nor a cross-check, when a false match can look sure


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
        self.poorness = 0.0  # of the last views' best matches: 0 if clean, up to 1 if noisy or misaligned

    def match(self, views: Mapping[int, np.ndarray]) -> Maps:
        self.label(views)
        return self.result()

    def result(self) -> Maps:
        """From what the field now holds."""
        doubt = self._tuning.doubt + (0 if self._check or len(self._groups) == 2 else LONE_DOUBT)
        return self.field.result(self.sweep, SMOOTHING, (doubt, POOR_COST))

    def label(self, views: Mapping[int, np.ndarray]) -> None:
        """Leaves its labels in the field."""
        self.field.look_at(views[self._reference])
        volume = self._costs(views)
        if len(self._groups) == 2:
            self.poorness = self._poorness(volume)
        self.field.solve(volume, self._tuning.penalties.toward(NOISY, self.poorness), self._check)
        self.field.median((ONE_GROUP if self.poorness > 0.5 else self._tuning).median)  # the wider one

    def _lay_out(self, phases: np.ndarray) -> None:
        """Makes the tables that `census_costs` reads."""
        field, down, right = self.field, self.shifts[..., 0], self.shifts[..., 1]
        sources: dict[tuple[int, ...], int] = {(self._reference, 0, 0): 0}
        keys = ((view, *phase) for label in phases.tolist() for view, phase in zip(self._others, label))
        used = np.reshape([sources.setdefault(key, len(sources)) for key in keys], down.shape)
        reach = np.array([(0, 0), *((down[used == at].min(), down[used == at].max()) for at in range(1, len(sources)))])
        lengths = 2 ** np.ceil(np.log2(np.ptp(reach, axis=1) + 1)).astype(np.int64)
        self._sources = [view for view, _, _ in sources]
        self._table = np.c_[list(sources), reach, lengths.cumsum() - lengths + 1, lengths - 1]
        margin = -(-int(np.abs(right).max()) // LANES)  # one row's right margin is the next one's left
        self._rings = int(lengths.sum()) + 2, FEATURES, (field.columns + margin | 1) * LANES
        seen = np.c_[1 - right[:, 0], field.width - 1 - right[:, 0]]
        seen = seen.clip((0, EDGE_RUN), (field.width - EDGE_RUN, field.width))
        covered = np.array([-down.min(), field.height - down.max(), -right.min(), field.width - right.max()])
        self._moves = np.dstack([used, self.shifts]), seen, covered

    def _costs(self, views: Mapping[int, np.ndarray]) -> Volume:
        field, tuning, reference = self.field, self._tuning, views[self._reference]
        means = {view: sum(cv2.mean(views[view][:: -(-field.height // 32)])) + 1 for view in set(self._sources)}
        ratios = np.array([means[self._reference] / means[view] for view in self._sources])
        ratios[np.abs(ratios - 1) < SAME_EXPOSURE] = 1
        gains = np.outer(ratios, (BRIGHTNESS_GAIN, tuning.gradient_gain)).astype(np.float32)
        self._table[:, PLACE] = [views[view].ctypes.data - reference.ctypes.data for view in self._sources]
        colours = field.guide, min(int(tuning.colour_limit * field.contrast), 255)
        volume = field.volume(self.sweep.count)

        def fill(start: int, stop: int) -> None:
            history = field.buffer(("grey", start), (len(gains), HISTORY + 2, field.pitch + LANES), np.int16)
            scratch = field.buffer(("rings", start), self._rings, np.uint8), np.empty_like(self.shifts[..., 0])
            inputs = (reference, self._table, gains, history), self._moves, scratch
            census_costs(*volume, *colours, *inputs, start, stop, groups=self._groups)

        share(fill, field.height, field.threads)
        return volume

    def _poorness(self, volume: Volume) -> float:
        field, count = self.field, self.sweep.count
        lines = volume.costs.reshape(field.columns, -1, count | 1, LANES)[: field.width // LANES]
        sample = lines[:: -(-len(lines) // 6), : field.height : -(-field.height // 12), :count]
        runs = cv2.resize(sample.reshape(-1, LANES), None, fx=1 / RUN, fy=1, interpolation=cv2.INTER_AREA)
        least = np.sort(runs.reshape(-1, count, LANES // RUN).swapaxes(1, 2).copy().min(axis=2), axis=None)
        return float(np.interp(least[len(least) // 4], (CLEAN_COST, NOISY_COST), (0, 1)))
