import json
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from rtdefocus import DefocusEstimator, Profile
from rtdefocus.cli import main
from rtdefocus.core import srgb
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.files.images import read_image, write_image
from rtdefocus.scenes.textures import texture
from rtdefocus.training.scenery import read_light

DESCRIPTIONS = Path(__file__).parents[2] / "calibration"
SCENE = texture(np.random.default_rng(9), 256, 384, "leaves")


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def report(*arguments):
    return json.loads(run(*arguments, "--json").splitlines()[-1])


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(8):
        light = texture(np.random.default_rng([5, seed]), 320, 320, "leaves")
        write_image(folder / f"{seed}.png", srgb.encode(light) if seed % 2 else (65535 * light).astype(np.uint16))
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, photos):
    path = tmp_path_factory.mktemp("trained") / "camera.npz"
    run("train", DESCRIPTIONS / "reference-rgb.toml", "-o", path, "--effort", 0.02, "--scenes", photos)
    return path


def test_a_short_training_reads_the_other_simulator(trained):
    profile = Profile.load(trained)
    assert profile.report["scenes"] == "2 unseen photographs" and len(profile.made_from["photos"]) == 6
    for defocus in -1.2, 0.8:
        tiles = DefocusEstimator(profile).estimate(render(SCENE, defocus, rng=np.random.default_rng(0)))
        assert np.nanmedian(tiles.defocus) == pytest.approx(defocus, abs=0.15)


def test_evaluate_leaves_out_what_was_trained_on_and_saves_its_work(trained, photos, tmp_path):
    result = report("evaluate", trained, "--scenes", photos, "--plot", tmp_path / "p.png", "--save", tmp_path / "a.npz")
    assert result["scenes"] == "2 unseen photographs" and result["every_tile"]["sign"] > 0.9
    assert read_image(tmp_path / "p.png").std() > 10
    saved = np.load(tmp_path / "a.npz")
    np.testing.assert_allclose(saved["posteriors"].sum(axis=1), 1, atol=1e-3)
    assert len(saved["spectra"]) == len(saved["truth"]) == result["published"]["tiles"]


def test_scoring_on_the_training_photographs_is_refused(trained, photos, tmp_path):
    (tmp_path / "renamed.png").write_bytes((photos / "0.png").read_bytes())
    assert "was trained on all these" in run("evaluate", trained, "--scenes", tmp_path, status=1)


def test_deep_photographs_are_linear_and_8_bit_ones_srgb(photos):
    for seed in 0, 1:
        light = texture(np.random.default_rng([5, seed]), 320, 320, "leaves")
        np.testing.assert_allclose(read_light(photos / f"{seed}.png"), light, atol=0.005)


def test_the_ideal_eye_says_that_it_has_no_sign_and_training_is_seeded(tmp_path):
    for name in "a.npz", "b.npz":
        output = run("train", DESCRIPTIONS / "ideal-eye.toml", "-o", tmp_path / name, "--effort", 0.1)
    assert "cannot give the sign from one frame" in output
    first, second = Profile.load(tmp_path / "a.npz"), Profile.load(tmp_path / "b.npz")
    np.testing.assert_array_equal(first.decoder.layers[0], second.decoder.layers[0])
    assert first.report["every_tile"]["error_68"] < 0.15 and first.report["published"]["sign"] is None
    assert {span["sign"] for span in first.report["by_defocus"]} == {None}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["aberrated-eye", "chromatic-eye", "bayer-module", "mono-cylinder"])
def test_each_description_with_a_cue_learns_the_sign(name, tmp_path):
    result = report("train", DESCRIPTIONS / f"{name}.toml", "-o", tmp_path / "p.npz", "--effort", 0.1)
    assert result["every_tile"]["sign"] > 0.7


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.toml", "-o", "p.npz"], "cannot read absent.toml"),
        (["train", DESCRIPTIONS / "generic.toml", "-o", "/absent/p.npz"], "its folder is missing"),
        (["evaluate", "generic", "--plot", "p.bmp"], "one of png, pdf, svg"),
        (["evaluate", DESCRIPTIONS / "generic.toml"], "damaged or not a profile"),
        (["estimate", DESCRIPTIONS / "generic.toml"], "damaged or not an image"),
    ],
)
def test_a_mistake_gets_one_line(arguments, message):
    (line,) = run(*arguments, status=1).splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("source", "arguments"),
    [("camera.toml", ["train", "-o"]), ("profile.npz", ["evaluate", "--save"]), ("photo.png", ["estimate", "-o"])],
)
def test_an_input_is_never_replaced(tmp_path, source, arguments):
    (tmp_path / "camera.toml").write_text((DESCRIPTIONS / "generic.toml").read_text())
    Profile.load("generic").save(tmp_path / "profile.npz")
    write_image(tmp_path / "photo.png", srgb.encode(SCENE))
    assert "would replace" in run(*arguments, tmp_path / source, tmp_path / source, status=1)


def test_estimate_prints_and_writes_the_same_map(tmp_path):
    write_image(photo := tmp_path / "photo.png", render(SCENE, -0.9, rng=np.random.default_rng(0)))
    outputs = [item for name in ("map.png", "map.npy", "map.npz") for item in ("-o", tmp_path / name)]
    result = report("estimate", photo, "--profile", "reference-rgb", *outputs)
    assert result["defocus_percentiles"][1] == pytest.approx(-0.9, abs=0.04)
    for saved in np.load(tmp_path / "map.npy"), np.load(tmp_path / "map.npz")["defocus"]:
        np.testing.assert_allclose(saved, np.array(result["defocus"], float))
    red, _, blue = (read_image(tmp_path / "map.png")[:256].astype(float) - read_image(photo)).mean(axis=(0, 1))
    assert blue > red + 30  # negative defocus is tinted blue
    assert "6×4 tiles" in run("estimate", photo)
