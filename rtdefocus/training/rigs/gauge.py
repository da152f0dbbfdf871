"""A board as a gauge: measured through a rig as any scene is, it must come out flat and at its true size."""

from dataclasses import dataclass

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.depth.rig import Rig, RigCamera
from rtdefocus.depth.tracks import middle
from rtdefocus.training.rigs.boards import FEWEST_CORNERS, Shot
from rtdefocus.training.rigs.geometry import rays


@dataclass(frozen=True, eq=False)
class Reading:
    distance: float  # metres along the axis, by disparity
    distance_error: float  # as a share of the distance that the board's known size gives; positive is too far
    flatness: float  # metres, root mean square from a plane
    misses: np.ndarray  # for each camera, pixels from its corners to where disparity would put them; NaN if unseen


def measure(rig: Rig, shot: Shot) -> Reading | None:
    """None unless two cameras saw enough of the same corners."""
    if (calibration := rig.calibration) is None:
        raise InputError("a board is measured in metres, which needs a calibrated rig: give --rig")
    seen = {index: sighting for index, sighting in enumerate(shot) if sighting}
    if len(seen) < 2:
        return None
    count = max(sighting.ids.max() for sighting in seen.values()) + 1
    flat, known = np.full((len(seen), count, 2), np.nan), np.zeros((count, 3))
    for row, (index, sighting) in zip(flat, seen.items()):
        camera = calibration.cameras[index] if calibration.cameras else RigCamera(calibration.pinhole)
        row[sighting.ids], known[sighting.ids] = rays(camera, sighting.pixels), sighting.points
    shared = np.isfinite(flat[..., 0]).sum(axis=0) > 1
    if shared.sum() < FEWEST_CORNERS:
        return None

    # Each corner's rays lie on a line against the cameras' offsets, whose slope is its disparity.
    flat, known, focal = flat[:, shared], known[shared], calibration.pinhole.fx
    offsets = rig.offsets[list(seen), None, ::-1] + 0 * flat
    centre, ray = np.nanmean(offsets, axis=0), np.nanmean(flat, axis=0)
    slope = -np.nansum((offsets - centre) * flat, axis=(0, 2)) / np.nansum((offsets - centre) ** 2, axis=(0, 2))
    gaps = focal * np.linalg.norm(flat - ray + slope[:, None] * (offsets - centre), axis=2)
    misses = np.full(len(rig), np.nan)
    misses[list(seen)] = middle(gaps) * len(seen) / (len(seen) - 1)  # the fit has met each camera part of the way
    points = np.insert(ray + slope[:, None] * centre, 2, 1, axis=1) * rig.metres(focal * slope)[:, None]
    if not np.isfinite(points).all():
        return Reading(np.inf, np.inf, np.inf, misses)
    measured, true = (np.linalg.svd(each - each.mean(axis=0))[1] / np.sqrt(len(each)) for each in (points, known))
    error = np.linalg.norm(measured[:2]) / np.linalg.norm(true) - 1
    return Reading(float(points[:, 2].mean()), float(error), float(measured[2]), misses)
