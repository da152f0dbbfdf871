"""Training by the method of Burge and Geisler (2011)."""

from collections.abc import Sequence

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.progress import Progress
from rtdefocus.defocus.decoder import Decoder
from rtdefocus.defocus.spectrum import Spectrum
from rtdefocus.defocus.tiles import TileMeter
from rtdefocus.training.ama import ama
from rtdefocus.training.gaussians import fit_gaussians, interpolated, likelihood_layer
from rtdefocus.training.recipe import Recipe
from rtdefocus.training.studio import Studio, in_parallel, textured

LEVELS_A_SIDE = 9  # the paper's quarter dioptres, out to 2.25
PATCHES = 400


def train_paper(
    recipe: Recipe, studio: Studio, spectrum: Spectrum, patches: Sequence[np.ndarray], progress: Progress
) -> Decoder:
    """Every patch is seen at every level, and its tiles count if they had enough contrast when sharp."""
    training, meter = recipe.training, TileMeter(spectrum)
    step = training.range_d / LEVELS_A_SIDE
    levels = step * np.arange(-LEVELS_A_SIDE * studio.signed, LEVELS_A_SIDE + 1)

    def render(index: int, rng: np.random.Generator) -> np.ndarray:
        transfer = studio.transfer(levels[index], rng)
        views = (studio.view(patch, transfer, spectrum.tile, rng) for patch in patches)
        return np.concatenate([meter.features(picture)[scored] for picture, scored in views])

    if sum(textured(patch, spectrum.tile).any() for patch in patches) < len(patches) / 4:
        raise InputError("too few tiles of the scenes have 5% contrast: use sharp photographs of textured things")
    parts = in_parallel(render, len(levels), [training.seed, 1], "Rendering examples", progress)
    features, truth = np.concatenate(parts).astype(float), levels.repeat(len(parts[0]))
    filters = ama(
        features, truth, training.filters, criterion=training.criterion, seed=training.seed, progress=progress
    )
    centre = features.mean(axis=0)
    scale = np.full_like(centre, 1 / np.sqrt(features.var(axis=0).mean()))  # one for all, so the filters stay as found
    inputs = (features - centre) * scale
    finer, means, covariances = interpolated(*fit_gaussians(inputs @ filters, truth))
    return Decoder(
        centre,
        scale,
        (np.vstack([filters, np.zeros(training.filters)]), likelihood_layer(means, covariances)),
        "quadratic",
        finer,
        sharp=step,
        radius=2 * training.range_d,  # the whole posterior's mean
        max_sigma=2 * step,
        max_novelty=2 * float(np.quantile(np.mean(inputs**2, axis=1), 0.999)),
    )
