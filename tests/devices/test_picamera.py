import sys
from itertools import groupby

import numpy as np
import pytest

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.devices.picamera import PiCamera, PiLens
from rtdefocus.devices.protocols import BusyError
from rtdefocus.devices.settings import CaptureSettings
from rtdefocus.files.pictures import to_image
from tests.devices import fake_picamera2
from tests.devices.contracts import CameraContract, LensContract, eventually, next_frame, opened
from tests.devices.fake_picamera2 import COLOUR, Picamera2


@pytest.fixture(autouse=True)
def library(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", fake_picamera2)


def pi_camera(**settings):
    return PiCamera(0, CaptureSettings(**{"size": (100, 64), "rate": 200} | settings))


@pytest.fixture
def camera():
    return pi_camera()


@pytest.fixture
def lens(camera):
    with opened(camera):
        yield PiLens(camera)


class TestCamera(CameraContract):
    pass


class TestLens(LensContract):
    pass


@pytest.mark.parametrize("name", ["RGB", "BGR", "YUYV", "UYVY", "NV12", "YUV420", "GREY", "RGGB10"])
def test_each_format_gives_the_picture_without_its_padding(name):
    with opened(pi_camera(format=name)) as camera:
        image = to_image(next_frame(camera).picture)
    image = image / np.iinfo(image.dtype).max * 255
    assert image.shape[:2] == (64, 100)
    assert np.abs(image[:, :46] - (135 if name == "GREY" else COLOUR)).max() <= 2
    assert image[:, 54:].max() == 0


def test_settings_reach_libcamera_in_its_units():
    with opened(pi_camera(rate=50, exposure=0.004, gain=2)) as camera:
        wanted = {"FrameDurationLimits": (20000, 20000), "ExposureTime": 4000, "AnalogueGain": 2.0, "Sharpness": 0.0}
        assert camera.device.applied == wanted


def test_the_lens_gives_no_position_until_its_slew_ends(lens):
    lens.open()
    assert eventually(lens.position) == 1.0
    lens.move(12)
    seen = []
    eventually(lambda: seen.append(lens.position()) or seen[-1], pause=0.001)
    assert [position for position, _ in groupby(seen)] in ([None, 12.0], [12.0])


def test_a_lens_that_stops_short_of_its_advertised_range_says_where(monkeypatch):
    monkeypatch.setattr(Picamera2, "lens_control", (0.0, 32.0, 1.0))
    with opened(pi_camera()) as camera, opened(PiLens(camera)) as lens:
        lens.move(30)
        assert eventually(lens.position) == 15.0


def test_a_fixed_focus_camera_has_no_lens(monkeypatch):
    monkeypatch.setattr(Picamera2, "lens_control", None)
    with opened(pi_camera()) as camera, pytest.raises(InputError, match="no focus motor"):
        PiLens(camera).open()


def test_faults_are_named(camera, monkeypatch):
    with opened(camera), pytest.raises(BusyError, match="another program"):
        pi_camera().open()
    with pytest.raises(DeviceError, match="No camera number 1"):
        PiCamera(1).open()
    with pytest.raises(InputError, match="no format MJPEG"):
        pi_camera(format="MJPEG").open()
    assert not Picamera2.in_use
    monkeypatch.setitem(sys.modules, "picamera2", None)
    with pytest.raises(InputError, match="python3-picamera2"):
        camera.open()
