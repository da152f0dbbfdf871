"""The capture thread: it keeps a device open, and hands on what it reads."""

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

from rtdefocus.core.errors import DamagedFrameError, RtdefocusError
from rtdefocus.wire.messages import Health

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)

POLL_S = 0.25  # how long a stop can go unnoticed, and the pause between attempts to open
OPENING_S = 10.0
WAKING_S = 3.0  # some webcams take seconds to give their first frame


class Device(Protocol[T_co]):
    def open(self) -> None: ...

    def read(self, timeout: float) -> T_co | None: ...

    def close(self) -> None: ...


class Feed(threading.Thread, Generic[T]):
    """Opens a device again whenever it fails or, with `reopens`, gives no good frame for `patience` seconds."""

    def __init__(
        self, name: str, device: Device[T], deliver: Callable[[T], None], patience: float, reopens: bool = True
    ) -> None:
        super().__init__(name=name, daemon=True)  # a driver that hangs must not keep the process alive
        self.health: Health = "starting"
        self.detail = ""
        self.fault: Exception | None = None
        self.frames = self.damaged = 0
        self.beat = time.monotonic()
        self._device, self._deliver, self._patience, self._reopens = device, deliver, patience, reopens
        self._stopping = threading.Event()

    def stop(self) -> None:
        self._stopping.set()

    def condition(self) -> tuple[Health, str]:
        """Its health and the cause, also while the thread is stuck in a driver."""
        allowed = {"ok": self._patience + POLL_S, "starting": OPENING_S}.get(self.health, math.inf)
        if time.monotonic() - self.beat > allowed:
            return "silent", "the driver does not return; replug the camera"
        return self.health, self.detail

    def run(self) -> None:
        while not self._stopping.is_set():
            self.beat = time.monotonic()
            try:
                self._device.open()
                self._pump()
            except Exception as error:  # whatever one device does, the others go on
                self.fault = error
                self.health, self.detail = "gone", str(error) if isinstance(error, RtdefocusError) else repr(error)
            finally:
                with suppress(Exception):  # a device that is gone cannot be put back as it was
                    self._device.close()
            self._stopping.wait(POLL_S)

    def _pump(self) -> None:
        last, waking, damage = time.monotonic(), True, ""
        while not self._stopping.is_set():
            try:
                item = self._device.read(POLL_S)
            except DamagedFrameError as error:
                self.damaged += 1
                item, damage = None, f": {error}"
            if item is not None:
                self.frames += 1
                self.fault = None
                self.health, self.detail = "ok", ""
                self.beat = math.inf  # a replay waits here for the worker, which is no fault of a driver's
                self._deliver(item)
                last, waking, damage = time.monotonic(), False, ""
            self.beat = time.monotonic()
            if self.beat - last > self._patience:
                self.health, self.detail = "silent", f"no good frame for {self._patience:g} s{damage}"
                if self._reopens and self.beat - last > (WAKING_S if waking else 0):
                    return
