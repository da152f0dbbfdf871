"""Calibration boards: finding their corners in a picture, and drawing one to print."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, NamedTuple

import cv2
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.files.pictures import to_grey8

FEWEST_CORNERS = 8
SEARCH_SIDE = 1280  # OpenCV's chessboard search is slow and misses boards in larger pictures
WINDOW = 0.3  # of a square, to each side of a corner: wider takes in its neighbours' edges
PAPERS = {"a4": (297, 210), "letter": (279.4, 215.9), "a3": (420, 297), "a2": (594, 420), "a1": (841, 594)}


class Sighting(NamedTuple):
    """The corners that one camera saw."""

    points: np.ndarray  # N×3, metres on the board
    pixels: np.ndarray  # N×2
    ids: np.ndarray


Shot = list[Sighting | None]  # one moment, camera by camera


@dataclass(frozen=True)
class Chessboard:
    """It must be seen whole."""

    columns: int  # of inner corners
    rows: int
    square: float  # metres

    def __post_init__(self) -> None:
        if not 3 <= min(self.columns, self.rows) <= max(self.columns, self.rows) <= 100:
            raise InputError(f"a chessboard has 3 to 100 inner corners a side, not {self.columns}×{self.rows}")

    def __str__(self) -> str:
        return f"chessboard of {self.columns}×{self.rows} inner corners"

    def find(self, image: np.ndarray) -> Sighting | None:
        grey = to_grey8(image)
        scale = min(SEARCH_SIDE / max(grey.shape), 1)
        small = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
        found, corners = cv2.findChessboardCorners(_stretched(small), (self.columns, self.rows), flags=flags)
        if not found:
            return None
        grid = (corners.reshape(self.rows, self.columns, 2) + 0.5) / scale - 0.5
        reach = max(round(WINDOW * min(np.linalg.norm(np.diff(grid, axis=a), axis=2).min() for a in (0, 1))), 2)
        until = cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 40, 0.001
        grid = cv2.cornerSubPix(grey, grid.reshape(-1, 1, 2), (reach, reach), (-1, -1), until).reshape(grid.shape)
        if (self.columns + self.rows) % 2 and _starts_white(grey, grid):
            grid = grid[::-1, ::-1]
        ids = np.arange(self.columns * self.rows)
        return Sighting(_points(ids, self.columns, self.square), grid.reshape(-1, 2).astype(float), ids)

    def agreed(self, shot: Shot) -> Shot:
        """A board that looks the same turned round is numbered as the first camera has it, if they stand alike."""
        first = next((sighting for sighting in shot if sighting), None)
        if first is None or (self.columns + self.rows) % 2:
            return shot
        grid, lie = first.ids.reshape(self.rows, self.columns), first.pixels - first.pixels.mean(axis=0)
        orders = [np.rot90(grid, turn).ravel() for turn in range(0, 4, 1 if self.rows == self.columns else 2)]
        return [
            one and one._replace(pixels=max((one.pixels[order] for order in orders), key=lambda at: (at * lie).sum()))
            for one in shot
        ]


@dataclass(frozen=True)
class Charuco:
    """A chessboard whose markers name each corner, so that any part of it will do. The default is ours."""

    columns: int = 10  # of squares
    rows: int = 7
    square: float = 0.025
    dictionary: str = "4X4_50"
    marker: float = 0.75  # its side, as a share of a square's

    def __post_init__(self) -> None:
        if not 4 <= min(self.columns, self.rows) <= max(self.columns, self.rows) <= 100:
            raise InputError(f"a ChArUco board has 4 to 100 squares a side, not {self.columns}×{self.rows}")
        if not 0.2 < self.marker < 1:
            raise InputError(f"a marker is a little smaller than its square, not {self.marker:.3g} times its size")
        if len(self._markers.bytesList) < self.columns * self.rows // 2:
            raise InputError(f"{self.dictionary} has too few markers for {self.columns}×{self.rows}: name a larger one")

    def __str__(self) -> str:
        return f"ChArUco board of {self.columns}×{self.rows} squares with {self.dictionary} markers"

    def find(self, image: np.ndarray) -> Sighting | None:
        grey = _stretched(to_grey8(image))
        settings = cv2.aruco.CharucoParameters()
        settings.tryRefineMarkers = True  # blur thins small markers' black, and most are then missed at first
        # Boards with an even number of rows were laid out differently before OpenCV 4.6, and are still sold so.
        for legacy in (False, True)[: 2 - self.rows % 2]:
            pixels, ids, *_ = cv2.aruco.CharucoDetector(self._board(legacy), settings).detectBoard(grey)
            if ids is not None and len(ids := ids.ravel()) >= FEWEST_CORNERS:
                points = _points(ids, self.columns - 1, self.square)
                if np.linalg.svd(points - points.mean(axis=0))[1][1] > self.square:  # not nearly a line
                    return Sighting(points, pixels.reshape(-1, 2).astype(float), ids)
        return None

    def agreed(self, shot: Shot) -> Shot:
        return shot

    def picture(self, square: int) -> np.ndarray:
        """With squares of so many pixels, and no margin."""
        return self._board().generateImage((square * self.columns, square * self.rows))

    def svg(self, paper: str) -> str:
        """A landscape page, with the board in its middle at its true size."""
        (across, down), side = PAPERS[paper], 1000 * self.square
        left, top = (across - side * self.columns) / 2, (down - side * self.rows) / 2
        cells = round((self._markers.markerSize + 2) / self.marker)  # a marker's bit is then one pixel
        runs = []
        for y, row in enumerate(self.picture(cells)):
            for white, run in groupby(range(len(row)), row.__getitem__):
                xs = list(run)
                runs += [] if white else [f"M{xs[0]} {y}h{len(xs)}v1h-{len(xs)}z"]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{across}mm" height="{down}mm" '
            f'viewBox="0 0 {across} {down}">'
            f"<style>@page {{ size: {across}mm {down}mm; margin: 0 }}</style>"
            '<rect width="100%" height="100%" fill="white"/>'
            f'<path transform="translate({left:g} {top:g}) scale({side / cells:g})" d="{"".join(runs)}"/>'
            f'<text x="{left:g}" y="{down - top + 8:g}" font-family="sans-serif" font-size="3" fill="gray">'
            f"rtdefocus: {self}. At 100% it is {side * self.columns:g} mm wide, and a square {side:g} mm. "
            "Measure it.</text></svg>\n"
        )

    @cached_property
    def _markers(self) -> Any:
        known = {name[5:].upper(): value for name, value in vars(cv2.aruco).items() if name.startswith("DICT_")}
        if (number := known.get(self.dictionary.upper().removeprefix("DICT_"))) is None:
            raise InputError(f"unknown ArUco dictionary {self.dictionary!r}: use one such as 4X4_50 or 5X5_1000")
        return cv2.aruco.getPredefinedDictionary(number)

    def _board(self, legacy: bool = False) -> Any:
        board = cv2.aruco.CharucoBoard((self.columns, self.rows), 1.0, self.marker, self._markers)
        board.setLegacyPattern(legacy)
        return board


Board = Chessboard | Charuco


def printable(paper: str) -> Charuco:
    """Our board, with the largest squares in steps of 5 mm that leave a printer its margins."""
    across, down = PAPERS[paper]
    return Charuco(square=min((across - 25) / Charuco.columns, (down - 30) / Charuco.rows) // 5 * 5 / 1000)


def _points(ids: np.ndarray, columns: int, square: float) -> np.ndarray:
    return square * np.column_stack([ids % columns, ids // columns, 0 * ids])


def _stretched(grey: np.ndarray) -> np.ndarray:
    return cv2.normalize(grey, None, 0, 255, cv2.NORM_MINMAX)


def _starts_white(grey: np.ndarray, grid: np.ndarray) -> bool:
    x, y = np.rint((grid[:-1, :-1] + grid[1:, 1:]) / 2).astype(int).transpose(2, 0, 1)
    like_first = np.indices(x.shape).sum(axis=0) % 2 == 0
    return bool(grey[y, x][like_first].mean() > grey[y, x][~like_first].mean())
