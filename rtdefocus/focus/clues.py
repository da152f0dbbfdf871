"""Evidence about the sharp position that the network does not see. Lengths are in travel."""

import math
from typing import NamedTuple

import numpy as np

from rtdefocus.core.maps import Reason
from rtdefocus.focus.readings import View, weighted_quantile
from rtdefocus.focus.scale import Scale

_GAIN_ERROR = 0.08  # of a motor since its profile was made


class Clue(NamedTuple):
    """The sharp position is near one of `places`. With chance `doubt` the clue is worthless, so it can be overruled."""

    places: np.ndarray
    spread: float
    doubt: float

    def likelihood(self, places: np.ndarray, span: float) -> np.ndarray:
        apart = (places[:, None] - self.places) / self.spread
        student = 0.375 / self.spread * (1 + apart * apart / 4) ** -2.5
        return self.doubt + (1 - self.doubt) * span * student.mean(axis=1)


def signed_clue(view: View, weights: np.ndarray, scale: Scale) -> Clue | None:
    """What the profile makes of these tiles of this frame alone."""
    if not (view.signed and scale.reads_defocus):
        return None
    tiles, weights = view.tiles, weights * view.detail.contrast()
    # Where the colour cue works, a tile that is nearly sharp needs no sign.
    slight = (tiles.reason == Reason.SIGN_UNKNOWN) & (tiles.magnitude < scale.slight)
    defocus = np.where(slight, tiles.magnitude * (2 * tiles.p_positive - 1), tiles.defocus).ravel()
    defocus[view.detail.is_glare()] = np.nan
    if np.isnan((defocus + tiles.defocus.ravel())[weights > 0]).all():
        return None
    low, middle, high = weighted_quantile(defocus, weights, (0.25, 0.5, 0.75))
    answered = np.isfinite(defocus)
    sigma = np.average(tiles.sigma.ravel()[answered], weights=weights[answered])
    error = math.hypot(sigma, _GAIN_ERROR * middle, min(high - middle, middle - low))
    ends = scale.travel(scale.sharp_position(view.position, middle + np.array([0, -error, error])))
    unanswered = 1 - weights[answered].sum() / weights.sum()
    return Clue(ends[:1], abs(ends[2] - ends[1]) / 2 + 1e-9, 0.02 + 0.95 * unanswered**4)
