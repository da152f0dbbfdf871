"""Where an array's cameras stand, and what turns its disparity into metres."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar, cast

import msgspec
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.files.atomic import atomic_write

FORMAT, VERSION = "rtdefocus rig", 1
MAX_VIEWS = 1024
MAX_FILE_BYTES = 16 << 20
FLIPS = {"": (1, 1), "rows": (-1, 1), "columns": (1, -1), "both": (-1, -1)}
Number = TypeVar("Number", float, np.ndarray)
Triple = tuple[float, float, float]


@dataclass(frozen=True)
class Pinhole:
    """Focal lengths and the principal point, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], float)

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Pinhole":
        return cls(*(float(matrix[at]) for at in ((0, 0), (1, 1), (0, 2), (1, 2))))


@dataclass(frozen=True)
class RigCamera:
    """One camera as it really is, in OpenCV's terms."""

    pinhole: Pinhole
    distortion: tuple[float, ...] = ()
    rotation: Triple = (0, 0, 0)  # a Rodrigues vector, from the camera's axes to the rectified ones
    model: Literal["pinhole", "fisheye"] = "pinhole"


@dataclass(frozen=True)
class Calibration:
    size: tuple[int, int]  # width and height
    pinhole: Pinhole  # of the rectified reference view
    step: float  # metres between neighbouring cameras
    infinity: float = 0.0  # the disparity of far things; negative where sensors are shifted toward a nearer plane
    cameras: tuple[RigCamera, ...] = ()  # none where views arrive rectified


