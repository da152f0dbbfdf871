"""Depth beside SGBM; how depth and refocusing grow with threads, pixels and views; and the `depth` command."""

import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.depth_scenes import Scene, groups
from benchmarks.measure import Row, cpu_times
from rtdefocus import DepthEstimator, Rig
from rtdefocus.depth.refocus import refocus
from rtdefocus.files.images import write_image
from rtdefocus.scenes.arrays import objects, render, true_disparity

# Rows and columns of cameras, width, height, and the range of disparity.
SIZES = [
    (1, 2, 640, 480, (2, 62)),
    (1, 2, 1920, 1080, (2, 62)),
    (3, 3, 256, 256, (-6, 6)),
    (3, 3, 640, 480, (-6, 6)),
    (3, 3, 1920, 1080, (-6, 6)),
    (5, 5, 256, 256, (-2, 2)),
    (16, 16, 256, 256, (-2, 2)),
]
METHODS = {"fast": {}, "best": {"quality": "best"}, "focal-stack": {"method": "focal-stack"}}


def beside_sgbm(group: str, scenes: list[Scene]) -> Iterator[Row]:
    times = [cpu_times(each.job("fast"), each.job("best"), each.peer_job()[0], rounds=11) for each in scenes]
    fast, best, peer = 1e3 * np.mean(times, axis=0)
    yield Row(f"depth, {group}, fast", f"{fast:.1f} ms", f"SGBM {peer:.1f} ms", f"{peer / fast:.2f}× faster")
    yield Row(f"depth, {group}, best", f"{best:.1f} ms", f"SGBM {peer:.1f} ms", f"{best / peer:.1f}× the time")


def peak_memory(job: Callable[[], object]) -> float:
    """In megabytes."""
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def at_size(rows: int, columns: int, width: int, height: int, limits: tuple[float, float]) -> Iterator[Row]:
    rig, layers = Rig.grid(rows, columns), objects(np.random.default_rng(0), height, width, *limits)
    views, truth = render(layers, rig.offsets), true_disparity(layers)
    size = f"{len(rig)} views of {width}×{height}"

    def estimator(name: str, threads: int = 1) -> Callable:
        return partial(DepthEstimator(rig, limits, threads=threads, check=False, **METHODS[name]).estimate, views)

    for name in METHODS if len(rig) > 9 else ("fast", "best"):
        job = estimator(name)
        assert np.median(np.abs(job().disparity - truth)) < 0.25
        (seconds,), memory = cpu_times(job, rounds=7), peak_memory(estimator(name))
        cost = f"{1e9 * seconds / truth.size:.0f} ns and {1e6 * memory / truth.size:.0f} bytes a pixel"
        yield Row(f"depth, {size}, {name}", f"{1e3 * seconds:.1f} ms", "", cost)
        if width >= 640:
            yield two_threads(f"depth, {size}, {name}", job, estimator(name, 2))
    job = partial(refocus, rig, views, limits[1] / 3 + 0.1)
    (seconds,) = cpu_times(job)
    cost = f"{1e9 * seconds / truth.size / len(rig):.2f} ns a pixel and view"
    yield Row(f"refocus, {size}", f"{1e3 * seconds:.2f} ms", "", cost)
    if len(rig) * truth.size > 1e7:
        yield two_threads(f"refocus, {size}", job, partial(job, threads=2))


def two_threads(case: str, one: Callable, two: Callable) -> Row:
    alone, both = cpu_times(one, two, rounds=11, clock=time.perf_counter)
    return Row(
        f"{case}, two threads", f"{1e3 * both:.1f} ms", f"one {1e3 * alone:.1f} ms", f"{alone / both:.2f}× faster"
    )


def command() -> Row:
    """From the shell to a file, with the range left to be found."""
    layers = objects(np.random.default_rng(0), 480, 640, -6, 6)
    with tempfile.TemporaryDirectory() as folder:
        for index, view in enumerate(render(layers, Rig.grid(3, 3).offsets)):
            write_image(Path(folder, f"{index}.png"), view)
        depth = [sys.executable, "-m", "rtdefocus", "depth", folder, "--grid", "3x3", "-o", f"{folder}/depth.pfm"]
        lines = depth, [sys.executable, "-c", "import numba, cv2"]
        jobs = (partial(subprocess.run, line, check=True, capture_output=True) for line in lines)
        ours, imports = cpu_times(*jobs, rounds=3, clock=time.perf_counter)
    peer = f"importing numba and OpenCV {imports:.2f} s"
    return Row("`rtdefocus depth`, 9 views of 640×480", f"{ours:.2f} s", peer, f"{ours / imports:.1f}× the time")


def run(data: Path | None) -> Iterator[Row]:
    cv2.setNumThreads(1)
    for group in groups(data):
        yield from beside_sgbm(*group)
    for size in SIZES:
        yield from at_size(*size)
    yield command()
