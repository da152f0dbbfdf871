"""Shots of a board from live cameras, taken whenever it is held still in a new pose."""

import time
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.devices.arrays import MatchedArray
from rtdefocus.devices.feed import POLL_S
from rtdefocus.devices.protocols import CameraArray, DamagedFrameError
from rtdefocus.files.images import write_image
from rtdefocus.files.pictures import to_grey8
from rtdefocus.training.rigs.boards import Board, Shot
from rtdefocus.training.rigs.calibration import Session
from rtdefocus.training.rigs.coverage import Coverage

STILL = 0.002  # of the picture's longer side, from one look to the next: cameras are seldom synchronised
NEW = 0.04  # of the same, from every shot before
PATIENCE_S = 10.0
Feedback = Callable[[Coverage, str], None]  # what has been seen so far, and what is happening now


def complete_sets(array: CameraArray, stopping: Callable[[], bool]) -> Generator[list[np.ndarray], None, None]:
    """Opens the array, and yields the sets that have every camera's view."""
    with closing(array):
        array.open()
        last = time.monotonic()
        while not stopping():
            try:
                views = array.read(POLL_S)
                images = None if views is None or views.missing else [np.asarray(view) for view in views.views]
            except DamagedFrameError:
                images = None
            if images:
                yield images
                last = time.monotonic()
            elif time.monotonic() - last > PATIENCE_S:
                cause = array.trouble() if isinstance(array, MatchedArray) else ""
                raise DeviceError(cause or f"the cameras gave no picture for {PATIENCE_S:g} s: check their cables")


def collect(
    sets: Iterable[list[np.ndarray]], board: Board, names: Sequence[str], feedback: Feedback, save: Path | None = None
) -> Session:
    """Until the board has been everywhere, or the sets end. `save` gets a folder of pictures for each camera."""
    if save:
        _make_folders(save, len(names))
    shots: dict[str, Shot] = {}
    before: Shot = [None] * len(names)
    coverage = None
    for views in sets:
        height, width = views[0].shape[:2]
        coverage = coverage or Coverage(names, (width, height))
        for name, view in zip(names, views):
            if view.shape[1::-1] != coverage.size:
                sizes = "{}×{}, and not {}×{}".format(*view.shape[1::-1], *coverage.size)
                raise InputError(f"{name} gives {sizes} like the first camera: set one size for all")
        shot, side = board.agreed([board.find(view) for view in views]), max(width, height)
        if not any(shot):
            state = f"no {board} in sight"
        elif all(_apart(shot, kept) > NEW * side or _sees_more(shot, kept) for kept in shots.values()):
            state = "hold still"
            if _apart(shot, before) < STILL * side and not _sees_more(shot, before):
                shots[name := f"{len(shots) + 1:03}"] = shot
                coverage.add(shot)
                state = f"took shot {len(shots)}"
                for camera, view in enumerate(views if save else ()):
                    write_image(Path(save or "", f"cam{camera}", f"{name}.png"), to_grey8(view))
        else:
            state = f"took shot {len(shots)}"
        before = shot
        feedback(coverage, state)
        if not coverage.needs():
            break
    return Session(board, names, coverage.size if coverage else (0, 0), shots)


def _apart(one: Shot, other: Shot) -> float:
    """The furthest that any camera has seen the board's corners move, on average. Infinite if they share none."""
    moves = []
    for now, then in zip(one, other):
        if now and then:
            _, here, there = np.intersect1d(now.ids, then.ids, return_indices=True)
            moves += [np.linalg.norm(now.pixels[here] - then.pixels[there], axis=1).mean()] if len(here) else []
    return max(moves, default=np.inf)


def _sees_more(one: Shot, other: Shot) -> bool:
    return any(now and not then for now, then in zip(one, other))


def _make_folders(save: Path, count: int) -> None:
    try:
        if save.exists() and any(save.iterdir()):
            raise InputError(f"{save} is not empty: name a new folder for the pictures")
        for camera in range(count):
            (save / f"cam{camera}").mkdir(parents=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {save}: {error.strerror}") from error
