"""Between searches: has the scene changed enough, and for long enough, to search again?"""

import numpy as np

from rtdefocus.focus.readings import SHARPNESS, View

_SOFTER = 0.14  # a change of log sharpness that matters
_OTHER = 0.35  # a mean change of the bands that matters
_SAME_SUBJECT = 0.06  # the most that its tiles' log brightness changes, exposure apart
DRIFT_FRAMES = 3  # the same subject has gone soft for this long: follow it
VISIT_FRAMES = 20  # something else has been in the window for this long: it is not just passing


class Hold:
    def __init__(self, view: View, weights: np.ndarray, sharp: bool) -> None:
        self._weights, self._sharp = weights, sharp
        self._reading, self._brightness = view.reading(weights), view.detail.brightness
        self._frames = 0

    def has_lapsed(self, view: View) -> bool:
        change = view.reading(self._weights) - self._reading
        if self._sharp:
            changed = abs(change[SHARPNESS]) > _SOFTER or np.abs(change[1:5]).mean() > _OTHER
        else:  # it may be all noise, which rises and falls with the light
            changed = np.abs(change[1:] - change[1:].mean()).mean() > _OTHER or change[SHARPNESS] < -2
        self._frames = self._frames + 1 if changed else 0
        return self._frames >= DRIFT_FRAMES and (self._frames >= VISIT_FRAMES or self.is_same_subject(view))

    def is_same_subject(self, view: View) -> bool:
        change = np.log(view.detail.brightness / self._brightness)
        return self._sharp and self._weights @ np.abs(change - self._weights @ change) < _SAME_SUBJECT
