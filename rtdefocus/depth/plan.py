"""A method set up for one size of view, set of cameras and range."""

from collections.abc import Mapping, Sequence
from typing import Protocol

import cv2
import numpy as np

from rtdefocus.depth.field import Field, Maps, Range
from rtdefocus.depth.kernels import LANES
from rtdefocus.depth.rectify import frozen

Prepared = Mapping[int, np.ndarray]
TRUSTED = 0.5  # the confidence from which a pixel counts as measured


class Matcher(Protocol):
    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None: ...

    @staticmethod
    def choose(offsets: np.ndarray, present: Sequence[int], limits: Range) -> list[int]:
        """The views that it wants for a range, the reference first."""

    def match(self, views: Prepared) -> Maps: ...


class Plan:
    """Lays views as the kernels need them. `offsets` are in pixels of those views for each unit of disparity."""

    def __init__(
        self,
        kind: type[Matcher],
        size: tuple[int, int],
        offsets: np.ndarray,
        present: Sequence[int],
        limits: Range,
        threads: int = 1,
    ) -> None:
        self.views = kind.choose(offsets, present, limits)
        tall, wide = np.abs(offsets[self.views]).max(axis=0)
        self._turned = tall > 2 * wide  # a column of cameras is matched as a row
        self._width, height = size[::-1] if self._turned else size
        offsets = offsets[:, ::-1] if self._turned else offsets
        self._matcher = kind(Field(height, max(self._width, LANES), threads), offsets, self.views, *limits)

    def run(self, views: Prepared) -> Maps:
        if not self._turned and self._width >= LANES:
            return self._matcher.match(views)
        maps = (each[:, : self._width] for each in self._matcher.match({at: self._lay(views[at]) for at in self.views}))
        disparity, confidence = (cv2.transpose(each) if self._turned else each.copy() for each in maps)
        return disparity, confidence

    def _lay(self, view: np.ndarray) -> np.ndarray:
        view = cv2.transpose(view) if self._turned else view
        return frozen(cv2.copyMakeBorder(view, 0, 0, 0, max(LANES - self._width, 0), cv2.BORDER_REPLICATE))
