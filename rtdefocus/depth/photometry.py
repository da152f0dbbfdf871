"""How the views of one point differ, in exposure, colour and noise, and the last fraction of a pixel that they fix."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rtdefocus.core.pool import share

POINTS = 1000
QUIETEST = 0.7  # no error is taken as smaller than rounding makes it
BAND = 96  # rows: so that the arrays of a step stay in cache
POOL_SIGMA, POOL_REACH = 2.5, 7  # pixels
ERROR_SCALE, SLOPE_SCALE = 0.9, 20.0  # a view counts for less beyond this × the noise, and at edges steeper than this
DAMPING = 0.005  # × the number of views × (baseline × noise)²: a flat area stays where it is
LONGEST_STEP = 0.4  # pixels in the furthest view


class Photometry(NamedTuple):
    gains: np.ndarray  # views × 3, to the reference's levels
    texture_noise: float  # the usual error in the difference between neighbours, in R + G + B
    colour_noise: float  # and in a pixel's own value


def measure(views: Sequence[np.ndarray], offsets: np.ndarray, disparity: np.ndarray) -> Photometry:
    """From a sample of matched points. The reference comes first."""
    (height, width), step = disparity.shape, max(round((disparity.size / POINTS) ** 0.5), 1)
    y, x = np.mgrid[min(step, height) // 2 : height : step, min(step, width) // 2 : width : step].reshape(2, -1)
    rough, beside = disparity[y, x], np.array([[0], [1]])
    samples = np.empty((len(views), 2, len(x), 3), np.float32)
    for sample, view, (down, right) in zip(samples, views, offsets):
        places = np.array(np.broadcast_arrays(x - right * rough + beside, y - down * rough), np.float32)
        sample[:] = np.atleast_3d(cv2.remap(view, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    levels = samples.sum(axis=1) + 1
    gains = np.median(levels[0] / levels, axis=1).clip(0.25, 4)
    errors = (samples[1:] * gains[1:, None, None] - samples[0]).sum(axis=3)
    return Photometry(gains.astype(float), _usual(errors[:, 0] - errors[:, 1]), _usual(errors[:, 0]))


def _usual(errors: np.ndarray) -> float:
    """A size that the worst quarter, which are occlusions and mismatches, does not sway."""
    sizes = np.sort(np.abs(errors), axis=None)
    return max(1.5 * float(sizes[: 3 * len(sizes) // 4 + 1].mean()), QUIETEST)


def polish(
    views: Sequence[np.ndarray], offsets: np.ndarray, disparity: np.ndarray, photometry: Photometry, threads: int
) -> np.ndarray:
    """A robust Gauss-Newton step on the finest detail, which gloss and shading do not reach, pooled over views."""
    height, baseline, noise = len(disparity), float(np.abs(offsets).max()), photometry.texture_noise
    pull, stiffness = np.zeros((2, *disparity.shape), np.float32)
    greys = list(views)

    def convert(start: int, stop: int) -> None:
        greys[start:stop] = map(_grey, views[start:stop], photometry.gains[start:stop])

    share(convert, len(views), threads)
    own = greys[0]
    slopes = [_detail(cv2.Sobel(own, -1, *order, ksize=1, scale=0.5)) for order in ((0, 1), (1, 0))]
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) for side in disparity.shape[::-1]))

    def gather(start: int, stop: int) -> None:
        for top in range(start, stop, BAND):
            band = slice(max(top - 2, 0), min(top + BAND, stop) + 2)  # two rows more each way, for the two blurs
            rows = slice(top, min(top + BAND, stop))
            kept = slice(top - band.start, rows.stop - band.start)
            for grey, (down, right) in zip(greys[1:], offsets[1:].tolist()):
                places = cv2.scaleAdd(disparity[band], -right, x[band]), cv2.scaleAdd(disparity[band], -down, y[band])
                seen = cv2.remap(grey, *places, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
                error = _detail(seen - own[band])
                slope = cv2.addWeighted(slopes[0][band], down, slopes[1][band], right, 0)
                doubt = 1 + cv2.blur(error * error, (3, 3)) / (ERROR_SCALE * noise) ** 2
                weighted = (slope / (doubt * doubt * (1 + slope * slope / SLOPE_SCALE**2)))[kept]
                cv2.accumulateProduct(weighted, error[kept], pull[rows])
                cv2.accumulateProduct(weighted, slope[kept], stiffness[rows])

    share(gather, height, threads)
    pull, stiffness = (cv2.GaussianBlur(each, (2 * POOL_REACH + 1,) * 2, POOL_SIGMA) for each in (pull, stiffness))
    step = pull / (stiffness + DAMPING * (len(views) - 1) * (baseline * noise) ** 2)
    return disparity + step.clip(-LONGEST_STEP / baseline, LONGEST_STEP / baseline)


def _grey(view: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return cv2.transform(view.astype(np.float32), gains[None] if view.shape[2] == 3 else gains.sum().reshape(1, 1))


def _detail(plane: np.ndarray) -> np.ndarray:
    return plane - cv2.blur(plane, (3, 3))
