"""What can be asked of a real camera."""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import BAYER_FORMATS, FORMATS

MAX_SIDE = 2**15
DEPTHS = (8, 10, 12, 14, 16)


class PixelFormat(NamedTuple):
    """One of `core.frames.FORMATS` and its bits a sample. Samples of more than 8 fill two bytes."""

    name: str
    bits: int = 8

    @classmethod
    def parse(cls, text: str) -> "PixelFormat":
        """From a spelling such as `YUYV`, `GREY10` or `rggb12`."""
        known = {name: cls(name) for name in FORMATS} | {"MJPG": cls("MJPEG")}
        known |= {f"{name}{bits}": cls(name, bits) for name in ("GREY", *BAYER_FORMATS) for bits in DEPTHS}
        if (found := known.get(text.upper().replace("GRAY", "GREY"))) is None:
            raise InputError(f"unknown pixel format {text!r}: use one of {', '.join(FORMATS)}, or the like of RGGB10")
        return found

    def __str__(self) -> str:
        return self.name if self.bits == 8 else f"{self.name}{self.bits}"


@dataclass(frozen=True)
class CaptureSettings:
    """None leaves a setting to the camera."""

    size: tuple[int, int] | None = None  # width and height
    format: str | None = None  # as `PixelFormat.parse` reads it
    rate: float | None = None  # frames a second
    exposure: float | None = None  # seconds
    gain: float | None = None  # in the driver's unit
    align: Literal["low", "high"] = "low"  # the end of two bytes at which 10- to 14-bit samples lie

    def __post_init__(self) -> None:
        if self.size and not all(1 <= side <= MAX_SIDE for side in self.size):
            raise InputError(f"a camera's size must be 1 to {MAX_SIDE} pixels a side, not {self.size}")
        if self.format:
            PixelFormat.parse(self.format)
        if self.rate is not None and not 0.001 <= self.rate <= 100_000:
            raise InputError(f"a camera's rate must be 0.001 to 100000 frames a second, not {self.rate}")
        if self.exposure is not None and not 0 < self.exposure < math.inf:
            raise InputError(f"a camera's exposure must be a positive number of seconds, not {self.exposure}")
        if self.gain is not None and not math.isfinite(self.gain):
            raise InputError(f"a camera's gain must be a number, not {self.gain}")
        if self.align not in ("low", "high"):
            raise InputError(f"a camera's align must be 'low' or 'high', not {self.align!r}")


DEFAULTS = CaptureSettings()
