import signal
from pathlib import Path

import numpy as np
import pytest

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.devices.protocols import BusyError
from rtdefocus.devices.settings import CaptureSettings
from rtdefocus.devices.v4l2 import abi, formats
from rtdefocus.devices.v4l2.camera import V4l2Camera
from rtdefocus.devices.v4l2.lens import V4l2Lens, find_lens
from rtdefocus.devices.v4l2.node import Node
from rtdefocus.files.pictures import size_of, to_grey8, to_image
from tests.devices.contracts import CameraContract, LensContract, eventually, next_frame, opened
from tests.guest.inside.tools import controls, shell

# White, yellow, cyan, green, magenta, red, blue and black, at 75%.
BARS = 0.75 * np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [0, 0, 0]])
VIVID_FORMATS = {"YUYV", "UYVY", "NV12", "YUV420", "RGB", "BGR", "GREY", "GREY10", "GREY12", "GREY16"}
VIVID_FORMATS |= {f"{order}{bits}" for order in ("RGGB", "BGGR", "GRBG", "GBRG") for bits in ("", 10, 12, 16)}


def assert_bars(picture, name):
    image = to_image(picture)
    bars = image[10:-10, 20::40] / np.iinfo(image.dtype).max
    wanted = BARS if image.ndim == 3 else BARS @ (0.2126, 0.7152, 0.0722)
    assert image.shape[:2] == (180, 320), name
    assert np.abs(bars - wanted).max() < 0.02, (name, bars[0])


def read_until_it_fails(camera):
    eventually(lambda: camera.read(0.5) and None, pause=0)


class TestWebcam(CameraContract):
    @pytest.fixture
    def camera(self, webcam):
        return V4l2Camera(webcam.device)


class TestWebcamLens(LensContract):
    @pytest.fixture
    def lens(self, webcam):
        return V4l2Lens(webcam.device)


class TestMultiPlanar(CameraContract):
    @pytest.fixture
    def camera(self, vivid):
        return V4l2Camera(vivid[1], CaptureSettings(rate=10))


@pytest.mark.parametrize(("planar", "padded"), [(0, False), (0, True), (1, False), (1, True)])
def test_every_format_shows_the_colour_bars(vivid, monkeypatch, planar, padded):
    request = Node.request

    def ask_for_long_rows(node, code, argument, *rest, **options):
        if code == abi.VIDIOC_S_FMT:
            for plane in argument.fmt.pix_mp.plane_fmt[:3] if planar else [argument.fmt.pix]:
                plane.bytesperline = 1024
        return request(node, code, argument, *rest, **options)

    if padded:
        monkeypatch.setattr(Node, "request", ask_for_long_rows)
    with Node(vivid[planar]) as node:
        offered = {code: formats.FOURCCS[code] for code in formats.offered(node)}
    assert set(map(str, offered.values())) == VIVID_FORMATS
    assert len(offered) == len(VIVID_FORMATS) + 2 * planar  # NV12 and YUV420 also with a buffer for each plane
    for code, pixel_format in offered.items():
        monkeypatch.setattr(formats, "offered", lambda _, code=code: [code])
        with opened(V4l2Camera(vivid[planar], CaptureSettings(format=str(pixel_format), rate=10))) as camera:
            picture = next_frame(camera).picture
        assert picture.format == pixel_format.name
        assert (picture.pixels.strides[0] == 1024) == padded
        assert_bars(picture, code.to_bytes(4, "little"))


def test_full_range_yuv_is_noticed(vivid):
    shell(f"v4l2-ctl -d {vivid[0]} --set-ctrl quantization=1")
    with opened(V4l2Camera(vivid[0], CaptureSettings(format="NV12"))) as camera:
        picture = next_frame(camera).picture
    assert picture.full_range
    assert_bars(picture, "NV12")


def test_size_and_rate_are_set_and_then_put_back(vivid, caplog):
    state = f"v4l2-ctl -d {vivid[0]} --get-fmt-video --get-parm"
    found = shell(state)
    with opened(V4l2Camera(vivid[0], CaptureSettings((600, 350), "GREY", 5))) as camera:
        assert size_of(next_frame(camera).picture) == (640, 360)
        assert "5.000" in shell(state)
    assert "has no size 600×350, and gives 640×360" in caplog.text
    assert shell(state) == found


