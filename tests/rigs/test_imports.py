"""Other tools' files, written here from cameras of known geometry, must measure a board truly."""

from contextlib import suppress

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import Rig
from rtdefocus.core.errors import InputError
from rtdefocus.training.rigs.gauge import measure
from rtdefocus.training.rigs.imports import Hints, import_rig
from tests.rigs.studio import HEIGHT, SIZE, STEP, WIDTH, cameras, poses, sight

PAIR = cameras()
LIGHT_FIELD = """[intrinsics]
focal_length_mm = 50.0
image_resolution_x_px = 400
image_resolution_y_px = 300
sensor_size_mm = 20.0

[extrinsics]
num_cams_x = 5
num_cams_y = 3
baseline_mm = 10.0
focus_distance_m = 2.0
"""


def between(first, second):
    """R and T, from the first camera's axes to the second's."""
    return second.axes.T @ first.axes, second.axes.T @ (first.centre - second.centre)[:, None]


def opencv(path, names=("M1", "D1", "M2", "D2"), truth=PAIR, **more):
    turn, shift = between(*truth)
    values = dict(zip(names, [each for camera in truth for each in (camera.matrix, camera.distortion[None])]))
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in (values | {"R": turn, "T": 1000 * shift} | more).items():
        storage.write(name, value)
    storage.release()
    return path


def ros(message=False):
    left, right = PAIR
    rectified = cv2.stereoRectify(left.matrix, left.distortion, right.matrix, right.distortion, SIZE, *between(*PAIR))
    for camera, turn, projection in zip(PAIR, rectified[:2], rectified[2:4]):
        lists = [each.ravel().tolist() for each in (camera.matrix, camera.distortion, turn, projection)]
        if message:
            table = {"width": WIDTH, "height": HEIGHT, "binning_x": 0, "roi": {"x_offset": 0, "y_offset": 0}}
            yield yaml.dump(table | dict(zip("kdrp", lists), distortion_model="plumb_bob")) + "---\n"
        else:
            names = "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
            table = {"image_width": WIDTH, "image_height": HEIGHT, "distortion_model": "plumb_bob"}
            yield yaml.dump(table | {name: {"data": data} for name, data in zip(names, lists)}, default_flow_style=None)


