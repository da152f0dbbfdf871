"""How the reference camera turns light into a picture.

It blurs with Hopkins's transfer function and shares no code with the trainer's point spreads, so each checks the other.
"""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from rtdefocus.core import srgb

FOCAL_LENGTH = 6e-3  # metres, like every length here
F_NUMBER = 2.8
PIXEL = 2.8e-6
WAVELENGTHS = (610e-9, 535e-9, 465e-9)
AXIAL_COLOUR = (-0.15, 0.0, 0.25)  # dioptres added to each channel's defocus
FULL_WELL = 10_000  # electrons at white
READ_NOISE = 3.0  # electrons

_RADII = np.linspace(0, np.sqrt(0.5), 4096)  # cycles a pixel, out to the spectrum's corner
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)


@dataclass(frozen=True)
class Capture:
    """What happens to the light behind the lens. The defaults are the reference camera."""

    noise: float = 1.0  # times the sensor's own
    exposure: float = 1.0  # at 1, white fills the well
    gain: float = 1.0
    bayer: bool = False  # sample through a colour mosaic, and demosaic
    sharpening: float = 0.0  # the amount of a one-pixel unsharp mask
    grey: bool = False  # three equal channels
    jpeg: int | None = None  # quality


REFERENCE = Capture()


def hopkins(frequency: np.ndarray, waves: float) -> np.ndarray:
    """A round pupil's transfer function at shares of its cut-off frequency, with `waves` of defocus at its rim."""
    shift = np.minimum(frequency, 1.0)[..., None]
    # Two sheared pupils overlap in a lens shape. Across it the integral is a sinc; along it, Gauss's rule serves.
    tip = np.arccos(shift)
    angle = tip * (_NODES + 1) / 2
    half_width = np.cos(angle) - shift
    across = half_width * np.sinc(8 * waves * shift * half_width)
    return 2 / np.pi * (across * np.cos(angle) * tip) @ _WEIGHTS


def blur(light: np.ndarray, defocus: float) -> np.ndarray:
    """Linear H×W×3 light as it reaches the pixels at `defocus` dioptres. The scene is mirrored beyond its edges."""
    return cv2.merge([blur_plane(light[..., channel], defocus, channel) for channel in range(3)])


def blur_plane(plane: np.ndarray, defocus: float, channel: int = 1) -> np.ndarray:
    """`blur` for one channel."""
    height, width = plane.shape
    spare = [2 * cv2.getOptimalDFTSize((side + 1) // 2) - side for side in plane.shape]
    padded = cv2.copyMakeBorder(plane.astype(np.float32), 0, spare[0], 0, spare[1], cv2.BORDER_REFLECT)
    radius, aperture = _spectrum_grid(padded.shape)
    wavelength = WAVELENGTHS[channel]
    waves = (defocus + AXIAL_COLOUR[channel]) * (FOCAL_LENGTH / F_NUMBER) ** 2 / 8 / wavelength
    coarse = np.linspace(0, _RADII[-1], int(128 + 64 * min(abs(waves), 30)))  # finer as the lobes narrow
    transfer = np.interp(_RADII, coarse, hopkins(coarse * wavelength * F_NUMBER / PIXEL, waves)).astype(np.float32)
    # Under mirrored edges, an even blur multiplies the cosine transform.
    return cv2.idct(cv2.dct(padded) * transfer[radius] * aperture)[:height, :width]


@lru_cache(maxsize=4)
def _spectrum_grid(shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """For each cosine coefficient, its index in `_RADII` and the transfer of a square pixel."""
    down, across = (np.arange(side) / (2 * side) for side in shape)
    radius = np.rint(np.hypot(down[:, None], across) / _RADII[1]).astype(np.intp)
    return radius, np.outer(np.sinc(down), np.sinc(across)).astype(np.float32)


def develop(light: np.ndarray, capture: Capture, grain: np.ndarray) -> np.ndarray:
    """8-bit sRGB from the light on the pixels. `grain` is unit normal noise of the same shape."""
    electrons = np.maximum(light * np.float32(FULL_WELL * capture.exposure), 0)
    if capture.noise:
        spread = np.sqrt(electrons + np.float32(READ_NOISE**2))
        spread *= grain
        electrons = cv2.scaleAdd(spread, capture.noise, electrons)
    counts = np.clip(electrons + np.float32(0.5), 0, FULL_WELL).astype(np.uint16)
    if capture.bayer:
        counts = _through_mosaic(counts)
    image = _tone_curve(capture.gain).take(counts)
    if capture.sharpening:
        image = cv2.addWeighted(
            image, 1 + capture.sharpening, cv2.GaussianBlur(image, (0, 0), 1), -capture.sharpening, 0
        )
    if capture.grey:
        image = cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    if capture.jpeg is not None:
        _, packed = cv2.imencode(".jpg", image[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, capture.jpeg])
        image = cv2.cvtColor(cv2.imdecode(packed, cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
    return image


def _through_mosaic(counts: np.ndarray) -> np.ndarray:
    mosaic = counts[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = counts[::2, ::2, 0], counts[1::2, 1::2, 2]
    return cv2.cvtColor(mosaic, cv2.COLOR_BayerRGGB2RGB)


@lru_cache(maxsize=8)
def _tone_curve(gain: float) -> np.ndarray:
    return srgb.encode(np.arange(FULL_WELL + 1) * gain / FULL_WELL)


def render(
    light: np.ndarray, defocus: float, capture: Capture = REFERENCE, rng: np.random.Generator | None = None
) -> np.ndarray:
    """The reference camera's 8-bit sRGB picture of linear H×W×3 light, `defocus` dioptres out of focus."""
    grain = np.random.default_rng(rng).standard_normal(light.shape, np.float32)
    return develop(blur(light, defocus), capture, grain)
