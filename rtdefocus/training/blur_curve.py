"""A blur curve from sweeps: how fast the glass travels at each position, and how detail fades away from focus."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.training.stacks import Stack, sample

OFFSETS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, 8, 12, 16.0])
_LOSSES = np.array([0.15, 0.4, 0.8, 1.3, 1.9, 2.5])  # of log power. Within these, blur acts much like a Gaussian's.
_STILL = 0.02  # the least speed, as a share of the typical one
_KNOTS = 129  # at most


def fit_curve(stacks: Sequence[Stack]) -> BlurCurve:
    positions = np.unique(np.concatenate([stack.positions for stack in stacks]))
    if len(stacks) > 1 or len(positions) > _KNOTS:
        positions = np.linspace(positions[0], positions[-1], min(len(positions), _KNOTS))
    measured = [_speeds(stack) for stack in stacks]
    middles = (positions[1:] + positions[:-1]) / 2
    total, weight = np.full_like(middles, 1e-9), np.full_like(middles, 1e-9)
    for stack, (speeds, trust) in zip(stacks, measured):
        at = (stack.positions[1:] + stack.positions[:-1]) / 2
        share = np.interp(middles, at, trust + 1e-3) * (middles > stack.positions[0]) * (middles < stack.positions[-1])
        total, weight = total + share * np.interp(middles, at, speeds), weight + share
    even = np.concatenate([[0], np.cumsum(total / weight * np.diff(positions))])

    travels = [np.interp(stack.positions, positions, even) for stack in stacks]
    tops, widths = zip(*(stack.peaks(travel) for stack, travel in zip(stacks, travels)))
    width = float(np.nanmedian(np.concatenate(widths)))
    contrasts = [_aligned(stack, travel / width, top / width) for stack, travel, top in zip(stacks, travels, tops)]
    sides = np.concatenate(contrasts)
    # Fewer tiles reach the far offsets, so the curve is chained from each tile's own steps.
    steps = np.diff(sides, axis=1)
    contrast = np.vstack([_median(sides[:, 0], axis=0), _median(steps, axis=0)]).cumsum(axis=0)
    covered = np.r_[True, np.isfinite(steps[..., 0]).sum(axis=0) >= len(sides) / 20]
    subjects = np.interp(np.nanquantile(np.concatenate(tops), np.linspace(0.02, 0.98, 25)), even, positions)
    frequencies = stacks[0].maps[0].frequencies
    return BlurCurve(width, positions, even / width, OFFSETS[covered], frequencies, np.exp(contrast[covered]), subjects)


def _speeds(stack: Stack) -> tuple[np.ndarray, np.ndarray]:
    """How fast blur grows between each frame and the next, with 1 for typical, and how far each figure can be trusted.

    A band loses log power as the square of the blur, whatever the scene. So the root of that loss measures travel.
    """
    readings, peak = stack.readings[stack.peaked][..., 1:7], stack.sharpness[stack.peaked].argmax(axis=1)
    loss = readings[np.arange(len(peak)), peak][:, None] - readings
    clear = (loss > _LOSSES[0]) & (loss < np.minimum(_LOSSES[-1], loss.max(axis=1, keepdims=True) - 0.3))
    side = np.sign(np.arange(len(stack.positions)) - peak[:, None])[..., None]
    roots = np.where(clear, side * np.sqrt(np.abs(loss)), np.nan)
    speeds = np.diff(roots, axis=1) / np.diff(stack.positions)[:, None]
    # No blur is quite Gaussian, so each band at each size of loss is compared only with its like.
    kinds = np.digitize(loss[:, 1:] + loss[:, :-1], 2 * _LOSSES) * loss.shape[2] + np.arange(loss.shape[2])
    kinds[np.isnan(speeds)] = -1
    briskly = np.nanquantile(np.vstack([speeds.reshape(-1, loss.shape[2]), np.zeros(loss.shape[2])]), 0.8, axis=0)
    moving = speeds > briskly / 4
    for kind in np.unique(kinds[kinds >= 0]):
        alike = kinds == kind
        # Where the glass stands still, one kind may hold nothing else.
        usual = np.median(speeds[alike & moving]) if (alike & moving).sum() > 8 else briskly[kind % loss.shape[2]]
        speeds[alike] = speeds[alike] / usual if usual > 0 else np.nan
    counts, speed = np.isfinite(speeds).sum(axis=(0, 2)), _median(speeds, axis=(0, 2))
    error = 2 * _median(np.abs(speeds - speed[:, None]), axis=(0, 2)) / np.sqrt(np.maximum(counts / 3, 1))
    trust = np.nan_to_num(0.2**2 / (0.2**2 + error**2)) * np.minimum(counts / (0.5 * len(peak) + 8), 1)
    return np.maximum(1 + trust * np.nan_to_num(speed - 1), _STILL), trust


def _aligned(stack: Stack, travel: np.ndarray, tops: np.ndarray) -> np.ndarray:
    """Log contrast at OFFSETS on each side of each tile's focus: sides × OFFSETS × rings; NaN beyond the sweep."""
    found = np.flatnonzero(np.isfinite(tops))
    bands = np.stack([tiles.bands.reshape(len(tops), -1)[found] for tiles in stack.maps], axis=1)
    brightness = np.stack([detail.brightness[found] for detail in stack.details], axis=1)
    contrast = np.log(bands / brightness[..., None] ** 2 + 1e-10)
    places = tops[found, None, None] + np.outer((-1, 1), OFFSETS)
    index = np.interp(places, travel, np.arange(len(travel)))
    values = sample(contrast, np.arange(len(found))[:, None, None], index)
    values[(places < travel[0]) | (places > travel[-1])] = np.nan
    return values.reshape(-1, *values.shape[2:])


def _median(values: np.ndarray, axis: Any) -> np.ndarray:
    """Of the values that are not NaN; NaN where there are none."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        return np.nanmedian(values, axis=axis)
