"""The clock of a camera that has none: a simulation or a replay."""

import time


class Pacer:
    """Ticks `rate` times a second. A late caller gets one tick at once, and no burst after it."""

    def __init__(self, rate: float) -> None:
        self._period = 1 / rate
        self._due = -float("inf")
        self._sequence = -1

    def wait(self, timeout: float) -> int | None:
        """The next frame's sequence number when it is due, or None after `timeout` seconds."""
        early = self._due - time.monotonic()
        if early > 0:
            time.sleep(min(early, timeout))
        if early > timeout:
            return None
        self._due = self._due + self._period if early > -self._period else time.monotonic() + self._period
        self._sequence += 1
        return self._sequence
