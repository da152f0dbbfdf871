"""Handing the newest frame from the thread that gets it to the thread that asks."""

import threading

from rtdefocus.core.errors import DeviceError
from rtdefocus.core.frames import Frame


class Mailbox:
    """Holds one frame, or one error in its place. Each new one replaces the last."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._item: Frame | DeviceError | None = None

    def put(self, item: Frame | DeviceError) -> None:
        with self._changed:
            self._item = item
            self._changed.notify()

    def take(self, timeout: float) -> Frame | None:
        with self._changed:
            self._changed.wait_for(lambda: self._item is not None, timeout)
            item, self._item = self._item, None
        if isinstance(item, DeviceError):
            raise item
        return item
