"""Training the network method for a described camera."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from rtdefocus.core.progress import Progress
from rtdefocus.defocus.decoder import Decoder
from rtdefocus.defocus.spectrum import Spectrum
from rtdefocus.defocus.tiles import TileMeter
from rtdefocus.training.network import fit_network
from rtdefocus.training.recipe import Recipe
from rtdefocus.training.studio import Kind, Shot, Studio, foreign_steps, in_parallel

_DRAWS, _PATCHES_A_DRAW = 1500, 16  # a draw is one defocus and one copy of the lens
_STRIDE = 64  # pixels: larger tiles overlap, or a patch would give too few
_LEVELS_A_SIDE = 60
_FAR_SHARE, _FAR_REACH = 0.12, 3.3  # of draws lie out of range, up to this many times the range
_COLOURLESS_SHARE, _FOREIGN_SHARE = 0.06, 0.1
_HIDDEN = (64, 64)
_STEPS = 12_000_000  # examples seen
SCENES = 1200
_SHARP_PX = 0.6  # a blur circle this small is lost in a pixel
_SOFT_SHARP_PX = 3.0  # with no sign cue, one this small is lost in the scene's own softness


@dataclass(frozen=True)
class Examples:
    features: np.ndarray
    labels: np.ndarray  # each tile's row in the two below
    defocus: np.ndarray
    kinds: np.ndarray


def train_network(
    recipe: Recipe, studio: Studio, spectrum: Spectrum, patches: Sequence[np.ndarray], progress: Progress
) -> Decoder:
    return _fit(recipe, _render(recipe, studio, spectrum, patches, progress), studio.signed, progress)


def _render(
    recipe: Recipe, studio: Studio, spectrum: Spectrum, patches: Sequence[np.ndarray], progress: Progress
) -> Examples:
    rng, reach = np.random.default_rng([recipe.training.seed, 1]), recipe.training.range_d
    draws = max(round(_DRAWS * recipe.training.effort**0.5), 1)
    count = max(round(_PATCHES_A_DRAW * recipe.training.effort**0.5), 1)
    spread = (np.arange(draws) + rng.random(draws)) / draws
    knees = np.array([-1, _FAR_SHARE - 1, 1 - _FAR_SHARE, 1]) / 2 + 0.5
    defocus = np.interp(spread, knees, np.multiply([-_FAR_REACH, -1, 1, _FAR_REACH], reach))
    colourless = _COLOURLESS_SHARE * (spectrum.planes > 1 and not recipe.sensor.is_eye)
    foreign = _FOREIGN_SHARE * (recipe.training.unit == "D" and bool(foreign_steps(recipe)))
    kinds = rng.choice(len(Kind), (draws, count), p=[1 - colourless - foreign, colourless, foreign])
    meter, shifts = TileMeter(spectrum), list(product(range(0, spectrum.tile, _STRIDE), repeat=2))

    def render(draw: int, rng: np.random.Generator) -> np.ndarray:
        transfer, parts = studio.transfer(defocus[draw], rng), []
        for kind in kinds[draw]:
            patch = np.rot90(patches[rng.choice(len(patches))], rng.choice(4))[:: rng.choice([-1, 1])]
            picture = studio.photograph(patch, transfer, Shot.varied(rng, kind), rng)
            parts += [meter.features(replace(picture, pixels=np.roll(picture.pixels, by, (0, 1)))) for by in shifts]
        return np.concatenate(parts)

    stacked = np.concatenate(in_parallel(render, draws, [recipe.training.seed, 1], "Rendering examples", progress))
    labels = np.repeat(np.arange(draws)[:, None] * len(Kind) + kinds, len(stacked) // kinds.size)
    return Examples(stacked, labels, defocus.repeat(len(Kind)), np.tile(list(Kind), draws))


def _fit(recipe: Recipe, examples: Examples, signed: bool, progress: Progress) -> Decoder:
    reach, pixel = recipe.training.range_d, 1 / recipe.blur_per_dioptre
    step = reach / _LEVELS_A_SIDE
    levels = step * np.arange(-_LEVELS_A_SIDE * signed, _LEVELS_A_SIDE + 1)
    centre, scale = examples.features.mean(axis=0, dtype=float), 1 / (examples.features.std(axis=0, dtype=float) + 0.01)
    inputs = (examples.features - centre.astype(np.float32)) * scale.astype(np.float32)
    layers = fit_network(
        inputs,
        examples.labels,
        _targets(examples, levels),
        _HIDDEN,
        min(max(round(_STEPS * recipe.training.effort / len(inputs)), 1), 60),
        np.random.default_rng([recipe.training.seed, 2]),
        lambda done: progress("Fitting the decoder", done),
    )
    return Decoder(
        centre.astype(np.float32),
        scale.astype(np.float32),
        layers,
        "relu",
        levels,
        sharp=max(_SHARP_PX * pixel, 2.5 * step) if signed else _SOFT_SHARP_PX * pixel,
        radius=(5.5 if signed else 12.5) * step,
        max_sigma=(4 if signed else 15) * step,
        max_novelty=1.5 * float(np.quantile(np.mean(inputs**2, axis=1), 0.9999)),
    )


def _targets(examples: Examples, levels: np.ndarray) -> np.ndarray:
    """For each label, a narrow bell over the levels; on both sides if the colours hold no sign."""

    def bell(defocus: np.ndarray) -> np.ndarray:
        place, step = defocus if levels[0] < 0 else np.abs(defocus), levels[1] - levels[0]
        place = np.where(np.abs(place) > levels[-1], np.sign(place) * (levels[-1] + 2 * step), place)
        weights = np.exp(-0.5 * np.minimum(((levels - place[:, None]) / (0.55 * step)) ** 2, 60))
        return weights / weights.sum(axis=1, keepdims=True)

    kinds = examples.kinds[:, None]
    targets = np.where(
        kinds == Kind.COLOURLESS, (bell(examples.defocus) + bell(-examples.defocus)) / 2, bell(examples.defocus)
    )
    return np.c_[targets * (kinds != Kind.FOREIGN), kinds == Kind.FOREIGN].astype(np.float32)
