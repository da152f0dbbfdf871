"""Single-frame filters from sweeps, for cameras whose colours or astigmatism tell one side of focus from the other."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy import linalg, special

from rtdefocus.defocus.curve import BlurCurve
from rtdefocus.defocus.decoder import Decoder
from rtdefocus.defocus.spectrum import Spectrum
from rtdefocus.defocus.tiles import TileMeter
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.scenes.textures import texture
from rtdefocus.training.gaussians import likelihood_layer, log_likelihoods
from rtdefocus.training.stacks import Stack

_LEVELS = np.linspace(-6, 6, 97)  # in widths
_FILTERS = 6
_SCENES = 100  # procedural ones, which show the filters what to ignore: a sweep has only one
_RIDGE = 0.01  # of each feature's variance, so that a few hundred tiles are enough
_SMOOTHING = 0.6  # widths, near focus
_MISMATCH = 2.0  # errors on fitted tiles are smaller than on others
_CLEAR = 1, 4  # widths from focus between which the sign is tested
_SURE = 0.95
_LEAST_TILES = 16
# A wrong sign is worse than none, and a cue that half works in one scene is chance in the next.
_ANSWERED, _RIGHT = 0.4, 0.99


def fit_filters(stacks: Sequence[Stack], curve: BlurCurve) -> Decoder | None:
    """A signed decoder for the frames' features, if each half of the tiles can teach the sign of the other half."""
    parts, tiles = [], 0
    for stack in stacks:
        travel = np.interp(stack.positions, curve.positions, curve.travel)
        tops = stack.peaks(travel)[0]
        found = np.flatnonzero(np.isfinite(tops))
        tiles += len(found)
        upper = np.arange(len(found)) < len(found) / 2
        parts += [(frame.features[found], place - tops[found], upper) for frame, place in zip(stack.frames, travel)]
    if tiles < _LEAST_TILES or len({frame.spectrum for stack in stacks for frame in stack.frames}) > 1:
        return None
    features, apart, upper = map(np.concatenate, zip(*parts))
    scenes = _scene_changes(stacks[0].frames[0].spectrum)
    for half in upper, ~upper:
        if not _gives_sign(_fit(features[half], apart[half], scenes), features[~half], apart[~half]):
            return None
    return _fit(features, apart, scenes).rescaled(curve.width)


@cache
def _scene_changes(spectrum: Spectrum) -> np.ndarray:
    """How features differ between two scenes, as a covariance. Blur multiplies spectra, so it holds at any defocus."""
    rng, meter = np.random.default_rng(0), TileMeter(spectrum)
    lights = (texture(rng, 128, 128) * rng.uniform(0.3, 1) for _ in range(_SCENES))
    features = np.concatenate([meter.features(render(light, 0, rng=rng)) for light in lights])
    # Nearly blank tiles and bare gratings would swamp the rest, and are too unlike any sweep to be answered.
    oddness = np.square((features - features.mean(axis=0)) / (features.std(axis=0) + 0.01)).sum(axis=1)
    return 2 * np.cov(features[oddness < np.quantile(oddness, 0.75)].T)


def _fit(features: np.ndarray, apart: np.ndarray, scenes: np.ndarray) -> Decoder:
    """The paper's Gaussians, on the filters that best separate the levels. A sweep's defocus has no steps."""
    centre, scale = features.mean(axis=0, dtype=float), 1 / (features.std(axis=0, dtype=float) + 0.01)
    inputs, apart = (features - centre) * scale, apart.clip(_LEVELS[0], _LEVELS[-1])
    offsets = apart - _LEVELS[:, None]
    weights = special.softmax(-0.5 * (offsets / (_SMOOTHING + 0.1 * np.abs(_LEVELS[:, None]))) ** 2, axis=1)
    # A straight line through each level's neighbours, which leaves no bias where they lie to one side.
    lean = (weights * offsets).sum(axis=1, keepdims=True)
    spread = (weights * (offsets - lean) ** 2).sum(axis=1, keepdims=True)
    means = weights * (1 - lean * (offsets - lean) / (spread + 0.01)) @ inputs
    expected = np.transpose([np.interp(apart, _LEVELS, column) for column in means.T])
    unseen = scenes * np.outer(scale, scale) + _RIDGE * np.eye(len(centre))
    within = np.cov((inputs - expected).T) + unseen
    filters = linalg.eigh(np.cov(expected.T), within)[1][:, -_FILTERS:]
    errors = (inputs - expected) @ filters
    covariances = (
        _MISMATCH * np.einsum("ln,ni,nj->lij", weights, errors, errors, optimize=True) + filters.T @ unseen @ filters
    )
    layers = np.vstack([filters, np.zeros(_FILTERS)]), likelihood_layer(means @ filters, covariances)
    novelty = 2 * float(np.quantile(np.mean(inputs**2, axis=1), 0.999))
    limits = {"sharp": 0.4, "radius": 1.5, "max_sigma": 2.0, "sigma_gain": 1.3, "max_novelty": novelty}
    return Decoder(centre, scale, layers, "quadratic", _LEVELS, **limits)


def _gives_sign(decoder: Decoder, features: np.ndarray, apart: np.ndarray) -> bool:
    clear = (np.abs(apart) > _CLEAR[0]) & (np.abs(apart) < _CLEAR[1])
    responses = (features[clear] - decoder.centre) * decoder.scale @ decoder.layers[0][:-1]
    chances = special.softmax(log_likelihoods(responses, decoder.layers[1]), axis=1)[:, :-1]
    right = (chances * (apart[clear, None] * _LEVELS > 0)).sum(axis=1)
    answered = np.abs(right - 0.5) > _SURE - 0.5
    both_sides = min(np.sum(apart[clear] > 0), np.sum(apart[clear] < 0)) > len(right) / 10
    return bool(both_sides and answered.mean() > _ANSWERED and np.mean(right[answered] > 0.5) > _RIGHT)
