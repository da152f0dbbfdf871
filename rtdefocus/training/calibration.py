"""A profile from focus sweeps, and how well it does on tiles that it was not fitted to."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.core.progress import Progress, silent
from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.defocus.profile import Profile
from rtdefocus.devices.module import CameraModule
from rtdefocus.devices.sources import Source
from rtdefocus.files.sweeps import read_sweep, write_sweep
from rtdefocus.focus.network import shipped_layers
from rtdefocus.focus.readings import Window, window_weights
from rtdefocus.focus.scale import Ruler
from rtdefocus.focus.settings import CENTRE, check_window, number
from rtdefocus.training.blur_curve import fit_curve
from rtdefocus.training.live_sweep import LiveSweep
from rtdefocus.training.practice.learning import learn
from rtdefocus.training.practice.searches import Searches, SweptLens
from rtdefocus.training.practice.windows import sweep_windows
from rtdefocus.training.rehearsal import rehearse
from rtdefocus.training.stacks import Stack, crossing, generic, has_one_peak
from rtdefocus.training.sweep_filters import fit_filters

_PRACTICE = 1000  # steps of learning
_POOL, _RATE = 4096, 1e-3
_REHEARSALS = 100
_BLOCKS = 5  # across a frame. Alternate ones are left out, to be scored on.


@dataclass(frozen=True)
class Targets:
    """What ties positions to metres: for each sweep, the distance to what is in `window`."""

    distances: Sequence[float] = ()
    infinity: float | None = None  # the position that focuses there; with one distance, by default the lowest
    window: Window | None = None

    def __post_init__(self) -> None:
        check_window(self.window or CENTRE)
        number("infinity", self.infinity or 0)
        if not all(metres > 0 for metres in self.distances):
            raise InputError(f"distances must be above 0 metres, not {list(self.distances)}")


NO_TARGETS = Targets()


def calibrate_sweeps(
    folders: Sequence[str | Path], targets: Targets = NO_TARGETS, progress: Progress = silent
) -> Profile:
    sweeps = [read_sweep(folder) for folder in folders]
    return calibrate([Stack.of(sweep, progress) for sweep in sweeps], targets, progress)


def calibrate_device(
    source: Source,
    targets: Targets = NO_TARGETS,
    max_step: float | None = None,
    save: Path | None = None,
    progress: Progress = silent,
) -> Profile:
    """Takes a sweep now, and puts the lens back afterwards. `save` names a folder for its pictures."""
    with CameraModule(source) as module:
        sweep = LiveSweep(module, max_step, progress)
        try:
            delay = sweep.measure_delay()
            write_sweep(save, sweep.shots()) if save else deque(sweep.shots(), 0)
            sweep.stack.check()
            backlash = sweep.measure_backlash()
        finally:
            with suppress(DeviceError):
                sweep.go_back()
    profile = calibrate([sweep.stack], targets, progress)
    assert profile.curve is not None
    lens: dict[str, Any] = {"delay": delay, "backlash": backlash}
    return replace(profile, curve=replace(profile.curve, **lens), report=profile.report | lens)


def calibrate(stacks: Sequence[Stack], targets: Targets = NO_TARGETS, progress: Progress = silent) -> Profile:
    for stack in stacks:
        stack.check()
        if stack.maps[0].size != stacks[0].maps[0].size:
            sizes = " and ".join("{}×{}".format(*each.maps[0].size) for each in (stacks[0], stack))
            raise InputError(f"{stacks[0].name} and {stack.name} are {sizes}: a profile is for one frame size")
    curve = fit_curve(stacks)
    report: dict[str, Any] = {"width": curve.width, "unevenness": _unevenness(curve)}
    if targets.distances:
        curve = replace(curve, dioptres=(dioptres := _dioptres(curve, stacks, targets)))
        report["infinity"] = float(Ruler(*dioptres.T).inverse()(0))
    profile = fit_profile(stacks, curve, partial(progress, "practising"))
    report |= {"signed": profile.signed} | _score(stacks, progress)
    sweeps = [{"name": stack.name, "positions": stack.positions.tolist()} for stack in stacks]
    made_from = {"sweeps": sweeps, "distances": [min(metres, 1e9) for metres in targets.distances]}
    return replace(profile, name="calibrated", made_from=made_from, report=report)


def fit_profile(stacks: Sequence[Stack], curve: BlurCurve, done: Callable[[float], None] = lambda _: None) -> Profile:
    """Single-frame filters if the frames support them; else the generic profile, in the lens's unit."""
    profile, decoder = generic().profile, fit_filters(stacks, curve)
    if decoder:
        profile = Profile(profile.name, "position", stacks[0].frames[0].spectrum, decoder)
    elif (ratios := _units_a_pixel(stacks, curve)).size:
        profile = profile.rescaled(float(np.median(ratios)), "position")
    return replace(profile, curve=replace(curve, layers=_practise(stacks, curve, done)), size=stacks[0].maps[0].size)


