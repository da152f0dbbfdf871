"""What the daemon publishes. A message is one ZeroMQ part: its topic, a zero byte, and a MessagePack map.

A field with a default is left out of the map while it has that value.
"""

import secrets
import time
from typing import ClassVar, Literal, NamedTuple

import msgspec
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.wire import codec

VERSION = 1  # rises only when a field changes its meaning or goes; new fields may come at any time

Health = Literal["starting", "ok", "silent", "gone"]
Window = tuple[float, float, float, float]


class Header(NamedTuple):
    """The fields that every message starts with."""

    version: int
    instance: str
    camera: str
    sequence: int
    capture_ns: int
    unix_ns: int

    @classmethod
    def of(cls, instance: str, camera: str, sequence: int, capture_ns: int) -> "Header":
        return cls(VERSION, instance, camera, sequence, capture_ns, capture_ns + time.time_ns() - time.monotonic_ns())


def new_instance() -> str:
    return secrets.token_hex(8)


class Message(msgspec.Struct, frozen=True, omit_defaults=True, eq=False):
    topic: ClassVar[str]

    version: int
    instance: str
    camera: str
    sequence: int
    capture_ns: int
    unix_ns: int

    @property
    def age(self) -> float:
        """Seconds since capture, by the wall clock, which other hosts share."""
        return (time.time_ns() - self.unix_ns) / 1e9


class DefocusMessage(Message, frozen=True):
    topic = "defocus"

    defocus: np.ndarray
    magnitude: np.ndarray
    sigma: np.ndarray
    p_positive: np.ndarray
    reason: np.ndarray
    unit: str
    scale: float
    tile: int
    size: tuple[int, int]
    position: float | None
    metres: np.ndarray | None = None


class FocusMessage(Message, frozen=True):
    topic = "focus"

    state: str
    mode: str
    position: float | None
    target: float | None
    reason: str
    search: int
    move: int
    window: Window
    limits: tuple[float, float] | None
    policy: str
    paused: bool


class DepthMessage(Message, frozen=True):
    topic = "depth"

    disparity: np.ndarray
    confidence: np.ndarray
    reference: int
    views: int
    skew_ns: int
    metres: np.ndarray | None = None
    intrinsics: np.ndarray | None = None


class FrameMessage(Message, frozen=True):
    topic = "frame"

    format: str
    pixels: np.ndarray
    chroma: tuple[np.ndarray, ...]
    bits: int
    full_range: bool
    position: float | None

    @classmethod
    def of(cls, header: Header, picture: Picture, position: float | None) -> "FrameMessage":
        return cls(*header, picture.format, picture.pixels, picture.chroma, picture.bits, picture.full_range, position)

    @property
    def picture(self) -> Picture:
        return Picture(self.pixels, self.format, self.chroma, self.bits, self.full_range)


class RefocusMessage(Message, frozen=True):
    topic = "refocus"

    pixels: np.ndarray
    disparity: float
    aperture: float
    metres: float | None = None

    @property
    def picture(self) -> Picture:
        return Picture.of(self.pixels)


class LensStatus(msgspec.Struct, frozen=True):
    limits: tuple[float, float]
    step: float
    position: float | None
    state: str
    mode: str


class RigStatus(msgspec.Struct, frozen=True):
    views: int
    missing: list[int]
    skew_ms: float
    disparity_range: tuple[float, float] | None
    plane: float | None
    aperture: float
    alignment: float | None


class StatusMessage(Message, frozen=True):
    topic = "status"

    kind: Literal["camera", "rig"]
    health: Health
    detail: str
    capture_rate: float
    rate: float
    latency_ms: float | None
    frames: int
    skipped: int
    damaged: int
    size: tuple[int, int] | None
    format: str | None
    profile: str | None
    unit: str | None
    lens: LensStatus | None
    rig: RigStatus | None


TOPICS: dict[str, type[Message]] = {
    kind.topic: kind
    for kind in (DefocusMessage, FocusMessage, DepthMessage, FrameMessage, RefocusMessage, StatusMessage)
}


def address(topic: str, camera: str | None = None) -> bytes:
    """What a message of every camera's stream, or of one camera's, starts with."""
    return (f"{topic}\0" if camera is None else f"{topic}/{camera}\0").encode()


def split(part: bytes) -> tuple[str, memoryview]:
    """A message's topic, without the camera, and its map."""
    end = part.find(0)
    return part[:end].partition(b"/")[0].decode(errors="replace"), memoryview(part)[end + 1 :]


def parse(part: bytes) -> Message:
    topic, body = split(part)
    message = codec.decode(body, TOPICS[topic])
    if message.version != VERSION:
        raise InputError(f"the daemon speaks version {message.version} of the wire format, not {VERSION}: upgrade")
    return message
