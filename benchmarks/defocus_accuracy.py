"""`reference-rgb` on photographs that it never saw, through the simulated camera's own optics."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.measure import Row
from rtdefocus import DefocusEstimator, Profile
from rtdefocus.devices.simulated.imaging import Capture, render
from rtdefocus.training.scenery import find_photos, read_light
from rtdefocus.training.scores import Answers
from rtdefocus.training.studio import textured

REACH = 2.5  # dioptres
FOREIGN = {
    "JPEG 95": Capture(jpeg=95),
    "JPEG 70": Capture(jpeg=70),
    "demosaicked": Capture(bayer=True),
    "sharpened": Capture(sharpening=1.0),
    "grey": Capture(grey=True),
    "very dark": Capture(exposure=0.01),
    "very dark, with gain": Capture(exposure=0.01, gain=100),
}


def answers(profile: Profile, scenes: list[np.ndarray], capture: Capture, repeats: int, contrast: float = 1) -> Answers:
    estimator, rng, parts = DefocusEstimator(profile), np.random.default_rng(0), []
    for scene in scenes * repeats:
        truth, mean = rng.uniform(-REACH, REACH), scene.mean(axis=(0, 1))
        tiles = estimator.estimate(render(mean + contrast * (scene - mean), truth, capture, rng))
        parts.append(Answers.of(tiles, truth).where(textured(scene, profile.tile)))
    return Answers.joined(parts)


def run(data: Path | None) -> Iterator[Row]:
    if data is None:
        yield Row("defocus accuracy", "needs --data")
        return
    profile, scenes = Profile.load("reference-rgb"), [read_light(path) for path in find_photos(data / "photos")]
    score = answers(profile, scenes, Capture(), repeats=6).score()
    yield Row("reference-rgb, 68% error", f"{score['error_68']:.4f} D")
    for name, key in ("answered", "answered"), ("sign right", "sign"), ("within 2 sigma", "within_2_sigma"):
        yield Row(f"reference-rgb, {name}", f"{score[key]:.2%}")
    cases = {name: (capture, 1.0) for name, capture in FOREIGN.items()} | {"nearly flat": (Capture(), 0.03)}
    for name, (capture, contrast) in ({"as made for": (Capture(), 1.0)} | cases).items():
        score = answers(profile, scenes, capture, 1, contrast).score()
        yield Row(
            f"{name}: confidently wrong", f"{score['confidently_wrong']:.2%}, of {score['answered']:.0%} answered"
        )
