"""Bundle adjustment: every lens, every camera's pose and every board's pose, fitted together to the corners seen.

A pose is a Rodrigues vector and a translation. A board's leads to the rig's axes, and a camera's from there to its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import cv2
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from rtdefocus.core.errors import InputError
from rtdefocus.depth.rig import Pinhole, RigCamera
from rtdefocus.training.rigs.boards import Shot, Sighting
from rtdefocus.training.rigs.geometry import Placed, rays

Model = Literal["pinhole", "fisheye"]
COEFFICIENTS = {"pinhole": 5, "fisheye": 4}
MOST_ROUNDS = 100


@dataclass(frozen=True, eq=False)
class Bundle:
    model: Model
    shots: Sequence[Shot]
    cameras: np.ndarray  # a row each: its pose, fx, fy, cx, cy and distortion. The first one's axes are the rig's
    boards: np.ndarray  # a pose for each shot

    def only(self, shots: Sequence[int]) -> "Bundle":
        return replace(self, shots=[self.shots[index] for index in shots], boards=self.boards[shots])

    def placed(self) -> list[Placed]:
        poses = [np.linalg.inv(_matrix(row[:6])) for row in self.cameras]
        return [Placed(_camera(row, self.model), pose[:3, :3], pose[:3, 3]) for row, pose in zip(self.cameras, poses)]

    def misses(self) -> np.ndarray:
        """Shots × cameras: the root mean square distance in pixels from a corner to its fit, or NaN."""
        misses = np.full((len(self.shots), len(self.cameras)), np.nan)
        for shot, camera, gaps, _ in self._terms():
            misses[shot, camera] = np.sqrt(2 * np.mean(gaps**2))
        return misses

    def miss(self) -> float:
        """The same over all corners, as OpenCV reports it."""
        return float(np.sqrt(2 * np.mean(np.concatenate([gaps for *_, gaps, _ in self._terms()]) ** 2)))

    def doubts(self) -> np.ndarray:
        """The standard deviation of each focal length, as a share of it."""
        rows = np.arange(len(self.cameras))
        at = rows * self.cameras.shape[1] + 6
        unit = np.zeros((self.cameras.size + self.boards.size, len(rows)))
        unit[at, rows] = 1
        variances = _solve(self._equations()[1], unit, 1e-14)[at, rows]
        return self.miss() * np.sqrt(np.abs(variances) / 2) / self.cameras[:, 6]

    def adjusted(self) -> "Bundle":
        """Levenberg and Marquardt's method. SciPy's own takes no sparse equations."""
        best, damping = self, 1e-4
        cost, normal, slope = self._equations()
        for _ in range(MOST_ROUNDS):
            cameras, boards = np.split(_solve(normal, -slope, damping), [self.cameras.size])
            trial = replace(
                best,
                cameras=best.cameras + cameras.reshape(best.cameras.shape),
                boards=best.boards + boards.reshape(best.boards.shape),
            )
            equations = trial._equations()
            settled = abs(cost - equations[0]) <= 1e-7 * cost
            if equations[0] < cost:
                best, (cost, normal, slope), damping = trial, equations, max(damping / 30, 1e-14)
            else:
                damping *= 10
            if settled or damping > 1e6:
                break
        return best

    def _terms(self) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
        """For each sighting: its shot, its camera, its gaps, and their slopes by the camera's and board's numbers."""
        for shot, (sightings, board) in enumerate(zip(self.shots, self.boards)):
            for camera, (sighting, row) in enumerate(zip(sightings, self.cameras)):
                if sighting:
                    turn, shift, *parts = cv2.composeRT(board[:3], board[3:], row[:3], row[3:6])
                    pixels, slopes = _project(sighting.points, turn, shift, row, self.model)
                    chain = slopes[:, :6] @ np.block([parts[:4], parts[4:]])
                    slopes = np.hstack([chain[:, 6:], slopes[:, 6:], chain[:, :6]])
                    yield shot, camera, pixels.ravel() - sighting.pixels.ravel(), slopes

    def _equations(self) -> tuple[float, sparse.csc_matrix, np.ndarray]:
        width, count = self.cameras.shape[1], self.cameras.size + self.boards.size
        cost, slope, places, blocks = 0.0, np.zeros(count), [], []
        for shot, camera, gaps, slopes in self._terms():
            at = np.concatenate([camera * width + np.arange(width), self.cameras.size + 6 * shot + np.arange(6)])
            cost += gaps @ gaps
            slope[at] += gaps @ slopes
            places.append(at)
            blocks.append(slopes.T @ slopes)
        rows, columns = np.repeat(places, width + 6, axis=1), np.tile(places, width + 6)
        return cost, sparse.csc_matrix((np.ravel(blocks), (rows.ravel(), columns.ravel())), (count, count)), slope


def fit(shots: Sequence[Shot], size: tuple[int, int], model: Model, names: Sequence[str]) -> Bundle:
    """Each camera alone, then their poses through the boards that they saw together, then everything at once."""
    lenses, seen = [], []
    for camera in range(len(names)):
        own = {index: sighting for index, shot in enumerate(shots) if (sighting := shot[camera])}
        alone = _guess(list(own.values()), size, model).adjusted()
        lenses.append(alone.cameras[0, 6:])
        seen.append(dict(zip(own, map(_matrix, alone.boards))))
    poses, boards = {0: np.eye(4)}, dict(seen[0])
    while waiting := [camera for camera in range(len(names)) if camera not in poses]:
        camera = max(waiting, key=lambda camera: len(seen[camera].keys() & boards))
        guesses = np.array(
            [pose @ np.linalg.inv(boards[shot]) for shot, pose in seen[camera].items() if shot in boards]
        )
        if not len(guesses):
            raise InputError(
                f"{names[camera]} never saw the board together with the others: show it to several at once"
            )
        poses[camera] = guesses[np.abs(guesses[:, None] - guesses).sum(axis=(1, 2, 3)).argmin()]  # the most typical
        boards = {shot: np.linalg.inv(poses[camera]) @ pose for shot, pose in seen[camera].items()} | boards
    cameras = np.hstack([[_pose(poses[camera]) for camera in range(len(names))], lenses])
    return Bundle(model, shots, cameras, np.array([_pose(boards[shot]) for shot in range(len(shots))])).adjusted()


def _guess(sightings: Sequence[Sighting], size: tuple[int, int], model: Model) -> Bundle:
    """The best of a ladder of focal lengths, without distortion."""
    bundles = []
    for focal in max(size) * 1.6 ** np.arange(-2, 7):
        row = np.concatenate([np.zeros(6), [focal, focal], np.divide(size, 2), np.zeros(COEFFICIENTS[model])])
        camera = _camera(row, model)
        poses = [
            cv2.solvePnP(each.points, rays(camera, each.pixels), np.eye(3), None, flags=cv2.SOLVEPNP_IPPE)[1:]
            for each in sightings
        ]
        bundles.append(Bundle(model, [[each] for each in sightings], row[None], np.reshape(poses, (-1, 6))))
    return min(bundles, key=lambda bundle: np.nan_to_num(bundle.miss(), nan=np.inf))


def _solve(normal: sparse.csc_matrix, sides: np.ndarray, damping: float) -> np.ndarray:
    """With the first camera's pose held still."""
    diagonal = normal.diagonal()
    damped = (normal + sparse.diags(damping * diagonal + (diagonal == 0))).tocsc()[6:, 6:]
    return np.concatenate([0 * sides[:6], splu(damped, "NATURAL", diag_pivot_thresh=0).solve(sides[6:])])


def _project(
    points: np.ndarray, turn: np.ndarray, shift: np.ndarray, row: np.ndarray, model: Model
) -> tuple[np.ndarray, np.ndarray]:
    """Pixels, and their slopes in the order of a camera's row."""
    arguments = points[:, None], turn, shift, Pinhole(*row[6:10]).matrix, row[10:]
    if model == "pinhole":
        return cv2.projectPoints(*arguments)
    pixels, slopes = cv2.fisheye.projectPoints(*arguments)
    return pixels, slopes[:, np.r_[8:14, :8]]


def _camera(row: np.ndarray, model: Model) -> RigCamera:
    return RigCamera(Pinhole(*row[6:10].tolist()), tuple(row[10:].tolist()), model=model)


def _matrix(pose: np.ndarray) -> np.ndarray:
    return np.block([[cv2.Rodrigues(pose[:3])[0], pose[3:, None]], [np.array([0, 0, 0, 1])]])


def _pose(matrix: np.ndarray) -> np.ndarray:
    return np.concatenate([cv2.Rodrigues(matrix[:3, :3])[0].ravel(), matrix[:3, 3]])
