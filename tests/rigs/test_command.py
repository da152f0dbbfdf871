"""`rtdefocus rig` as its page describes it, and on real data."""

import json
import re
import shlex
from dataclasses import replace
from itertools import chain
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks import rig_accuracy
from rtdefocus import Rig
from rtdefocus.cli import main
from rtdefocus.core.errors import InputError
from rtdefocus.depth.alignment import check_alignment
from rtdefocus.files.images import write_image
from rtdefocus.files.pictures import to_grey8
from rtdefocus.files.views import read_views
from rtdefocus.scenes.textures import texture
from rtdefocus.training.rigs.calibration import calibrate
from rtdefocus.training.rigs.pictures import group, read_session
from tests.daemon.test_manual import blocks
from tests.rigs.studio import CHARUCO, CHESSBOARD, HEIGHT, STEP, WIDTH, cameras, photographs, poses, turn
from tests.rigs.test_imports import kalibr

PAIR = cameras()
POSES = list(poses(PAIR, count=8, reach=0.04))
WALL = to_grey8(texture(np.random.default_rng(0), 512, 640, "leaves")), (turn(0, 20, 0), np.array([-0.75, -0.6, 1.3]))
BOARD = "--chessboard 9x6 --square 25mm"


def rig(line, status=0):
    result = CliRunner().invoke(main, ["rig", *shlex.split(line, comments=True)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def write_pair(views, names=("left.png", "right.png")):
    for name, view in zip(names, views):
        Path(name).parent.mkdir(exist_ok=True)
        write_image(name, view)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("rtdefocus.cli.commands.rig.stop_on_signals", lambda: lambda: False)
    Path("camchain.yaml").write_text(kalibr())


def test_the_pages_commands_run():
    for index, pose in enumerate(POSES):
        write_pair(photographs(PAIR, CHESSBOARD, pose), (f"left/{index}.png", f"right/{index}.png"))
    write_pair(camera.photograph(*WALL, 0.0025) for camera in PAIR)
    lines = re.findall(r"(?m)^rtdefocus rig (?!.*/dev/)(.*)", "".join(blocks("rigs.md", "sh")))
    assert len(lines) == 6
    for line in lines:
        rig(line)
    assert Rig.load("rig.json").calibration.step == pytest.approx(STEP, rel=0.003)


def test_the_pages_rig_as_people_type_it():
    (text,) = blocks("rigs.md", "json")
    for typed in (text, "\ufeff" + text.replace("\n", "\r\n"), text.replace("640", "640.0")):
        assert Rig.from_bytes(typed.encode()).metres(63.0) == pytest.approx(1)
    for right, wrong in ('"calibration"', '"Calibration"'), ('"step"', '"infinty": 3, "step"'):
        with pytest.raises(InputError, match="unknown key"):
            Rig.from_bytes(text.replace(right, wrong).encode())


def test_wide_pictures():
    for index, pose in enumerate(POSES):
        write_pair([np.hstack(photographs(PAIR, CHARUCO, pose))], [f"wide/{index}.png"])
    summary = json.loads(rig("calibrate wide --grid 1x2 --square 2,5cm --reference 1 -o rig.json --json").stdout)
    assert summary["positions"] == [[0, -1], [0, 0]]
    assert summary["calibration"]["step"] == pytest.approx(STEP, rel=0.005)


def video(frames):
    writer = cv2.VideoWriter("wide.avi", cv2.VideoWriter_fourcc(*"MJPG"), 40, (2 * WIDTH, HEIGHT), False)
    for views in frames:
        writer.write(np.hstack(views))
    writer.release()


@pytest.mark.slow
def test_a_live_camera_is_calibrated_and_checked():
    waved = poses(PAIR, reach=0.13, count=20, distance=0.42)
    video(chain.from_iterable([photographs(PAIR, CHARUCO, pose)] * 10 for pose in waved))
    result = rig("calibrate --array wide.avi --grid 1x2 --square 25mm -o rig.json")
    assert "of view 1's view" in result.stderr
    assert Rig.load("rig.json").calibration.step == pytest.approx(STEP, rel=0.005)
    video([photographs(PAIR, CHARUCO, POSES[0])] * 5)
    assert "agree" in rig("check --array wide.avi --rig rig.json --square 25mm").stdout


def test_a_repeating_pattern_is_no_knock():
    rig("import camchain.yaml -o rig.json")
    for pose in poses(PAIR, count=4, distance=0.3, reach=0):
        assert not check_alignment(Rig.load("rig.json"), photographs(PAIR, CHESSBOARD, pose)).problem


def test_a_knock_is_found():
    rig("import camchain.yaml -o rig.json")
    left, right = PAIR
    write_pair(camera.photograph(*WALL, 0.0025) for camera in (left, replace(right, axes=right.axes @ turn(0.3, 0, 0))))
    assert re.search(r"2\.\d px out of line", rig("check left.png right.png --rig rig.json", 1).output)
    for knock, problem in [((0.3, 0, 0), r"2\.\d px out of line"), ((0, 0.3, 0), r"distances are off by -[45]\.\d%")]:
        write_pair(photographs([left, replace(right, axes=right.axes @ turn(*knock))], CHESSBOARD, POSES[0]))
        assert re.search(problem, rig(f"check left.png right.png --rig rig.json {BOARD}", 1).output)
    write_pair(photographs(PAIR, CHESSBOARD, POSES[0]))
    assert "order" in rig(f"check right.png left.png --rig rig.json {BOARD}", 1).output


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("calibrate left right -o r.json", "--square 25mm"),
        ("calibrate left right --square 25 -o r.json", "with its unit"),
        ("calibrate --square 25mm -o r.json", "either pictures or --array"),
        ("calibrate left right --square 25mm --size 640x480 -o r.json", "--size needs --array"),
        ("calibrate left right --square 25mm -o nowhere/r.json", "folder is missing"),
        ("calibrate left right --square 25mm -o left/1.png", "end its name in .json"),
        ("calibrate left left --square 25mm -o r.json", "named twice"),
        ("calibrate left missing --square 25mm -o r.json", "no such file"),
        (f"calibrate left right {BOARD} -o r.json", "9×6 inner corners in 0 pictures from left"),
        ("calibrate left right --square 25mm --dictionary 9x9 -o r.json", "unknown ArUco dictionary"),
        ("calibrate left right --square 25mm --charuco 20x20 -o r.json", "too few markers"),
        ("calibrate --array missing.avi --grid 1x2 --square 25mm -o r.json", "no video file"),
        ("calibrate --array ipc://a --array ipc://b --reference 2 --square 25mm -o r.json", "no camera 2"),
        ("calibrate left --grid 99999x99999 --square 25mm -o r.json", "2 to 1024 cameras"),
        ("import camchain.yaml --reference 2 -o r.json", "no camera 2"),
        ("import camchain.yaml --unit mm -o r.json", "leave out"),
        ("check left/1.png right/1.png", "too little"),
        (f"check left/1.png right/1.png {BOARD}", "calibrated rig"),
    ],
)
def test_a_mistake_has_its_cause_named(line, cause):
    write_pair([np.full((90, 120), 128, np.uint8)] * 2, ("left/1.png", "right/1.png"))
    result = CliRunner().invoke(main, ["rig", *line.split()], catch_exceptions=False)
    assert result.exit_code and cause in result.output
    assert not Path("r.json").exists()


def test_real_pairs_match_opencv_and_measure_true(data):
    session = read_session([data / "chessboards"], rig_accuracy.BOARD)
    made, (miss, baseline, *_) = calibrate(session), rig_accuracy.opencv(session)
    assert made.made_from["miss"] == pytest.approx(miss, abs=0.001) and miss <= 0.215
    assert made.calibration.step == pytest.approx(baseline, abs=0.001) == pytest.approx(3.327, abs=0.002)
    assert (rig_accuracy.left_out(session, data / "chessboards").max(axis=0) < [0.005, 0.002, 0.01]).all()


def test_real_pairs_agree_with_their_rig_until_it_is_knocked(data):
    made = calibrate(read_session([data / "chessboards"], rig_accuracy.BOARD))
    pairs = [read_views(files) for files in zip(*(own.values() for own in group([data / "chessboards"]).values()))]
    assert not any(check_alignment(made, views).problem for views in pairs)
    assert sum(bool(check_alignment(made, [left, np.roll(right, 2, 0)]).problem) for left, right in pairs) >= 9


def test_cotton_in_metres(data):
    assert rig_accuracy.cotton(data, "fast") < 0.01
