"""Moves to focus on the reference camera and on real sweeps, beside a contrast scan and a parabolic search."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.focus_peers import contrast_scan, parabolic_search
from benchmarks.focus_sweeps import WINDOWS, RealSweep, scored, sharpness
from benchmarks.measure import Row
from rtdefocus import Autofocus, DefocusEstimator, Profile
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.scenes.textures import texture
from rtdefocus.training.rehearsal import SHARP, rehearse
from rtdefocus.training.scenery import find_photos, read_light

DELAY = 3  # frames that the slow lens takes to arrive
OTHER_SCENES = {"mono-gear": "mono-plate", "mono-plate": "mono-gear"}  # by the same camera


def reference_runs(scenes: list[np.ndarray], repeats: int) -> np.ndarray:
    """For each start within 2.5 D: moves, whether it ended sharp, and the contrast scan's moves."""
    estimator, rng, runs = DefocusEstimator(Profile.load("reference-rgb")), np.random.default_rng(0), []
    offsets, positions = np.r_[-10, -3, -1.5, -1:1.01:0.125, 1.5, 3, 10], np.linspace(0, 10, 201)
    for light in scenes:
        curve = np.array([sharpness(render(light, offset, rng=rng), 3, 3)[4] for offset in offsets])
        for _ in range(repeats):
            subject = rng.uniform(2.5, 7.5)
            start = position = subject + rng.uniform(-2.5, 2.5)
            autofocus = Autofocus(estimator.profile, (0, 10), window=(1 / 3, 1 / 3, 1 / 3, 1 / 3))
            while True:
                image = render(light, position - subject, rng=rng)
                if (decision := autofocus.update(estimator.estimate(image), position)).target is None:
                    break
                position = decision.target
            sharp = decision.state == "focused" and sharpness(image, 3, 3)[4] >= SHARP * curve.max()
            scan = contrast_scan(positions, np.interp(positions - subject, offsets, curve), round(start * 20))
            runs.append((decision.move, sharp, len(scan)))
    return np.array(runs)


def sweep_runs(sweep: RealSweep, cases) -> np.ndarray:
    """From every start in every window: moves, whether it ended sharp, and its right and its answered signs."""
    positions, runs, tiles = sweep.stack.positions, [], scored(sweep.tiles)
    peaks = positions[sweep.tiles[tiles].argmax(axis=1)]
    for profile, maps, windows in cases:
        for window in windows:
            for start in range(len(positions)):
                run = rehearse(profile, positions, maps, WINDOWS[window], start)
                signs = np.sign(run.decision.tiles.defocus.ravel()[tiles] * (positions[run.frame] - peaks))
                signs = signs[sweep.tiles[tiles, run.frame] < 0.5]
                runs.append(
                    (run.moves, run.ends_sharp(sweep.windows[window]), sum(signs > 0), np.isfinite(signs).sum())
                )
    return np.array(runs)


def peer_runs(sweep: RealSweep, peer) -> np.ndarray:
    runs = []
    for curve in sweep.windows[scored(sweep.windows)]:
        for start in range(len(curve)):
            visits = [start, *peer(sweep.stack.positions, curve, start)]
            runs.append((len(visits) - 1, curve[visits[-1]] >= SHARP))
    return np.array(runs)


def _text(means: np.ndarray) -> str:
    signs = f", {means[2] / means[3]:.1%} of signs right" if len(means) > 2 and means[3] else ""
    return f"{means[0]:.2f} moves, {means[1]:.1%} sharp{signs}"


def _frames(case: str, ours: float, scan: float) -> Row:
    """Each move costs the frames in motion, and one at rest."""
    ours, scan = (1 + moves * (DELAY + 1) for moves in (ours, scan))
    return Row(f"{case}: frames with a slow lens", f"{ours:.1f}", f"contrast scan {scan:.1f}", f"{ours / scan:.2f}")


def run(data: Path | None) -> Iterator[Row]:
    scenes = [texture(np.random.default_rng(seed), 384, 384) for seed in range(20)]
    scenes = [read_light(path) for path in find_photos(data / "photos")] if data else scenes
    moves, sharp, scan = reference_runs(scenes, repeats=5).T
    ours = f"{np.mean(moves <= 1):.1%} within one move; {_text(np.array([moves.mean(), sharp.mean()]))}"
    yield Row("reference camera", ours, f"contrast scan {scan.mean():.1f}")
    yield _frames("reference camera", moves.mean(), scan.mean())
    if data is None:
        return
    sweeps = {folder.name: RealSweep.read(folder) for folder in sorted((data / "sweeps").iterdir())}
    scans, parabolas = (
        np.array([peer_runs(sweep, peer).mean(axis=0) for sweep in sweeps.values()])
        for peer in (contrast_scan, parabolic_search)
    )
    kinds = {
        "calibrated": (RealSweep.calibrated, "contrast scan", scans),
        "generic": (RealSweep.uncalibrated, "parabolic search", parabolas),
    }
    for kind, (cases, peer, theirs) in kinds.items():
        means = np.array([sweep_runs(sweep, cases(sweep)).mean(axis=0) for sweep in sweeps.values()])
        for name, mine, other in zip([*sweeps, "mean"], [*means, means.mean(axis=0)], [*theirs, theirs.mean(axis=0)]):
            yield Row(f"{kind}, {name}", _text(mine), f"{peer} {_text(other)}", f"{mine[0] / other[0]:.2f}")
        yield _frames(kind, means[:, 0].mean(), scans[:, 0].mean())
    for name, other in OTHER_SCENES.items():
        runs = sweep_runs(sweeps[name], sweeps[name].calibrated_on(sweeps[other]))
        yield Row(f"calibrated on {other}, {name}", _text(runs.mean(axis=0)))