def kalibr(truth=PAIR):
    chain = {}
    for index, camera in enumerate(truth):
        chain[f"cam{index}"] = {
            "camera_model": "pinhole",
            "intrinsics": camera.matrix[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
            "distortion_model": "equidistant" if camera.fisheye else "radtan",
            "distortion_coeffs": camera.distortion[:4].tolist(),
            "resolution": [WIDTH, HEIGHT],
            "T_cn_cnm1": [*np.hstack(between(truth[index - 1], camera)).tolist(), [0, 0, 0, 1]],
        }
    del chain["cam0"]["T_cn_cnm1"]
    return yaml.dump(chain, default_flow_style=None)


def written(folder, *texts, suffix=".yaml"):
    paths = [folder / f"{index}{suffix}" for index in range(len(texts))]
    for path, text in zip(paths, texts):
        path.write_bytes(text.encode())
    return paths


def assert_true(rig, truth=PAIR):
    reading = measure(rig, sight(truth, next(poses(truth)), np.random.default_rng(0), 0))
    assert abs(reading.distance_error) < 1e-4 and reading.flatness < 1e-5 and reading.misses.max() < 0.01
    assert rig.calibration.step == pytest.approx(STEP) and rig.size == SIZE


@pytest.mark.parametrize("suffix", ["yml", "xml", "json"])
@pytest.mark.parametrize("names", [("M1", "D1", "M2", "D2"), ("cameraMatrixL", "distL", "cameraMatrixR", "distR")])
def test_opencv(tmp_path, suffix, names):
    assert_true(import_rig([opencv(tmp_path / f"a.{suffix}", names)], Hints(0.001, SIZE)))


def test_opencv_4s_two_files(tmp_path):
    text = opencv(tmp_path / "a.yml", image_width=WIDTH, image_height=HEIGHT).read_text().partition("---\n")[2]
    at = text.index("R:")
    assert_true(import_rig(written(tmp_path, "%YAML:1.0\n---\n" + text[at:], "%YAML:1.0\n" + text[:at]), Hints(0.001)))


def test_opencv_is_asked_what_it_leaves_unsaid(tmp_path):
    file = opencv(tmp_path / "a.yml", truth=(wide := cameras(focal=200, fisheye=True)))
    for hints, cure in [
        (Hints(), "50 apart.*--unit"),
        (Hints(0.001), "--model"),
        (Hints(0.001, None, "fisheye"), "--size"),
        (Hints(0.001, (1920, 1080), "fisheye"), "not calibrated at 1920×1080"),
    ]:
        with pytest.raises(InputError, match=cure):
            import_rig([file], hints)
    assert_true(import_rig([file], Hints(0.001, SIZE, "fisheye")), wide)


@pytest.mark.parametrize("message", [False, True])
def test_ros_in_either_order(tmp_path, message):
    paths = written(tmp_path, *ros(message))
    assert_true(import_rig(paths))
    assert_true(import_rig(paths[::-1]), PAIR[::-1])
    for wrong, cause in (paths[:1], "one camera's"), (paths[:1] * 2, "no baseline"), (paths[1:] * 2, "same place"):
        with pytest.raises(InputError, match=cause):
            import_rig(wrong)


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_kalibr_chain(tmp_path, fisheye):
    truth = cameras([(0, 0), (0, 1), (1, 1), (1, 0)], fisheye=fisheye)
    assert_true(rig := import_rig(written(tmp_path, kalibr(truth)), reference=2), truth)
    assert rig.offsets == pytest.approx(np.array([(-1, -1), (-1, 0), (0, 0), (0, -1)]), abs=1e-5)


def test_a_light_field(tmp_path):
    rig = import_rig(written(tmp_path, LIGHT_FIELD, suffix=".cfg"))
    assert rig.positions == Rig.grid(3, 5).positions and rig.size == (400, 300)
    assert rig.metres(np.array([0, 5, -2.5])) == pytest.approx([2, 1, 4])
    # The point on the middle camera's axis in the plane of focus is in the middle of every view.
    corner = import_rig([tmp_path / "0.cfg"], reference=0).calibration.pinhole
    assert (corner.cx + corner.fx * 0.02 / 2, corner.cy + corner.fy * 0.01 / 2) == pytest.approx((199.5, 149.5))


@pytest.mark.parametrize(
    "saved", [lambda text: "\ufeff" + text.replace("\n", "\r\n"), lambda text: f"# mine\n\n{text}\n\n", str.upper]
)
def test_files_as_editors_save_them(tmp_path, saved):
    for text, suffix in (kalibr(), ".yaml"), (LIGHT_FIELD, ".cfg"):
        plain, other = written(tmp_path, text, saved(text), suffix=suffix)
        assert import_rig([other]) == import_rig([plain])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (kalibr().replace("pinhole", "omni"), "camera model 'omni'"),
        (kalibr().replace("radtan", "fov"), "distortion model 'fov'"),
        (kalibr().replace("cam1", "cam2"), "no cam1"),
        (kalibr().replace("cam1", "cam0"), "key twice"),
        (kalibr().replace("[480, 360]", "[480, 320]", 1), "sizes differ"),
        (kalibr().replace("[0.99", "[0.5"), "not a rotation"),
        (kalibr().replace("0.05,", "nan,"), "not finite"),
        (kalibr().replace("0.05,", "0,05,"), "distortion_coeffs"),
        ("just words", "no table"),
        ("a: 1", "no rig that we know"),
        ("[" * 5000, "cannot read"),
        ("#" * (2**20 + 1), "larger than"),
    ],
    ids=lambda value: value[:12],
)
def test_a_wrong_file_has_its_cause_named(tmp_path, text, cause):
    with pytest.raises(InputError, match=cause):
        import_rig(written(tmp_path, text))


@given(st.data())
def test_any_damage_gives_a_rig_or_a_clear_error(tmp_path, data):
    sources = [([kalibr()], ".yaml"), (list(ros()), ".yaml"), ([LIGHT_FIELD], ".cfg")]
    for (text, *others), suffix in sources:
        at = data.draw(st.integers(0, len(text)))
        patch = data.draw(st.sampled_from(["", "-", "e99", "0", "[", "\n", "*a", ": ", "\0"]) | st.text(max_size=3))
        damaged = text[:at] + patch + text[at + data.draw(st.integers(0, 20)) :]
        with suppress(InputError):
            rig = import_rig(written(tmp_path, damaged, *others, suffix=suffix))
            assert Rig.from_bytes(rig.to_bytes()) == rig
