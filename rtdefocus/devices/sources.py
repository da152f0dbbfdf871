"""From settings to cameras and lenses. Drivers are imported only when they are named."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
from msgspec import Meta

from rtdefocus.core.errors import InputError
from rtdefocus.devices.external import ExternalLens, load_lens
from rtdefocus.devices.protocols import Camera, Lens
from rtdefocus.wire.commands import Number

if TYPE_CHECKING:
    from rtdefocus.devices.settings import CaptureSettings

Kind = Literal["v4l2", "picamera2", "stream", "video", "zeromq", "simulated", "sweep", "recording"]
Text = Annotated[str, Meta(pattern=r"^[^\x00]+$", max_length=4096)]
Side = Annotated[int, Meta(ge=1, le=2**15)]
Amount = Annotated[float, Meta(ge=0, le=1e15)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]

_CAPTURE = ("size", "format", "rate", "exposure", "gain", "align")
_TAKES: dict[Kind, tuple[str, ...]] = {
    "v4l2": _CAPTURE,
    "picamera2": _CAPTURE,
    "zeromq": ("key", "server_key"),
    "simulated": ("rate",),
    "sweep": ("rate",),
}


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A table of the configuration."""


class LensSettings(Settings, frozen=True):
    device: Text = "own"  # or "none", "external", a V4L2 node, or the user's class
    limits: tuple[Number, Number] | None = None
    step: Amount | None = None
    delay: Annotated[int, Meta(ge=0, le=1000)] | None = None  # frames
    settle: Annotated[float, Meta(ge=0, le=600)] = 0.0  # seconds
    options: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if not (self.is_class or self.device in ("own", "none", "external") or self.device.startswith("/dev/")):
            raise InputError(f"no lens is called {self.device!r}: use own, none, external, /dev/... or module:Class")
        if self.limits and self.limits[0] >= self.limits[1]:
            raise InputError(f"a lens's limits are its lowest position and then its highest, not {list(self.limits)}")
        if self.device == "external" and self.limits is None:
            raise InputError("an external lens needs limits: give its lowest and highest position")
        if self.options and not self.is_class:
            raise InputError("only your own lens class takes options: name it as the lens's device, or remove them")

    @property
    def is_class(self) -> bool:
        return ":" in self.device and not self.device.startswith("/dev/")


class Capture(Settings, frozen=True):
    """How to take pictures: what a camera and the cameras of a rig have in common."""

    size: tuple[Side, Side] | None = None
    format: Text | None = None
    rate: Annotated[float, Meta(ge=0.001, le=10_000)] | None = None
    exposure: Seconds | None = None
    gain: Amount | None = None
    align: Literal["low", "high"] | None = None
    key: Text | None = None
    server_key: Text | None = None
    timeout: Seconds | None = None

    def given(self, *names: str) -> dict[str, Any]:
        return {name: value for name in names if (value := getattr(self, name)) is not None}

    def at(self, device: str) -> "Source":
        return Source(**self.given(*Capture.__struct_fields__), device=device)


class Source(Capture, frozen=True):
    """Where one camera's frames come from, and which lens goes with them."""

    device: Text | None = None
    sweep: Text | None = None
    recording: Text | None = None
    lens: LensSettings = LensSettings()

    def __post_init__(self) -> None:
        if len(self.given("device", "sweep", "recording")) != 1:
            raise InputError("a camera needs exactly one of device, sweep and recording")
        for name in self.given(*_CAPTURE, "key", "server_key"):
            if name not in _TAKES.get(self.kind, ()):
                raise InputError(f"the {name} of {self.name} cannot be set from here: remove that setting")

    @property
    def kind(self) -> Kind:
        if self.device is None:
            return "recording" if self.sweep is None else "sweep"
        kinds: dict[Kind, str] = {
            "simulated": "simulated",
            "picamera2": r"picamera2(:\d{1,3})?",
            "v4l2": "/dev/(?!shm/).*",
            "zeromq": "(ipc|tcp)://.*",
            "stream": r"\w+://.*",
        }
        return next((kind for kind, form in kinds.items() if re.fullmatch(form, self.device)), "video")

    @property
    def name(self) -> str:
        """For messages: a stream's password is left out."""
        return re.sub(r"://[^/]*@", "://", self.device or self.sweep or self.recording or "")

    @property
    def patience(self) -> float:
        """Seconds of silence after which the camera counts as hung."""
        return self.timeout or max(1.5, 3 / (self.rate or 30), 3 * (self.exposure or 0))


def make_camera(source: Source) -> Camera:
    """Touches no hardware, but reads a replay's files."""
    device = source.device or ""
    match source.kind:
        case "v4l2":
            from rtdefocus.devices.v4l2.camera import V4l2Camera

            return V4l2Camera(device, _capture_settings(source))
        case "picamera2":
            from rtdefocus.devices.picamera import PiCamera

            return PiCamera(int(device.partition(":")[2] or 0), _capture_settings(source))
        case "stream" | "video":
            from rtdefocus.devices.streams import StreamCamera

            if source.kind == "video" and not Path(device).is_file():
                raise InputError(f"there is no video file {device}: name one, a URL, /dev/videoN or picamera2")
            return StreamCamera(device)
        case "zeromq":
            from rtdefocus.devices.zeromq import ZeroMqCamera

            return ZeroMqCamera(device, source.key, source.server_key)
        case "simulated":
            from rtdefocus.devices.simulated.paced import SimulatedCamera

            return SimulatedCamera(**source.given("rate"))
        case "sweep":
            from rtdefocus.devices.replay import SweepCamera
            from rtdefocus.files.sweeps import read_sweep

            return SweepCamera(read_sweep(source.sweep or ""), **source.given("rate"))
        case "recording":
            from rtdefocus.devices.recorded import RecordedCamera

            return RecordedCamera(source.recording or "")


def make_lens(settings: LensSettings) -> Lens | None:
    """A lens that is named, as opposed to the camera's own. Touches no hardware."""
    if settings.device in ("own", "none"):
        return None
    if settings.device == "external" and settings.limits:
        return ExternalLens(settings.limits, settings.step or 0.0)
    if settings.device.startswith("/dev/"):
        from rtdefocus.devices.v4l2.lens import V4l2Lens

        return V4l2Lens(settings.device)
    return load_lens(settings.device, settings.options)


def own_lens(source: Source, camera: Any) -> Lens | None:
    """The lens that an open camera comes with, if it has one."""
    if source.kind == "v4l2":
        from rtdefocus.devices.v4l2.lens import find_lens

        return find_lens(source.device or "")
    if source.kind == "picamera2":
        from rtdefocus.devices.picamera import PiLens

        return lens if (lens := PiLens(camera)).is_fitted else None
    return getattr(camera, "lens", None)


def _capture_settings(source: Source) -> "CaptureSettings":
    from rtdefocus.devices.settings import CaptureSettings

    return CaptureSettings(**source.given(*_CAPTURE))
