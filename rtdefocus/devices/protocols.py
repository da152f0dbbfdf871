"""What the daemon asks of a camera and of a lens.

Making a device touches no hardware. `open` does, and may be called again after `close` or a `DeviceError`.
"""

from typing import Protocol

from rtdefocus.core.errors import DeviceError
from rtdefocus.core.frames import Frame


class DamagedFrameError(DeviceError):
    """One frame was short or corrupt. The camera goes on."""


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
