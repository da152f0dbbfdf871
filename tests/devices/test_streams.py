import http.server
import threading
import time
from contextlib import suppress

import cv2
import numpy as np
import pytest

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.devices.streams import StreamCamera
from rtdefocus.files.pictures import size_of, to_rgb8
from tests.devices.contracts import CameraContract, eventually, next_frame, opened


def picture(size=(96, 64), red=200):
    image = np.zeros((size[1], size[0], 3), np.uint8)
    image[:, : size[0] // 2] = (40, 120, red)
    return image


def jpeg(size=(96, 64)):
    return cv2.imencode(".jpg", picture(size))[1].tobytes()


class Streamer(http.server.BaseHTTPRequestHandler):
    """Sends its server's `jpeg` over and over: nothing while that is empty, and hangs up when it is None."""

    def do_GET(self):
        self.send_response(200 if self.path.startswith("/stream") else 404)
        self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cut")
        self.end_headers()
        with suppress(ConnectionError):
            while (data := self.server.jpeg) is not None:
                if data:
                    head = f"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: {len(data)}\r\n\r\n"
                    self.wfile.write(head.encode() + data + b"\r\n")
                time.sleep(0.02)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Streamer) as server:
        server.jpeg, server.url = jpeg(), f"http://127.0.0.1:{server.server_port}/stream"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.jpeg = None
        server.shutdown()


def write_video(path, codec="mp4v", rate=50):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*codec), rate, (96, 64))
    for red in (50, 100, 150, 200):
        writer.write(picture(red=red))
    writer.release()
    return str(path)


class TestFile(CameraContract):
    @pytest.fixture
    def camera(self, tmp_path):
        return StreamCamera(write_video(tmp_path / "clip.mp4"))


class TestNetwork(CameraContract):
    @pytest.fixture
    def camera(self, server):
        return StreamCamera(server.url)


@pytest.mark.parametrize(("name", "codec"), [("12:30.mp4", "mp4v"), ("clip.avi", "MJPG")])
def test_a_file_loops_no_faster_than_its_own_rate(tmp_path, monkeypatch, name, codec):
    write_video(tmp_path / name, codec)
    monkeypatch.chdir(tmp_path)
    start = time.monotonic()
    with opened(StreamCamera(name)) as camera:
        frames = [next_frame(camera) for _ in range(10)]
    assert time.monotonic() - start >= frames[-1].sequence / 50
    for frame in frames:
        assert to_rgb8(frame.picture)[30, 20].tolist() == pytest.approx(
            (50 + 50 * (frame.sequence % 4), 120, 40), abs=10
        )


def test_a_stream_that_changes_size_is_not_rescaled(server):
    with opened(StreamCamera(server.url)) as camera:
        assert size_of(next_frame(camera).picture) == (96, 64)
        server.jpeg = jpeg((160, 128))
        assert eventually(lambda: to_rgb8(next_frame(camera).picture).shape == (128, 160, 3))


def test_a_truncated_frame_is_damaged_and_the_stream_goes_on(server):
    with opened(StreamCamera(server.url)) as camera:
        server.jpeg = jpeg()[:-40]
        with pytest.raises(DamagedFrameError):
            eventually(lambda: camera.read(0.1) and None)
        server.jpeg = jpeg()
        assert next_frame(camera)


def test_a_hung_server_blocks_neither_reading_nor_closing_and_a_lost_one_is_an_error(server):
    with opened(StreamCamera(server.url)) as camera:
        server.jpeg = b""
        assert eventually(lambda: camera.read(0.1) is None)
        server.jpeg = None
        for _ in range(2):
            with pytest.raises(DeviceError, match="has ended"):
                eventually(lambda: camera.read(0.1) and None)


def test_errors_keep_passwords_to_themselves(server):
    with pytest.raises(DeviceError, match=r"no video comes from http://127.0.0.1:\d+/missing;") as caught:
        StreamCamera(f"http://admin:se@cret@127.0.0.1:{server.server_port}/missing?token=secret").open()
    assert "cret" not in str(caught.value)


def test_a_missing_or_damaged_file_is_named(tmp_path):
    with pytest.raises(InputError, match="no video file"):
        StreamCamera(str(tmp_path / "clip.mp4")).open()
    (tmp_path / "clip.mp4").write_bytes(b"not a video")
    with pytest.raises(InputError, match="damaged or not a video"):
        StreamCamera(str(tmp_path / "clip.mp4")).open()
