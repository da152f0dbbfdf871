"""From the frames of a search to a posterior over the sharp position.

Bayes's rule was applied ahead of time: a small network watched millions of searches on simulated cameras, scenes and
lenses, and learned to give the posterior that they imply. `calibration/autofocus` rebuilds it, and a calibration
lets it practise further on one camera's sweeps.

It sees everything from the sharpest frame, the *anchor*, in a unit set by the anchor's nearest neighbour, and mirrored
so that this neighbour lies above. So it knows nothing of the lens's unit or direction. Arrays hold a batch of searches.
"""

from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.focus.readings import SHARPNESS

SIDE = 3  # frames heard on each side of the anchor
SLOTS = 2 * SIDE + 1
BINS = 96
EDGES = np.linspace(-6, 6, BINS + 1)  # of the posterior's bins, as asinh(distance from the anchor / unit)
OFFSETS = (0.0, 1.5, 4.0)  # the widths from focus at which a camera's typical readings are given
# The moves weighed: to these quantiles of the posterior, then to just below and just above the anchor.
QUANTILES = np.array([0.01, 0.04, 0.1, 0.17, 0.25, 0.33, 0.42, 0.5, 0.58, 0.67, 0.75, 0.83, 0.9, 0.96, 0.99])
MOVES = len(QUANTILES) + 2
# A wrong ending is as bad as this many moves. An unknown camera holds more surprises, so it gets more care.
_FAILURE, _BLIND_FAILURE = 18, 28
# The outputs, after the bins' logits: each slot's odds of being sharp, each move's cost in all, the log distance from
# focus within which a frame is sharp, and the odds that the window is blank, and that it is sharp past an end stop.
SHARP, COSTS = slice(BINS, BINS + SLOTS), slice(BINS + SLOTS, BINS + SLOTS + MOVES)
REACH, BLANK, PAST, OUTPUTS = range(COSTS.stop, COSTS.stop + 4)


class Evidence(NamedTuple):
    positions: np.ndarray  # searches × frames; NaN for a frame that is not there
    readings: np.ndarray  # searches × frames × 9
    limits: np.ndarray  # searches × 2
    step: np.ndarray
    width: np.ndarray  # of the sharpness peak; NaN if not known
    typical: np.ndarray  # searches × OFFSETS × 9: this camera's usual readings; NaN if not known


class Layout(NamedTuple):
    """How each search was laid out for the network."""

    anchor: np.ndarray  # its position
    unit: np.ndarray  # negative where mirrored
    frames: np.ndarray  # searches × SLOTS: the frame in each slot, or -1. The anchor's slot is SIDE.


def failure_cost(evidence: Evidence) -> np.ndarray:
    return np.where(np.isnan(evidence.width), _BLIND_FAILURE, _FAILURE)


def encode(evidence: Evidence) -> tuple[np.ndarray, Layout]:
    """The network's inputs, searches × features."""
    positions, readings, limits, step, width, typical = evidence
    each, seen = np.arange(len(positions)), ~np.isnan(positions)
    best = np.where(seen, readings[..., SHARPNESS], -np.inf).argmax(axis=1)
    anchor, here = positions[each, best], readings[each, best]
    offsets, span = positions - anchor[:, None], limits[:, 1] - limits[:, 0]
    gaps = np.where(seen & (offsets != 0), offsets, np.inf)
    gap = gaps[each, np.abs(gaps).argmin(axis=1)]
    unit = np.where(np.isinf(gap), np.copysign(span / 16, limits.mean(axis=1) - anchor), gap / 4)

    offsets = offsets / unit[:, None]
    order = np.argsort(offsets, axis=1)  # frames that are not there sort last
    ranks = (offsets < 0).sum(axis=1, keepdims=True) + np.arange(-SIDE, SIDE + 1)
    filled = (ranks >= 0) & (ranks < seen.sum(axis=1, keepdims=True))
    frames = np.where(filled, order[each[:, None], np.where(filled, ranks, 0)], -1)

    others = np.delete(frames, SIDE, axis=1)
    there = others >= 0
    change = np.where(there[..., None], readings[each[:, None], others] - here[:, None], np.float32(0))
    known = ~np.isnan(typical[..., 0])
    parts = [
        there,
        np.where(there, np.arcsinh(np.abs(offsets[each[:, None], others])) - 2, 0),
        np.arcsinh(change * 6) / 2,
        change[:, SIDE - 1 : SIDE + 1] / 3,
        _shape(here),
        np.arcsinh(np.sort((limits - anchor[:, None]) / unit[:, None], axis=1)) / 2,
        np.arcsinh(step / np.abs(unit)),
        ~np.isnan(width),
        np.nan_to_num(np.log(width / np.abs(unit))),
        known[:, :2],
        np.where(known[..., None], _shape(here)[:, None] - _shape(typical), np.float32(0)),
    ]
    inputs = np.concatenate([part.reshape(len(each), -1) for part in parts], axis=1, dtype=np.float32)
    return inputs, Layout(anchor, unit, frames)


def _shape(readings: np.ndarray) -> np.ndarray:
    """A reading as its level and each band's height above that, all near unit size."""
    level = readings[..., SHARPNESS:]
    return np.concatenate([readings[..., :SHARPNESS] - level, level + 5], axis=-1) / 2


def forward(layers: Sequence[np.ndarray], inputs: np.ndarray) -> list[np.ndarray]:
    """The inputs and each layer's outputs. A layer's last row is its bias."""
    values = [inputs]
    for layer in layers:
        output = values[-1] @ layer[:-1]
        output += layer[-1]
        values.append(output if layer is layers[-1] else np.maximum(output, 0, out=output))
    return values


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=-1, keepdims=True), -30))
    return odds / odds.sum(axis=-1, keepdims=True)


def sigmoid(logits: Any) -> Any:
    return 0.5 + 0.5 * np.tanh(logits / 2)


def layers_for(curve: BlurCurve | None) -> list[np.ndarray]:
    """A calibration's own network, or else the shipped one."""
    if curve is None or not curve.layers:
        return shipped_layers()
    if [layer.shape for layer in curve.layers] != [layer.shape for layer in shipped_layers()]:
        raise InputError("the profile's autofocus network is damaged: run `rtdefocus calibrate` again")
    return [layer.astype(np.float32) for layer in curve.layers]


@cache
def shipped_layers() -> list[np.ndarray]:
    with resources.files(__package__).joinpath("network.npz").open("rb") as file, np.load(file) as stored:
        return [stored[name].astype(np.float32) for name in sorted(stored) if name.startswith("layer")]
