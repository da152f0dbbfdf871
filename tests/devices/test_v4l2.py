"""What can be checked without a driver. The rest is in tests/guest."""

import ctypes
import shutil
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.devices.buffers import Layout
from rtdefocus.devices.settings import CaptureSettings, PixelFormat
from rtdefocus.devices.v4l2 import abi, formats, names
from rtdefocus.devices.v4l2.camera import V4l2Camera
from rtdefocus.devices.v4l2.node import Control


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler and the kernel's headers")
def test_the_interface_matches_the_kernels_header():
    claims = []
    for name, value in vars(abi).items():
        if name.startswith(("V4L2_", "VIDIOC_", "VIDEO_")):
            claims.append(f"{name} == {value}")
        elif name.startswith("v4l2_"):
            claims.append(f"sizeof(struct {name}) == {ctypes.sizeof(value)}")
            fields = [field for field, _ in value._fields_ if field not in ("sizes", "reserved")]
            claims += [f"offsetof(struct {name}, {field}) == {getattr(value, field).offset}" for field in fields]
    spelt = {"RGB": "RGB24", "BGR": "BGR24", "GREY": "GREY", "NV12": "NV12 NV12M", "YUV420": "YUV420 YUV420M"}
    spelt |= {"MJPEG": "MJPEG JPEG", "YUYV": "YUYV", "UYVY": "UYVY"}
    for code, (name, bits) in formats.FOURCCS.items():
        macros = spelt.get(str(PixelFormat(name, bits)), f"Y{bits}" if name == "GREY" else f"S{name}{bits}")
        claims.append(" || ".join(f"V4L2_PIX_FMT_{macro} == {code}" for macro in macros.split()))
    source = "#include <stddef.h>\n#include <linux/videodev2.h>\n"
    source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    result = subprocess.run(["cc", "-fsyntax-only", "-xc", "-"], input=source, text=True, capture_output=True)
    assert result.returncode == 0, result.stderr


@given(st.integers(-500, 500), st.integers(0, 1000), st.integers(1, 50), st.floats(-1e6, 1e6))
def test_a_control_is_given_only_values_that_it_takes(least, span, step, value):
    allowed = range(least, least + span + 1, step)
    nearest = Control(least, least + span, step).nearest(value)
    assert nearest in allowed
    assert abs(nearest - value) == pytest.approx(min(abs(other - value) for other in allowed))


@pytest.mark.parametrize(("align", "white"), [("low", 1023), ("high", 65535)])
def test_alignment_decides_what_white_is(align, white):
    layout = Layout(PixelFormat("RGGB", 10), (4, 2), (12,), align=align)
    picture = layout.picture([np.arange(12, dtype=np.uint16).view(np.uint8)])
    assert picture.white == white
    assert picture.pixels.tolist() == [[0, 1, 2, 3], [6, 7, 8, 9]]


@pytest.mark.parametrize(("name", "length"), [("GREY", 28), ("YUYV", 32), ("NV12", 44), ("YUV420", 46)])
def test_a_short_buffer_is_damaged(name, length):
    layout = Layout(PixelFormat(name), (4, 4), (8,))
    assert layout.picture([np.zeros(length, np.uint8)]).pixels.shape[:2] == (4, 4)
    with pytest.raises(DamagedFrameError):
        layout.picture([np.zeros(length - 1, np.uint8)])


@pytest.mark.parametrize(
    "settings",
    [{"size": (0, 480)}, {"format": "RGB10"}, {"rate": 0}, {"exposure": -1}, {"gain": np.nan}, {"align": "left"}],
)
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        CaptureSettings(**settings)


def test_what_is_no_camera_is_named(tmp_path):
    with pytest.raises(DeviceError, match="it is not there"):
        V4l2Camera(str(tmp_path / "video0")).open()
    (tmp_path / "video0").touch()
    with pytest.raises(InputError, match="gives no pictures"):
        V4l2Camera(str(tmp_path / "video0")).open()


def test_a_name_follows_its_camera_and_never_takes_its_twin(tmp_path, monkeypatch):
    monkeypatch.setattr(names, "SYSFS", tmp_path)
    monkeypatch.setattr(names, "_first_seen", {})

    def plug(node, port, model="C920"):
        (tmp_path / node).mkdir()
        (tmp_path / node / "name").write_text(model)
        (tmp_path / node / "index").write_text("0")
        (tmp_path / node / "device").symlink_to(tmp_path / port)

    plug("video0", "usb1")
    plug("video2", "usb2")
    assert names.locate("/dev/video0") == "/dev/video0"
    shutil.rmtree(tmp_path / "video0")
    plug("video0", "usb4", "another model")
    assert names.locate("/dev/video0") is None
    plug("video4", "usb3")
    assert names.locate("/dev/video0") == "/dev/video4"
    plug("video6", "usb1")
    assert names.locate("/dev/video0") == "/dev/video6"
