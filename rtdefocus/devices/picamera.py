"""Raspberry Pi cameras and their lenses, through Picamera2."""

import re
import time
from contextlib import suppress
from typing import Any

from rtdefocus.core.errors import DamagedFrameError, DeviceError, InputError
from rtdefocus.core.frames import BAYER_FORMATS, Frame
from rtdefocus.devices.buffers import Layout
from rtdefocus.devices.mailbox import Mailbox
from rtdefocus.devices.protocols import BusyError
from rtdefocus.devices.settings import DEFAULTS, CaptureSettings, PixelFormat

DEFAULT_SIZE = (1280, 720)
DEFAULT_RATE = 30.0
BUFFERS = 4
# A control rides on the next free request, behind those that are queued already.
COMMAND_FRAMES = 2 * BUFFERS

# libcamera names RGB formats by a little-endian word, so its RGB888 lies blue first.
_PROCESSED = {"BGR": "RGB888", "RGB": "BGR888", "YUYV": "YUYV", "UYVY": "UYVY", "NV12": "NV12", "YUV420": "YUV420"}
_MANUAL_FOCUS = 0  # libcamera's AfModeEnum.Manual
_FAULTS = (RuntimeError, OSError, IndexError)  # older releases raise the last for a camera that is absent


def list_cameras() -> list[dict[str, Any]]:
    """Each has a `Model` and an `Id`. Its place in the list is its index."""
    library = _library()
    try:
        return library.global_camera_info()
    except _FAULTS as error:
        raise DeviceError(f"libcamera cannot list its cameras: {error}") from error


class PiCamera:
    """A `Camera`. Bayer and deep grey come from the sensor's raw stream, and the rest from the image processor."""

    def __init__(self, index: int = 0, settings: CaptureSettings = DEFAULTS) -> None:
        self.index, self.settings, self.name = index, settings, f"picamera2:{index}"
        self.lens_position: float | None = None  # as the newest frame reports it
        self.steady_frames = 0  # how many frames before it reported the same
        self._device: Any = None

    @property
    def device(self) -> Any:
        """The open `Picamera2`."""
        if self._device is None:
            raise DeviceError(f"cannot use {self.name}: it is closed")
        return self._device

    def open(self) -> None:
        self.close()
        self._frames, self.lens_position = Mailbox(), None
        try:
            self._device = _library()(self.index)
            self._start()
        except InputError:
            self.close()
            raise
        except _FAULTS as error:
            self.close()
            cause = str(error.__cause__ or error)
            if "busy" in cause.lower():
                raise BusyError(f"cannot open {self.name}: another program is using it; stop that one") from error
            raise DeviceError(f"cannot open {self.name}: {cause}; see what `rtdefocus doctor` finds") from error

    def read(self, timeout: float) -> Frame | None:
        return self._frames.take(timeout) if self.device else None

    def close(self) -> None:
        device, self._device = self._device, None
        if device:
            with suppress(*_FAULTS):
                device.close()

    def _start(self) -> None:
        settings = self.settings
        name, bits = PixelFormat.parse(settings.format or "BGR")
        if name == "MJPEG":
            raise InputError(f"{self.name} has no format MJPEG; use one of {', '.join(_PROCESSED)}, GREY or Bayer")
        size = tuple(settings.size or DEFAULT_SIZE)
        streams = {"main": {"format": _PROCESSED.get(name, "YUV420"), "size": size}}
        if name in BAYER_FORMATS or bits > 8:
            # Asked for by its unpacked name: by default it comes packed, and on a Pi 5 compressed.
            streams["raw"] = {"format": f"R{bits}" if name == "GREY" else f"S{name}{bits}", "size": size}
        # The preview use case has full-range BT.601, and the least noise reduction, which would erase fine detail.
        self.device.configure(self.device.create_preview_configuration(**streams, buffer_count=BUFFERS, queue=False))
        self._stream = "raw" if "raw" in streams else "main"
        given = self.device.stream_configuration(self._stream)
        pixel_format = self._read_format(given["format"], luma_only=name == "GREY")
        self._layout = Layout(pixel_format, given["size"], (given["stride"],), True, settings.align)
        self.device.set_controls(self._controls())
        self.device.post_callback = self._receive
        self.device.start()

    def _read_format(self, given: str, *, luma_only: bool) -> PixelFormat:
        """libcamera has the last word: the mosaic's order is the sensor's, and a Pi 5 widens raw samples to 16 bits."""
        if raw := re.fullmatch(r"(?:R|S([RGB]{4}))(\d+)", given):
            return PixelFormat(raw[1] or "GREY", int(raw[2]))
        if luma_only and given == "YUV420":
            return PixelFormat("GREY")
        if ours := [name for name, theirs in _PROCESSED.items() if theirs == given]:
            return PixelFormat(ours[0])
        raise InputError(f"{self.name} gives {given}, which we cannot read; choose another format")

    def _controls(self) -> dict[str, Any]:
        settings, known = self.settings, self.device.camera_controls
        controls: dict[str, Any] = {"Sharpness": 0.0} if "Sharpness" in known else {}  # it would hide blur
        if "FrameDurationLimits" in known:
            period = max(1 / (settings.rate or DEFAULT_RATE), 0 if settings.rate else settings.exposure or 0)
            controls["FrameDurationLimits"] = (round(period * 1e6),) * 2
        if settings.exposure is not None:
            controls["ExposureTime"] = max(round(settings.exposure * 1e6), 1)  # 0 would mean automatic
        if settings.gain is not None:
            controls["AnalogueGain"] = float(settings.gain)
        return controls

    def _receive(self, request: Any) -> None:
        """Runs on Picamera2's thread for every frame. The request goes back to the camera on return."""
        metadata = request.get_metadata()
        position = metadata.get("LensPosition")
        self.steady_frames = self.steady_frames + 1 if position == self.lens_position else 0
        self.lens_position = position
        sequence = next(iter(request.request.buffers.values())).metadata.sequence
        # libcamera documents the boot clock, but hands on V4L2's monotonic stamp.
        capture_ns = min(metadata.get("SensorTimestamp") or time.monotonic_ns(), time.monotonic_ns())
        try:
            self._frames.put(Frame(self._layout.picture([request.make_buffer(self._stream)]), sequence, capture_ns))
        except DamagedFrameError as error:
            self._frames.put(error)


