"""Rigs on real data: calibration beside OpenCV's, boards that it has not seen, and metres from an imported rig."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Row
from rtdefocus import DepthEstimator, Rig
from rtdefocus.files.images import read_image
from rtdefocus.files.views import read_views
from rtdefocus.training.rigs.boards import Chessboard
from rtdefocus.training.rigs.calibration import Session, calibrate
from rtdefocus.training.rigs.gauge import measure
from rtdefocus.training.rigs.imports import import_rig
from rtdefocus.training.rigs.pictures import group, read_session

BOARD = Chessboard(9, 6, 1.0)  # lengths are in squares


def opencv(session: Session) -> tuple[float, float, np.ndarray, np.ndarray]:
    """Its miss in pixels, its baseline, and the left camera's matrix and distortion, from the same corners."""
    points = [left.points.astype("f") for left, _ in session.shots.values()]
    sides = [[one.pixels.astype("f") for one in side] for side in zip(*session.shots.values())]
    lenses = [part for side in sides for part in cv2.calibrateCamera(points, side, session.size, None, None)[1:3]]
    found = cv2.stereoCalibrate(points, *sides, *lenses, session.size, flags=cv2.CALIB_USE_INTRINSIC_GUESS)
    return found[0], float(np.linalg.norm(found[6])), *found[1:3]


def left_out(session: Session, folder: Path) -> np.ndarray:
    """For each pair, by a rig made from the others: the share by which its corners' distance is off and by which they
    are not flat, and then the same for a depth map. The truth is OpenCV's pose of the board in the left picture."""
    files, errors = group([folder]), []
    for name, shot in session.shots.items():
        rest = replace(session, shots={other: one for other, one in session.shots.items() if other != name})
        rig = calibrate(rest)
        _, turn, shift = cv2.solvePnP(shot[0].points, shot[0].pixels, *opencv(rest)[2:])
        rectifying = cv2.Rodrigues(np.array(rig.calibration.cameras[0].rotation))[0]
        corners = (shot[0].points @ cv2.Rodrigues(turn)[0].T + shift.T) @ rectifying.T
        reading, distance = measure(rig, shot), corners[:, 2].mean()
        views = [read_image(own[name]) for own in files.values()]
        errors.append([reading.distance / distance - 1, reading.flatness / distance, _mapped(rig, views, corners)])
    return np.abs(errors)


def _mapped(rig: Rig, views: list[np.ndarray], corners: np.ndarray) -> float:
    """A chessboard repeats, so the search keeps near it. This is the dense map, whatever its confidence."""
    span = 0.9 * corners[:, 2].min(), 1.1 * corners[:, 2].max()
    depth = DepthEstimator(rig, metres_range=span, check=False).estimate(views)
    x, y, _ = np.rint(corners / corners[:, 2:] @ depth.intrinsics.T).astype(int).T
    return float(np.median(np.abs(rig.metres(depth.disparity[y, x]) / corners[:, 2] - 1)))


def cotton(data: Path, quality: str) -> float:
    """The median share by which metres are off, with a pixel that has none counted as wrong."""
    folder = data / "arrays" / "cotton"
    metres = (
        DepthEstimator(import_rig([folder / "parameters.cfg"]), quality=quality).estimate(read_views(folder)).metres
    )
    truth = cv2.imread(str(folder / "gt_depth_lowres.pfm"), cv2.IMREAD_UNCHANGED)
    return float(np.median(np.nan_to_num(np.abs(metres / truth - 1), nan=np.inf)))


def run(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    session = read_session([data / "chessboards"], BOARD)
    rig, (miss, baseline, *_) = calibrate(session), opencv(session)
    yield Row("chessboard pairs, corners' miss", f"{rig.made_from['miss']:.3f} px", f"OpenCV {miss:.3f} px")
    yield Row("chessboard pairs, baseline in squares", f"{rig.calibration.step:.3f}", f"OpenCV {baseline:.3f}")
    for case, errors in zip(("distance", "flatness", "depth map"), left_out(session, data / "chessboards").T):
        yield Row(f"a board left out, {case}", f"{np.median(errors):.2%}, at worst {errors.max():.2%}")
    for quality in ("fast", "best"):
        yield Row(f"cotton, metres at the median, {quality}", f"{cotton(data, quality):.3%}")
