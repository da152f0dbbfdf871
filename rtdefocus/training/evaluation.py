"""How well a profile does on scenes that it never saw."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.maps import Reason
from rtdefocus.core.progress import Progress, silent
from rtdefocus.defocus.estimator import DefocusEstimator
from rtdefocus.defocus.profile import Profile
from rtdefocus.files.atomic import atomic_write
from rtdefocus.training import scenery
from rtdefocus.training.ama import ama
from rtdefocus.training.gaussians import identified
from rtdefocus.training.recipe import Recipe
from rtdefocus.training.scores import Answers
from rtdefocus.training.studio import Studio, in_parallel

_DRAWS = 160
_TILES_A_DRAW = 40  # at least
_PATCHES = 400
_BINS_A_SIDE = 8
_FILTERS = 6


@dataclass(frozen=True)
class Trial:
    """A profile's work on tiles of known defocus. Arrays have one row a tile."""

    profile: Profile
    reach: float  # the largest defocus tried
    answers: Answers  # as published
    features: np.ndarray
    posteriors: np.ndarray
    patches: np.ndarray  # the number of each tile's patch; those of one photograph are consecutive

    @property
    def clear(self) -> float:
        """The defocus from which a sign is scored: a tenth of the reach, or the usual quarter dioptre if near that."""
        return 0.25 if self.profile.unit == "D" and 1 <= self.reach <= 5 else self.reach / 10

    @property
    def every_tile(self) -> Answers:
        """The posterior's mean whether or not it would be published, as the paper scores it."""
        return self.answers._replace(estimate=self.posteriors @ self.profile.decoder.levels)

    @property
    def bins(self) -> np.ndarray:
        """The middle of the span of defocus that each tile lies in."""
        width = self.reach / _BINS_A_SIDE
        return (np.floor(self.answers.truth / width).clip(-_BINS_A_SIDE, _BINS_A_SIDE - 1) + 0.5) * width

    def report(self, photos: int) -> dict[str, Any]:
        published, every = self.answers.score(self.clear), self.every_tile.score(self.clear)
        blurred = self.answers.where(np.abs(self.answers.truth) >= self.clear).score(self.clear)
        spans = [
            {"defocus": float(middle)} | self.answers.where(self.bins == middle).score(self.clear)
            for middle in np.unique(self.bins)
        ]
        if not self.profile.signed:
            for score in published, every, *spans:
                score["sign"] = np.nan
        return {
            "unit": self.profile.unit,
            "scenes": f"{photos} unseen photographs" if photos else "unseen built-in scenes",
            "reach": self.reach,
            "gives_sign": self.profile.signed and blurred["answered"] >= 0.25,
            "published": published,
            "every_tile": {key: every[key] for key in ("error_68", "error_90", "bias", "sign")},
            "reasons": {reason.name.lower(): float(np.mean(self.answers.reason == reason)) for reason in Reason},
            "by_defocus": spans,
        }

    def compare_filters(self, progress: Progress = silent, seed: int = 0) -> tuple[np.ndarray, dict[str, list[float]]]:
        """AMA's filters for these features; and the share of spans identified with 1, 2, ... filters of each kind.

        Filters and Gaussians are fitted to the first half of the scenes and scored on the second.
        """
        features, bins, fitted = self.features.astype(float), self.bins, self.patches < np.median(self.patches)
        own = ama(features[fitted], bins[fitted], _FILTERS, seed=seed, progress=progress)
        components = np.linalg.eigh(np.cov(features[fitted].T))[1][:, ::-1]
        means = np.transpose([features[fitted & (bins == middle)].mean(axis=0) for middle in np.unique(bins)])
        counts = range(1, _FILTERS + 1)
        sets = {
            "AMA": [own[:, :count] for count in counts],
            "PCA": [components[:, :count] for count in counts],
            "templates": [means[:, np.linspace(0, means.shape[1] - 1, count).round().astype(int)] for count in counts],
        }
        return own, {name: [identified(features @ each, bins, fitted) for each in sets[name]] for name in sets}

    def save(self, path: str | Path) -> None:
        decoder = self.profile.decoder
        arrays: dict[str, Any] = {
            "spectra": self.features,
            "frequencies": self.profile.spectrum.frequencies,
            "centre": decoder.centre,
            "scale": decoder.scale,
            "filters": decoder.layers[0][:-1],
            "levels": decoder.levels,
            "posteriors": self.posteriors,
        }
        with atomic_write(path) as file:
            np.savez_compressed(file, **arrays, **self.answers._asdict())


def recipe_of(profile: Profile) -> Recipe:
    if "description" not in profile.made_from:
        raise InputError(
            f"profile {profile.name} was not trained from a description, so there is no camera to simulate"
        )
    try:
        return msgspec.convert(profile.made_from["description"], Recipe)
    except msgspec.ValidationError as error:
        raise InputError(f"profile {profile.name} holds a damaged description ({error}): train it again") from error


def evaluate(profile: Profile, photos: Sequence[Path] = (), progress: Progress = silent) -> tuple[Trial, int]:
    """Also returns how many photographs were used. Those that the profile was trained on are left out."""
    studio = Studio(recipe_of(profile))
    unseen = [path for path in photos if scenery.fingerprint(path) not in profile.made_from.get("photos", ())]
    if photos and not unseen:
        raise InputError(f"profile {profile.name} was trained on all these photographs: score it on others")
    progress("Making scenes", 0)
    rng = np.random.default_rng([0, 3])  # a stream that training never uses
    patches = scenery.plain_patches(unseen, _PATCHES, rng)
    progress("Making scenes", 1)
    return try_out(profile, studio, patches, "Scoring", progress), len(unseen)


def try_out(profile: Profile, studio: Studio, patches: Sequence[np.ndarray], stage: str, progress: Progress) -> Trial:
    """Random defocus, off the training grid and clear of its ends."""
    estimator, tile = DefocusEstimator(profile), profile.tile
    dioptres = (profile.blur_per_unit or 1) / studio.camera.blur_per_dioptre
    reach = float(profile.decoder.levels[-1]) * (8 / 9 if studio.camera.sensor.is_eye else 5 / 6)
    draws = min(_DRAWS, len(patches))
    count = -(-_TILES_A_DRAW // (scenery.PATCH // tile - 1) ** 2)

    def draw(index: int, rng: np.random.Generator) -> list[tuple[np.ndarray, ...]]:
        truth = reach * (2 * (index + rng.random()) / draws - 1)
        transfer, rows = studio.transfer(truth * dioptres, rng), []
        for number in rng.choice(len(patches), count):
            picture, scored = studio.view(patches[number], transfer, tile, rng)
            tiles, features, posteriors = estimator.explain(picture)
            columns = *Answers.of(tiles, truth, profile.signed), features, posteriors, np.full(len(scored), number)
            rows.append(tuple(column[scored] for column in columns))
        return rows

    parts = [row for rows in in_parallel(draw, draws, [0, 4], stage, progress) for row in rows]
    *answers, features, posteriors, numbers = map(np.concatenate, zip(*parts))
    if len(numbers) < 4 * draws:
        raise InputError("too few tiles of the scenes have 5% contrast: use sharp photographs of textured things")
    return Trial(profile, reach, Answers(*answers), features, posteriors, numbers)
