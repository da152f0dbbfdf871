"""Points followed from the reference view into others, wherever they went."""

from collections.abc import Sequence

import cv2
import numpy as np

POINTS, CANDIDATES = 150, 1000  # corners of the reference, and of each view among which they are looked for
DISTINCT = 0.8  # a match must be this much nearer than any other in either view, or a repeating pattern would mislead
MARGIN = 5  # and by this many bits, for a pattern so clean that its copies hardly differ
ROUND_TRIP = 0.5  # pixels by which a point may miss its start on the way back
FAINTEST = 4.0  # grey levels of spread, below which a picture shows only noise
_REFINING = {"winSize": (13, 13), "maxLevel": 0, "flags": cv2.OPTFLOW_USE_INITIAL_FLOW}


def follow(reference: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """Others × points × (dy, dx) in pixels, NaN where a point was lost. Views are H × W × (1 or 3) uint8."""
    own = _grey(reference)
    level, spread = (float(each[0, 0]) for each in cv2.meanStdDev(own))
    starts = cv2.goodFeaturesToTrack(own, POINTS, 0.002, max(own.shape) / 25) if spread >= FAINTEST else None
    if starts is None:
        return np.empty((len(others), 0, 2))
    looks = _describe(own, starts)
    twins = _two_nearest(looks, own)[2]
    flows = []
    for other in map(_grey, others):
        other = cv2.convertScaleAbs(other, alpha=level / max(cv2.mean(other)[0], 1))
        guesses, best, second = _two_nearest(looks, other)
        ends, went, _ = cv2.calcOpticalFlowPyrLK(own, other, starts, guesses.copy(), **_REFINING)
        back, came, _ = cv2.calcOpticalFlowPyrLK(other, own, ends, starts + ends - guesses, **_REFINING)
        kept = (went & came).ravel().view(bool) & (np.hypot(*(back - starts).reshape(-1, 2).T) < ROUND_TRIP)
        rival = np.minimum(second, twins)
        kept &= (best < DISTINCT * rival) & (best < rival - MARGIN)
        flows.append(np.where(kept[:, None], (ends - starts).reshape(-1, 2)[:, ::-1], np.nan))
    return np.array(flows, float)


def _describe(grey: np.ndarray, points: np.ndarray) -> np.ndarray:
    upright = [cv2.KeyPoint(x, y, 31, 0) for x, y in points.reshape(-1, 2).tolist()]
    return cv2.ORB_create(edgeThreshold=0, nlevels=1).compute(grey, upright)[1]


def _two_nearest(looks: np.ndarray, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each look, the picture's corner that is most like it, and how unlike it that and the next are."""
    corners = cv2.goodFeaturesToTrack(grey, CANDIDATES, 0.001, 4)
    if corners is None or len(corners) < 2:
        return np.zeros((len(looks), 1, 2), np.float32), np.zeros(len(looks)), np.zeros(len(looks))
    pairs = cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(looks, _describe(grey, corners), 2)
    best, second = np.array([[match.distance for match in pair] for pair in pairs]).T
    return corners[[pair[0].trainIdx for pair in pairs]], best, second


def middle(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The median of what is not NaN, and NaN of nothing, without NumPy's warning."""
    ordered, count = np.sort(values, axis), (~np.isnan(values)).sum(axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, axis).squeeze(axis) for at in ((count - 1) // 2, count // 2))
    return (low + high) / 2


def _grey(view: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if view.shape[2] == 3 else view[..., 0]