def test_injected_faults(vivid):
    camera = V4l2Camera(vivid[0])

    def inject(fault):
        shell(f"v4l2-ctl -d {vivid[0]} --set-ctrl {fault}=1")

    for fault in ("inject_vidioc_reqbufs_error", "inject_vidioc_qbuf_error", "inject_vidioc_streamon_error"):
        inject(fault)
        with pytest.raises(DeviceError):
            camera.open()
    with opened(camera):
        with Node(vivid[0]) as node, pytest.raises(DamagedFrameError):
            eventually(lambda: node.set(0xF0F042, 1) or (camera.read(0.5) and None))  # inject_v4l2_buf_flag_error
        assert_bars(next_frame(camera).picture, "after a damaged frame")
        for fault in ("inject_fatal_streaming_error", "disconnect"):
            camera.open()
            assert_bars(next_frame(camera).picture, f"before {fault}")
            inject(fault)
            with pytest.raises(DeviceError, match=vivid[0]):
                eventually(lambda: next_frame(camera) and None)


@pytest.mark.parametrize("name", ["YUYV", "MJPEG"])
def test_the_picture_follows_the_lens(webcam, name):
    camera = V4l2Camera(webcam.device, CaptureSettings(format=name))
    with opened(camera), opened(find_lens(webcam.device)) as lens:
        assert (lens.limits, lens.step) == ((0, 250), 5)
        assert next_frame(camera).picture.format == name
        assert to_grey8(next_frame(camera).picture).std() < 30
        lens.move(121.7)
        assert lens.position() == 120
        assert eventually(lambda: to_grey8(next_frame(camera).picture).std() > 50)


@pytest.mark.parametrize(("name", "file"), [("YUYV", "0.yuyv"), ("MJPEG", "0.jpg")])
def test_a_short_frame_is_damaged(webcam, name, file):
    path = Path("/out/pictures", file)
    whole = path.read_bytes()
    with opened(V4l2Camera(webcam.device, CaptureSettings(format=name))) as camera:
        path.write_bytes(whole[:-500])
        try:
            with pytest.raises(DamagedFrameError):
                read_until_it_fails(camera)
        finally:
            path.write_bytes(whole)
        assert next_frame(camera)


def test_the_webcam_is_left_as_it_was_found(webcam):
    names = "focus_automatic_continuous", "focus_absolute", "auto_exposure", "exposure_time_absolute", "gain"
    descriptors = len([*Path("/proc/self/fd").iterdir()])
    camera = V4l2Camera(webcam.device, CaptureSettings(exposure=0.02, gain=10))
    with opened(camera), opened(V4l2Lens(webcam.device)) as lens:
        lens.move(100)
        assert controls(webcam.device, *names) == [0, 100, 1, 200, 10]
    assert controls(webcam.device, *names) == [1, 0, 3, 150, 64]
    assert len([*Path("/proc/self/fd").iterdir()]) == descriptors


def test_a_second_program_is_refused_and_harms_nothing(webcam):
    with opened(V4l2Camera(webcam.device)) as camera, opened(V4l2Lens(webcam.device)):
        for second in (V4l2Camera(webcam.device, CaptureSettings(gain=1)), V4l2Lens(webcam.device)):
            with pytest.raises(BusyError):
                second.open()
        assert controls(webcam.device, "focus_automatic_continuous", "gain") == [0, 64]
        assert next_frame(camera)


def test_what_cannot_be_had_is_named(webcam, vivid):
    for device, message in [
        (V4l2Camera(webcam.metadata), "gives no pictures"),
        (V4l2Camera(webcam.device, CaptureSettings(format="NV12")), "use one of YUYV, MJPEG"),
        (V4l2Camera(webcam.device, CaptureSettings(exposure=20)), "use 0.0003 to 0.2047"),
        (V4l2Camera(vivid[0], CaptureSettings(exposure=0.01)), "no standard exposure control"),
        (V4l2Lens(vivid[0]), "no focus control"),
    ]:
        with pytest.raises(InputError, match=message):
            device.open()
    assert find_lens(vivid[0]) is None


def test_a_hung_camera_does_not_block(webcam):
    with opened(V4l2Camera(webcam.device)) as camera:
        next_frame(camera)
        webcam.process.send_signal(signal.SIGSTOP)
        assert eventually(lambda: camera.read(0.5) is None)
        webcam.process.send_signal(signal.SIGCONT)
        assert next_frame(camera)


def test_a_replugged_camera_is_found_under_its_new_number(webcam):
    first = webcam.device
    with opened(V4l2Camera(first)) as camera, opened(V4l2Lens(first)) as lens:
        webcam.unplug()
        with pytest.raises(DeviceError, match="not there"):
            eventually(lambda: next_frame(camera) and None)
        with pytest.raises(DeviceError, match="not there"):
            lens.move(50)
        webcam.plug()
        assert webcam.device != first  # our descriptors hold the old number
        camera.open()
        lens.open()
        lens.move(50)
        assert next_frame(camera)
        assert controls(webcam.device, "focus_absolute") == [50]
