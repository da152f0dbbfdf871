"""A rig from shots of a board, with figures for how far to trust it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.progress import Progress, silent
from rtdefocus.depth.rig import Rig
from rtdefocus.training.rigs.boards import Board, Shot
from rtdefocus.training.rigs.bundle import Bundle, Model, fit
from rtdefocus.training.rigs.coverage import Coverage
from rtdefocus.training.rigs.gauge import measure
from rtdefocus.training.rigs.geometry import make_rig

FEWEST_SHOTS = 4  # for each camera
STRAY, HARMLESS = 3.0, 0.5  # a shot is left out if it misses by this many times the usual, and by this many pixels
MOST_STRAYS = 0.3  # of the shots
WORST_MISS = 0.0015  # of the picture's longer side: a pixel in 640
WORST_DOUBT = 0.02  # of a focal length, and so of every distance
FOLDS = 5
_FIGURES = "distance", "distance_error", "flatness"


@dataclass(frozen=True)
class Session:
    """Everything that was seen of one board."""

    board: Board
    cameras: Sequence[str]
    size: tuple[int, int]
    shots: dict[str, Shot]  # by name


def calibrate(
    session: Session, model: Model = "pinhole", reference: int | None = None, progress: Progress = silent
) -> Rig:
    """The rig's `made_from` has the figures."""
    shots = {name: session.board.agreed(shot) for name, shot in session.shots.items() if any(shot)}
    progress("Fitting the cameras", 0)
    used, bundle = _fit_without_strays(session, shots, model)
    miss, doubts = bundle.miss(), bundle.doubts()
    if not miss < WORST_MISS * max(session.size):
        raise InputError(
            f"no rig fits these pictures: its corners miss by {miss:.1f} px. Check that the board is flat and held "
            "still, that the cameras' pictures are of the same moments, and whether the lenses need --model fisheye"
        )
    if not doubts.max() < WORST_DOUBT:
        raise InputError(
            f"the pictures leave the focal length of {session.cameras[int(doubts.argmax())]} open: "
            "add some with the board near, and tilted by 30° or so in different directions"
        )
    rig = make_rig(bundle.placed(), session.size, reference, {})
    report = {
        "source": str(session.board),
        "square": session.board.square,
        "cameras": list(session.cameras),
        "shots": len(used),
        "without_board": [name for name in session.shots if name not in shots],
        "strays": [name for name in shots if name not in used],
        "miss": round(miss, 4),
        "focal_doubt": round(float(doubts.max()), 5),
        "left_out": _left_out(bundle, rig, session.size, progress),
        "needs": Coverage(session.cameras, session.size, bundle.shots).needs(),
    }
    return Rig(rig.positions, rig.calibration, report | rig.made_from)


def _fit_without_strays(session: Session, shots: dict[str, Shot], model: Model) -> tuple[list[str], Bundle]:
    """A board that moved between two cameras' exposures, or was misread, would bend the whole fit."""
    used = list(shots)
    while True:
        for camera, name in enumerate(session.cameras):
            if (count := sum(shots[shot][camera] is not None for shot in used)) < FEWEST_SHOTS:
                raise InputError(
                    f"found the {session.board} in {count} pictures from {name}, and it takes {FEWEST_SHOTS} at least: "
                    "check the board's description, and that the pictures are sharp"
                )
        bundle = fit([shots[name] for name in used], session.size, model, session.cameras)
        misses = np.fmax.reduce(bundle.misses(), axis=1)
        if misses.max() < max(STRAY * np.median(misses), HARMLESS) or len(used) <= (1 - MOST_STRAYS) * len(shots):
            return used, bundle
        del used[misses.argmax()]


def _left_out(bundle: Bundle, rig: Rig, size: tuple[int, int], progress: Progress) -> dict[str, Any] | None:
    """Each board as it is measured by a rig that was fitted without it."""
    readings, shots = [], range(len(bundle.shots))
    for fold in range(FOLDS):
        progress("Measuring boards that the fit has not seen", fold / FOLDS)
        rest = bundle.only([shot for shot in shots if shot % FOLDS != fold]).adjusted()
        try:
            blind = make_rig(rest.placed(), size, rig.reference, {})
        except InputError:  # too few boards were left
            return None
        readings += [vars(reading) for shot in bundle.shots[fold::FOLDS] if (reading := measure(blind, shot))]
    if not readings:
        return None
    typical = {name: round(float(np.median([abs(each[name]) for each in readings])), 6) for name in _FIGURES}
    return {"boards": len(readings), **typical}
