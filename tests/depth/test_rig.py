"""Rigs, their files, and the choice of views."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import Rig
from rtdefocus.core.errors import InputError
from rtdefocus.depth.layouts import cross, spread
from rtdefocus.depth.rig import RigCamera

PLACES = st.sets(st.tuples(st.integers(-5, 5), st.integers(-5, 5)).filter(any), min_size=1, max_size=20)


def test_a_grid_counts_from_its_reference():
    assert Rig.grid(2, 2).positions == ((0, 0), (0, 1), (1, 0), (1, 1))
    assert Rig.grid(1, 3, reference=(0, 2), flip="columns").positions == ((0, 2), (0, 1), (0, 0))
    assert Rig.grid(9, 9).reference == 40


def test_a_file_keeps_everything(scene, tmp_path):
    camera = RigCamera(scene.calibration.pinhole, (0.1, 0, 0, 0), (0, 0.01, 0), "fisheye")
    rig = Rig(((0, 0), (0.1, 1)), replace(scene.calibration, infinity=-2, cameras=(camera,) * 2), {"board": "9x6"})
    rig.save(tmp_path / "rig.json")
    assert (loaded := Rig.load(tmp_path / "rig.json")) == rig
    assert loaded.made_from == {"board": "9x6"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(scene, encoding):
    assert Rig.from_bytes(scene.grid.to_bytes().decode().replace("\n", "\r\n").encode(encoding)) == scene.grid


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "other"}, "is not a rig"),
        ({"version": 2}, "version 2"),
        ({"positions": [[0, 0]]}, "2 to 1024 cameras"),
        ({"positions": [[0, 0], [0, 0]]}, "same place"),
        ({"positions": [[0, 1], [0, 2]]}, "no reference"),
        ({"positions": [[0, 0], [0, "one"]]}, r"positions\[1\]"),
        ({"calibration": {"size": [9, 9], "pinhole": dict.fromkeys(("fx", "fy", "cx", "cy"), 1), "step": 0}}, "step"),
    ],
)
def test_a_wrong_file_is_refused(scene, change, message):
    with pytest.raises(InputError, match=message):
        Rig.from_bytes(json.dumps(json.loads(scene.grid.to_bytes()) | change).encode())


@given(st.binary() | st.just(b"[" * 100_000))
def test_other_bytes_are_refused(encoded):
    with pytest.raises(InputError, match="is not a rig"):
        Rig.from_bytes(encoded)


@given(st.floats(0.01, 1000), st.floats(-5, 0))
def test_metres_and_disparity_undo_each_other(scene, metres, infinity):
    rig = replace(scene.grid, calibration=replace(scene.calibration, infinity=infinity))
    assert rig.disparity(metres) == pytest.approx(10 / metres + infinity)
    assert rig.metres(rig.disparity(metres)) == pytest.approx(metres)
    assert np.isnan(rig.metres(infinity))


@given(PLACES, st.floats(0, 8))
def test_any_layout_gives_distinct_views_after_the_reference(places, reach):
    offsets = np.array([*sorted(places), (0, 0)], float)
    few = cross(offsets, range(len(offsets)), reach)
    many = spread(offsets, range(len(offsets)), few, reach, 9)
    assert few[0] == len(places)
    assert 2 <= len(few) <= 5
    assert many[: len(few)] == few
    assert len(set(many)) == len(many) <= 9
