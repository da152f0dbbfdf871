"""Pictures in a camera's own format, turned into plain images."""

import struct

import cv2
import numpy as np

from rtdefocus.core import srgb
from rtdefocus.core.errors import DamagedFrameError
from rtdefocus.core.frames import BAYER_FORMATS, Picture

MAX_JPEG_PIXELS = 2**27  # a few bytes can claim any size
_START_OF_FRAME = (0xC0, 0xC1, 0xC2)  # baseline, extended and progressive
_START_OF_SCAN = 0xDA
_BT601 = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])  # R, G and B from Y, U and V
_SRGB_OF_16_BITS = srgb.encode(np.arange(2**16) / 65535)


def size_of(picture: Picture) -> tuple[int, int]:
    """Width and height. A JPEG is checked for being whole, but not decoded."""
    if picture.format != "MJPEG":
        return picture.pixels.shape[1], picture.pixels.shape[0]
    data, at, marker, width, height = picture.pixels.tobytes(), 2, 0, 0, 0
    while data.startswith(b"\xff\xd8") and marker != _START_OF_SCAN and at + 9 <= len(data) and data[at] == 0xFF:
        marker, length, *sides = struct.unpack_from(">xBHxHH", data, at)
        if marker in _START_OF_FRAME:
            height, width = sides
        at += 1 if marker == 0xFF else 2 + length
    # The decoder would paint a missing end grey. Cameras may pad after the end marker.
    if marker != _START_OF_SCAN or data.rfind(b"\xff\xd9", at) < 0:
        raise DamagedFrameError("a JPEG frame is cut short or corrupt; if many are, check the cable or the network")
    if not 0 < width * height <= MAX_JPEG_PIXELS:
        raise DamagedFrameError(f"a JPEG frame claims {width}×{height} pixels; send 1 to {MAX_JPEG_PIXELS}")
    return width, height


def decode(picture: Picture) -> Picture:
    """MJPEG as BGR or GREY. Any other picture is returned as it is."""
    return _decode(picture, cv2.IMREAD_ANYCOLOR) if picture.format == "MJPEG" else picture


def to_image(image: Picture | np.ndarray) -> np.ndarray:
    """H×W or H×W×3 RGB: uint8 is sRGB, and uint16 (white at 65535) and float32 are linear light."""
    picture = decode(Picture.of(image))
    if picture.is_yuv:
        return _from_yuv(picture)
    pixels, mosaic = picture.pixels, picture.format in BAYER_FORMATS
    if picture.white != 65535 and (mosaic or pixels.dtype == np.uint16):
        pixels = _to_16_bits(pixels, picture.white)
    if mosaic:
        return cv2.cvtColor(pixels, getattr(cv2, f"COLOR_Bayer{picture.format}2RGB"))
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if picture.format == "BGR" else pixels


def to_rgb8(image: Picture | np.ndarray) -> np.ndarray:
    """H×W×3 8-bit sRGB."""
    pixels = _to_srgb(to_image(image))
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.ndim == 2 else pixels


def to_grey8(image: Picture | np.ndarray) -> np.ndarray:
    """H×W 8-bit sRGB luma. Formats that carry luma give it up without a detour through colour."""
    picture = Picture.of(image)
    if picture.format == "MJPEG":
        return _decode(picture, cv2.IMREAD_GRAYSCALE).pixels
    if picture.is_yuv:
        black, luma_gain, _ = _yuv_range(picture)
        table = np.clip((np.arange(256) - black) * luma_gain + 0.5, 0, 255).astype(np.uint8)
        return cv2.LUT(_yuv_planes(picture)[0], table)
    pixels = _to_srgb(to_image(picture))
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def _decode(picture: Picture, colours: int) -> Picture:
    size_of(picture)
    pixels = cv2.imdecode(picture.pixels, colours | cv2.IMREAD_IGNORE_ORIENTATION)
    if pixels is None:
        raise DamagedFrameError("a JPEG frame cannot be decoded; if many cannot, check the cable or the network")
    return Picture(pixels, "GREY" if pixels.ndim == 2 else "BGR")


def _to_16_bits(pixels: np.ndarray, white: float) -> np.ndarray:
    return cv2.addWeighted(pixels, 65535 / white, pixels, 0, 0, dtype=cv2.CV_16U)  # rounds and saturates


def _to_srgb(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype == np.uint8:
        return pixels
    return _SRGB_OF_16_BITS.take(pixels if pixels.dtype == np.uint16 else _to_16_bits(pixels, 1))


def _yuv_planes(picture: Picture) -> tuple[np.ndarray, ...]:
    pixels = picture.pixels
    if picture.format == "NV12":
        return pixels, picture.chroma[0][..., 0], picture.chroma[0][..., 1]
    if picture.format == "YUV420":
        return pixels, *picture.chroma
    luma = picture.format.index("Y")
    return pixels[..., luma], pixels[:, 0::2, 1 - luma], pixels[:, 1::2, 1 - luma]


def _yuv_range(picture: Picture) -> tuple[int, float, float]:
    """Luma's black level, and the gains that bring luma and chroma to full range."""
    return (0, 1, 1) if picture.full_range else (16, 255 / 219, 255 / 224)


def _from_yuv(picture: Picture) -> np.ndarray:
    # OpenCV's own conversions take neither full range, nor odd sizes, nor planes that lie apart.
    luma, *chroma = _yuv_planes(picture)
    black, luma_gain, chroma_gain = _yuv_range(picture)
    matrix = _BT601 * (luma_gain, chroma_gain, chroma_gain)
    planes = cv2.merge([luma, *(cv2.resize(plane, size_of(picture)) for plane in chroma)])
    return cv2.transform(planes, np.column_stack([matrix, -matrix @ (black, 128, 128)]))
