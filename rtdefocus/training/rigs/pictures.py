"""Shots of a board from files: which camera took each picture, and at which moment."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rtdefocus.core.errors import InputError
from rtdefocus.core.pool import cores, share
from rtdefocus.core.progress import Progress, silent
from rtdefocus.files.images import list_images, natural_order, read_image
from rtdefocus.files.views import Grid, list_views, split_mosaic
from rtdefocus.training.rigs.boards import Board, Shot
from rtdefocus.training.rigs.calibration import Session
from rtdefocus.training.rigs.geometry import check_count

# The last number in a name, unless it is the camera's, as in shot3_cam1.
_NUMBERED = re.compile(r"(.*)(?<!\d)(?<!cam)(?<!cam[_-])(?<!camera)(?<!camera[_-])(?<!view)(\d+)(.*)")


def read_session(paths: Sequence[Path], board: Board, grid: Grid | None = None, progress: Progress = silent) -> Session:
    """With a grid, each picture holds all the cameras' views side by side."""
    if grid:
        check_count(grid[0] * grid[1], None)
        cameras = [f"view {index}" for index in range(grid[0] * grid[1])]
        jobs = [(str(file), 0, file) for file in list_views(paths)]
    else:
        cameras = list(files := group(paths))
        jobs = [(shot, at, file) for at, camera in enumerate(cameras) for shot, file in files[camera].items()]
    shots: dict[str, Shot] = {shot: [None] * len(cameras) for shot, *_ in jobs}
    (height, width), done = read_image(first := jobs[0][2]).shape[:2], []

    def look(start: int, stop: int) -> None:
        for shot, camera, file in jobs[start:stop]:
            if (image := read_image(file)).shape[:2] != (height, width):
                raise InputError(
                    f"{file} is {image.shape[1]}×{image.shape[0]}, but {first} is {width}×{height}: "
                    "all pictures must be of one size"
                )
            views = split_mosaic(image, *grid or (1, 1))
            shots[shot][camera : camera + len(views)] = map(board.find, views)
            done.append(file)
            progress("Finding the board", len(done) / len(jobs))

    progress("Finding the board", 0)
    share(look, len(jobs), cores())
    rows, columns = grid or (1, 1)
    return Session(board, cameras, (width // columns, height // rows), shots)


def group(paths: Sequence[Path]) -> dict[str, dict[str, Path]]:
    """Each camera's pictures, by shot: from a folder for each camera, or from names like left01.png."""
    folders = list(paths)
    if len(paths) == 1 and paths[0].is_dir():
        inner = [path for path in paths[0].iterdir() if path.is_dir() and path.name[0] != "." and list_images(path)]
        folders = sorted(inner, key=natural_order) if len(inner) > 1 else folders
    if len(folders) > 1 and all(folder.is_dir() for folder in folders):
        if len({folder.resolve() for folder in folders}) < len(folders):
            raise InputError("a folder is named twice: give one for each camera")
        short = len({folder.name for folder in folders}) == len(folders)
        return _by_folder({folder.name if short else str(folder): list_views(folder) for folder in folders})
    return _by_name(list_views(paths))


def _by_folder(files: dict[str, list[Path]]) -> dict[str, dict[str, Path]]:
    """Shots share a number if the cameras' numbers mostly agree. If not, as with times, they go by order."""
    numbered = {
        camera: {str(int(numbers[-1])): file for file in own if (numbers := _numbers(file))}
        for camera, own in files.items()
    }
    shots = {shot for own in numbered.values() for shot in own}
    if all(len(shots) < 1.5 * max(map(len, files.values())) and len(numbered[c]) == len(files[c]) for c in files):
        return numbered
    if len({len(own) for own in files.values()}) > 1:
        counts = ", ".join(f"{camera} has {len(own)}" for camera, own in files.items())
        raise InputError(f"cannot tell which pictures belong together ({counts}): give a moment's files one number")
    return {camera: {str(at + 1): file for at, file in enumerate(own)} for camera, own in files.items()}


def _numbers(file: Path) -> list[str]:
    match = _NUMBERED.fullmatch(file.stem.lower())
    return [match[2]] if match else re.findall(r"\d+", file.stem)


def _by_name(files: Sequence[Path]) -> dict[str, dict[str, Path]]:
    cameras: dict[str, dict[str, Path]] = defaultdict(dict)
    for file in files:
        if match := _NUMBERED.fullmatch(file.stem.lower()):
            camera, shot = (match[1] + match[3]).strip("_- .()"), str(int(match[2]))
            if shot in cameras[camera]:
                raise InputError(
                    f"{file} and {cameras[camera][shot]} have one camera's name and one number: rename one"
                )
            cameras[camera][shot] = file
    several = {camera: own for camera, own in cameras.items() if len(own) > 1}  # the rest are stray files
    if len(several) < 2:
        raise InputError(
            "cannot tell two cameras apart in these pictures: give a folder for each camera, or names like left01.png "
            "and right01.png, or --grid if each picture holds all the views"
        )
    return {camera: several[camera] for camera in sorted(several, key=lambda name: natural_order(Path(name)))}
