"""Bad pixels beside SGBM's, on clean and on spoiled views, and how well confidence finds them."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from benchmarks.depth_scenes import Scene, groups
from benchmarks.measure import Row

NOISE, DARKER, DROPPED = 2.0, 0.7, 0.1


def noisy(scene: Scene) -> Scene:
    cv2.setRNGSeed(0)
    views, noise = scene.views.copy(), np.empty(scene.views[0, 0].size, np.float32)
    for view in views.reshape(-1, noise.size):
        view[:] = np.rint(view + cv2.randn(noise, 0, NOISE)).clip(0, 255)
    return replace(scene, views=views)


def darkened(scene: Scene) -> Scene:
    """The view that both matchers use is darker."""
    views, (row, column) = scene.views.copy(), scene.reference
    views[row, column + scene.stride] = np.rint(DARKER * views[row, column + scene.stride])
    return replace(scene, views=views)


def caught(scene: Scene, disparity: np.ndarray, confidence: np.ndarray) -> float:
    """The share of bad pixels that is among the least confident."""
    wrong = scene.wrong(disparity)
    scored = np.isfinite(wrong)
    ranked = wrong[scored][np.argsort(confidence[scored], kind="stable")]
    return float(ranked[: int(DROPPED * len(ranked))].sum() / ranked.sum())


def compare(group: str, case: str, scenes: list[Scene], ours: list[float], peers: list[float]) -> Iterator[Row]:
    names = [*(scene.name for scene in scenes), group.upper()]
    for name, own, peer in zip(names, [*ours, np.mean(ours)], [*peers, np.mean(peers)]):
        yield Row(f"{name}, {case}: bad pixels", f"{own:.2f}%", f"SGBM {peer:.2f}%", f"{own / peer:.3f}")


def run(data: Path | None) -> Iterator[Row]:
    for group, scenes in groups(data):
        peers = [scene.bad(scene.peer()) for scene in scenes]
        for quality in ("fast", "best"):
            maps = [scene.ours(quality) for scene in scenes]
            yield from compare(group, quality, scenes, [each.bad(found[0]) for each, found in zip(scenes, maps)], peers)
            for scene, found in zip(scenes, maps):
                yield Row(f"{scene.name}, {quality}: bad among the least confident", f"{caught(scene, *found):.0%}")
        paper = [scene.bad(scene.ours("best", method="focal-stack")[0]) for scene in scenes]
        yield from compare(group, "focal-stack", scenes, paper, peers)
        for spoil in (noisy, darkened):
            scores = [(each.bad(each.ours("fast")[0]), each.bad(each.peer())) for each in map(spoil, scenes)]
            yield from compare(group, f"fast, {spoil.__name__}", scenes, *map(list, zip(*scores)))
