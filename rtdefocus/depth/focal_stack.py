"""Depth from where a focal stack is sharp: the light-field paper's method, on an array's stack or a lens's."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import resources

import cv2
import msgspec
import numpy as np

from rtdefocus.core.pool import share
from rtdefocus.depth.field import Field, Maps, Penalties, Range
from rtdefocus.depth.kernels import LANES, ONE_LABEL
from rtdefocus.depth.rectify import frozen
from rtdefocus.depth.refocus import average_views

SLICES = 16
_LEVEL, _SPOT = np.array([[1, 2, 1], [-1, 2, -1]], np.float32) / 4
SPOT_DETECTORS = (_LEVEL, _SPOT), (_SPOT, _LEVEL), (_SPOT, _SPOT)  # Laws's 3×3 masks, as their two factors
SIGMA = 2.0  # pixels
FAINTEST = 0.05  # grey levels of response that are as good as none
COST_GAIN = 48  # what the least sharp slice can cost; only ratios of λ matter, so this fixes λ₁
PEAK_WIDTH = 3 / 16  # of the stack: slices further than this from the chosen one are its rivals
CLEAR_LEAD = 0.25  # how far the best rival must fall short, as a share, for a confidence of a half


class Model(msgspec.Struct, frozen=True):
    """What `calibration/focal_stack.py` learns."""

    theta: tuple[float, float, float]  # the weight of each spot detector
    adjacent: float  # of the slices in front and behind
    step: float  # λ₂, as the cost of neighbouring pixels that are one slice apart
    jump: float  # and further apart


@cache
def shipped_model() -> Model:
    return msgspec.json.decode(resources.files(__package__).joinpath("focal_stack.json").read_bytes(), type=Model)


def sharpness(grey: np.ndarray, theta: Sequence[float]) -> np.ndarray:
    """The paper's xᵀθ for one slice: weighted responses of the spot detectors, under its Gaussian."""
    total = np.zeros(grey.shape, np.float32)
    for weight, factors in zip(theta, SPOT_DETECTORS):
        cv2.scaleAdd(np.abs(cv2.sepFilter2D(grey, cv2.CV_32F, *factors)), weight, total, total)
    return cv2.GaussianBlur(total, (11, 11), SIGMA)


def solve_stack(field: Field, stack: np.ndarray, model: Model) -> Maps:
    """The fractional slice at which each pixel is sharp, and a confidence, from slices × H × W of `sharpness`."""
    count, last = len(stack), len(stack) - 1
    peak = stack.max(axis=0) + FAINTEST
    scale = COST_GAIN / (peak * (1 + 2 * model.adjacent))
    volume = field.volume(count)
    lines = volume.costs.reshape(field.columns, -1, count | 1, LANES)

    def fill(_: int, column: int) -> None:
        columns = slice(column * LANES, (column + 1) * LANES)
        part = np.ascontiguousarray(stack[..., columns])
        pooled = part + model.adjacent * (part[np.r_[0, :last]] + part[np.r_[1:count, last]])
        target = lines[column, : field.height, :count, : part.shape[2]]
        target[:] = (COST_GAIN + 0.5 - pooled * scale[:, columns]).astype(np.uint8).transpose(1, 0, 2)

    field.each(fill, field.columns)
    field.solve(volume, Penalties(model.step, model.jump, model.step, model.jump, 0))
    labels = field.inside(field.raw) * np.float32(1 / ONE_LABEL)
    chosen = np.take_along_axis(stack, np.rint(labels).astype(np.intp)[None], axis=0)[0]
    rival = np.zeros_like(peak)
    for index, plane in enumerate(stack):
        np.maximum(rival, plane, out=rival, where=np.abs(labels - index) > max(PEAK_WIDTH * count, 1))
    lead = np.maximum(chosen - rival, 0) / peak * ((labels > 0) & (labels < last))  # a peak may lie beyond an end
    return labels, lead / (lead + np.float32(CLEAR_LEAD))


class FocalStackMatcher:
    @staticmethod
    def choose(offsets: np.ndarray, present: Sequence[int], limits: Range) -> list[int]:
        return sorted(present, key=lambda view: bool(offsets[view].any()))

    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None:
        self._field, self._offsets, self._planes = field, offsets, np.linspace(low, high, SLICES)
        self._stack = field.buffer("stack", (SLICES, field.height, field.width, 1), np.float32)
        self._greys = field.buffer("greys", (len(views), field.height, field.width), np.uint8)

    def match(self, views: Mapping[int, np.ndarray]) -> Maps:
        field, model, stack = self._field, shipped_model(), self._stack[..., 0]
        greys = {
            index: frozen(cv2.cvtColor(view, cv2.COLOR_RGB2GRAY, grey)) if view.shape[2] == 3 else view
            for (index, view), grey in zip(views.items(), self._greys)
        }
        average_views(greys, self._offsets, self._planes, self._stack, field.threads)

        def detect(start: int, stop: int) -> None:
            for plane in stack[start:stop]:
                plane[:] = sharpness(plane, model.theta)

        share(detect, SLICES, field.threads)
        labels, confidence = solve_stack(field, stack, model)
        return labels * np.float32(self._planes[1] - self._planes[0]) + np.float32(self._planes[0]), confidence
