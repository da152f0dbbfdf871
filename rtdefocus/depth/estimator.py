"""Depth from a rig's views."""

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.maps import DepthMap
from rtdefocus.core.pool import check_threads
from rtdefocus.depth.alignment import Alignment, check_alignment
from rtdefocus.depth.best import BestMatcher
from rtdefocus.depth.fast import FastMatcher
from rtdefocus.depth.focal_stack import FocalStackMatcher
from rtdefocus.depth.plan import TRUSTED, Matcher, Plan, Range
from rtdefocus.depth.rectify import Rectifier, Views, check_views, view_size
from rtdefocus.depth.rig import Rig
from rtdefocus.depth.survey import search_range

QUALITIES: dict[str, type[Matcher]] = {"fast": FastMatcher, "best": BestMatcher}
METHODS = ("matching", "focal-stack")
CHECKED_VIEWS, CHECKED_FRAMES = 8, 10  # the order is checked on the first frame that shows enough, among so many


class DepthEstimator:
    """Turns one view from each camera of a rig into a `DepthMap`.

    The range to search is `disparity_range`, or `metres_range` with a calibrated rig. With neither, it is found from
    the first views that show any texture, and kept. Unless `check` is off, the first views are also held against the
    rig: a wrong order is refused, and an uncalibrated grid that proves skewed is corrected in `rig`. A `scale` below
    1 trades detail for rate: the maps shrink, and disparity stays in pixels of the full-size views. An estimator
    reuses its memory, so each thread needs its own.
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
        check: bool = True,
    ) -> None:
        for name, value, choices in (("quality", quality, QUALITIES), ("method", method, METHODS)):
            if value not in choices:
                raise InputError(f"unknown {name} {value!r}: use {' or '.join(choices)}")
        if metres_range is not None:
            if disparity_range is not None:
                raise InputError("the range is given twice: give it in disparity or in metres")
            near, far = _ordered(metres_range, "range in metres")
            disparity_range = rig.disparity(far), rig.disparity(near)
        self.rig, self.threads = rig, check_threads(threads)
        self.disparity_range = None if disparity_range is None else _ordered(disparity_range, "disparity range")
        if self.disparity_range and not np.isfinite(self.disparity_range).all():
            raise InputError(f"the disparity range must be finite, not {disparity_range}")
        self._kind = FocalStackMatcher if method == "focal-stack" else QUALITIES[quality]
        self._rectifier = Rectifier(rig, scale, threads)
        self.alignment: Alignment | None = None  # what the last check found
        self._checks_left = CHECKED_FRAMES * check
        self._plans: dict[tuple, Plan] = {}  # the last one, by what it was made for

    @property
    def needed(self) -> tuple[int, ...]:
        """The views that the next `estimate` reads if every camera is there. The others may be None."""
        everything = range(len(self.rig))
        if self.disparity_range is None:
            return tuple(everything)
        return tuple(
            sorted(self._kind.choose(self.rig.offsets * self._rectifier.scale, everything, self.disparity_range))
        )

    def estimate(self, views: Views) -> DepthMap:
        """`views` has an H×W or H×W×3 RGB array for each camera, in the rig's order, or None where one is missing."""
        present = self.survey(views)
        plan = self._plan(*view_size(self.rig, views), present, self.disparity_range or (0, 1))
        prepared = self._rectifier.prepare(views, plan.views)
        disparity, confidence = plan.run(prepared)
        if self.disparity_range is None:
            confidence[:] = 0
        picture = prepared[self.rig.reference]
        picture = (picture if picture.shape[2] == 3 else picture[..., 0]).copy()
        if self.rig.calibration is None:
            return DepthMap(disparity, confidence, picture=picture)
        if self._rectifier.outside is not None:
            confidence[self._rectifier.outside] = 0
        metres = self.rig.metres(disparity)
        metres[confidence < TRUSTED] = np.nan
        return DepthMap(disparity, confidence, metres, self._rectifier.shrunk(self.rig.calibration.pinhole), picture)

    def survey(self, views: Views, find_range: bool = True) -> list[int]:
        """What `estimate` does first: checks the views, learns what is still unknown, and says which are there."""
        present = check_views(self.rig, views)
        if len(present) < 2:
            raise InputError("only the reference view is there: depth needs at least one more")
        if self._checks_left:
            self._check(views)
        if find_range and self.disparity_range is None:
            self.disparity_range = search_range(self.rig, views, present)
        return present

    def _check(self, views: Views) -> None:
        self.alignment = alignment = check_alignment(self.rig, views, self.disparity_range, CHECKED_VIEWS)
        if alignment.misordered:
            raise InputError(alignment.problem)
        if alignment.rig is not self.rig:
            self.rig, self._rectifier = alignment.rig, Rectifier(alignment.rig, self._rectifier.scale, self.threads)
            self._plans.clear()
        self._checks_left = self._checks_left - 1 if np.isnan(alignment.error) else 0

    def _plan(self, width: int, height: int, present: list[int], limits: Range) -> Plan:
        key = width, height, tuple(present), limits
        if key not in self._plans:
            self._plans.clear()  # frees its memory before the next one asks for any
            size, offsets = self._rectifier.size(width, height), self._rectifier.offsets(width, height)
            self._plans[key] = Plan(self._kind, size, offsets, present, limits, self.threads)
        return self._plans[key]


def _ordered(ends: Range, name: str) -> Range:
    if np.shape(ends) != (2,) or not ends[0] < ends[1]:
        raise InputError(f"the {name} is two numbers with the lower first, not {ends}")
    return float(ends[0]), float(ends[1])
