"""From a description to a profile, with its report."""

import math
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import msgspec
import numpy as np

from rtdefocus.core.progress import Progress, silent
from rtdefocus.defocus.profile import Profile
from rtdefocus.defocus.spectrum import Spectrum, ring_edges
from rtdefocus.optics.light import detection_threshold
from rtdefocus.training import learned, paper, scenery
from rtdefocus.training.evaluation import try_out
from rtdefocus.training.recipe import Recipe
from rtdefocus.training.studio import Studio

_RING_GROWTH = 0.13  # twenty rings on a 64 px tile; more add nothing for the network
_EYE_NOISE = 1e-8  # the threshold stands for all of an eye's noise
_TRIAL_PATCHES = 200


def train(recipe: Recipe, photos: Sequence[Path] = (), progress: Progress = silent) -> Profile:
    """Some of `photos` are trained on, and the report is from the others. With none, both use built-in scenes."""
    training, studio = recipe.training, Studio(recipe)
    rng, spectrum = np.random.default_rng([training.seed, 0]), spectrum_for(recipe, studio)
    prints = dict(zip(map(scenery.fingerprint, photos), photos))  # copies of one photograph count once
    kept = np.diff(np.floor(np.arange(len(prints) + 1) * training.held_out)) > 0
    seen = {key: path for (key, path), held in zip(prints.items(), kept) if not held}
    fitted, unseen = list(seen.values()), [path for key, path in prints.items() if key not in seen]

    progress("Making scenes", 0)
    if training.method == "paper":
        patches = scenery.plain_patches(fitted, max(round(paper.PATCHES * training.effort), 60), rng)
    else:
        patches = scenery.varied_patches(fitted, round(learned.SCENES * min(training.effort, 1) ** 0.5), rng)
    progress("Making scenes", 1)
    decoder = (paper.train_paper if training.method == "paper" else learned.train_network)(
        recipe, studio, spectrum, patches, progress
    )
    made_from = {"description": msgspec.to_builtins(recipe), "photos": list(seen), "rtdefocus": version("rtdefocus")}
    profile = Profile(recipe.name, "D", spectrum, decoder, recipe.blur_per_dioptre, made_from=made_from)
    if training.unit == "px":
        profile = profile.rescaled(recipe.blur_per_dioptre, "px")

    count = max(round(_TRIAL_PATCHES * min(training.effort, 1)), 30)
    fresh = scenery.plain_patches((), count, rng)
    gain = try_out(profile, studio, fresh, "Calibrating sigma", progress).answers.sigma_gain()
    profile = replace(profile, decoder=replace(profile.decoder, sigma_gain=gain))
    trial = try_out(profile, studio, scenery.plain_patches(unseen, count, rng), "Scoring", progress)
    return replace(profile, report=trial.report(len(unseen)))


def spectrum_for(recipe: Recipe, studio: Studio) -> Spectrum:
    """Rings, or bowties where the lens's blur has an orientation that turns with the sign."""
    sensor, tile, by_paper = recipe.sensor, recipe.training.tile_px, recipe.training.method == "paper"
    angle = studio.optics.sharper_orientation(5 / recipe.blur_per_dioptre)
    spectrum = Spectrum(
        tile,
        ring_edges(tile, 0 if by_paper else _RING_GROWTH * 64 / tile),
        colours={1: (), 2: (0, 2), 3: (0, 1, 2)}[len(sensor.channels)],
        taper=1.0 if by_paper else 0.5,
        sectors=1 if angle is None else 2,
        angle=angle or 0.0,
        features="paper" if by_paper else "cross",
        shot_noise=_EYE_NOISE if sensor.is_eye else 1 / sensor.full_well_e,
    )
    if not sensor.is_eye:
        return spectrum
    # A ring is detected if it holds the variance of a grating at threshold.
    contrast = detection_threshold(spectrum.frequencies / math.degrees(recipe.pixel_radians))
    bins = 2 * np.pi * tile * spectrum.frequencies
    return replace(spectrum, threshold=tuple((contrast**2 / 2 * tile**2 / bins).tolist()))
