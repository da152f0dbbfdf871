"""Points followed from the reference view into others, wherever they went."""

from collections.abc import Sequence

import cv2
import numpy as np

POINTS = 150
ROUND_TRIP = 0.5  # pixels by which a point may miss its start on the way back
FAINTEST = 4.0  # grey levels of spread, below which a picture shows only noise


def follow(reference: np.ndarray, others: Sequence[np.ndarray]) -> np.ndarray:
    """Others × points × (dy, dx) in pixels, NaN where a point was lost. Views are H × W × (1 or 3) uint8."""
    own = _grey(reference)
    level, spread = (float(each[0, 0]) for each in cv2.meanStdDev(own))
    starts = cv2.goodFeaturesToTrack(own, POINTS, 0.002, max(own.shape) / 25) if spread >= FAINTEST else None
    if starts is None:
        return np.empty((len(others), 0, 2))
    flows = []
    for other in map(_grey, others):
        other = cv2.convertScaleAbs(other, alpha=level / max(cv2.mean(other)[0], 1))
        ends, went, _ = cv2.calcOpticalFlowPyrLK(own, other, starts, None, winSize=(13, 13), maxLevel=5)
        back, came, _ = cv2.calcOpticalFlowPyrLK(other, own, ends, None, winSize=(13, 13), maxLevel=5)
        kept = (went & came).ravel().view(bool) & (np.hypot(*(back - starts).reshape(-1, 2).T) < ROUND_TRIP)
        flows.append(np.where(kept[:, None], (ends - starts).reshape(-1, 2)[:, ::-1], np.nan))
    return np.array(flows, float)


def middle(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The median of what is not NaN, and NaN of nothing, without NumPy's warning."""
    ordered, count = np.sort(values, axis), (~np.isnan(values)).sum(axis, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, axis).squeeze(axis) for at in ((count - 1) // 2, count // 2))
    return (low + high) / 2


def _grey(view: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(view, cv2.COLOR_RGB2GRAY) if view.shape[2] == 3 else view[..., 0]
