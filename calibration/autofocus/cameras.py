"""Random cameras looking at random scenes: each tile's detail at each size of blur."""

from typing import NamedTuple

import cv2
import numpy as np

from rtdefocus import DefocusEstimator, Profile
from rtdefocus.core import srgb
from rtdefocus.devices.simulated.imaging import hopkins
from rtdefocus.focus.readings import Detail
from rtdefocus.scenes.textures import fractal_noise, texture
from rtdefocus.training.practice.searches import log_uniform

SIDE = 256  # of a picture: four scenes of four tiles each
BLURS = 1.5 * np.sinh(np.linspace(0, 5, 20))  # the blur circle's diameter, in pixels
_KINDS = {"texture": 0.57, "text": 0.06, "grain": 0.14, "specks": 0.11, "lights": 0.05, "grid": 0.05, "wall": 0.02}
_RADII = np.linspace(0, 0.71, 320)
_RADIUS = np.rint(np.hypot(*np.meshgrid(*2 * [np.arange(SIDE) / (2 * SIDE)])) / _RADII[1]).astype(int)


class Tiles(NamedTuple):
    """Cameras × tiles × blurs."""

    power: np.ndarray  # × 9, as in `Detail`
    tone: np.ndarray


def scene(rng, side):
    kind = rng.choice(list(_KINDS), p=list(_KINDS.values()))
    if kind == "wall":
        return 0.2 * np.exp(np.add.outer(*rng.normal(0, 0.1, (2, 1)) * np.linspace(-1, 1, side)))
    if kind in ("texture", "text"):
        light = texture(rng, side, side, "text" if kind == "text" else None)[..., 1]
        return light.mean() * (light / light.mean()) ** log_uniform(rng, 0.25, 1.8)
    grain = np.exp(log_uniform(rng, 0.02, 0.9) * fractal_noise(rng, side, side, rng.uniform(-0.5, 0.8)))
    if kind == "grain":
        return 0.2 * grain
    if kind == "grid":
        turn, (y, x) = rng.uniform(0, np.pi), np.mgrid[:side, :side] * 2 * np.pi / log_uniform(rng, 5, 50)
        along, across = np.sin(x * np.cos(turn) + y * np.sin(turn)), np.sin(y * np.cos(turn) - x * np.sin(turn))
        return 0.3 + 0.25 * np.tanh(6 * (along * across if rng.random() < 0.5 else along - rng.uniform(0, 0.8)))
    spots = np.zeros((side, side), np.float32)
    for x, y in rng.integers(0, side, (int(log_uniform(rng, 4, 60)), 2)).tolist():
        cv2.circle(spots, (x, y), int(log_uniform(rng, 0.7, 3 if kind == "lights" else 14)), rng.uniform(0.2, 1), -1)
    if kind == "lights":
        return 0.01 * grain + log_uniform(rng, 0.5, 60) * spots
    return 0.4 * grain**0.2 * (1 - rng.uniform(0.1, 0.9) * spots)


def lens(rng):
    """The transfer function at each blur: a pupil with its diffraction, a soft rim, and other softness."""
    cutoff = log_uniform(rng, 0.25, 3)  # cycles a pixel
    softness = log_uniform(rng, 0.2, 1.2 if rng.random() < 0.85 else 3)
    apodised, flare = rng.uniform(0, 1) * (rng.random() < 0.7), rng.uniform(0, 0.3)
    still = np.exp(-2 * (np.pi * softness * _RADII) ** 2) * (1 - flare + flare * np.exp(-30 * _RADII))
    diffraction = hopkins(_RADII / cutoff, 0)
    for blur in BLURS:
        disc = hopkins(_RADII / cutoff, blur * cutoff / 8)
        bell = diffraction * np.exp(-2 * (np.pi * blur / 4 * _RADII) ** 2)
        yield (still * (disc + apodised * (bell - disc))).astype(np.float32)


def photograph(rng, grain):
    """One camera's 8-bit pictures of one mosaic, at each blur."""
    half = SIDE // 2
    light = np.block([[scene(rng, half) for _ in range(2)] for _ in range(2)]).astype(np.float32)
    spectrum = cv2.dct(light * np.float32(log_uniform(rng, 0.04, 0.5) / np.median(light)))
    well, gamma = log_uniform(rng, 400, 60_000), 1.0 if rng.random() < 0.4 else log_uniform(rng, 0.75, 2.2)
    tone = srgb.encode(np.linspace(0, 1, 4096) ** gamma) if gamma < 1.6 else np.arange(4096) * 255 // 4095
    smear = rng.uniform(0.4, 1.0) * (rng.random() < 0.5)  # demosaicking spreads the noise
    coring = log_uniform(rng, 1, 8) * (rng.random() < 0.4)  # denoising removes faint detail with the noise
    sharpening, radius = rng.uniform(0, 1.5) * (rng.random() < 0.6), rng.uniform(0.7, 2)
    quality = int(rng.uniform(50, 97)) * (rng.random() < 0.6)
    for transfer in lens(rng):
        light = np.maximum(cv2.idct(spectrum * transfer[_RADIUS]), 0)
        noise = grain[rng.integers(grain.size - light.size) :][: light.size].reshape(light.shape)
        noise = cv2.GaussianBlur(noise, (0, 0), smear) if smear else noise
        light += noise * np.sqrt((light + np.float32(9 / well)) / np.float32(well))
        image = tone.astype(np.float32)[(light.clip(0, 1) * 4095).astype(np.int16)]
        if coring:
            fine = image - cv2.GaussianBlur(image, (0, 0), 1.5)
            image -= fine * np.float32(0.85 * coring**2) / (fine**2 + np.float32(coring**2))
        image = cv2.addWeighted(image, 1 + sharpening, cv2.GaussianBlur(image, (0, 0), radius), -sharpening, 0)
        image = np.rint(image).clip(0, 255).astype(np.uint8)
        if quality:
            image = cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], 0)
        yield image


def measure_cameras(rng, count):
    estimator = DefocusEstimator(Profile.load("generic"))
    grain = rng.standard_normal(1 << 20, np.float32)
    by_scene = np.arange(16).reshape(2, 2, 2, 2).swapaxes(1, 2).ravel()
    rows = []
    for _ in range(count):
        for image in photograph(rng, grain):
            detail = Detail(estimator.estimate(image))
            rows.append(np.column_stack([detail.power, detail.tone])[by_scene])
    table = np.array(rows, np.float32).reshape(count, len(BLURS), 16, -1).swapaxes(1, 2)
    return Tiles(table[..., :-1], table[..., -1])
