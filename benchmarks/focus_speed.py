"""`Autofocus.update` beside the 1080p map that it reads, and `calibrate` as its sweep grows."""

import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measure import Row
from rtdefocus import Autofocus, DefocusEstimator, Profile
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.files.sweeps import write_sweep
from rtdefocus.scenes.textures import texture
from rtdefocus.training.calibration import calibrate_sweeps

SUBJECT = 4.0
STEP = 0.125


@cache
def picture(position: float, width: int, height: int) -> np.ndarray:
    """One small picture, repeated to fill the frame."""
    small = render(texture(np.random.default_rng(1), 360, 480, "leaves"), position - SUBJECT, rng=0)
    return cv2.copyMakeBorder(small, 0, height - 360, 0, width - 480, cv2.BORDER_REFLECT)


def controller(name: str) -> Iterator[Row]:
    """Each update is timed straight after its map, as in the daemon."""
    estimator = DefocusEstimator(Profile.load(name))
    seconds: dict[str, list[float]] = {"map": [], "searching": [], "holding": []}
    for position in [2.0, 3.0, 5.5, 6.0] * 8:
        autofocus, state = Autofocus(estimator.profile, (0, 10), STEP, dioptres=((0, 0), (10, 10))), "scanning"
        for _ in range(10):
            image = picture(position, 1920, 1080)
            start = time.thread_time()
            tiles = estimator.estimate(image)
            middle = time.thread_time()
            decision = autofocus.update(tiles, position)
            seconds["searching" if state == "scanning" else "holding"].append(time.thread_time() - middle)
            seconds["map"].append(middle - start)
            state, position = decision.state, position if decision.target is None else decision.target
        assert state == "focused" and abs(position - SUBJECT) < 0.3
    peer = statistics.median(seconds.pop("map"))
    for case, times in seconds.items():
        ours = statistics.median(times)
        yield Row(
            f"autofocus, {name}, {case}", f"{ours * 1e3:.2f} ms", f"its map {peer * 1e3:.2f} ms", f"{ours / peer:.2f}"
        )


def calibration(frames: int, width: int, height: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        write_sweep(folder, ((at, picture.__wrapped__(at, width, height)) for at in np.linspace(0, 10, frames)))
        start = time.process_time()
        report = calibrate_sweeps([folder]).report
        assert report["ends_sharp"] > 0.8
        return time.process_time() - start


def run(data: Path | None) -> Iterator[Row]:
    for name in ("reference-rgb", "generic"):
        yield from controller(name)
    calibration(*(small := (33, 640, 480)))  # this one may compile
    least = calibration(*small)
    yield Row("calibrate, 33 frames of 640×480", f"{least:.1f} s")
    for frames, width, height in (33, 1920, 1080), (330, 640, 480):
        seconds, work = calibration(frames, width, height), frames * width * height / np.prod(small)
        case = f"calibrate, {frames} frames of {width}×{height}"
        yield Row(case, f"{seconds:.1f} s", f"in proportion {least * work:.0f} s", f"{seconds / least / work:.2f}")
