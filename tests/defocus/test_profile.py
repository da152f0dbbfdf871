import io
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtdefocus import Profile
from rtdefocus.core.errors import InputError

SAMPLE = Path(__file__).with_name("profile-v1.npz")
CONTENT = SAMPLE.read_bytes()


def rewritten(change):
    arrays = dict(np.load(SAMPLE))
    change(header := json.loads(arrays["header"].tobytes()))
    np.savez(buffer := io.BytesIO(), **arrays | {"header": np.frombuffer(json.dumps(header).encode(), np.uint8)})
    return buffer.getvalue()


def test_a_version_1_file_opens_whole():
    profile = Profile.load(SAMPLE)
    assert (profile.name, profile.unit, profile.size, profile.tile) == ("sample", "steps", (640, 480), 32)
    assert profile.decoder.levels.tolist() == [-1, 0, 1] and profile.decoder.layers[0][1, 2] == 6
    assert (profile.curve.width, profile.curve.delay, profile.curve.dioptres.tolist()) == (4, 3, [[0, 0], [100, 10]])
    assert (profile.made_from, profile.report) == ({"sweeps": ["desk"]}, {"moves": 2.5})


@pytest.mark.parametrize("source", ["generic", "reference-rgb", SAMPLE])
def test_a_profile_survives_its_file(tmp_path, source):
    profile = Profile.load(source)
    profile.save(tmp_path / "copy.npz")
    assert repr(Profile.load(tmp_path / "copy.npz")) == repr(profile)


@pytest.mark.parametrize("name", ["generic", "reference-rgb"])
def test_a_shipped_profile_says_where_it_came_from_and_how_well_it_did(name):
    profile = Profile.load(name)
    assert profile.made_from["description"]["name"] == name
    assert profile.report["gives_sign"] == profile.signed == (name != "generic")


def test_a_missing_profile_names_the_shipped_ones():
    with pytest.raises(InputError, match=r"No such file.*generic, reference-rgb"):
        Profile.load("genric")


def test_a_newer_profile_asks_for_an_upgrade():
    with pytest.raises(InputError, match=r"format 2, newer .* upgrade"):
        Profile.from_bytes(rewritten(lambda header: header.update(version=2, profile=None)))


def test_a_pickle_is_never_opened():
    np.savez(buffer := io.BytesIO(), header=np.array([{}], object))
    with pytest.raises(InputError, match="damaged or not a profile"):
        Profile.from_bytes(buffer.getvalue())


@given(st.integers(0, len(CONTENT) - 1))
def test_a_profile_cut_short_is_refused(length):
    with pytest.raises(InputError, match="damaged"):
        Profile.from_bytes(CONTENT[:length])


@settings(max_examples=200)
@given(st.integers(0, len(CONTENT) - 1), st.integers(1, 255))
def test_a_changed_byte_is_refused_or_harmless(place, flip):
    with suppress(InputError):
        profile = Profile.from_bytes(CONTENT[:place] + bytes([CONTENT[place] ^ flip]) + CONTENT[place + 1 :])
        assert repr(profile) == repr(Profile.load(SAMPLE))


@pytest.mark.parametrize(
    ("part", "key", "value"),
    [
        ("spectrum", "tile", 48),
        ("spectrum", "edges", [0.5, 4, 99]),
        ("spectrum", "edges", [0.5, 2, 4]),
        ("spectrum", "colours", [0, 7]),
        ("spectrum", "sectors", 2),
        ("decoder", "layers", []),
        ("decoder", "levels", "header"),
        ("decoder", "centre", "array99"),
        ("curve", "width", -1),
    ],
)
def test_parts_that_do_not_fit_never_reach_a_kernel(part, key, value):
    with pytest.raises(InputError, match="damaged"):
        Profile.from_bytes(rewritten(lambda header: header["profile"][part].update({key: value})))
