from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus.core.errors import InputError
from rtdefocus.optics.description import Channel, Lens, Processing, Sensor
from rtdefocus.training.recipe import Training, read_recipe
from rtdefocus.training.studio import Studio

ROOT = Path(__file__).parents[2]
MODULE = (ROOT / "calibration/bayer-module.toml").read_text()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("recipe") / "camera.toml"

    def read(content):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recipe(path)

    return read


@pytest.mark.parametrize(
    ("name", "signed"),
    {
        "ideal-eye": False,
        "aberrated-eye": True,
        "chromatic-eye": True,
        "bayer-module": True,
        "mono-cylinder": True,
        "reference-rgb": True,
        "generic": False,
    }.items(),
)
def test_each_description_knows_whether_it_gives_the_sign(name, signed):
    assert Studio(read_recipe(ROOT / f"calibration/{name}.toml")).signed == signed


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("focal_length_mm", "focal_lenght_mm", "did you mean `focal_length_mm`"),
        ("f_number", "F_Number", "did you mean `f_number`"),
        ("pixel_um = 2.8", "pixel_mm = 0.0028", "did you mean `pixel_um`"),
        ("pixel_um = 2.8", "pixel_um = 2.8e-6", "sensor.pixel_um"),
        ("pixel_um = 2.8", 'pixel_um = "2.8 um"', "sensor.pixel_um"),
        ("pixel_um = 2.8", "pixel_um = nan", "sensor.pixel_um"),
        ("pixel_um = 2.8", "pixel_um = 2,8", "line 13"),
        ("focal_length_mm = 4.74", "focal_length_mm = 0.00474", "lens.focal_length_mm"),
        ("wavelength_nm = 605", "wavelength_nm = 0.605", r"sensor.channels\[0\].wavelength_nm"),
        ("wavelength_nm = 605", "wavelength_nm = 405", "`channels` must run from the longest"),
        ("f_number = 2.0", "f_number = 0.2", "lens.f_number"),
        ("f_number = 2.0", "pupil_diameter_mm = 12", "`pupil_diameter_mm` is over twice"),
        ("f_number = 2.0", "f_number = 2\npupil_diameter_mm = 2", "exactly one of `f_number`"),
        ("f_number = 2.0", "f_number = 2\nzernike_pupil_mm = 1", "`zernike_pupil_mm` is smaller"),
        ('"RGGB"', '"cones"', "`mosaic` cones needs 2"),
        ("range_d = 3", "range_d = 300", "`training.range_d` makes a blur circle"),
        ("tile_px = 64", "tile_px = 48", "training.tile_px"),
        ("[training]", "[trainig]", "did you mean `training`"),
    ],
)
def test_a_mistake_is_named(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(MODULE.replace(old, new, 1))


def test_optics_beyond_the_model_are_named(read):
    wide = MODULE.replace("pixel_um = 2.8", "pixel_um = 40").replace("range_d = 3", "range_d = 30")
    with pytest.raises(InputError, match=r"`sensor\.pixel_um`"):
        Studio(read(wide))


def test_a_file_saved_on_windows_reads_the_same(read):
    assert read(MODULE.replace("\n", "\r\n").encode("utf-8-sig")) == read(MODULE)
    with pytest.raises(InputError, match="save it as UTF-8"):
        read(MODULE.encode("utf-16"))


@given(st.integers(0, len(MODULE)), st.integers(0, 9), st.text('[]{}=",.-e019 \n', max_size=4))
def test_any_edit_gives_a_recipe_or_a_clear_error(read, place, length, text):
    with suppress(InputError):
        assert read(MODULE[:place] + text + MODULE[place + length :]).blur_per_dioptre > 0


def test_the_manual_lists_every_key():
    manual = (ROOT / "docs/training.md").read_text()
    keys = [key for table in (Lens, Sensor, Channel, Processing, Training) for key in table.__struct_fields__]
    assert [key for key in keys if f"`{key}`" not in manual] == []
