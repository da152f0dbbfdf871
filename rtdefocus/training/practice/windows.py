"""Focus curves to practise on, and how sweeps give them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.focus.memory import typical_readings
from rtdefocus.focus.readings import BANDS, SHARPNESS
from rtdefocus.training.stacks import Stack, crossing, has_one_peak, sample

NODES = np.linspace(-4.5, 4.5, 73)  # a curve is sampled at sinh(NODES) of its camera's widths from its subject
_REGIONS = 600  # of each sweep
_WINDOWS = 4000
_FINER = 4  # points for each frame, so that a peak between two frames is round
_BLANK = 0.025  # of windows
_TWO_DEPTHS = 0.25
_SCENE_GAINS = 0.4  # With less, the network trusts one frame too far in a scene unlike the sweep's.


class Windows(NamedTuple):
    readings: np.ndarray  # windows × NODES × 9
    sharpness: np.ndarray  # windows × NODES: the truth, with a peak of 1; all 0 for a blank window
    typical: np.ndarray  # windows × OFFSETS × 9: what a calibration of its camera would have found ...
    error: np.ndarray  # ... and the log of the width that it would have taken for 1
    zone: np.ndarray  # windows × 2: where sharpness passes 0.93, in widths

    @classmethod
    def varied(cls, rng: np.random.Generator, gains: float, *parts: np.ndarray) -> "Windows":
        """From the first four fields: the windows as if in scenes that differ by `gains`, with a few made blank."""
        readings, sharpness = parts[:2]
        count = len(readings)
        # A blank window has only noise, which is what the finest detail of a badly blurred one sinks to.
        blank = rng.random(count) < _BLANK
        noise = 2 * np.log(np.geomspace(0.05, 1, BANDS)) + rng.normal(0, 1, (count, 1)) * np.linspace(1, 0, BANDS)
        noise = np.logaddexp(noise, rng.normal(-3, 3, (count, 1)) - rng.uniform(0.5, 2, (count, 1)) * np.arange(BANDS))
        noise = np.column_stack([noise, noise[:, 5:7].mean(axis=1) - 1]) + rng.normal(-9.5, 2, (count, 1))
        readings[blank], sharpness[blank] = noise[blank, None], 0
        readings += smooth_gains(rng, count, gains)
        # Of two separate peaks either will do, and the controller's policy picks. They teach little.
        kept = has_one_peak(sharpness) | ~sharpness.any(axis=1) | (rng.random(count) < 0.3)
        edges = [np.nan_to_num(crossing(sharpness, 0.93, NODES, side), nan=side * NODES[-1]) for side in (-1, 1)]
        return cls(*(part[kept].astype(np.float32) for part in (*parts, np.sinh(edges).T)))


def smooth_gains(rng: np.random.Generator, count: int, size: float) -> np.ndarray:
    """Count × 1 × 9: what another scene or camera would add to a reading."""
    shapes = np.cos(np.outer(np.arange(4), np.r_[np.linspace(0, np.pi, BANDS), 0.65 * np.pi]))
    gains = rng.normal(0, size, (count, 4)) * (2, 1, 0.6, 0.3) @ shapes
    return gains[:, None].astype(np.float32)


def sweep_windows(rng: np.random.Generator, stacks: Sequence[Stack], curve: BlurCurve) -> Windows:
    """Regions of the sweeps. Some get a second subject at another depth, since a calibration's scene may be flat."""
    count = _WINDOWS // len(stacks)
    readings = np.concatenate([_pairs(rng, stack, curve, count) for stack in stacks])
    level = readings[..., SHARPNESS]
    sharpness, typical = np.exp(level - level.max(axis=1, keepdims=True)), typical_readings(curve)
    return Windows.varied(
        rng, _SCENE_GAINS, readings, sharpness, np.tile(typical, (len(level), 1, 1)), np.zeros(len(level))
    )


def _pairs(rng: np.random.Generator, stack: Stack, curve: BlurCurve, count: int) -> np.ndarray:
    """Count × NODES × 9."""
    frames = np.arange(len(stack.positions))
    finer = np.linspace(0, frames[-1], _FINER * frames[-1] + 1)
    travel = np.interp(np.interp(finer, frames, stack.positions), curve.positions, curve.travel)
    table = CubicSpline(frames, _regions(rng, stack), axis=1)(finer)
    tops = travel[table[..., SHARPNESS].argmax(axis=1)]

    def subject(depth: np.ndarray) -> np.ndarray:
        region = rng.integers(len(table), size=(count, 1))
        top, apart = tops[region], (np.sinh(NODES) - depth) * np.exp(rng.normal(0, 0.06, (count, 1)))
        # Where the sweep stops short on one side of the peak, the longer side stands in.
        longer = np.sign(travel[0] + travel[-1] - 2 * top + 1e-9)
        apart = np.where((top + apart < travel[0]) | (top + apart > travel[-1]), longer * np.abs(apart), apart)
        return sample(table, region, np.interp(top + apart, travel, np.arange(len(travel))))

    first, second = subject(np.zeros(1)), subject(rng.standard_t(2, (count, 1)))
    share = (rng.uniform(0, 0.5, count) * (rng.random(count) < _TWO_DEPTHS))[:, None, None]
    return np.log((1 - share) * np.exp(first) + share * np.exp(second))


def _regions(rng: np.random.Generator, stack: Stack) -> np.ndarray:
    """Regions × positions × 9, for patches of tiles that have a peak inside the sweep."""
    shape, seeds = stack.maps[0].reason.shape, np.flatnonzero(np.isfinite(stack.peaks(stack.positions)[0]))
    places = np.indices(shape).reshape(2, 1, -1)
    apart = np.square(places - places[:, 0, rng.choice(seeds, (_REGIONS, 1))]).sum(axis=0)
    radius = 0.3 * max(shape[1] / 2, 3) ** rng.random((_REGIONS, 1))
    weights = np.exp(rng.normal(0, 0.5, apart.shape) - np.minimum(apart / radius**2, 6) ** 2 / 2) * stack.fitted
    weights = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
    sharpness = stack.region_sharpness(weights)
    peak = sharpness.argmax(axis=1)
    weights = weights[has_one_peak(sharpness) & (peak > 0) & (peak < len(stack.maps) - 1)]
    pooled = np.stack([detail.reading(weights) for detail in stack.details], axis=1)
    return pooled if len(pooled) else stack.readings[seeds]
