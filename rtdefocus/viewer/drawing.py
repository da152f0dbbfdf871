"""The daemon's pictures and maps, made small enough for a browser."""

from typing import Any

import cv2
import numpy as np

from rtdefocus.core.frames import Picture
from rtdefocus.files.pictures import to_rgb8
from rtdefocus.wire.messages import DepthMessage

LONGEST_SIDE = 1280
QUALITY = 88  # below this, a sharp picture is hard to tell from a nearly sharp one
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_VIRIDIS).reshape(256, 3)[:, ::-1]
_RAMP = [f"#{colour.tobytes().hex()}" for colour in _COLOURS[::17]]
_UNSURE_SHADE = 0.35


def jpeg(picture: Picture | np.ndarray) -> bytes:
    pixels = to_rgb8(picture)
    if (shrink := -(-max(pixels.shape) // LONGEST_SIDE)) > 1:  # a whole factor takes OpenCV's fast path
        size = max(pixels.shape[1] // shrink, 1), max(pixels.shape[0] // shrink, 1)
        pixels = cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)
    pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])[1].tobytes()


def depth_picture(depth: DepthMessage, span: tuple[float, float]) -> dict[str, Any]:
    """Bright is near. It darkens where the distance is unknown or, with no calibration, as confidence falls."""
    low, high = span
    levels = np.clip((np.nan_to_num(depth.disparity) - low) * (255 / max(high - low, 1e-6)), 0, 255).astype(np.uint8)
    trust = np.minimum(2 * depth.confidence, 1) if depth.metres is None else np.isfinite(depth.metres)
    shade = (_UNSURE_SHADE + (1 - _UNSURE_SHADE) * trust).astype(np.float32)
    return {"jpeg": jpeg((_COLOURS[levels] * shade[..., None]).astype(np.uint8)), "ramp": _RAMP}


def depth_at(depth: DepthMessage, point: tuple[float, float]) -> dict[str, Any]:
    """The map's own values under a point, whose x and y run from 0 to 1."""
    column, row = (min(int(share * side), side - 1) for share, side in zip(point, depth.disparity.shape[::-1]))
    maps = {"disparity": depth.disparity, "confidence": depth.confidence, "metres": depth.metres}
    return {name: float(values[row, column]) for name, values in maps.items() if values is not None}
