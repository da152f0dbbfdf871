"""Whether a rig is still true, by one set of views."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.depth.alignment import BACKWARDS, KNOCKED, check_alignment
from rtdefocus.depth.rectify import check_views
from rtdefocus.depth.rig import Rig
from rtdefocus.training.rigs.boards import Board
from rtdefocus.training.rigs.gauge import Reading, measure

WORST_DISTANCE = 0.02
WORST_DISPARITY = 0.5  # pixels: a far board's distance may be wrong by as much as this makes it


@dataclass(frozen=True, eq=False)
class Verdict:
    misses: np.ndarray  # each camera's, in pixels; NaN where it is not known
    problem: str | None
    board: Reading | None = None


def inspect(rig: Rig, views: Sequence[np.ndarray], board: Board | None = None) -> Verdict:
    """A camera that has turned along a pair's baseline only shifts every distance, which takes a board to see."""
    if board is None:
        alignment = check_alignment(rig, views, most=None)
        blank = "the views show too little to check: point the cameras at something textured"
        return Verdict(alignment.errors, blank if math.isnan(alignment.error) else alignment.problem)
    check_views(rig, views)
    if (reading := measure(rig, board.agreed([board.find(view) for view in views]))) is None:
        raise InputError(f"no two cameras see the {board}: show it to them, and check its description")
    return Verdict(reading.misses, _problem(rig, reading), reading)


def _problem(rig: Rig, reading: Reading) -> str | None:
    assert rig.calibration
    if not math.isfinite(reading.distance):
        return BACKWARDS
    if (worst := np.nanmax(reading.misses)) > KNOCKED * max(max(rig.calibration.size) / 1280, 1):
        culprit = f"camera {np.nanargmax(reading.misses)} is" if len(rig) > 2 else "the cameras are"
        return f"{culprit} {worst:.1f} px out of line: check the views' order, or calibrate the rig again"
    parallax = (rig.disparity(reading.distance) - rig.calibration.infinity) * np.ptp(rig.offsets, axis=0).max()
    if abs(reading.distance_error) > max(WORST_DISTANCE, WORST_DISPARITY / parallax):
        return (
            f"distances are off by {reading.distance_error:+.1%}: check the squares' size, or calibrate the rig again"
        )
    return None
