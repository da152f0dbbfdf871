"""Slopes continued through what could not be matched, which the field can only fill with level patches."""

from functools import partial

import cv2
import numpy as np

from rtdefocus.core.pool import share
from rtdefocus.depth.field import Field
from rtdefocus.depth.kernels.surfaces import MOMENTS, fit, gather, spread

# A measured pixel's say fades by e over REACH pixels or COLOUR_REACH grey levels, and stops at a step in depth.
REACH, COLOUR_REACH = 14.0, 55.0
STEP = 0.2  # pixels
RIM_WEIGHT = 0.02  # of a measured pixel beside a gap, which is the likeliest to be wrong
PASSES = 2


def continue_surfaces(
    field: Field, picture: np.ndarray, disparity: np.ndarray, gaps: np.ndarray, baseline: float
) -> None:
    """Changes `disparity` where the uint8 `gaps` is 1."""
    moments = field.buffer("moments", (field.height, field.width, MOMENTS), np.float64)
    weights = np.array([1, RIM_WEIGHT, 0], np.float32)[cv2.dilate(gaps, np.ones((1, 3))) + gaps]
    softened, links = cv2.GaussianBlur(picture, (5, 5), 0.7), {}

    def link(_: int, axis: int) -> None:
        colour = cv2.absdiff(softened, np.roll(softened, -1, axis)).reshape(picture.shape)
        fading = colour @ np.full(picture.shape[2], 1 / (picture.shape[2] * COLOUR_REACH), np.float32)
        steps = np.square(np.square((disparity - np.roll(disparity, -1, axis)) * (baseline / STEP)))
        links[axis] = np.exp(-np.minimum(steps + fading + 1 / REACH, 30))

    field.each(link, 2)
    share(partial(gather, disparity, weights, moments), field.height, field.threads)
    for _ in range(PASSES):
        share(partial(spread, moments, links[1]), field.height, field.threads)
        share(partial(spread, moments.swapaxes(0, 1), links[0].T), field.width, field.threads)
    share(partial(fit, moments, gaps, disparity), field.height, field.threads)
