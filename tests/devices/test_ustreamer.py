"""The daemon on Debian's ustreamer, which with no camera streams a picture of our choice. tests/guest gives it one."""

import shutil
import socket
import subprocess
from contextlib import contextmanager

import cv2
import numpy as np
import pytest

from rtdefocus.core import srgb
from rtdefocus.scenes.textures import texture
from tests.devices.contracts import eventually

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("ustreamer"), reason="needs ustreamer")]


@contextmanager
def ustreamer(folder, port, size):
    light = texture(np.random.default_rng(1), *size[::-1], "leaves")
    cv2.imwrite(str(folder / "blank.jpg"), srgb.encode(light))
    options = f"--host 127.0.0.1 --port {port} --device {folder}/absent --blank {folder}/blank.jpg"
    with subprocess.Popen(["ustreamer", *options.split()], stderr=subprocess.DEVNULL) as server:
        try:
            yield
        finally:
            server.kill()


def test_the_daemon_makes_maps_from_the_stream_and_outlives_its_restart(start_daemon, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    daemon = start_daemon("--device", f"http://127.0.0.1:{port}/stream")
    maps = daemon.client.subscribe("defocus")
    for size in ((640, 480), (320, 256)):
        with ustreamer(tmp_path, port, size):
            tiles = eventually(lambda size=size: (tiles := maps.receive(1)) and tiles.size == size and tiles, 120)
            assert np.isfinite(tiles.magnitude).mean() > 0.5
        assert eventually(lambda: daemon.client.status()[0].health == "gone", pause=0.1)
    assert daemon.process.poll() is None
    assert "WARN" not in daemon.log.read_text()
