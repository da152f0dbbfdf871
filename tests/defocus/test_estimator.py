from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

from rtdefocus import DefocusEstimator, Profile, Reason
from rtdefocus.core.errors import InputError
from rtdefocus.devices.simulated.imaging import Capture, render
from rtdefocus.scenes.textures import texture
from rtdefocus.training.scores import Answers
from rtdefocus.training.studio import textured

REFERENCE, GENERIC = (DefocusEstimator(Profile.load(name)) for name in ("reference-rgb", "generic"))
SCENES = [texture(np.random.default_rng([77, seed]), 256, 256) for seed in range(24)]
SCENE = np.hstack(SCENES[:4])


def shot(scene, defocus, **capture):
    return render(scene, defocus, Capture(**capture), np.random.default_rng(0))


def score(**capture):
    parts = [
        Answers.of(REFERENCE.estimate(shot(scene, truth, **capture)), truth).where(textured(scene, 64))
        for scene, truth in zip(SCENES, np.linspace(-2.5, 2.5, len(SCENES)))
    ]
    return Answers.joined(parts).score()


def test_the_reference_camera_is_read_to_a_thirty_second_of_a_dioptre():
    result = score()
    assert result["error_68"] < 1 / 32 and result["answered"] > 0.85 and result["sign"] == 1
    assert 0.9 < result["within_2_sigma"] < 0.995


@pytest.mark.parametrize(
    "capture", [{"jpeg": 90}, {"bayer": True}, {"sharpening": 1.5}, {"grey": True}, {"exposure": 0.005, "gain": 200}]
)
def test_frames_that_it_was_not_made_for_are_not_answered_wrongly(capture):
    assert score(**capture)["confidently_wrong"] <= 0.02


@pytest.mark.parametrize(
    ("image", "reason"),
    [
        (shot(np.full_like(SCENE, 0.3), 1), Reason.NO_TEXTURE),
        (np.zeros((128, 128, 3), np.uint8), Reason.NO_TEXTURE),
        (np.full((128, 128, 3), np.nan, np.float32), Reason.NO_TEXTURE),
        (shot(SCENE, 1, exposure=60), Reason.CLIPPED),
        (shot(SCENE, 5), Reason.OUT_OF_RANGE),
        (shot(SCENE, 1, grey=True), Reason.SIGN_UNKNOWN),
        (shot(SCENE, 1, jpeg=75), Reason.UNFAMILIAR),
    ],
)
def test_a_tile_with_no_answer_says_why(image, reason):
    tiles = REFERENCE.estimate(image)
    assert np.mean(tiles.reason == reason) > 0.6
    assert (np.isnan(tiles.defocus) == (tiles.reason != Reason.ANSWERED)).all()
    assert (np.isfinite(tiles.magnitude) == np.isin(tiles.reason, [Reason.ANSWERED, Reason.SIGN_UNKNOWN])).all()


def test_a_grey_frame_keeps_its_magnitude():
    assert np.nanmedian(REFERENCE.estimate(shot(SCENE, -1.2, grey=True)).magnitude) == pytest.approx(1.2, abs=0.1)


@pytest.mark.parametrize("defocus", [-1.0, 1.0])
def test_p_positive_follows_the_sign(defocus):
    assert np.median(REFERENCE.estimate(shot(SCENE, defocus)).p_positive) == pytest.approx(float(defocus > 0), abs=0.01)


@pytest.mark.parametrize("capture", [{}, {"jpeg": 80, "sharpening": 0.8}, {"grey": True}])
@pytest.mark.parametrize("defocus", [-1.5, 3])
def test_generic_gives_the_blur_circle_and_no_sign(defocus, capture):
    tiles = GENERIC.estimate(shot(SCENE, defocus, **capture))
    assert tiles.unit == "px" and np.isnan(tiles.defocus).all()
    assert np.nanmedian(tiles.magnitude) == pytest.approx(abs(defocus) * 6 / 2.8 * 6 / 2.8, rel=0.15)


def test_generic_calls_a_sharp_frame_sharp():
    tiles = GENERIC.estimate(shot(SCENE, 0))
    assert np.mean(tiles.defocus == 0) > 2 * np.mean(tiles.reason == Reason.SIGN_UNKNOWN)


def test_threads_change_nothing_and_may_share_an_estimator():
    images = [shot(SCENE, defocus) for defocus in (-1, 0.5, 2)] * 3
    with ThreadPoolExecutor(3) as threads:
        together = list(threads.map(DefocusEstimator(REFERENCE.profile, threads=3).estimate, images))
    for image, tiles in zip(images, together):
        np.testing.assert_array_equal(tiles.defocus, REFERENCE.estimate(image).defocus)


def test_only_whole_tiles_are_read():
    assert REFERENCE.estimate(shot(SCENE, 1)[:191, :200]).defocus.shape == (2, 3)
    with pytest.raises(InputError, match="200×63 frame is smaller than one 64×64 tile"):
        REFERENCE.estimate(np.zeros((63, 200, 3), np.uint8))


def test_a_calibrated_profile_takes_a_crop_and_refuses_a_scaled_frame():
    estimator = DefocusEstimator(replace(GENERIC.profile, size=(640, 480)))
    assert estimator.estimate(np.zeros((360, 640, 3), np.uint8)).size == (640, 360)
    with pytest.raises(InputError, match="640×480, but the frame is 1280×960"):
        estimator.estimate(np.zeros((960, 1280, 3), np.uint8))


@pytest.mark.parametrize("estimator", [REFERENCE, GENERIC])
def test_blurred_lamps_in_the_dark_are_clipped_and_not_sharp(estimator):
    night = 0.02 * SCENES[0]
    night[30::64, 30::64] = night[31::64, 30::64] = 150
    assert (estimator.estimate(shot(night, 1.5)).reason == Reason.CLIPPED).all()
