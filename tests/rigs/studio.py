"""Cameras of known geometry, and what they see of a board. Projection is OpenCV's, and none of the package's."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from rtdefocus.training.rigs.boards import Charuco, Chessboard, Sighting
from rtdefocus.training.rigs.calibration import Session

SIZE = WIDTH, HEIGHT = 480, 360
STEP = 0.05
CHESSBOARD, CHARUCO = Chessboard(9, 6, 0.025), Charuco()
PAIR = [(0, 0), (0, 1)]
CELL = 24  # pixels a square, in a board's own picture


@dataclass(frozen=True, eq=False)
class Camera:
    matrix: np.ndarray
    distortion: np.ndarray
    axes: np.ndarray  # columns: its right, down and forward
    centre: np.ndarray
    fisheye: bool = False

    def project(self, points):
        own = ((points - self.centre) @ self.axes)[:, None]
        model = cv2.fisheye if self.fisheye else cv2
        return model.projectPoints(own, np.zeros(3), np.zeros(3), self.matrix, self.distortion)[0][:, 0]

    @cached_property
    def rays(self):
        pixels = np.indices(SIZE, float).T.reshape(-1, 1, 2)
        flat = cv2.undistortPoints(pixels, self.matrix, self.distortion)[:, 0]
        return np.insert(flat, 2, 1, axis=1) @ self.axes.T

    def photograph(self, picture, pose, metres_a_pixel, corner=0.0):
        """A flat picture on a grey wall. `corner` is where the pose's origin lies in it, in its pixels."""
        axes, origin = pose
        start, rays = (self.centre - origin) @ axes, self.rays @ axes
        hits = (start[:2] - start[2] * rays[:, :2] / rays[:, 2:]) / metres_a_pixel + corner
        return cv2.remap(picture, hits.reshape(HEIGHT, WIDTH, 2).astype("f"), None, cv2.INTER_LINEAR, borderValue=150)


def cameras(places=PAIR, seed=0, focal=420.0, fisheye=False):
    """At (down, right) steps, each with a lens of its own and a degree or two askew."""
    rng = np.random.default_rng(seed)

    def camera(down, right):
        fx, (cx, cy) = focal * rng.uniform(0.98, 1.02), np.divide(SIZE, 2) + rng.uniform(-8, 8, 2)
        distortion = [0.05, -0.02, 0, 0] if fisheye else [rng.uniform(-0.2, -0.1), 0.05, 0.001, -0.001, 0]
        matrix, axes = np.array([[fx, 0, cx], [0, fx * 1.002, cy], [0, 0, 1]]), turn(*rng.uniform(-1.5, 1.5, 3))
        return Camera(matrix, np.array(distortion), axes, STEP * np.array([right, down, 0.0]), fisheye)

    return [camera(*place) for place in places]


def turn(*degrees):
    return Rotation.from_rotvec(degrees, degrees=True).as_matrix()


def poses(rig, count=12, seed=0, distance=0.5, tilt=32, reach=0.07):
    """Each board's axes and first inner corner."""
    rng, middle = np.random.default_rng(seed), np.mean([camera.centre for camera in rig], axis=0)
    for index in range(count):
        axes = turn(tilt * np.cos(2.4 * index), tilt * np.sin(2.4 * index), rng.uniform(-15, 15))
        place = [*(reach * rng.uniform(-1, 1, 2)), distance * rng.uniform(0.9, 1.2)]
        yield axes, middle + place - axes @ [0.1, 0.0625, 0]


def sight(rig, pose, rng, noise=0.1):
    """The corners inside each view, as a perfect detector with some noise would give them."""
    ids = np.arange(54)
    points, shot = 0.025 * np.column_stack([ids % 9, ids // 9, 0 * ids]), []
    for camera in rig:
        pixels = camera.project(points @ pose[0].T + pose[1]) + rng.normal(0, noise, (54, 2))
        inside = ((pixels > 0) & (pixels < SIZE)).all(axis=1)
        shot.append(Sighting(points[inside], pixels[inside], ids[inside]) if inside.sum() > 20 else None)
    return shot


def session(rig, **keywords):
    rng = np.random.default_rng(1)
    shots = {str(index): sight(rig, pose, rng) for index, pose in enumerate(poses(rig, **keywords))}
    return Session(CHARUCO, [f"cam{index}" for index in range(len(rig))], SIZE, shots)


def photographs(rig, board, pose, squares=None):
    if squares is None and isinstance(board, Charuco):
        squares = board.picture(CELL)
    elif squares is None:
        squares = np.kron(np.indices((board.rows + 1, board.columns + 1)).sum(axis=0) % 2, np.full((CELL, CELL), 255))
    page = cv2.GaussianBlur(np.pad(squares.astype(np.uint8), CELL, constant_values=255), (0, 0), 0.8)
    return [camera.photograph(page, pose, board.square / CELL, 2 * CELL - 0.5) for camera in rig]
