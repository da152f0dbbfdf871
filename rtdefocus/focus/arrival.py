"""Which frames were taken with the lens at rest. Most lenses report a move as done before the glass is there."""

import math

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Frame

DEFAULT_DELAY = 4  # frames; a webcam's voice coil and its pipeline, until `rtdefocus calibrate --device` measures them
MAX_DELAY = 1000


class Arrival:
    """After a command, `delay` frames and `settle` seconds must both pass before a frame's position counts."""

    def __init__(self, delay: int = DEFAULT_DELAY, settle: float = 0.0) -> None:
        if not 0 <= delay <= MAX_DELAY:
            raise InputError(f"a lens's delay must be 0 to {MAX_DELAY} frames, not {delay}")
        if not 0 <= settle < math.inf:
            raise InputError(f"a lens's settling time must be 0 seconds or more, not {settle}")
        self._delay, self._settle_ns = delay, round(settle * 1e9)
        self._sequence = self._command_ns = -math.inf

    def commanded(self, sequence: int, now_ns: int) -> None:
        """The lens has just been told to move, and `sequence` is the newest frame captured so far."""
        self._sequence, self._command_ns = sequence, now_ns

    def position(self, frame: Frame, reported: float | None) -> float | None:
        """Where the lens stood for `frame`, or None. `reported` is the lens's word, for frames that carry none."""
        if frame.capture_ns < self._command_ns + self._settle_ns:
            return None
        # A later frame with a lower number means that the camera has started again.
        if 0 <= frame.sequence - self._sequence <= self._delay:
            return None
        return reported if frame.position is None else frame.position
