import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import DefocusEstimator, Picture, Profile
from rtdefocus.core import srgb
from rtdefocus.defocus.kernels.loader import LUMA_WEIGHTS, SRGB_CUBIC
from rtdefocus.defocus.spectrum import Spectrum, ring_edges
from rtdefocus.defocus.tiles import TileMeter
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.scenes.textures import texture
from tests.defocus import twin

COLOUR = Profile.load("reference-rgb").spectrum
GREY = Profile.load("generic").spectrum
LIGHT = 0.02 + texture(np.random.default_rng(3), 200, 400, "leaves")
IMAGE = srgb.encode(LIGHT)


def cubic(codes):
    return np.polyval([*SRGB_CUBIC, 0], np.atleast_3d(codes).astype(float))


def assert_matches(picture, light, spectrum):
    np.testing.assert_allclose(TileMeter(spectrum).features(picture), twin.features(light, spectrum), atol=5e-3)


def test_the_cubic_follows_srgb():
    codes = np.arange(256)
    assert np.abs(srgb.encode(cubic(codes).ravel()) - codes).max() <= 2


@given(st.integers(64, 200), st.integers(64, 700), st.integers(0, 99))
def test_rgb_of_any_size_matches_the_twin(height, width, seed):
    image = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
    assert_matches(image, cubic(image), COLOUR)


def test_a_grey_profile_reads_luma():
    assert_matches(IMAGE, cubic(IMAGE @ LUMA_WEIGHTS), GREY)


def test_a_grey_picture_stands_for_all_three_colours():
    assert_matches(IMAGE[..., 1], cubic(IMAGE[..., [1, 1, 1]]), COLOUR)


@pytest.mark.parametrize(
    "spectrum",
    [
        Spectrum(32, ring_edges(32, 0.2), (0, 2), threshold=(0.01,) * (len(ring_edges(32, 0.2)) - 1)),
        Spectrum(128, ring_edges(128, 0), taper=1, sectors=2, angle=31, features="paper", threshold=(1e-3,) * 63),
    ],
)
def test_other_chains_match_the_twin(spectrum):
    picture = LIGHT if spectrum.colours else LIGHT[..., 1]
    assert_matches(picture, LIGHT[..., spectrum.colours or [1]], spectrum)


def test_padded_rows_and_other_orders_read_alike():
    padded = np.zeros((200, 416, 3), np.uint8)
    padded[:, :400] = IMAGE[..., ::-1]
    assert_matches(Picture(padded[:, :400], "BGR"), cubic(IMAGE), COLOUR)
    assert_matches(np.asfortranarray(IMAGE), cubic(IMAGE), COLOUR)


def test_deep_grey_is_linear():
    codes = (LIGHT[..., 1].clip(0, 1) * 1023).astype(np.uint16)
    assert_matches(Picture(codes, "GREY", bits=10), codes[..., None] / 1023, GREY)


@pytest.mark.parametrize("name", ["YUYV", "UYVY", "NV12", "YUV420"])
@pytest.mark.parametrize("spectrum", [GREY, pytest.param(COLOUR, marks=pytest.mark.slow)])
def test_yuv_matches_the_twin(name, spectrum):
    planes = cv2.cvtColor(IMAGE, cv2.COLOR_RGB2YUV_I420)
    luma, (u, v) = planes[:200], planes[200:].reshape(2, 100, 200)
    woven = np.dstack([u, v]).repeat(2, axis=0).reshape(200, 400)
    picture = {
        "YUYV": Picture(np.dstack([luma, woven]), "YUYV"),
        "UYVY": Picture(np.dstack([woven, luma]), "UYVY"),
        "NV12": Picture(luma, "NV12", (np.dstack([u, v]),)),
        "YUV420": Picture(luma, "YUV420", (u, v)),
    }[name]
    y = (luma - 16.0) * 255 / 219
    blue, red = (y + gain * (c.repeat(2, 0).repeat(2, 1) - 128.0) * 255 / 224 for gain, c in ((1.772, u), (1.402, v)))
    green = (y - 0.299 * red - 0.114 * blue) / 0.587
    assert_matches(picture, cubic(np.dstack([red, green, blue]) if spectrum.colours else y), spectrum)


@pytest.mark.parametrize(("name", "dtype", "bits"), [("GRBG", "u2", 12), ("BGGR", "u1", 8)])
def test_bayer_matches_the_twin(name, dtype, bits):
    mosaic = np.random.default_rng(0).integers(0, 2**bits, (64, 64)).astype(dtype)
    beside = np.pad(mosaic / (2**bits - 1), ((0, 0), (1, 1)), "reflect")
    planes = []
    for colour in "RGB":
        sites = np.tile(np.reshape(list(name), (2, 2)) == colour, (32, 32))
        plane = np.where(sites, beside[:, 1:-1], (beside[:, :-2] + beside[:, 2:]) / 2)
        planes.append(plane if colour == "G" else plane[sites.any(axis=1)].repeat(2, axis=0))
    assert_matches(Picture(mosaic, name, bits=bits), np.dstack(planes), COLOUR)


def test_the_decoder_and_the_bands_match_the_twin():
    profile, image = Profile.load("reference-rgb"), render(LIGHT, 0.7)
    tiles, features, posteriors = DefocusEstimator(profile).explain(image)
    np.testing.assert_allclose(posteriors, twin.posteriors(features, profile.decoder), atol=1e-3)
    answered = np.isfinite(tiles.defocus.ravel())
    assert answered.sum() > 9
    expected = twin.estimates(posteriors, profile.decoder)
    np.testing.assert_allclose(tiles.defocus.ravel()[answered], expected[answered], atol=1e-4)
    means, powers = twin.powers((cubic(image) @ LUMA_WEIGHTS)[..., None], COLOUR)
    np.testing.assert_allclose(tiles.brightness.ravel(), means[:, 0], rtol=1e-4)
    np.testing.assert_allclose(tiles.bands.reshape(len(means), -1), powers[:, 0], rtol=2e-3)
