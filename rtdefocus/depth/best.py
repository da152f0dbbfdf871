"""`best`: many views on finer planes, with the quick result to say what hides what, and then a sub-pixel step."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from rtdefocus.depth.fast import FastMatcher, longest_baseline
from rtdefocus.depth.field import SQUARE, Field, Maps, Penalties, Range, Sweep
from rtdefocus.depth.kernels import LANES, ONE_LABEL, WORDS
from rtdefocus.depth.kernels.warp import BLOCK, SHIFT_BITS, UNIT, project, unpack, warp_costs
from rtdefocus.depth.layouts import spread
from rtdefocus.depth.pair import PairMatcher
from rtdefocus.depth.photometry import Photometry, measure, polish
from rtdefocus.simd import aligned

OTHERS = 24  # views: more than these cost time and bring nothing
PLANES, MOST_PER_PIXEL = 110, 4  # planes in the range, and to a pixel of the furthest view
SEARCH_MARGIN = 1.0  # pixels of that view beyond the quick labels nearby
OCCLUSION_MARGIN = 1.0  # pixels of a view by which an occluder must be nearer
TEXTURE_ERROR, COLOUR_ERROR, ALIKE = 0.4, 5.0, 12.0  # × the measured noise: see `warp_costs`
NEIGHBOUR_REACH = 30.0  # × contrast
PRIOR_WEIGHT = 1.9  # in views
SMOOTHNESS = Penalties(2.8, 78, 13, 110, 0.4)
FEWER_POWER = 0.5
BEST_LIMIT, BEST_SMOOTHING = 75.0, 1.9
BEST_DOUBT = 0.0, 255.0
MATCHED_AREA = 21
SOFTEN, OWN_SOFTEN, SOFTEN_LIMIT = 0.1, 0.05, 2.0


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
        matched = np.minimum(0.25 + 2.5 * cv2.blur(confidence, (MATCHED_AREA, MATCHED_AREA)), 1)
        disparity, confidence = self._refine(pictures, disparity, photometry)
        confidence *= matched
        disparity = polish(pictures, self._offsets, disparity, photometry, self._field.threads)
        return disparity.clip(*self._range), confidence

    def _refine(self, pictures: list[np.ndarray], rough: np.ndarray, photometry: Photometry) -> Maps:
        field, sweep, (gains, texture_noise, colour_noise) = self._field, self._sweep, photometry
        labels = field.inside(field.labels)
        labels[:] = ((rough - sweep.first) * (ONE_LABEL / sweep.spacing)).clip(0, (sweep.count - 1) * ONE_LABEL)

        def prepare(_: int, view: int) -> None:
            softening = SOFTEN if view else OWN_SOFTEN, SOFTEN_LIMIT * UNIT * texture_noise
            unpack(pictures[view], self._planes[view], tuple(gains[view]), softening)
            project(field.labels, self._shifts[view], self._planes[view], field.width)

        field.each(prepare, len(pictures))
        blocks, tiles = self._runs(labels)
        levels = TEXTURE_ERROR * texture_noise, COLOUR_ERROR * colour_noise, NEIGHBOUR_REACH * field.contrast
        scales = tuple(UNIT * level for level in (*levels, ALIKE * colour_noise))
        fewer = OTHERS / (len(pictures) - 1)  # fewer views are noisier, so they need more smoothing

        volume = field.volume(sweep.count, tiles)

        def fill(_: int, column: int) -> None:
            sums = aligned((sweep.count, BLOCK, 3, WORDS), np.uint16)
            geometry = self._planes, blocks, self._shifts, self._margins
            warp_costs(*volume, column, *geometry, sums, scales, PRIOR_WEIGHT / fewer**0.5)

        field.each(fill, field.columns)
        field.solve(volume, SMOOTHNESS.times(fewer**FEWER_POWER))
        field.median(SQUARE, BEST_LIMIT)
        return field.result(sweep, BEST_SMOOTHING, BEST_DOUBT)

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
