"""Depth from a rig's views."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import cv2
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.maps import DepthMap
from rtdefocus.core.pool import check_threads
from rtdefocus.depth.best import BestMatcher
from rtdefocus.depth.fast import FastMatcher
from rtdefocus.depth.field import Field
from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.rectify import Rectifier, Views, check_views
from rtdefocus.depth.rig import Rig

QUALITIES = ("fast", "best")
METHODS = ("matching", "focal-stack")
TRUSTED = 0.5  # the confidence below which metres are NaN
Range = tuple[float, float]


class Matcher(Protocol):
    """One method, set up for a field, the cameras' offsets, the views that it chose, and a range of disparity."""

    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None: ...

    @staticmethod
    def choose(offsets: np.ndarray, present: Sequence[int], span: float) -> list[int]:
        """The views that it wants, the reference first."""

    def match(self, views: Mapping[int, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """Disparity and confidence."""


class DepthEstimator:
    """Turns one view from each camera of a rig into a `DepthMap`.

    The range to search is `disparity_range`, or `metres_range` with a calibrated rig. With neither, it is found from
    the first views that show any texture, and kept. A `scale` below 1 trades detail for rate: the maps shrink, and
    disparity stays in pixels of the full-size views. An estimator reuses its memory, so each thread needs its own.
    """

    def __init__(
        self,
        rig: Rig,
        disparity_range: Range | None = None,
        quality: str = "fast",
        threads: int = 1,
        *,
        method: str = "matching",
        metres_range: Range | None = None,
        scale: float = 1.0,
    ) -> None:
        for name, value, choices in (("quality", quality, QUALITIES), ("method", method, METHODS)):
            if value not in choices:
                raise InputError(f"unknown {name} {value!r}: use {' or '.join(choices)}")
        if metres_range is not None:
            if disparity_range is not None:
                raise InputError("the range is given twice: give it in disparity or in metres")
            near, far = _ordered(metres_range, "range in metres")
            disparity_range = float(rig.disparity(far)), float(rig.disparity(near))
        self.rig, self.threads = rig, check_threads(threads)
        self.disparity_range = None if disparity_range is None else _ordered(disparity_range, "disparity range")
        self._kind: type[Matcher] = BestMatcher if quality == "best" else FastMatcher
        self._rectifier = Rectifier(rig, scale, threads)
        self._plan: _Plan | None = None

    @property
    def needed(self) -> tuple[int, ...]:
        """The views that `estimate` reads while every camera is there. The others may be None."""
        everything = range(len(self.rig))
        return tuple(sorted(self._choose(everything, self.disparity_range) if self.disparity_range else everything))

    def estimate(self, views: Views) -> DepthMap:
        """`views` has an H×W or H×W×3 RGB array for each camera, in the rig's order, or None where one is missing."""
        present = check_views(self.rig, views)
        if len(present) < 2:
            raise InputError("only the reference view is there: depth needs at least one more")
        height, width = np.shape(views[self.rig.reference])[:2]
        limits = self.disparity_range
        key = height, width, present, limits
        if self._plan is None or self._plan.key != key:
            self._plan = None  # frees its memory before the next one asks for any
            size = self._rectifier.size(width, height)
            offsets = self.rig.offsets * (size[1] / height, size[0] / width)
            self._plan = _Plan(key, self._kind, size, offsets, self._choose(present, limits), limits, self.threads)
        prepared = self._rectifier.prepare(views, self._plan.views)
        disparity, confidence = self._plan.run(prepared)
        picture = prepared[self.rig.reference]
        picture = (picture if picture.shape[2] == 3 else picture[..., 0]).copy()
        if self.rig.calibration is None:
            return DepthMap(disparity, confidence, picture=picture)
        if (outside := self._rectifier.outside()) is not None:
            confidence[outside] = 0
        metres = self.rig.metres(disparity)
        metres[confidence < TRUSTED] = np.nan
        return DepthMap(disparity, confidence, metres, self._rectifier.shrunk(self.rig.calibration.pinhole), picture)

    def _choose(self, present: Sequence[int], limits: Range) -> list[int]:
        return self._kind.choose(self.rig.offsets, present, (limits[1] - limits[0]) * self._rectifier.scale)


class _Plan:
    """A matcher for one size of view, set of cameras and range, and the way that views must lie for its kernels."""

    def __init__(
        self,
        key: object,
        kind: type[Matcher],
        size: tuple[int, int],
        offsets: np.ndarray,
        views: list[int],
        limits: Range,
        threads: int,
    ) -> None:
        self.key, self.views = key, views
        tall, wide = np.abs(offsets[views]).max(axis=0)
        self._turned = tall > 2 * wide  # a column of cameras is matched as a row
        self._width, height = size[::-1] if self._turned else size
        offsets = offsets[:, ::-1] if self._turned else offsets
        self._matcher = kind(Field(height, max(self._width, LANES), threads), offsets, views, *limits)

    def run(self, views: Mapping[int, np.ndarray]) -> list[np.ndarray]:
        if self._turned or self._width < LANES:
            views = {index: self._lay(view) for index, view in views.items()}
        maps = [np.ascontiguousarray(each[:, : self._width]) for each in self._matcher.match(views)]
        return [cv2.transpose(each) for each in maps] if self._turned else maps

    def _lay(self, view: np.ndarray) -> np.ndarray:
        view = cv2.transpose(view) if self._turned else view
        view = np.atleast_3d(cv2.copyMakeBorder(view, 0, 0, 0, max(LANES - self._width, 0), cv2.BORDER_REPLICATE))
        view.flags.writeable = False
        return view


def _ordered(ends: Range, name: str) -> Range:
    if np.shape(ends) != (2,) or not ends[0] < ends[1] or ("metres" not in name and not np.isfinite(ends).all()):
        raise InputError(f"the {name} is two numbers with the lower first, not {ends}")
    return float(ends[0]), float(ends[1])
