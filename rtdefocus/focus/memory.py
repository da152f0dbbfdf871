"""What is known of the camera before a search: from its calibration, or from earlier searches."""

import numpy as np

from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.focus.clues import Clue
from rtdefocus.focus.network import OFFSETS, layers_for
from rtdefocus.focus.readings import BANDS, band_weights
from rtdefocus.focus.scale import Scale

_LEARNING = 0.4  # the newest search's weight


def typical_readings(curve: BlurCurve) -> np.ndarray:
    """OFFSETS × 9."""
    readings = np.log(curve.contrast @ band_weights(curve.frequencies))
    return np.transpose([np.interp(OFFSETS, curve.offsets, band) for band in readings.T])


class Memory:
    """Lengths are in travel."""

    def __init__(self, curve: BlurCurve | None, scale: Scale) -> None:
        self.width = np.nan
        self.typical = np.full((len(OFFSETS), BANDS + 1), np.nan, np.float32)
        self.habit: list[Clue] = []  # where subjects tend to be. It guides moves, but never confirms a frame.
        self.unchecked = 0  # searches in a row that took their first frame on trust
        self.layers = layers_for(curve)
        self._calibrated = curve is not None
        self._hint_error = 0.6  # in widths
        if curve is not None:
            self.width = 1.0
            self.typical[:] = typical_readings(curve)
            self.habit = [Clue(scale.travel(curve.subjects), 0.6, 0.4)]

    def hint(self, place: float, span: float) -> Clue:
        """A hint is trusted as far as earlier ones have deserved, and less for each that was not put to the test."""
        spread = span / 30 if np.isnan(self.width) else self._hint_error * self.width
        return Clue(np.array([place]), spread * (1 + self.unchecked) ** 0.5, 0.1)

    def learn(self, width: float, sharp: np.ndarray, hint_error: float | None) -> None:
        """A search has found a peak of this width, with this reading at its top, this far from its hint."""
        self.unchecked = 0
        if not self._calibrated:
            first = np.isnan(self.width)
            self.width = width if first else self.width * (width / self.width) ** _LEARNING
            self.typical[0] = sharp if first else self.typical[0] + _LEARNING * (sharp - self.typical[0])
        if hint_error is not None:
            self._hint_error += _LEARNING / 2 * (np.clip(hint_error / self.width, 0.25, 3) - self._hint_error)
