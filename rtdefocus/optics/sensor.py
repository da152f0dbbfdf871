"""From the light on a sensor to the pixels that its camera delivers."""

import cv2
import numpy as np

from rtdefocus.core import srgb
from rtdefocus.core.frames import BAYER_FORMATS, Picture
from rtdefocus.optics.description import Processing, Sensor

_S_CONE_SPACING = 4
_SHARPENING_SIGMA = 1.0
# OpenCV names a mosaic by the second row's second and third sites.
_DEMOSAIC = {"RGGB": "BG", "BGGR": "RG", "GRBG": "GB", "GBRG": "GR"}


def capture(
    light: np.ndarray,
    sensor: Sensor,
    processing: Processing,
    rng: np.random.Generator,
    gain: float = 1.0,
    noise: float = 1.0,
) -> Picture:
    """`light` is H×W×channels, with 1 for a full well. Two channels come out as red and blue.

    `gain` multiplies signal and noise alike, and `noise` the noise alone.
    """
    if sensor.mosaic in BAYER_FORMATS:
        light = _sample_bayer(light, sensor.mosaic)
    if noise and not sensor.is_eye:
        variance = np.maximum(light, 0) / sensor.full_well_e + (sensor.read_noise_e / sensor.full_well_e) ** 2
        grain = np.empty(light.shape, np.float32)
        cv2.setRNGSeed(int(rng.integers(2**31)))  # this thread's generator, thrice as quick as NumPy's
        cv2.randn(grain.reshape(len(grain), -1), 0, noise)
        light = light + np.sqrt(variance) * grain
    light = light * np.float32(gain)
    if sensor.mosaic == "cones":
        light = _sample_cones(light)
    if sensor.mosaic in BAYER_FORMATS:
        raw = (65535 * light.clip(0, 1) + 0.5).astype(np.uint16)
        if processing.output == "raw":
            return Picture(raw, sensor.mosaic)
        code = getattr(cv2, f"COLOR_Bayer{_DEMOSAIC[sensor.mosaic]}2RGB{rng.choice(['', '_EA'])}")
        light = cv2.cvtColor(raw, code).astype(np.float32) / 65535
    if light.shape[2] == 2:
        light = light[..., [0, 0, 1]]
    if processing.output == "linear":
        return Picture.of(light.clip(0, 1))
    return Picture.of(_process(srgb.encode(light), processing, rng))


def _sample_bayer(light: np.ndarray, mosaic: str) -> np.ndarray:
    raw = np.empty(light.shape[:2], np.float32)
    for site, colour in enumerate(mosaic):
        raw[site // 2 :: 2, site % 2 :: 2] = light[site // 2 :: 2, site % 2 :: 2, "RGB".index(colour)]
    return raw


def _sample_cones(light: np.ndarray) -> np.ndarray:
    """L cones on a chequerboard and S cones on every fourth row and column, each interpolated linearly."""
    y, x = np.ogrid[: light.shape[0], : light.shape[1]]
    cross = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4
    tent = 1 - np.abs(np.arange(1 - _S_CONE_SPACING, _S_CONE_SPACING)) / _S_CONE_SPACING
    long = cv2.filter2D(light[..., 0] * ((x + y) % 2 == 1), -1, cross)
    sites = (x % _S_CONE_SPACING == 0) & (y % _S_CONE_SPACING == 0)
    short, cover = (cv2.sepFilter2D(each, -1, tent, tent) for each in (light[..., 1] * sites, sites.astype(np.float32)))
    return np.dstack([long, short / cover])


def _process(image: np.ndarray, processing: Processing, rng: np.random.Generator) -> np.ndarray:
    def draw(setting: float | tuple[float, ...] | None) -> float:
        if not setting or rng.random() < processing.unprocessed_share:
            return 0
        return rng.uniform(min(setting), max(setting)) if isinstance(setting, tuple) else setting

    if sigma := draw(processing.smoothing_px):
        image = cv2.GaussianBlur(image, None, sigma)
    if amount := draw(processing.sharpening):
        image = cv2.addWeighted(image, 1 + amount, cv2.GaussianBlur(image, None, _SHARPENING_SIGMA), -amount, 0)
    if image.ndim == 3 and image.shape[2] == 3 and draw(processing.chroma != "444"):
        yuv, (height, width) = cv2.cvtColor(image, cv2.COLOR_RGB2YCrCb), image.shape[:2]
        small = cv2.resize(
            yuv, (width // 2, height // (1 + (processing.chroma == "420"))), interpolation=cv2.INTER_AREA
        )
        yuv[..., 1:] = cv2.resize(small, (width, height), interpolation=cv2.INTER_NEAREST)[..., 1:]
        image = cv2.cvtColor(yuv, cv2.COLOR_YCrCb2RGB)
    if quality := draw(processing.jpeg_quality):
        image = compress(image, quality)
    return image


def compress(image: np.ndarray, quality: float) -> np.ndarray:
    """An 8-bit grey or RGB image after a trip through JPEG."""
    encoded = cv2.imencode(".jpg", np.atleast_3d(image)[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, round(quality)])[1]
    return np.atleast_3d(cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED))[..., ::-1].reshape(image.shape)