def _units_a_pixel(stacks: Sequence[Stack], curve: BlurCurve) -> np.ndarray:
    """For each blurred tile, its distance from focus over the blur that the generic profile saw."""
    ratios = []
    for stack in stacks:
        travel = np.interp(stack.positions, curve.positions, curve.travel)
        apart, pixels = np.abs(travel - stack.peaks(travel)[0][:, None]), stack.field("magnitude")
        usable = (apart > 1) & (pixels > 0)
        ratios.append(curve.width * apart[usable] / pixels[usable])
    return np.concatenate(ratios)


def _practise(stacks: Sequence[Stack], curve: BlurCurve, done: Callable[[float], None]) -> tuple[np.ndarray, ...]:
    """The shipped autofocus network, after more searches on this camera's own focus curves."""
    rng, layers = np.random.default_rng(0), [layer.copy() for layer in shipped_layers()]
    windows = sweep_windows(rng, stacks, curve)
    lens = SweptLens(float(np.ptp(curve.travel)), float(np.median(np.diff(curve.travel))))
    learn(layers, lambda: Searches(rng, windows, _POOL, lens), _PRACTICE, _RATE, done)
    return tuple(layer.astype(np.float16) for layer in layers)


def _score(stacks: Sequence[Stack], progress: Progress) -> dict[str, Any]:
    """Fits again on the dark squares of a chessboard, and searches in the light ones."""
    tiles = stacks[0].maps[0]
    (rows, columns), (width, height) = tiles.reason.shape, tiles.size
    side = math.ceil(columns / _BLOCKS)
    row, column = np.indices((rows, columns)) // side
    pixels = side * tiles.tile
    windows = [
        (x / width, y / height, min(pixels, width - x) / width, min(pixels, height - y) / height)
        for y in range(0, rows * tiles.tile, pixels)
        for x in range(0, columns * tiles.tile, pixels)
        if (x + y) // pixels % 2
    ]
    cases = []
    for stack in stacks:
        for window in windows:
            sharpness = stack.region_sharpness(window_weights(tiles, window))
            if has_one_peak(sharpness) and 0 < sharpness.argmax() < len(sharpness) - 1:
                cases.append((stack, window, sharpness))
    dark = [replace(stack, fitted=((row + column) % 2 == 0).ravel()) for stack in stacks]
    dark = [stack for stack in dark if np.isfinite(stack.peaks(stack.positions)[0]).any()]
    if not (cases and dark):
        return {"searches": 0}
    profile = fit_profile(dark, fit_curve(dark), partial(progress, "practising again, on half of the tiles"))
    maps, rng, runs = {stack: stack.maps_by(profile) for stack in stacks}, np.random.default_rng(0), []
    for count in range(_REHEARSALS):
        stack, window, sharpness = cases[count * len(cases) // _REHEARSALS]
        run = rehearse(profile, stack.positions, maps[stack], window, int(rng.integers(len(stack.maps))))
        runs.append((run.moves, run.ends_sharp(sharpness)))
        progress("trying it on the tiles left out", len(runs) / _REHEARSALS)
    moves, sharp = np.mean(runs, axis=0)
    return {"searches": len(runs), "moves": float(moves), "ends_sharp": float(sharp)}


def _unevenness(curve: BlurCurve) -> float:
    """The furthest that the lens's scale strays from a straight line, as a share of its travel."""
    line = np.interp(curve.positions, curve.positions[[0, -1]], curve.travel[[0, -1]])
    return float(np.abs(curve.travel - line).max() / np.ptp(curve.travel))


def _dioptres(curve: BlurCurve, stacks: Sequence[Stack], targets: Targets) -> np.ndarray:
    """Blur grows evenly with dioptres, so they are a straight line in travel, and two points fix it."""
    travel = Ruler(curve.positions, curve.travel)
    distances, infinity, points = targets.distances, targets.infinity, []
    for stack, metres in zip(stacks, distances):
        sharpness = stack.region_sharpness(window_weights(stack.maps[0], targets.window or CENTRE))
        top = sum(crossing(sharpness, 0.85, travel(stack.positions), side) for side in (-1, 1)) / 2
        if not (has_one_peak(sharpness) and np.isfinite(top)):
            raise InputError(f"{stack.name}: the window has no single peak; fill it with the target, or give --window")
        points.append((float(top), 1 / metres))
    if infinity is not None or len(set(distances)) == 1:
        points.append((float(travel(curve.positions[0] if infinity is None else infinity)), 0.0))
    places, dioptres = np.transpose(points)
    if np.ptp(places) < 1 or np.ptp(dioptres) == 0:
        raise InputError("the known distances focus at nearly the same position: bring one target much nearer")
    return np.column_stack([curve.positions, np.polyval(np.polyfit(places, dioptres, 1), curve.travel)])
