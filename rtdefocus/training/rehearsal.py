"""Autofocus on a recorded sweep, with a lens that lands at once on the nearest recorded position."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rtdefocus.core.maps import DefocusMap
from rtdefocus.defocus.profile import Profile
from rtdefocus.focus.autofocus import Autofocus
from rtdefocus.focus.decision import Decision
from rtdefocus.focus.readings import Window

SHARP = 0.9  # of a window's peak sharpness


class Run(NamedTuple):
    moves: int
    frame: int  # at which it ended
    decision: Decision

    def ends_sharp(self, sharpness: np.ndarray) -> bool:
        return self.decision.state == "focused" and bool(sharpness[self.frame] >= SHARP)


def rehearse(profile: Profile, positions: np.ndarray, maps: Sequence[DefocusMap], window: Window, frame: int) -> Run:
    """One search by a new `Autofocus`, starting at `frame`."""
    autofocus = Autofocus(profile, (positions[0], positions[-1]), float(np.median(np.diff(positions))), window)
    while (decision := autofocus.update(maps[frame], positions[frame])).target is not None:
        frame = int(np.abs(positions - decision.target).argmin())
    return Run(decision.move, frame, decision)
