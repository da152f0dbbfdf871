"""A defocus map as a summary, as arrays on disk, and as colours over its picture."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rtdefocus.core.maps import DefocusMap, Reason
from rtdefocus.files.atomic import atomic_write
from rtdefocus.files.images import write_image
from rtdefocus.files.pictures import to_rgb8

_SHARP, _POSITIVE, _NEGATIVE, _UNSIGNED = (60, 200, 110), (255, 120, 30), (40, 120, 255), (190, 70, 220)
_OPACITY = 0.42
_LEGEND_HEIGHT = 28
_REASON_MARKS = {
    Reason.NO_TEXTURE: "flat",
    Reason.CLIPPED: "clip",
    Reason.OUT_OF_RANGE: "far",
    Reason.UNFAMILIAR: "odd",
}


def arrays_of(tiles: DefocusMap) -> dict[str, Any]:
    return {name: getattr(tiles, name) for name in ("defocus", "magnitude", "sigma", "p_positive", "reason")}


def summarise(tiles: DefocusMap) -> dict[str, Any]:
    """Counts by reason, and the 10th, 50th and 90th percentiles of what is known."""
    rows, columns = tiles.reason.shape
    summary: dict[str, Any] = {"rows": rows, "columns": columns, "tile": tiles.tile, "unit": tiles.unit}
    summary["reasons"] = {reason.name.lower(): int(np.sum(tiles.reason == reason)) for reason in Reason}
    for name, values in ("defocus", tiles.defocus), ("magnitude", tiles.magnitude):
        known = values[np.isfinite(values)]
        summary[f"{name}_percentiles"] = np.percentile(known, [10, 50, 90]).tolist() if known.size else None
    return summary


def write_map(path: Path, tiles: DefocusMap, image: np.ndarray, signed: bool) -> None:
    """The suffix chooses every array, one array or the overlay."""
    suffix = path.suffix.lower()
    if suffix not in (".npz", ".npy"):
        write_image(path, overlay(tiles, image))
        return
    with atomic_write(path) as file:
        if suffix == ".npy":
            np.save(file, tiles.defocus if signed else tiles.magnitude)
        else:
            np.savez(file, unit=tiles.unit, tile=tiles.tile, **arrays_of(tiles))


def overlay(tiles: DefocusMap, image: np.ndarray) -> np.ndarray:
    """The picture with each tile tinted and labelled, above a legend."""
    picture, tile = np.pad(to_rgb8(image), ((0, _LEGEND_HEIGHT), (0, 0), (0, 0))), tiles.tile
    largest = np.max(np.nan_to_num(tiles.magnitude), initial=4 * np.nan_to_num(tiles.sigma).mean() + 1e-9)
    for (row, column), reason in np.ndenumerate(tiles.reason):
        defocus, magnitude = tiles.defocus[row, column], tiles.magnitude[row, column]
        patch = picture[row * tile : (row + 1) * tile - 1, column * tile : (column + 1) * tile - 1]
        label = _REASON_MARKS.get(reason)
        if label is None:
            blurred = _POSITIVE if defocus > 0 else _NEGATIVE if defocus < 0 else _UNSIGNED
            share = 0 if defocus == 0 else min(magnitude / largest, 1) ** 0.7
            patch[:] = (1 - _OPACITY) * patch + _OPACITY * (share * np.array(blurred) + (1 - share) * np.array(_SHARP))
            label = f"{defocus:+.2g}" if abs(defocus) > 0 else f"{magnitude:.3g}"
        _write(picture, label, column * tile + 3, row * tile + tile - 6, (255, 255, 255), min(tile / 150, 0.45))
    x = 6
    legend = {
        f"in {tiles.unit}:": (255, 255, 255),
        "sharp": _SHARP,
        "+": _POSITIVE,
        "-": _NEGATIVE,
        "no sign": _UNSIGNED,
    }
    for text, colour in legend.items():
        x += 18 + _write(picture, text, x, len(picture) - 9, colour, 0.55)
    return picture


def _write(picture: np.ndarray, text: str, x: int, y: int, colour: tuple[int, int, int], scale: float) -> int:
    """Returns the text's width."""
    for shift, ink in (1, (0, 0, 0)), (0, colour):
        cv2.putText(picture, text, (x + shift, y + shift), cv2.FONT_HERSHEY_SIMPLEX, scale, ink, 1, cv2.LINE_AA)
    return cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, 1)[0][0]
