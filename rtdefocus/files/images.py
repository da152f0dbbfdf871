"""Image files."""

import re
from pathlib import Path

import cv2
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.files.atomic import atomic_write

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".webp", ".pgm", ".ppm")
_UNCOMPRESSED = 1  # libtiff's COMPRESSION_NONE


def silence_opencv() -> None:
    """Its faults reach the user as our errors."""
    getattr(cv2.utils, "logging", cv2).setLogLevel(0)  # the releases that suit NumPy 1 have it at the top


silence_opencv()


def read_image(path: str | Path) -> np.ndarray:
    """H×W or H×W×3 RGB, at the file's own depth, without alpha."""
    try:
        encoded = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    try:
        image = cv2.imdecode(encoded, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR)
    except cv2.error:
        image = None
    if image is None:
        raise InputError(f"cannot read {path}: it is damaged or not an image; use PNG, JPEG or TIFF")
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def write_image(path: str | Path, image: np.ndarray) -> None:
    """Writes H×W or H×W×3 RGB in the format that the suffix names."""
    if not cv2.haveImageWriter(str(path)):
        raise InputError(f"cannot write {path}: its suffix names no image format; use .png, .jpg or .tif")
    is_float_tiff = image.dtype.kind == "f" and Path(path).suffix.lower() in (".tif", ".tiff")
    options = [cv2.IMWRITE_TIFF_COMPRESSION, _UNCOMPRESSED] if is_float_tiff else []  # OpenCV 4's own choice is lossy
    written, encoded = cv2.imencode(Path(path).suffix, image if image.ndim == 2 else image[..., ::-1], options)
    if not written:
        raise InputError(f"cannot write {path}: that format cannot hold this picture; use .png or .tif")
    with atomic_write(path) as file:
        file.write(encoded.tobytes())


def list_images(folder: str | Path) -> list[Path]:
    """A folder's images with numbers in numeric order, 2.png before 10.png. Hidden and stray files are left out."""
    try:
        paths = [path for path in Path(folder).iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != "."]
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
    return sorted(paths, key=natural_order)


def natural_order(path: Path) -> list[int | str]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path.name.lower()))]
