import base64
import json
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

from rtdefocus import Picture, Profile
from rtdefocus.cli import main
from rtdefocus.core.errors import InputError
from rtdefocus.devices.feed import POLL_S, Feed
from rtdefocus.devices.recorded import RecordedCamera
from rtdefocus.tools.recorder import record
from rtdefocus.wire.messages import DefocusMessage, FrameMessage, Header
from rtdefocus.wire.recording import Recording, RecordingWriter
from tests.daemon.rigging import first

SAMPLE = Path(__file__).with_name("recording-v1.mcap")


def noise(*shape, dtype=np.uint8):
    return np.random.default_rng(len(shape)).integers(0, 256, shape).astype(dtype)


def write(path, pictures):
    with path.open("wb") as file:
        writer = RecordingWriter(file, {}, {})
        for number, picture in enumerate(pictures):
            header = Header(1, "test", "eye", number, 0, 10**6 * number)
            writer.write(DefocusMessage(*header, *[np.zeros((1, 1), np.float32)] * 5, "px", 2.0, 64, (64, 64), None))
            writer.write(FrameMessage.of(header, picture, 0.5 * number))
        writer.finish()
    return path


def read_json(path, topic):
    with path.open("rb") as file:
        return [(schema, json.loads(message.data)) for schema, _, message in make_reader(file).iter_messages([topic])]


def replay_and_compare(serve, daemon, path, frames):
    first(daemon.client.subscribe("focus"), lambda focus: focus.state == "focused")
    daemon.client.trigger((0, 0, 0.5, 0.5))
    summary = record(daemon.client, path, frames=frames, patience=120)
    assert (summary.frames, summary.profiles) == ({"eye": frames}, ["eye"])
    daemon.stop()
    originals = {message["sequence"]: message for _, message in read_json(path, "/eye/defocus")}
    maps = serve(cameras={"eye": {"recording": str(path)}}).client.subscribe("defocus", newest=False)
    for _ in range(frames + 2):
        again = first(maps)
        original = originals[again.sequence]
        assert (again.unit, again.position) == (original["unit"], original["position"])
        np.testing.assert_array_equal(again.magnitude.ravel(), np.array(original["magnitude"], np.float32))
        assert np.isfinite(again.magnitude).any()


def test_a_run_replays_to_the_same_magnitudes(serve, sweep, tmp_path):
    replay_and_compare(serve, serve(cameras={"eye": {"sweep": sweep, "rate": 60}}), path := tmp_path / "a.mcap", 12)
    with path.open("rb") as file:
        (attachment,) = make_reader(file).iter_attachments()
    assert Profile.from_bytes(attachment.data).name == "generic"
    schema, image = read_json(path, "/eye/frame")[0]
    assert (schema.name, image["encoding"], image["step"]) == ("foxglove.RawImage", "rgb8", 3 * 192)
    assert len(base64.b64decode(image["data"])) == image["height"] * image["step"]
    assert json.loads(schema.data)["properties"]["data"] == {"type": "string", "contentEncoding": "base64"}
    schema, focus = read_json(path, "/eye/focus")[0]
    assert set(json.loads(schema.data)["properties"]) == set(focus)


@pytest.mark.slow
def test_a_real_sweeps_run_replays_to_the_same_magnitudes(serve, data, tmp_path):
    daemon = serve(cameras={"eye": {"sweep": str(data / "sweeps" / "webcam-desk")}})
    replay_and_compare(serve, daemon, tmp_path / "a.mcap", 30)


def test_every_format_is_kept_without_loss(tmp_path):
    pictures = [
        Picture(noise(6, 10, 3)[:, :8], "BGR"),
        Picture(noise(6, 8, 2), "UYVY", full_range=True),
        Picture(noise(6, 8), "NV12", (noise(3, 4, 2),)),
        Picture(noise(7, 9), "YUV420", (noise(3, 4), noise(3, 4)[::-1])),
        Picture(noise(6, 8, dtype=np.uint16), "GRBG", bits=10),
        Picture(noise(6, 8, 3, dtype=np.float32), "RGB"),
        Picture(cv2.imencode(".jpg", noise(8, 8))[1].ravel(), "MJPEG"),
    ]
    shots = list(Recording(write(tmp_path / "a.mcap", pictures)).shots("eye"))
    assert len(shots) == len(pictures)
    for picture, shot in zip(pictures, shots):
        np.testing.assert_equal(vars(shot.picture), vars(picture))
        assert shot.picture.pixels.dtype == picture.pixels.dtype


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    pictures = [Picture.of(noise(256, 256) // (number + 1)) for number in range(5)]
    return write(tmp_path_factory.mktemp("recording") / "whole.mcap", pictures), pictures


def test_a_cut_off_recording_loops_over_its_whole_chunks(whole, tmp_path):
    (path := tmp_path / "cut.mcap").write_bytes(whole[0].read_bytes()[: whole[0].stat().st_size // 2])
    camera = RecordedCamera(str(path))
    assert [camera.read(9).sequence for _ in range(5)] == [0, 1, 0, 1, 0]


@given(st.floats(0, 1), st.integers(0, 400) | st.integers(0, 2**19), st.integers(1, 255))
def test_a_damaged_recording_gives_true_frames_or_a_clear_error(whole, share, place, flip):
    path, pictures = whole
    content = bytearray(path.read_bytes())
    content[place % len(content)] ^= flip
    (damaged := path.with_name("damaged.mcap")).write_bytes(content[: round(share * len(content))])
    try:
        shots = list(Recording(damaged).shots("eye"))
    except InputError as error:
        assert "damaged.mcap" in str(error)
    else:
        assert all(np.array_equal(shot.picture.pixels, picture.pixels) for shot, picture in zip(shots, pictures))


def test_version_1_still_opens():
    shots = list(Recording(SAMPLE).shots("eye"))
    assert [(shot.sequence, shot.position, shot.scale.scale) for shot in shots] == [(0, 0, 2), (1, 0.5, 2)]
    assert np.array_equal(shots[1].picture.pixels, np.eye(4) * 255)


def test_a_full_disk_gets_one_line_and_an_old_file_is_kept(serve, sweep, tmp_path):
    daemon = serve(cameras={"eye": {"sweep": sweep}})
    options = "--publish", daemon.publish, "--control", daemon.control, "--timeout", "99", "--frames", "3"
    old = Path(shutil.copy(SAMPLE, tmp_path))
    for path, complaint in (("/dev/full", "No space left on device"), (old, "add --force")):
        result = CliRunner().invoke(main, ["record", "-o", str(path), *options])
        assert (result.exit_code, complaint in result.output) == (1, True), result.output
    assert old.read_bytes() == SAMPLE.read_bytes()


def test_a_replay_that_waits_for_its_worker_is_not_taken_for_a_hung_camera():
    seen = []

    def slow_worker(_):
        feed.stop()
        time.sleep(2 * POLL_S)
        seen.append(feed.condition())

    feed = Feed("replay", SimpleNamespace(open=list, read=str, close=list), slow_worker, patience=0.01)
    feed.run()
    assert seen == [("ok", "")]
