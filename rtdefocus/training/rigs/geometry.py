"""From cameras as they stand in space to a rig: one plane, one set of axes and one ideal lens for all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.depth.rig import MAX_VIEWS, Calibration, Pinhole, Rig, RigCamera

MAX_TURN = 30.0  # degrees between a camera's axis and the rig's; past it little of the picture is left
MAX_OFF_PLANE = 0.25  # steps
SQUARED_UP = np.radians(10)  # neighbours that lie this nearly along a row or a column are put on it


@dataclass(frozen=True, eq=False)
class Placed:
    """A camera in any frame that it shares with the others."""

    camera: RigCamera  # its rotation is ignored
    axes: np.ndarray  # columns: its right, down and forward
    centre: np.ndarray  # metres


def check_count(count: int, reference: int | None) -> None:
    if not 2 <= count <= MAX_VIEWS:
        raise InputError(f"a rig has 2 to {MAX_VIEWS} cameras, not {count}")
    if reference is not None and reference not in range(count):
        raise InputError(f"there is no camera {reference} to be the reference: count from 0 to {count - 1}")


def make_rig(cameras: Sequence[Placed], size: tuple[int, int], reference: int | None, made_from: dict[str, Any]) -> Rig:
    """The reference is by default the middle camera, or the one above and left of the middle."""
    check_count(len(cameras), reference)
    centres = np.array([each.centre for each in cameras])
    gaps = _to_neighbours(centres)
    if (lengths := np.linalg.norm(gaps, axis=1)).min() < 1e-5:
        raise InputError(f"camera {lengths.argmin()} stands in the same place as another: is one given twice?")
    step = float(np.median(lengths))
    forward = _forward(cameras, centres / step)
    if reference is None:
        flat = (centres - centres.mean(axis=0)) @ _axes(forward, cameras[0], gaps)[:, :2] / step
        reference = int(np.linalg.norm(flat + 0.2, axis=1).argmin())
    axes = _axes(forward, cameras[reference], gaps)
    right, down, ahead = ((centres - centres[reference]) @ axes / step).T
    if np.abs(ahead).max() > MAX_OFF_PLANE:
        worst = np.abs(ahead).argmax()
        raise InputError(
            f"camera {worst} stands {1000 * step * abs(ahead[worst]):.1f} mm off the reference's plane: "
            "mount the cameras in one plane"
        )
    turned = tuple(_turned(each, axes) for each in cameras)
    positions = tuple(zip(down.round(6).tolist(), right.round(6).tolist()))
    calibration = Calibration(size, _ideal(turned[reference], size), step, cameras=turned)
    return Rig(positions, calibration, made_from | {"off_plane": round(float(np.abs(ahead).max() * step), 6)})


def rays(camera: RigCamera, pixels: np.ndarray) -> np.ndarray:
    """N×2 pixels of a camera's own picture, as (x/z, y/z) in the axes that its rotation leads to."""
    lens = pixels.reshape(-1, 1, 2).astype(float), camera.pinhole.matrix, np.array(camera.distortion or (0.0,) * 4)
    if camera.model == "fisheye":
        flat = cv2.fisheye.undistortPoints(*lens)
    else:
        flat = cv2.undistortPoints(*lens)
        for _ in range(3):  # OpenCV stops after five rounds, which is too few at the edge of a wide lens
            flat += cv2.undistortPoints(*lens) - cv2.undistortPoints(_pixels(flat, *lens[1:]), *lens[1:])
    return cv2.perspectiveTransform(flat, cv2.Rodrigues(np.array(camera.rotation, float))[0]).reshape(-1, 2)


def _pixels(flat: np.ndarray, matrix: np.ndarray, distortion: np.ndarray) -> np.ndarray:
    return cv2.projectPoints(np.insert(flat, 2, 1, axis=2), np.zeros(3), np.zeros(3), matrix, distortion)[0]


def _to_neighbours(centres: np.ndarray) -> np.ndarray:
    """From each camera to its nearest."""
    distances = np.linalg.norm(centres[:, None] - centres, axis=2)
    np.fill_diagonal(distances, np.inf)
    return centres[distances.argmin(axis=1)] - centres


def _forward(cameras: Sequence[Placed], steps: np.ndarray) -> np.ndarray:
    """Where the cameras look on average, made square to the line or the plane that they stand in."""
    looks = np.array([each.axes[:, 2] for each in cameras])
    steps = steps - steps.mean(axis=0)
    spans = np.linalg.svd(steps, full_matrices=False)[2][:2]
    spans = spans[np.ptp(steps @ spans.T, axis=0) > 2 * MAX_OFF_PLANE]  # a slightly crooked row is no plane
    forward = looks.mean(axis=0) - spans.T @ spans @ looks.mean(axis=0)
    forward /= np.linalg.norm(forward) or 1
    turns = np.degrees(np.arccos(np.clip(looks @ forward, -1, 1)))
    if turns.max() > MAX_TURN:
        raise InputError(
            f"camera {turns.argmax()} looks {turns.max():.0f}° aside, and {MAX_TURN:g}° is the most: "
            "a rig's cameras stand side by side in one plane and face the same way"
        )
    return forward


def _axes(forward: np.ndarray, upright: Placed, gaps: np.ndarray) -> np.ndarray:
    """Upright as that camera is, but for the small roll that levels the rows."""
    down = np.cross(forward, upright.axes[:, 0])
    down /= np.linalg.norm(down)
    right = np.cross(down, forward)
    slopes = (np.arctan2(gaps @ down, gaps @ right) + np.pi / 4) % (np.pi / 2) - np.pi / 4
    slight = slopes[np.abs(slopes) < SQUARED_UP]
    roll = slight.mean() if 2 * len(slight) > len(slopes) else 0.0
    return np.column_stack([right, down, forward]) @ cv2.Rodrigues(np.array([0, 0, roll]))[0]


def _turned(placed: Placed, axes: np.ndarray) -> RigCamera:
    x, y, z = cv2.Rodrigues(axes.T @ placed.axes)[0].ravel().tolist()
    return RigCamera(placed.camera.pinhole, placed.camera.distortion, (x, y, z), placed.camera.model)


def _ideal(camera: RigCamera, size: tuple[int, int]) -> Pinhole:
    """A lens without distortion that keeps the scale and the place of the middle of this camera's picture."""
    focal, middle = (camera.pinhole.fx + camera.pinhole.fy) / 2, (np.array(size) - 1) / 2
    return Pinhole(focal, focal, *(middle - focal * rays(camera, middle)[0]).tolist())
