"""Burge and Geisler's three eyes, trained on half of the photographs and scored on the other half."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from rtdefocus.core.progress import silent
from rtdefocus.devices.simulated.imaging import hopkins
from rtdefocus.optics import wavefront
from rtdefocus.training import scenery
from rtdefocus.training.evaluation import Trial, try_out
from rtdefocus.training.recipe import read_recipe
from rtdefocus.training.studio import Studio
from rtdefocus.training.train import train

CASES = [("ideal", "paper"), ("aberrated", "paper"), ("chromatic", "paper"), ("chromatic", "network")]


class HopkinsStudio(Studio):
    """Blurs by Hopkins's formula, in place of the trainer's point spreads. It knows no aberration but colour."""

    def transfer(self, dioptres: float, rng: np.random.Generator | None = None) -> np.ndarray:
        lens, radii = self.camera.lens, np.linspace(0, 0.71, 512)

        def at(nanometres: float) -> np.ndarray:
            power = dioptres + self.optics.correction + wavefront.axial_colour(lens, nanometres)
            return hopkins(radii / self.optics.cutoff(nanometres), 1000 * wavefront.defocus(lens, power) / nanometres)

        grid = np.hypot(np.fft.fftfreq(scenery.PATCH)[:, None], np.fft.rfftfreq(scenery.PATCH))
        curves = [shares @ [at(each) for each in nanometres] for nanometres, shares in self.optics.spectra]
        return np.array([np.interp(grid, radii, curve) for curve in curves], np.float32)


def trial_of(eye: str, method: str, photos: list[Path]) -> Trial:
    recipe = read_recipe(Path(__file__).parents[1] / f"calibration/{eye}-eye.toml", method=method)
    profile = train(recipe, photos)
    unseen = [path for path in photos if scenery.fingerprint(path) not in profile.made_from["photos"]]
    studio = Studio(recipe) if recipe.lens.zernike_um else HopkinsStudio(recipe)
    return try_out(profile, studio, scenery.plain_patches(unseen, 800, np.random.default_rng(1)), "", silent)


def run(data: Path | None) -> Iterator[Row]:
    if data is None:
        yield Row("the paper's eyes", "needs --data")
        return
    photos = scenery.find_photos(data / "photos")
    for eye, method in CASES:
        trial, name = trial_of(eye, method, photos), f"{eye} eye, {method}"
        for kind, answers in ("every tile", trial.every_tile), ("published", trial.answers):
            score = answers.score()
            sign = f", sign {score['sign']:.1%}" * trial.profile.signed
            yield Row(
                f"{name}, {kind}", f"68% within {score['error_68']:.4f} D{sign}, {score['answered']:.0%} answered"
            )
        near = np.abs(trial.answers.truth) < 0.25
        biases = [trial.every_tile.where(chosen).score()["bias"] for chosen in (near, ~near)]
        yield Row(f"{name}, bias", "{:+.3f} D within 0.25 D of focus, {:+.3f} D beyond".format(*biases))
        if method == "paper":
            own, shares = trial.compare_filters()
            for count in 2, 6:
                peers = ", ".join(f"{kind} {shares[kind][count - 1]:.0%}" for kind in ("PCA", "templates"))
                yield Row(f"{name}, levels identified by {count} filters", f"AMA {shares['AMA'][count - 1]:.0%}", peers)
            cosines = np.abs(np.sum(own * trial.compare_filters(seed=1)[0], axis=0))
            yield Row(f"{name}, filters from other starts", f"least cosine {cosines.min():.3f}")
