"""From corners to a rig, against cameras whose geometry is known."""

from dataclasses import replace

import numpy as np
import pytest

from rtdefocus import DepthEstimator, Rig
from rtdefocus.core.errors import InputError
from rtdefocus.files.pictures import to_grey8
from rtdefocus.scenes.textures import texture
from rtdefocus.training.rigs.calibration import calibrate
from rtdefocus.training.rigs.gauge import measure
from tests.rigs import studio
from tests.rigs.studio import STEP, cameras, poses, session, sight, turn

LAYOUTS = {
    "pair": (studio.PAIR, 0),
    "right first": ([(0, 1), (0, 0)], 1),
    "column": ([(0, 0), (1, 0)], 0),
    "uneven row": ([(0, 0), (0, 1), (0, 2.7)], 1),
    "L": ([(0, 0), (0, 1), (1, 0)], 0),
    "diagonal": ([(0, 0), (0.6, 0.8)], 0),
    "shuffled grid": ([(1, 1), (0, 1), (0, 0), (1, 0)], 2),
}


def new_board(rig, truth, distance=0.6):
    """The rig's reading of a board without noise, and that board's true distance."""
    axes, origin = pose = next(poses(truth, seed=9, distance=distance, reach=0.02))
    return measure(rig, sight(truth, pose, np.random.default_rng(0), 0)), (origin + axes @ [0.1, 0.0625, 0])[2]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_is_found_and_measures_true(layout):
    places, reference = LAYOUTS[layout]
    rig = calibrate(session(truth := cameras(places)))
    assert rig.reference == reference
    assert rig.offsets * rig.calibration.step / STEP == pytest.approx(np.subtract(places, places[reference]), abs=0.02)
    reading, distance = new_board(rig, truth)
    assert reading.distance == pytest.approx(distance, rel=0.005)
    assert reading.flatness < 3e-4 and reading.misses.max() < 0.1
    assert rig.made_from["miss"] == pytest.approx(0.1 * np.sqrt(2), rel=0.1)
    assert rig.made_from["left_out"]["distance_error"] < 0.003
    assert Rig.from_bytes(rig.to_bytes()) == rig


def test_a_pair_is_exactly_level():
    assert calibrate(session(cameras())).positions == ((0, 0), (0, 1))


def test_a_slightly_crooked_row_still_looks_ahead():
    row = cameras([(0, 0), (0, 1), (0, 2)])
    row[1] = replace(row[1], centre=row[1].centre + np.array([0, 0.0002, 0.001]))
    rig = calibrate(session(row))
    assert max(np.linalg.norm(camera.rotation) for camera in rig.calibration.cameras) < np.radians(3)
    assert rig.made_from["off_plane"] == pytest.approx(0.001, abs=4e-4)


def test_the_ends_of_a_long_row_need_not_see_one_board():
    row = cameras([(0, 0), (0, 5), (0, 10), (0, 15)])
    shots = {}
    for first in range(3):
        for name, shot in session(row[first : first + 2], seed=first, count=8, distance=0.6).shots.items():
            shots[f"{first}{name}"] = [None] * first + shot + [None] * (2 - first)
    whole = replace(session(row), shots=shots)
    assert calibrate(whole).offsets[:, 1] == pytest.approx([-1, 0, 1, 2], abs=0.01)
    with pytest.raises(InputError, match="cam2 never saw the board together"):
        calibrate(replace(whole, shots={name: shot for name, shot in shots.items() if name[0] != "1"}))


@pytest.mark.parametrize(("focal", "model", "distance"), [(170, "fisheye", 0.17), (2000, "pinhole", 2.2)])
def test_very_wide_and_long_lenses(focal, model, distance):
    truth = cameras(focal=focal, fisheye=model == "fisheye")
    truth = [replace(camera, axes=turn(0, 0.3, 0)) for camera in truth]
    rig = calibrate(session(truth, distance=distance, count=20), model)
    reading, true = new_board(rig, truth, 1.2 * distance)
    assert reading.distance == pytest.approx(true, rel=0.02)
    assert reading.misses.max() < 0.15


def test_the_stated_doubt_is_the_real_scatter():
    scores = []
    for seed in range(8):
        truth = cameras(seed=seed)
        rig = calibrate(session(truth, seed=seed, count=5))
        error = rig.calibration.cameras[0].pinhole.fx / truth[0].matrix[0, 0] - 1
        scores.append(error / rig.made_from["focal_doubt"])
    assert 0.4 < np.sqrt(np.mean(np.square(scores))) < 2


def test_a_board_that_moved_between_exposures_is_left_out():
    seen = session(cameras())
    for name in "37":
        moved = seen.shots[name][1]
        seen.shots[name][1] = moved._replace(pixels=moved.pixels + np.array([6, 3]))
    rig = calibrate(seen)
    assert rig.made_from["strays"] == ["3", "7"]
    assert rig.calibration.step == pytest.approx(STEP, rel=0.003)


def test_pictures_of_different_moments_are_refused():
    seen = session(cameras())
    left, right = zip(*seen.shots.values())
    with pytest.raises(InputError, match="same moments"):
        calibrate(replace(seen, shots={str(at): [left[at], right[at - 1]] for at in range(12)}))


def test_boards_that_all_face_the_cameras_are_refused():
    with pytest.raises(InputError, match=r"focal length of cam\d open"):
        calibrate(session(cameras(), tilt=0))


def test_too_few_boards_are_refused():
    with pytest.raises(InputError, match="in 3 pictures from cam0"):
        calibrate(session(cameras(), count=3))


def test_cameras_out_of_plane_are_refused():
    left, right = cameras()
    with pytest.raises(InputError, match="side by side"):
        calibrate(session([left, replace(right, centre=np.array([0.03, 0, 0.04]))]))


def test_a_calibrated_l_gives_a_wall_its_metres():
    truth = cameras(LAYOUTS["L"][0])
    wall = to_grey8(texture(np.random.default_rng(0), 512, 640, "leaves"))
    views = [camera.photograph(wall, (np.eye(3), np.array([-0.75, -0.6, 1.0])), 0.0025) for camera in truth]
    metres = DepthEstimator(calibrate(session(truth)), metres_range=(0.6, 3)).estimate(views).metres
    assert np.isfinite(metres).mean() > 0.7
    assert np.nanquantile(metres, [0.1, 0.5, 0.9]) == pytest.approx(1, abs=0.015)
