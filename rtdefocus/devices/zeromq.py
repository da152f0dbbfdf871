"""Frames that another program publishes, in the form of our own `frame` topic."""

import time
from typing import Annotated

import msgspec
import numpy as np

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.wire import codec, messages
from rtdefocus.wire.client import Client, Subscription
from rtdefocus.wire.commands import Number

Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
MAX_AGE_NS = 10**10  # a frame that claims to be older, or to come from the future, has another clock than ours


class SentFrame(msgspec.Struct):
    """A `frame` message in which only the pixels are needed."""

    pixels: np.ndarray
    format: str | None = None
    chroma: tuple[np.ndarray, ...] = ()
    bits: int = 16
    full_range: bool = False
    position: Number | None = None
    sequence: Count | None = None
    unix_ns: Count | None = None

    def picture(self) -> Picture:
        if self.format is None:
            return Picture.of(self.pixels)
        if self.format == "MJPEG" and (self.pixels.dtype != np.uint8 or self.pixels.ndim != 1):
            raise InputError("a JPEG's pixels are its bytes, as a flat array of |u1")
        return Picture(self.pixels, self.format, self.chroma, self.bits, self.full_range)


class ZeroMqCamera:
    """Subscribes at `endpoint`; "ENDPOINT#left" takes only the camera of that name."""

    def __init__(self, endpoint: str, key: str | None = None, server_key: str | None = None) -> None:
        endpoint, _, self._camera = endpoint.partition("#")
        self._client = Client(endpoint, key=key, server_key=server_key)
        self._frames: Subscription | None = None
        self._count = 0

    def open(self) -> None:
        self.close()
        self._frames = self._client.subscribe("frame", camera=self._camera or None)

    def read(self, timeout: float) -> Frame | None:
        if self._frames is None:
            raise DeviceError(f"{self._client.publish} is closed: open it first")
        if (part := self._frames.receive_bytes(timeout)) is None:
            return None
        now_ns, unix_ns = time.monotonic_ns(), time.time_ns()
        try:
            sent = codec.decode(messages.split(part)[1], SentFrame)
            picture = sent.picture()
        except InputError as error:
            raise DamagedFrameError(f"bad frame from {self._client.publish}: {str(error)[:200]}") from error
        age_ns = unix_ns - (sent.unix_ns or unix_ns)
        self._count += 1
        sequence = self._count - 1 if sent.sequence is None else sent.sequence
        return Frame(picture, sequence, now_ns - (age_ns if 0 < age_ns < MAX_AGE_NS else 0), sent.position)

    def close(self) -> None:
        self._client.close()
        self._frames = None
