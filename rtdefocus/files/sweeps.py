"""A sweep on disk: a folder of images, each taken at a known lens position."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.files.atomic import atomic_write
from rtdefocus.files.images import list_images, read_image, write_image
from rtdefocus.files.pictures import to_image
from rtdefocus.files.positions import TABLE, Entry, read_names, read_table

_LIKE_A_TABLE = r"(?!\.).*position.*\.(csv|tsv|txt|xlsx?|ods)"


@dataclass(frozen=True, eq=False)
class Sweep:
    """Images in order of rising position. They stay on disk until asked for."""

    folder: Path
    files: tuple[Path, ...]
    positions: np.ndarray
    sources: tuple[str, ...]  # where each position was written, for messages
    size: tuple[int, int]  # width and height

    def __len__(self) -> int:
        return len(self.files)

    def image(self, index: int) -> np.ndarray:
        """H×W or H×W×3 RGB, at the file's own depth."""
        image = read_image(self.files[index])
        height, width = image.shape[:2]
        if (width, height) != self.size:
            raise InputError(
                f"{self.sources[index]}: {self.files[index].name} is {width}×{height}, but {self.files[0].name} is "
                f"{self.size[0]}×{self.size[1]}; a sweep's images must be one size"
            )
        return image


def read_sweep(folder: str | Path) -> Sweep:
    """Positions come from the folder's `positions.csv`, or without one from the images' names."""
    folder = Path(folder)
    if folder.name.lower() == TABLE:
        folder = folder.parent
    images = list_images(folder)
    tables = sorted(path for path in folder.iterdir() if re.fullmatch(_LIKE_A_TABLE, path.name.lower()))
    table = next((path for path in reversed(tables) if path.name.lower() == TABLE), None)
    if tables and table is None:
        raise InputError(f"{tables[0]} would not be read; save it as {TABLE}, or move it away to use the images' names")
    entries = read_table(table) if table else read_names(images) if images else []
    if len(entries) < 2:
        raise InputError(f"{table or folder} has fewer than two images; a sweep has one for each of several positions")

    spellings = {path.name.lower(): path for path in images}
    found: dict[Path, Entry] = {}
    positions: dict[float, Entry] = {}
    for entry in entries:
        path = _locate(entry, folder, spellings)
        if (other := positions.setdefault(entry.position, entry)) is not entry:
            raise InputError(f"{entry.source}: {entry.name} repeats {other.name}'s position; keep one image for each")
        if found.setdefault(path, entry) is not entry:
            raise InputError(f"{entry.source}: {entry.name} is listed twice; keep one row for each image")
    files = tuple(sorted(found, key=lambda path: found[path].position))
    height, width = read_image(files[0]).shape[:2]
    sources = tuple(found[path].source for path in files)
    return Sweep(folder, files, np.array(sorted(positions)), sources, (width, height))


def write_sweep(folder: str | Path, shots: Iterable[tuple[float, Picture | np.ndarray]]) -> Sweep:
    """Saves (position, picture) pairs as they come, without loss. The folder must be new or empty."""
    folder = Path(folder)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.iterdir()):
            raise InputError(f"{folder} is not empty; name a new folder for the sweep")
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from error
    lines = ["file,position\n"]
    for index, (position, picture) in enumerate(shots):
        image = to_image(picture)
        name = f"{index:03}.{'tif' if image.dtype.kind == 'f' else 'png'}"
        write_image(folder / name, image)
        lines.append(f"{name},{float(position)!r}\n")
        # After each image, so that an interrupted sweep never passes its images' numbers off as positions.
        with atomic_write(folder / TABLE) as file:
            file.write("".join(lines).encode())
    return read_sweep(folder)


def _locate(entry: Entry, folder: Path, spellings: dict[str, Path]) -> Path:
    """Tables typed on Windows have backslashes, and any letter case."""
    name = entry.name.replace("\\", "/")
    if os.path.isfile(folder / name):  # noqa: PTH113 (Path.is_file raises on a name that is too long)
        return folder / name
    if (spelling := os.path.normpath(name).lower()) not in spellings:
        raise InputError(f"{entry.source}: there is no image {entry.name[:200]!r} in {folder}; mend or delete the row")
    return spellings[spelling]
