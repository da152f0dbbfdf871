"""What the daemon runs, from a TOML file or from options. It imports nothing heavy."""

import difflib
import os
import re
import sys
from datetime import date, datetime, time
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from rtdefocus.core.errors import InputError
from rtdefocus.devices.recorded import split_name
from rtdefocus.devices.sources import Amount, Capture, LensSettings, Settings, Source, Text
from rtdefocus.wire import keys
from rtdefocus.wire.binding import Curve, check_guarded
from rtdefocus.wire.commands import Area, ModeName, Number, PolicyName, Positive

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

S = TypeVar("S", bound=Settings)
Threads = Annotated[int, Meta(ge=1, le=256)]
MAX_FILE_BYTES = 2**20
MAX_SOURCES = 64


class FocusSettings(Settings, frozen=True):
    """Keywords of `Autofocus`."""

    mode: ModeName | None = None
    window: Area | None = None
    policy: PolicyName | None = None
    hint: Number | None = None
    backlash: Amount | None = None
    max_step: Positive | None = None
    dioptres: tuple[tuple[Number, Number], ...] | None = None
    near: Literal["high", "low"] | None = None


class CameraSettings(Source, frozen=True):
    profile: Text | None = None
    threads: Threads = 1
    focus: FocusSettings = FocusSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.focus.max_step is not None and self.lens.limits is None:
            raise InputError("a stage, which max_step makes of this lens, needs a stated travel: give the lens limits")


class RigSettings(Capture, frozen=True):
    devices: Annotated[tuple[Text, ...], Meta(max_length=256)] = ()
    views: Text | None = None
    grid: Text | None = None
    reference: tuple[int, int] | None = None
    flip: Literal["rows", "columns", "both"] | None = None
    rig: Text | None = None
    disparity_range: tuple[Number, Number] | None = None
    metres_range: tuple[Positive, Positive] | None = None
    quality: Literal["fast", "best"] = "fast"
    method: Literal["matching", "focal-stack"] = "matching"
    scale: Annotated[float, Meta(gt=0, le=1)] = 1.0
    threads: Threads = 1

    def __post_init__(self) -> None:
        if bool(self.devices) == bool(self.views):
            raise InputError("a rig needs exactly one of devices and views")
        if self.rig and (self.reference or self.flip):
            raise InputError("a rig file says where its cameras stand: remove reference and flip")
        if len(set(self.devices)) < len(self.devices):
            raise InputError("a rig names a device twice: name each once")
        for device in self.devices or ["simulated"]:
            self.at(device)

    @property
    def is_simulated(self) -> bool:
        return self.devices == ("simulated",)


class Config(Settings, frozen=True):
    version: Literal[1] = 1
    publish: Text | tuple[Text, ...] = ()
    control: Text | tuple[Text, ...] = ()
    key: Text | None = None
    allowed_keys: tuple[Text, ...] = ()
    cameras: dict[str, CameraSettings] = {}  # noqa: RUF012 (msgspec copies it)
    rigs: dict[str, RigSettings] = {}  # noqa: RUF012

    def __post_init__(self) -> None:
        names = [*self.cameras, *self.rigs]
        if not 1 <= len(names) <= MAX_SOURCES:
            raise InputError(f"there must be 1 to {MAX_SOURCES} tables like [cameras.NAME] or [rigs.NAME]")
        for name in names:
            if not re.fullmatch(r"[\w-]{1,64}", name):
                raise InputError(f"{name[:80]!r} cannot be part of a topic: use up to 64 letters, digits, - and _")
            if names.count(name) > 1:
                raise InputError(f"a camera and a rig are both called {name}: rename one")
        if bool(self.key) != bool(self.allowed_keys):
            raise InputError("CURVE needs both the daemon's key and a list of allowed keys: give both, or neither")
        check_guarded([*self.endpoints("publish"), *self.endpoints("control")], bool(self.key))

    def endpoints(self, socket: Literal["publish", "control"]) -> tuple[str, ...]:
        places = getattr(self, socket)
        return (places,) if isinstance(places, str) else places

    def files(self) -> list[Path]:
        """The files and folders that it names, once it is anchored."""
        names = [self.key, *self.allowed_keys]
        for camera in self.cameras.values():
            recording = camera.recording and split_name(camera.recording)[0]
            names += [camera.device, camera.sweep, recording, camera.profile, camera.key, camera.server_key]
            names.append(camera.lens.device.rpartition(":")[0])
        for rig in self.rigs.values():
            names += [*rig.devices, rig.views, rig.rig, rig.key, rig.server_key]
        return [Path(name) for name in names if name and name.startswith("/") and not name.startswith("/dev/")]

    def curve(self) -> Curve | None:
        if self.key is None:
            return None
        return Curve(keys.key_pair(self.key)[1], {keys.public_key(one) for one in self.allowed_keys})


