"""An array's views on disk: a folder, a list of files, or one mosaic."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.memory import require_memory
from rtdefocus.core.pool import cores, share
from rtdefocus.core.progress import Progress, silent
from rtdefocus.files.images import list_images, read_image

Grid = tuple[int, int]
Paths = str | Path | Sequence[str | Path]


def parse_grid(text: str) -> Grid:
    match = re.fullmatch(r"\s*([1-9]\d{0,5})\s*[x×*,]\s*([1-9]\d{0,5})\s*", text, re.IGNORECASE)
    if not match:
        raise InputError(f"cannot read the grid {text!r}: give rows and columns, such as 9x9 or 1x2")
    return int(match[1]), int(match[2])


def list_views(paths: Paths) -> list[Path]:
    """Files as they are given, and in place of a folder the images in its `views` folder, or else its own."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | Path) else paths):
        if not path.exists():
            raise InputError(f"cannot read {path}: there is no such file or folder")
        folder = path / "views" if (path / "views").is_dir() else path
        found = list_images(folder) if folder.is_dir() else [path]
        if not found:
            raise InputError(f"{folder} holds no images: give it one PNG, JPEG or TIFF file for each view")
        files += found
    return files


def read_views(paths: Paths, grid: Grid | None = None, progress: Progress = silent) -> list[np.ndarray]:
    """Every view, row by row. With a grid, a single image is a mosaic of them."""
    files = list_views(paths)
    if grid and len(files) == 1:
        return split_mosaic(read_image(files[0]), *grid)
    if grid and len(files) != grid[0] * grid[1]:
        raise InputError(
            f"a {grid[0]}×{grid[1]} grid has {grid[0] * grid[1]} views, but {files[0].parent} gives {len(files)}: "
            "correct the grid, or name the views one by one"
        )
    return list(read_some(files, range(len(files)), progress).values())


def read_some(files: Sequence[Path], wanted: Collection[int], progress: Progress = silent) -> dict[int, np.ndarray]:
    """The wanted views, by index. They must be of one size."""
    order = sorted(wanted)
    first = read_image(files[order[0]])
    require_memory(first.nbytes * len(order), f"reading {len(order)} views", "use fewer or smaller views")
    views = {order[0]: first}

    def read(start: int, stop: int) -> None:
        for index in order[1:][start:stop]:
            views[index] = view = read_image(files[index])
            if view.shape[:2] != first.shape[:2]:
                raise InputError(
                    f"{files[index]} is {view.shape[1]}×{view.shape[0]}, but {files[order[0]].name} is "
                    f"{first.shape[1]}×{first.shape[0]}: all views must be of one size"
                )
            progress("Reading views", len(views) / len(order))

    share(read, len(order) - 1, cores())
    return {index: views[index] for index in order}


def split_mosaic(image: np.ndarray, rows: int, columns: int) -> list[np.ndarray]:
    """Views that lie side by side in one picture, row by row. They share its memory."""
    height, width = image.shape[:2]
    if height % rows or width % columns:
        raise InputError(
            f"a {width}×{height} picture does not divide into {rows} rows and {columns} columns of views: "
            "correct the grid, or crop the picture"
        )
    return [view for row in np.vsplit(image, rows) for view in np.hsplit(row, columns)]
