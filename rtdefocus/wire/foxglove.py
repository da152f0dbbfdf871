"""Messages in the shapes that Foxglove draws. Its schemas' fields come first, then what a lossless replay needs."""

from typing import Any, ClassVar, Literal

import msgspec
import numpy as np
from msgspec import inspect

from rtdefocus.core.frames import Picture
from rtdefocus.wire.messages import Message


class Time(msgspec.Struct):
    sec: int
    nsec: int


class CompressedImage(msgspec.Struct):
    schema: ClassVar[str] = "foxglove.CompressedImage"

    timestamp: Time
    frame_id: str
    data: bytes
    format: str
    sequence: int
    position: float | None

    def picture(self) -> Picture:
        return Picture(np.frombuffer(self.data, np.uint8), "MJPEG")


class RawImage(msgspec.Struct):
    schema: ClassVar[str] = "foxglove.RawImage"

    timestamp: Time
    frame_id: str
    width: int
    height: int
    encoding: str
    step: int
    data: bytes
    sequence: int
    position: float | None
    pixel_format: str
    dtype: Literal["|u1", "<u2", "<f4"]
    bits: int
    full_range: bool

    def picture(self) -> Picture:
        samples, size = np.frombuffer(self.data, self.dtype), self.height * self.step // np.dtype(self.dtype).itemsize
        pixels = samples[:size].reshape(self.height, self.width, -1)
        chroma: tuple[np.ndarray, ...] = ()
        if self.encoding == "nv12":
            pairs = samples[size:].reshape(self.height // 2, self.width // 2, 2)
            chroma = (pairs,) if self.pixel_format == "NV12" else (pairs[..., 0].copy(), pairs[..., 1].copy())
        pixels = pixels[..., 0] if pixels.shape[2] == 1 else pixels
        return Picture(pixels, self.pixel_format, chroma, self.bits, self.full_range)


def image_of(message: Message, picture: Picture, position: float | None = None) -> RawImage | CompressedImage:
    pixels, stamp = picture.pixels, (Time(*divmod(message.unix_ns, 10**9)), message.camera)
    if picture.format == "MJPEG":
        return CompressedImage(*stamp, pixels.tobytes(), "jpeg", message.sequence, position)
    # Foxglove has no YUV420, but NV12 is the same samples in another order.
    data = pixels.tobytes() + (np.dstack(picture.chroma).tobytes() if picture.chroma else b"")
    layout = pixels.shape[1], pixels.shape[0], _encoding(picture), pixels[0].nbytes
    ours = message.sequence, position, picture.format, pixels.dtype.str, picture.bits, picture.full_range
    return RawImage(*stamp, *layout, data, *ours)  # type: ignore[arg-type]


def _encoding(picture: Picture) -> str:
    name, size = picture.format.lower(), picture.pixels.itemsize
    if picture.is_yuv:
        return "nv12" if picture.chroma else name
    if picture.pixels.ndim == 3:
        return "32FC3" if size == 4 else f"{name}{8 * size}"
    return {1: "mono8" if name == "grey" else f"bayer_{name}8", 2: "mono16", 4: "32FC1"}[size]


def json_schema(kind: type) -> dict[str, Any]:
    """Foxglove takes no references, alternatives or nested arrays, so msgspec's own schemas will not do."""
    return _schema(inspect.type_info(kind))


def _schema(kind: Any) -> dict[str, Any]:
    match kind:
        case inspect.StructType():
            return {"type": "object", "properties": {field.name: _schema(field.type) for field in kind.fields}}
        case inspect.UnionType():
            return _schema(kind.types[0])
        case inspect.TupleType() | inspect.ListType() | inspect.CustomType():
            return {"type": "array", "items": {"type": "number"}}
        case inspect.BytesType():
            return {"type": "string", "contentEncoding": "base64"}
    return {
        "type": {inspect.IntType: "integer", inspect.FloatType: "number", inspect.BoolType: "boolean"}.get(
            type(kind), "string"
        )
    }