def load(path: str | Path) -> Config:
    """Paths in the file count from its folder."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise InputError(f"it is larger than {MAX_FILE_BYTES} bytes, so it is no configuration")
        config = convert(tomllib.loads(content.decode("utf-8-sig")), Config)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not UTF-8 text: save it as that") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}") from error
    return anchored(config, Path(path).absolute().parent)


def convert(table: dict[str, Any], kind: type[S], where: str = "") -> S:
    """Checked settings. msgspec would not say which camera a mistake is in, nor which key was meant."""
    inner = {
        group: {
            name: convert(one, part, f"[{group}.{name}] ") if isinstance(one, dict) else one
            for name, one in table[group].items()
        }
        for group, part in (("cameras", CameraSettings), ("rigs", RigSettings))
        if kind is Config and isinstance(table.get(group), dict)
    }
    try:
        return msgspec.convert(table | inner, kind)
    except msgspec.ValidationError as error:
        message = re.sub(r"`str` matching regex '.*'", "text that is not empty", str(error).replace("`$.", "`"))
        if unknown := re.match(r"Object contains unknown field `(.*?)`(?: - at `(\w+)`)?", message):
            known = {"lens": LensSettings, "focus": FocusSettings}.get(unknown[2], kind).__struct_fields__
            near = difflib.get_close_matches(unknown[1].lower(), known, 1)
            cure = f"did you mean {near[0]}?" if near else f"use {', '.join(known)}"
            message = f"unknown key {'.'.join(filter(None, unknown.groups()[::-1]))!r}: {cure}"
        raise InputError(where + message) from error


def as_table(settings: Settings) -> dict[str, Any]:
    """What `convert` would make these settings from."""
    return msgspec.to_builtins(settings, builtin_types=(date, datetime, time))


def anchored(config: Config, folder: Path) -> Config:
    """With its relative paths counted from `folder`."""

    def path(text: str) -> str:
        return str(folder / os.path.expanduser(text))  # noqa: PTH111 (Path.expanduser raises on an unknown user)

    def path_if_there(text: str) -> str:
        """For what may be a name, a key or a URL as well."""
        return path(text) if os.path.lexists(path(text)) else text

    def moved(settings: Any, **changes: Any) -> Any:
        given = {name: value for name in settings.__struct_fields__ if (value := getattr(settings, name))}
        changes |= {name: path(given[name]) for name in ("sweep", "recording", "views", "rig", "key") if name in given}
        if "profile" in given and Path(given["profile"]).suffix:
            changes["profile"] = path(given["profile"])
        if "device" in given and settings.kind == "video":
            changes["device"] = path(given["device"])
        if "server_key" in given:
            changes["server_key"] = path_if_there(given["server_key"])
        return replace(settings, **changes)

    def lens(settings: LensSettings) -> LensSettings:
        return replace(settings, device=path(settings.device)) if ".py:" in settings.device else settings

    def devices(rig: RigSettings) -> tuple[str, ...]:
        return tuple(path(device) if rig.at(device).kind == "video" else device for device in rig.devices)

    return moved(
        config,
        allowed_keys=tuple(map(path_if_there, config.allowed_keys)),
        cameras={name: moved(camera, lens=lens(camera.lens)) for name, camera in config.cameras.items()},
        rigs={name: moved(rig, devices=devices(rig)) for name, rig in config.rigs.items()},
    )
