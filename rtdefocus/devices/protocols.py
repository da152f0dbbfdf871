"""What the daemon asks of a camera, a lens and a camera array.

Making a device touches no hardware. `open` does, and may be called again after `close` or a `DeviceError`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from rtdefocus.core.errors import DamagedFrameError, DeviceError
from rtdefocus.core.frames import Frame

__all__ = ["BusyError", "Camera", "CameraArray", "DamagedFrameError", "Lens", "ViewSet"]


class BusyError(DeviceError):
    """Another program has the device."""


class Camera(Protocol):
    def open(self) -> None: ...

    def read(self, timeout: float) -> Frame | None:
        """The newest frame not yet read, or None if none comes within `timeout` seconds.

        Its position is None unless the camera itself knows where the lens stood. Raises `DamagedFrameError` for a bad
        frame, and `DeviceError` when the camera is gone.
        """

    def close(self) -> None:
        """Leaves the device as it was found. Safe to call twice."""


class Lens(Protocol):
    limits: tuple[float, float]  # these two are known once it is open
    step: float  # the smallest move; 0 if any move can be made

    def open(self) -> None: ...

    def move(self, target: float) -> None:
        """Starts a move and returns at once."""

    def position(self) -> float | None:
        """Where the device says that it stands, or None if it says that it is moving."""

    def close(self) -> None:
        """Leaves the device as it was found. Safe to call twice."""


@dataclass(frozen=True, eq=False)
class ViewSet:
    """One moment as a camera array saw it."""

    views: Sequence[np.ndarray | None]  # row by row; None for a camera that has dropped out
    sequence: int
    capture_ns: int  # of the earliest view
    skew_ns: int = 0  # from the earliest view to the latest
    missing: tuple[int, ...] = ()  # which views are None; a live array decodes the others when they are asked for


class CameraArray(Protocol):
    def open(self) -> None: ...

    def read(self, timeout: float) -> ViewSet | None:
        """As `Camera.read`."""

    def close(self) -> None: ...
