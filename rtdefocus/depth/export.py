"""Depth on disk: arrays, PFM, millimetres, a coloured picture with its scale, and a point cloud."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rtdefocus.depth.plan import TRUSTED
from rtdefocus.files.atomic import atomic_write
from rtdefocus.files.images import write_image
from rtdefocus.files.pictures import to_rgb8

FLOAT_SUFFIXES = (".pfm", ".npy", ".tif", ".tiff")
PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
_COLOURS = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_TURBO).reshape(256, 3)[:, ::-1]
_DARKEST = 0.35  # the brightness of a pixel with no confidence
_SCALE_HEIGHT, _NARROWEST, _TICKS = 58, 256, 5
_POINT = np.dtype([("place", "<f4", 3), ("colour", "u1", 3)])


def write_floats(path: Path, values: np.ndarray) -> None:
    """One float32 array, in any format of `FLOAT_SUFFIXES`."""
    if path.suffix.lower() != ".npy":
        write_image(path, values)
        return
    with atomic_write(path) as file:
        np.save(file, values)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray | None]) -> None:
    """Those that are there, as NumPy's .npz."""
    known: dict[str, Any] = {name: each for name, each in arrays.items() if each is not None}
    with atomic_write(path) as file:
        np.savez(file, **known)


def millimetres(metres: np.ndarray) -> np.ndarray:
    """16-bit depth as in ROS REP 118: 0 where it is unknown, or too far to be written."""
    whole = np.rint(metres * 1000)
    return np.where(whole <= 65535, whole, 0).astype(np.uint16)


def write_points(path: Path, metres: np.ndarray, intrinsics: np.ndarray, picture: np.ndarray) -> None:
    """A binary PLY of a calibrated map's measured pixels, in metres: x to the right, y down and z ahead."""
    y, x = np.nonzero(np.isfinite(metres))
    (fx, _, cx), (_, fy, cy), _ = intrinsics
    points = np.empty(len(y), _POINT)
    points["place"] = np.c_[(x - cx) / fx, (y - cy) / fy, np.ones(len(y))] * metres[y, x, None]
    points["colour"] = to_rgb8(picture)[y, x]
    fields = [*(f"float {axis}" for axis in "xyz"), *(f"uchar {channel}" for channel in ("red", "green", "blue"))]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(points)}"]
    with atomic_write(path) as file:
        file.write("\n".join([*header, *(f"property {each}" for each in fields), "end_header\n"]).encode())
        file.write(points.tobytes())


def coloured(
    values: np.ndarray, confidence: np.ndarray, title: str, shown: Callable[[float], float] = float
) -> np.ndarray:
    """An RGB picture above its scale, whose numbers are `shown(value)`. It darkens where confidence is low."""
    measured = values[confidence >= TRUSTED]
    low, high = np.quantile(measured if measured.size else values, [0.002, 0.998]).tolist()
    levels = ((values - low) * (255 / max(high - low, 1e-9))).clip(0, 255).astype(np.uint8)
    shade = _DARKEST + (1 - _DARKEST) * np.minimum(confidence / TRUSTED, 1)
    picture = (_COLOURS[levels] * shade[..., None]).astype(np.uint8)
    picture = np.pad(picture, ((0, _SCALE_HEIGHT), (0, max(_NARROWEST - values.shape[1], 0)), (0, 0)))
    strip, width = picture[-_SCALE_HEIGHT:], picture.shape[1]
    strip[6:20] = _COLOURS[np.arange(width) * 256 // width]
    for share in np.linspace(0, 1, _TICKS).tolist():
        number = shown(low + share * (high - low))
        strip[20:24, round(share * (width - 1))] = 255
        _write(strip, f"{number:.4g}" if np.isfinite(number) else "far", share, 36)
    _write(strip, f"{title} (dark: unsure)", 0.5, 52)
    return picture


def _write(strip: np.ndarray, text: str, share: float, y: int) -> None:
    """Centred at a share of the width, but kept inside it."""
    font, width = (cv2.FONT_HERSHEY_SIMPLEX, 0.4), strip.shape[1]
    length = cv2.getTextSize(text, *font, 1)[0][0]
    x = int(np.clip(share * width - length / 2, 1, width - length - 1))
    cv2.putText(strip, text, (x, y), *font, (255, 255, 255), 1, cv2.LINE_AA)
