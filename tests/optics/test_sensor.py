import numpy as np
import pytest

from rtdefocus.core import srgb
from rtdefocus.core.frames import BAYER_FORMATS
from rtdefocus.optics.description import Channel, Processing, Sensor
from rtdefocus.optics.sensor import capture

RGB = tuple(Channel(nm) for nm in (610, 535, 465))
COLOUR = np.array([0.6, 0.3, 0.1], np.float32)
FLAT = np.broadcast_to(COLOUR, (128, 128, 3))


def test_noise_is_shot_and_read_noise():
    sensor = Sensor(RGB, pixel_um=3, full_well_e=1000, read_noise_e=10)
    pixels = capture(FLAT, sensor, Processing("linear"), np.random.default_rng(0)).pixels
    np.testing.assert_allclose(1000 * pixels.std(axis=(0, 1)), np.sqrt(1000 * COLOUR + 10**2), rtol=0.03)


@pytest.mark.parametrize("mosaic", BAYER_FORMATS)
def test_a_mosaic_keeps_its_colours(mosaic):
    sensor, rng = Sensor(RGB, pixel_um=3, mosaic=mosaic), np.random.default_rng(0)
    raw = capture(FLAT, sensor, Processing("raw"), rng, noise=0)
    assert raw.format == mosaic
    np.testing.assert_allclose(raw.pixels[:2, :2].ravel() / 65535, [COLOUR["RGB".index(c)] for c in mosaic], atol=1e-4)
    assert (capture(FLAT, sensor, Processing(), rng, noise=0).pixels == srgb.encode(COLOUR)).all()


def test_s_cones_miss_detail_that_l_cones_see():
    sensor = Sensor((Channel(sensitivity="L"), Channel(sensitivity="S")), 3, mosaic="cones", noise="threshold")
    grating = np.broadcast_to(
        0.5 + 0.2 * np.sin(np.pi / 2 * np.arange(64, dtype=np.float32))[:, None, None], (64, 64, 2)
    )
    seen = capture(grating, sensor, Processing("linear"), np.random.default_rng(0)).pixels[4:-4, 4:-4]
    assert seen[..., 0].std() > 0.1 and seen[..., 2].std() < 1e-4


@pytest.mark.parametrize(
    ("processing", "sharper"),
    [
        (Processing(sharpening=1), True),
        (Processing(smoothing_px=0.8), False),
        (Processing(jpeg_quality=20), False),
        (Processing(chroma="420"), False),
    ],
)
def test_processing_changes_fine_detail(processing, sharper):
    light, sensor = np.random.default_rng(0).uniform(0.2, 0.3, (64, 64, 3)).astype(np.float32), Sensor(RGB, pixel_um=3)
    plain, processed = (
        capture(light, sensor, each, np.random.default_rng(0)).pixels.std() for each in (Processing(), processing)
    )
    assert processed > 1.2 * plain if sharper else processed < 0.85 * plain
