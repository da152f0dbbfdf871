"""`best`: many views on finer planes, with the quick result to say what hides what, and then a sub-pixel step."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtdefocus.depth.fast import FastMatcher, longest_baseline
from rtdefocus.depth.field import Field, Maps, Median, Penalties, Range, Sweep
from rtdefocus.depth.kernels import LANES, ONE_LABEL, WORDS
from rtdefocus.depth.kernels.warp import BLOCK, SHIFT_BITS, UNIT, project, unpack, warp_costs
from rtdefocus.depth.layouts import opposite_groups, spread
from rtdefocus.depth.pair import PairMatcher
from rtdefocus.depth.photometry import Photometry, measure, polish
from rtdefocus.simd import aligned


class Tuning(NamedTuple):
    """For `OTHERS` views. Fewer are noisier, so they get more smoothing; and less prior, so that they still count."""

    penalties: Penalties
    median: Median
    texture_error: float  # × the measured noise: see `warp_costs`
    prior_weight: float  # in views
    own_softening: float  # of the reference: see `unpack`


GRID = Tuning(Penalties(3, 72, 14, 75, 0.45), Median.disc(3.2, 70), 0.55, 1.9, 0.06)
ROW = Tuning(Penalties(5.5, 42, 5.7, 196, 0.4), Median.disc(3.7, 165), 0.19, 4.5, 0.085)
NOISY = Penalties(3, 110, 14, 140, 0.45)  # what a grid's penalties become as the quick matches get poor
OTHERS = 24  # views: more than these cost time and bring nothing
PLANES, MOST_PER_PIXEL = 110, 4  # planes in the range, and to a pixel of the furthest view
SEARCH_MARGIN = 1.0  # pixels of that view beyond the quick labels nearby
OCCLUSION_MARGIN = 1.2  # pixels of a view by which an occluder must be nearer
COLOUR_ERROR, ALIKE = 7.25, 4.0  # × the measured noise: see `warp_costs`
NEIGHBOUR_REACH = 50.0  # × contrast
SOFTENING, SOFTENING_LIMIT = 0.07, 2.0  # of the other views; the limit is × the measured noise
SMOOTHING, DOUBT = 1.9, (0.0, 255.0)  # see `Field.result`
MATCHED_AREA = 21  # pixels a side


class BestMatcher:
    @staticmethod
    def choose(offsets: np.ndarray, present: Sequence[int], limits: Range) -> list[int]:
        """The quick matcher's views, and others spread over up to twice their reach."""
        quick = FastMatcher.choose(offsets, present, limits)
        reach = 2 * max(longest_baseline(limits), np.abs(offsets[quick]).max())
        return spread(offsets, present, quick, reach, OTHERS + 1)

    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None:
        self._field, self._views, self._offsets, self._range = field, views, offsets[views], (low, high)
        self._rough: PairMatcher | FastMatcher
        if len(views) == 2:
            self._rough = PairMatcher(field, offsets, views, low, high)
            return
        self._tuning = GRID if len(opposite_groups(offsets, views)) == 2 else ROW
        baseline = np.abs(self._offsets).max()
        self._per_pixel = int(np.clip(PLANES / (baseline * (high - low)), 1, MOST_PER_PIXEL))
        self._sweep = sweep = Sweep(low, high, 1 / (self._per_pixel * baseline))
        field.reserve(sweep.count)
        self._planes = field.buffer("views", (len(views), field.height, 4, field.pitch), np.int16)
        self._shifts = np.rint(-self._offsets[:, None] * sweep.disparities[:, None] * 2**SHIFT_BITS).astype(np.int64)
        pixels_a_label = np.hypot(*self._offsets.T) * sweep.spacing
        self._margins = np.rint(OCCLUSION_MARGIN / pixels_a_label.clip(1 / sweep.count)).clip(1).astype(np.int64)
        self._rough = FastMatcher(field, offsets, FastMatcher.choose(offsets, views, (low, high)), low, high)

    def match(self, views: Mapping[int, np.ndarray]) -> Maps:
        if isinstance(self._rough, PairMatcher):
            return self._rough.match(views)
        disparity, confidence = self._rough.match(views)
        pictures = [views[view] for view in self._views]
        photometry = measure(pictures, self._offsets, disparity)
        # Smoothing over many views can make noise look sure; where the quick pass matched nothing, it is not.
        matched = np.minimum(2 * cv2.blur(confidence, (MATCHED_AREA, MATCHED_AREA)), 1)
        disparity, confidence = self._refine(pictures, disparity, photometry, self._rough.poorness)
        confidence *= matched
        disparity = polish(pictures, self._offsets, disparity, photometry, self._field.threads)
        return disparity.clip(*self._range), confidence

    def _refine(self, pictures: list[np.ndarray], rough: np.ndarray, photometry: Photometry, poorness: float) -> Maps:
        field, sweep, (gains, texture_noise, colour_noise) = self._field, self._sweep, photometry
        tuning, labels = self._tuning, field.inside(field.labels)
        labels[:] = ((rough - sweep.first) * (ONE_LABEL / sweep.spacing)).clip(0, (sweep.count - 1) * ONE_LABEL)

        def prepare(_: int, view: int) -> None:
            softening = SOFTENING if view else tuning.own_softening, SOFTENING_LIMIT * UNIT * texture_noise
            unpack(pictures[view], self._planes[view], tuple(gains[view]), softening)
            project(field.labels, self._shifts[view], self._planes[view], field.width)

        field.each(prepare, len(pictures))
        blocks, tiles = self._runs(labels)
        levels = tuning.texture_error * texture_noise, COLOUR_ERROR * colour_noise, NEIGHBOUR_REACH * field.contrast
        scales = tuple(UNIT * level for level in (*levels, ALIKE * colour_noise))
        fewer, volume = (OTHERS / (len(pictures) - 1)) ** 0.5, field.volume(sweep.count, tiles)

        def fill(_: int, column: int) -> None:
            sums = aligned((sweep.count, BLOCK, 3, WORDS), np.uint16)
            geometry = self._planes, blocks, self._shifts, self._margins
            warp_costs(*volume, column, *geometry, sums, scales, tuning.prior_weight / fewer)

        field.each(fill, field.columns)
        field.solve(volume, tuning.penalties.toward(NOISY, poorness).times(fewer))
        field.median(tuning.median)
        return field.result(sweep, SMOOTHING, DOUBT)

    def _runs(self, labels: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """For each block and for each tile, the labels worth trying: those found nearby, and a few beyond."""
        field, margin = self._field, round(SEARCH_MARGIN * self._per_pixel)
        spare = 0, field.rows * LANES - field.height, 0, field.columns * LANES - field.width
        blocks = cv2.copyMakeBorder(labels, *spare, cv2.BORDER_REPLICATE).reshape(-1, BLOCK, 2 * field.columns, WORDS)
        near = np.ones((3, 2 * max(BLOCK // WORDS, 1) + 1), np.uint8)
        first = (cv2.erode(blocks.min(axis=1).min(axis=2), near) // ONE_LABEL - margin).clip(0)
        stop = (cv2.dilate(blocks.max(axis=1).max(axis=2), near) // ONE_LABEL + margin + 2).clip(0, self._sweep.count)
        in_tiles = field.rows, -1, field.columns, 2
        low, high = first.reshape(in_tiles).min(axis=(1, 3)), stop.reshape(in_tiles).max(axis=(1, 3))
        return np.dstack([first, stop]).astype(np.int64)[: -(-field.height // BLOCK)], (low, high - low)
