"""Finding boards in pictures, printing one, and collecting shots from live cameras."""

import re
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest

from rtdefocus.core.errors import InputError
from rtdefocus.training.rigs.boards import PAPERS, Charuco, Chessboard, printable
from rtdefocus.training.rigs.calibration import calibrate
from rtdefocus.training.rigs.coverage import Coverage
from rtdefocus.training.rigs.live import collect
from rtdefocus.training.rigs.pictures import group, read_session
from tests.rigs.studio import CELL, CHARUCO, CHESSBOARD, SIZE, STEP, cameras, photographs, poses, session, turn

PAIR = cameras()
POSE = next(poses(PAIR, distance=0.45, reach=0))


def error(sighting, camera, pose=POSE):
    return np.linalg.norm(sighting.pixels - camera.project(sighting.points @ pose[0].T + pose[1]), axis=1).mean()


@pytest.mark.parametrize("board", [CHESSBOARD, CHARUCO])
@pytest.mark.parametrize("roll", [0, 180])
def test_corners_are_found_and_named_however_the_camera_stands(board, roll):
    camera = replace(PAIR[0], axes=turn(0, 0, roll))
    (picture,) = photographs([camera], board, POSE)
    for variant in (picture, np.dstack([picture] * 3), picture.astype(np.uint16) * 4, picture // 8):
        sighting = board.find(variant)
        assert len(sighting.ids) > 25 and error(sighting, camera) < 0.8
    assert board.find(np.full_like(picture, 128)) is None


def test_a_large_picture_is_searched_small_and_measured_whole():
    picture = cv2.resize(photographs(PAIR[:1], CHESSBOARD, POSE)[0], None, fx=5, fy=5, interpolation=cv2.INTER_CUBIC)
    sighting = CHESSBOARD.find(picture)
    assert error(sighting._replace(pixels=(sighting.pixels + 0.5) / 5 - 0.5), PAIR[0]) < 0.1


@pytest.mark.parametrize(("columns", "rows", "quarters"), [(8, 6, 2), (6, 6, 1)])
def test_a_symmetric_board_is_numbered_alike_in_every_view(columns, rows, quarters):
    board = Chessboard(columns, rows, 0.025)
    left, right = map(board.find, photographs(PAIR, board, POSE))
    turned = right._replace(pixels=np.rot90(right.pixels.reshape(rows, columns, 2), quarters).reshape(-1, 2))
    first, second = board.agreed([left, turned])
    assert np.ptp(first.pixels - second.pixels, axis=0).max() < 20


def test_a_charuco_board_in_opencvs_old_layout():
    old = cv2.aruco.CharucoBoard((9, 6), 1, 0.75, cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_100))
    old.setLegacyPattern(True)
    board = Charuco(9, 6, 0.025, "dict_4x4_100")
    sighting = board.find(photographs(PAIR[:1], board, POSE, old.generateImage((9 * CELL, 6 * CELL)))[0])
    assert len(sighting.ids) == 40 and error(sighting, PAIR[0]) < 0.8


@pytest.mark.parametrize("paper", PAPERS)
def test_the_printed_board_is_the_one_that_is_looked_for(paper):
    board = printable(paper)
    page = ElementTree.fromstring(board.svg(paper))
    path = page.find("{*}path")
    left, top, scale = map(float, re.findall(r"[\d.]+", path.get("transform")))
    cells = np.full((56, 80), 255, np.uint8)
    for x, y, length in np.array(re.findall(r"M(\d+) (\d+)h(\d+)", path.get("d")), int):
        cells[y, x : x + length] = 0
    sighting = board.find(np.pad(cells, 4, constant_values=255).repeat(5, 0).repeat(5, 1))
    assert len(sighting.ids) == 54
    assert np.ptp(sighting.pixels[:, 0]) / 5 * scale == pytest.approx(8000 * board.square, abs=0.1)
    assert min(left, top) > 12 and page.get("width") == f"{PAPERS[paper][0]}mm"


def test_coverage_names_what_is_missing():
    middle = session(PAIR, tilt=0, reach=0, distance=0.9, count=4)
    needs = Coverage(["a", "b"], SIZE, middle.shots.values()).needs()
    assert "top left" in needs[0] and "middle" not in needs[0] and "b's view" in needs[1]
    assert needs[2:] == [
        "turned left or right",
        "tipped up or down",
        "to a and another camera at once, in 6 more poses",
    ]
    assert not Coverage(["a", "b"], SIZE, session(PAIR, reach=0.15, count=30).shots.values()).needs()


def test_live_shots_are_still_new_and_enough(tmp_path):
    said = []

    def waving():
        """The board arrives while one camera lags, and then rests."""
        for axes, origin in poses(PAIR, reach=0.13, count=40, distance=0.42):
            still = photographs(PAIR, CHARUCO, (axes, origin))
            yield [still[0], np.roll(still[1], 4, axis=1)]
            yield from [still] * 3
        pytest.fail("it never had enough")

    seen = collect(waving(), CHARUCO, ["a", "b"], lambda _, state: said.append(state), tmp_path / "kept")
    assert said[:5] == ["hold still", "hold still", "took shot 1", "took shot 1", "hold still"]
    rig = calibrate(seen)
    assert rig.calibration.step == pytest.approx(STEP, rel=0.005)
    assert not rig.made_from["strays"] and not rig.made_from["needs"]
    assert calibrate(read_session([tmp_path / "kept"], CHARUCO)) == rig
    with pytest.raises(InputError, match="not empty"):
        collect([], CHARUCO, ["a", "b"], print, tmp_path / "kept")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("left{:02}.png", "right{:02}.png"),
        ("{}_L.JPG", "{}_R.JPG"),
        ("cam2_{}.png", "cam10_{:03}.png"),
        ("shot{}_cam0.png", "shot{}_cam1.png"),
        ("Left ({}).png", "Right ({}).png"),
        ("left/{}.png", "right/{:04}.png"),
        ("a/shot{}_cam0.png", "b/shot{}_cam1.png"),
        ("a/cam_{}.png", "b/cam_{}.png"),
    ],
)
def test_pictures_are_paired_by_number_though_one_is_missing(tmp_path, first, second):
    names = [first.format(n) for n in (1, 2, 3, 10)] + [second.format(n) for n in (1, 3, 10)]
    for name in [*names, "board.png", ".DS_Store", "notes.txt"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    one, other = group([tmp_path]).values()
    assert list(other) == ["1", "3", "10"]
    assert (one["10"], other["10"]) == (tmp_path / first.format(10), tmp_path / second.format(10))


def test_pictures_named_by_time_are_paired_by_order(tmp_path):
    for name in ("a/1000.png", "a/2000.png", "b/1003.png", "b/1998.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [own["2"].stem for own in group([tmp_path / "b", tmp_path / "a"]).values()] == ["1998", "2000"]
    (tmp_path / "a/3000.png").touch()
    with pytest.raises(InputError, match="a has 3, b has 2"):
        group([tmp_path])
    with pytest.raises(InputError, match="cannot tell two cameras apart"):
        group([tmp_path / "a"])
