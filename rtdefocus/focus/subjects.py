"""Which tiles to focus on, when a window holds more than one depth."""

import numpy as np

from rtdefocus.focus.decision import Policy
from rtdefocus.focus.readings import weighted_quantile

_LEAST = 0.15  # of the window: anything smaller is not a subject
_APART = 1.5  # widths between two depths ...
_APART_IF_ASKED = 1.1  # ... or where the policy says that it matters which


def choose_subject(
    weights: np.ndarray, nearness: np.ndarray, contrast: np.ndarray, policy: Policy
) -> np.ndarray | None:
    """Weights for the tiles at the chosen depth, or None if the window has only one.

    `nearness` is each tile's sharp position, in widths that rise toward the camera, or NaN.
    The largest subject is the one with most of the window, where faint tiles, by their `contrast`, count for less.
    """
    known = np.flatnonzero(np.isfinite(nearness) & (weights > 0))
    if weights[known].sum() < 2 * _LEAST:
        return None
    shares, places = weights[known], nearness[known]
    far, near = weighted_quantile(places, shares, (_LEAST, 1 - _LEAST))
    if near - far < (_APART if policy == "largest" else _APART_IF_ASKED):
        return None
    if policy == "largest":
        shares = shares * np.sqrt(contrast[known])
        places = weighted_quantile(places, shares, np.linspace(0.1, 0.9, 9))
        centre = places[np.exp(-np.square(places[:, None] - places)).sum(axis=1).argmax()]
    else:
        centre = near if policy == "nearest" else far
    # Tiles far from the lens's position are measured roughly, so the net widens with their distance.
    chosen = weights * (np.abs(nearness - centre) < max(_APART / 2, min((near - far) / 3, 0.3 * abs(centre))))
    return (chosen / chosen.sum()).astype(np.float32)