class PiLens:
    """A `Lens` in nominal dioptres. Open its camera first."""

    limits = (0.0, 0.0)
    step = 0.0

    def __init__(self, camera: PiCamera) -> None:
        self.camera, self._target = camera, 0.0

    @property
    def is_fitted(self) -> bool:
        """Whether the open camera has a focus motor."""
        return "LensPosition" in self.camera.device.camera_controls

    def open(self) -> None:
        if not self.is_fitted:
            raise InputError(f"{self.camera.name} has no focus motor; use no lens, or name another")
        low, high, usual = self.camera.device.camera_controls["LensPosition"]
        self.limits = (float(low), float(high))
        self.move(low if usual is None else usual)  # libcamera reports no position until it has been given one

    def move(self, target: float) -> None:
        self._target = float(min(max(target, self.limits[0]), self.limits[1]))
        self.camera.device.set_controls({"AfMode": _MANUAL_FOCUS, "LensPosition": self._target})
        self.camera.steady_frames = 0

    def position(self) -> float | None:
        """libcamera slews its command over several frames, and stops short where the tuning file's range ends."""
        reported = self.camera.lens_position
        arrived = reported is not None and abs(reported - self._target) < 1e-3
        return reported if self.camera.steady_frames >= (1 if arrived else COMMAND_FRAMES) else None

    def close(self) -> None:
        """libcamera forgets its controls with the camera."""


def _library() -> Any:
    try:
        from picamera2 import Picamera2
    except (ImportError, ValueError) as error:  # ValueError: its compiled parts were built for another NumPy
        cure = "install python3-picamera2 with apt, and follow the Raspberry Pi steps in docs/cameras.md"
        raise InputError(f"cannot load Picamera2 ({error}); {cure}") from error
    return Picamera2