@dataclass(frozen=True)
class Rig:
    """Cameras in one plane. `positions` has each one's (down, right) from the reference, in steps, in view order."""

    positions: tuple[tuple[float, float], ...]
    calibration: Calibration | None = None
    made_from: dict[str, Any] = field(default_factory=dict, compare=False)

    def __post_init__(self) -> None:
        if not 2 <= len(self.positions) <= MAX_VIEWS:
            raise InputError(f"a rig has 2 to {MAX_VIEWS} cameras, not {len(self.positions)}")
        if self.offsets.shape != (len(self), 2) or not (np.abs(self.offsets) < 1e6).all():
            raise InputError("a rig's positions are (down, right) for each camera, as finite numbers of steps")
        if len(np.unique(self.offsets.round(4) + 0.0, axis=0)) < len(self):
            raise InputError("two of the rig's cameras stand in the same place: give each its own position")
        if self.offsets.any(axis=1).all():
            raise InputError("the rig has no reference: one camera must stand at (0, 0)")
        if self.calibration:
            _check(self.calibration, len(self))

    @classmethod
    def grid(cls, rows: int, columns: int, reference: tuple[int, int] | None = None, flip: str = "") -> "Rig":
        """Evenly spaced, rectified cameras, row by row from the top left as seen from behind them.

        The reference is the centre, or the camera above and left of it. `flip` names the axes that run the other way.
        """
        if rows < 1 or columns < 1 or not 2 <= rows * columns <= MAX_VIEWS:
            raise InputError(f"a grid has 2 to {MAX_VIEWS} cameras, not {rows}×{columns}")
        row, column = ((rows - 1) // 2, (columns - 1) // 2) if reference is None else reference
        if row not in range(rows) or column not in range(columns):
            raise InputError(f"the reference ({row}, {column}) is outside the {rows}×{columns} grid: count from 0")
        if flip not in FLIPS:
            raise InputError(f"cannot flip {flip!r}: use rows, columns or both")
        down, right = FLIPS[flip]
        return cls(tuple((down * (y - row), right * (x - column)) for y in range(rows) for x in range(columns)))

    @classmethod
    def load(cls, path: str | Path) -> "Rig":
        try:
            with Path(path).open("rb") as file:
                return cls.from_bytes(file.read(MAX_FILE_BYTES), str(path))
        except OSError as error:
            raise InputError(f"cannot read the rig {path}: {error.strerror}") from error

    @classmethod
    def from_bytes(cls, encoded: bytes, name: str = "the rig's file") -> "Rig":
        try:
            content = json.loads(encoded)
            if not isinstance(content, dict) or content.get("format") != FORMAT:
                raise ValueError(f'it lacks "format": "{FORMAT}"')
            if content.get("version") != VERSION:
                raise InputError(f"it has format version {content.get('version')!r}, not {VERSION}: upgrade rtdefocus")
            rig = msgspec.convert(content, cls, strict=False)
            _refuse_unknown(content, json.loads(rig.to_bytes()))
            return rig
        except (InputError, msgspec.ValidationError) as error:
            raise InputError(f"cannot use {name}: {error}") from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not a rig ({error}): make one with `rig calibrate` or `rig import`") from error

    def to_bytes(self) -> bytes:
        content = {"format": FORMAT, "version": VERSION, "positions": (self.offsets + 0.0).tolist()}
        text = msgspec.json.encode(content | {"calibration": self.calibration, "made_from": self.made_from})
        return msgspec.json.format(text) + b"\n"

    def save(self, path: str | Path) -> None:
        with atomic_write(path) as file:
            file.write(self.to_bytes())

    def __len__(self) -> int:
        return len(self.positions)

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.array(self.positions, float)

    @cached_property
    def reference(self) -> int:
        return int(self.offsets.any(axis=1).argmin())

    @property
    def calibrated(self) -> bool:
        return self.calibration is not None

    @property
    def size(self) -> tuple[int, int] | None:
        return self.calibration.size if self.calibration else None

    def metres(self, disparity: Number) -> Number:
        """Distance along the optical axis. NaN at infinity and beyond it."""
        scale, infinity = self._scale()
        parallax = np.asarray(disparity) - infinity
        return cast(Number, scale / np.where(parallax > 0, parallax, np.nan)[()])

    def disparity(self, metres: Number) -> Number:
        scale, infinity = self._scale()
        if not np.all(np.greater(metres, 0)):
            raise InputError(f"a distance is more than 0 metres, not {metres}")
        return np.add(np.divide(scale, metres), infinity)

    def _scale(self) -> tuple[float, float]:
        if self.calibration is None:
            raise InputError("metres need a calibrated rig: make one with `rig calibrate` or `rig import`")
        return self.calibration.pinhole.fx * self.calibration.step, self.calibration.infinity


def _refuse_unknown(given: Any, understood: Any) -> None:
    """A misspelt key would silently leave its default, and so give other metres."""
    if isinstance(given, dict):
        for key, value in given.items():
            if key not in understood:
                raise InputError(f"unknown key {key[:80]!r}: use {', '.join(understood)}")
            _refuse_unknown(value, understood[key])
    elif isinstance(given, list):
        for pair in zip(given, understood):
            _refuse_unknown(*pair)


def _check(calibration: Calibration, count: int) -> None:
    cameras = calibration.cameras
    if len(cameras) not in (0, count):
        raise InputError(f"the rig has {count} positions but {len(cameras)} calibrated cameras")
    pinholes = [calibration.pinhole, *(camera.pinhole for camera in cameras)]
    sizes = [calibration.step, *calibration.size, *(focal for each in pinholes for focal in (each.fx, each.fy))]
    others = [calibration.infinity, *(centre for each in pinholes for centre in (each.cx, each.cy))]
    others += [number for camera in cameras for number in (*camera.distortion, *camera.rotation)]
    if min(sizes) <= 0 or not np.isfinite(sizes + others).all():
        raise InputError("a rig's numbers are finite, and its size, step and focal lengths are more than 0")
    for camera in cameras:
        lengths = (4,) if camera.model == "fisheye" else (0, 4, 5, 8, 12, 14)
        if len(camera.distortion) not in lengths:
            raise InputError(f"a {camera.model} camera cannot have {len(camera.distortion)} distortion coefficients")
