"""`best` for two views: each is matched against the other, and the field fills in what they do not both see."""

from collections.abc import Mapping, Sequence

import cv2
import numpy as np

from rtdefocus.depth.fast import FastMatcher
from rtdefocus.depth.field import Field, Maps, Median, Penalties
from rtdefocus.depth.kernels import ONE_LABEL
from rtdefocus.depth.kernels.occlusion import UNTRUSTED, occlusion_costs
from rtdefocus.depth.photometry import measure, polish
from rtdefocus.depth.surfaces import continue_surfaces

AGREEMENT = 2.7  # labels by which the two views may differ
SPECKLE = 22  # pixels: a smaller patch is not trusted
LEAST_LEAD = 2  # of a trusted label's cost over its rival's
FILLING = Penalties(11, 40, 19, 64, 0.33)
MEDIAN = Median.disc(3.7, 90)


class PairMatcher:
    def __init__(self, field: Field, offsets: np.ndarray, views: Sequence[int], low: float, high: float) -> None:
        self._views, self._offsets = views, offsets[views]
        twin = Field(field.height, field.width, field.threads)
        self._own = FastMatcher(field, offsets, views, low, high)
        self._other = FastMatcher(twin, offsets - offsets[views[1]], views[::-1], low, high)

    def match(self, views: Mapping[int, np.ndarray]) -> Maps:
        own, other, field = self._own, self._other, self._own.field
        own.label(views)
        other.label(views)
        trusted = field.plane("trusted", np.int16), other.field.plane("trusted", np.int16)
        field.each(lambda _, side: _confirm(*((own, other), (other, own))[side], trusted[side]), 2)
        gaps = (field.inside(trusted[0]) == UNTRUSTED).view(np.uint8)
        matched = field.labels.copy(), field.costs.copy(), np.where(trusted[0] == UNTRUSTED, 0, field.leads)
        inputs = field.labels, trusted, own.shifts[:, 0].copy(), field.height
        volume = field.volume(own.sweep.count)
        field.each(lambda _, column: occlusion_costs(*volume, column, *inputs), field.columns)
        field.solve(volume, FILLING)
        field.median(MEDIAN)
        field.raw[:], field.costs[:], field.leads[:] = matched  # confidence comes from the matching, not the filling
        disparity, confidence = own.result()
        pictures = [views[view] for view in self._views]
        disparity = polish(
            pictures, self._offsets, disparity, measure(pictures, self._offsets, disparity), field.threads
        )
        continue_surfaces(field, pictures[0], disparity, gaps, float(np.abs(self._offsets).max()))
        return disparity.clip(own.sweep.low, own.sweep.high), confidence


def _confirm(own: FastMatcher, other: FastMatcher, plane: np.ndarray) -> None:
    """Fills a plane with the labels that the other view confirms."""
    field = own.field
    labels = field.inside(field.labels)
    shifts = own.shifts[:, 0, ::-1].astype(np.int16).take((labels + ONE_LABEL // 2) // ONE_LABEL, axis=0)
    shifts[..., 0] += np.arange(field.width, dtype=np.int16)
    shifts[..., 1] += np.arange(field.height, dtype=np.int16)[:, None]
    theirs = cv2.remap(field.inside(other.field.labels), shifts, None, cv2.INTER_NEAREST, borderValue=UNTRUSTED)
    agrees = (np.abs(theirs - labels) <= AGREEMENT * ONE_LABEL) & (field.inside(field.leads) >= LEAST_LEAD)
    plane.fill(UNTRUSTED)
    field.inside(plane)[:] = cv2.filterSpeckles(np.where(agrees, labels, UNTRUSTED), UNTRUSTED, SPECKLE, ONE_LABEL)[0]
