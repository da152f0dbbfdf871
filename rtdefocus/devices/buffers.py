"""A driver's bytes, seen as a picture without copying them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rtdefocus.core.errors import DamagedFrameError
from rtdefocus.core.frames import Picture
from rtdefocus.devices.settings import PixelFormat

_SAMPLES = {"RGB": (3,), "BGR": (3,), "YUYV": (2,), "UYVY": (2,)}


@dataclass(frozen=True)
class Layout:
    """How a driver says that it fills its buffers."""

    format: PixelFormat
    size: tuple[int, int]
    strides: tuple[int, ...]  # bytes a row, for each buffer of a frame
    full_range: bool = False
    align: str = "low"

    def picture(self, buffers: Sequence[np.ndarray]) -> Picture:
        (name, bits), (width, height) = self.format, self.size
        if name == "MJPEG":
            return Picture(buffers[0], name)
        half = (height // 2, width // 2)
        chroma: list[tuple[int, ...]] = [(*half, 2)] if name == "NV12" else [half, half] if name == "YUV420" else []
        dtype = np.dtype(np.uint8 if bits == 8 else np.uint16)
        planes, start = [], 0
        for index, shape in enumerate([(height, width, *_SAMPLES.get(name, ())), *chroma]):
            if index < len(buffers):
                buffer, stride, start = buffers[index], self.strides[index], 0
            else:  # the plane follows the one before it, and its padding shrinks with it
                stride = self.strides[0] // len(chroma)
            steps = (stride, *(dtype.itemsize * samples for samples in shape[2:]), dtype.itemsize)
            end = start + stride * (shape[0] - 1) + steps[1] * shape[1]
            if len(buffer) < end:
                raise DamagedFrameError(f"a frame has {len(buffer)} of {end} bytes; if many are short, check the cable")
            planes.append(np.ndarray(shape, dtype, buffer.data, start, steps))
            start += stride * shape[0]
        bits = 16 if bits == 8 or self.align == "high" else bits
        return Picture(planes[0], name, tuple(planes[1:]), bits, self.full_range)
