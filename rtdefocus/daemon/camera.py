"""One camera: frames in, defocus maps and lens moves out."""

from dataclasses import replace
from typing import Any

import numpy as np

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.core.maps import DefocusMap
from rtdefocus.daemon.config import CameraSettings
from rtdefocus.daemon.lens import LensLoop
from rtdefocus.daemon.pipeline import Pipeline
from rtdefocus.defocus.estimator import DefocusEstimator
from rtdefocus.defocus.profile import Profile
from rtdefocus.devices.module import CameraModule
from rtdefocus.devices.recorded import RecordedFrame
from rtdefocus.files.pictures import decode
from rtdefocus.wire.commands import Command, LensCommand
from rtdefocus.wire.control import Request
from rtdefocus.wire.messages import DefocusMessage, FrameMessage, Header
from rtdefocus.wire.recording import Scale


class CameraPipeline(Pipeline[Frame]):
    def __init__(self, name: str, settings: CameraSettings) -> None:
        self.is_pushed, self.is_lossless = settings.kind == "zeromq", settings.kind == "recording"
        self._module = CameraModule(settings)
        recorded = None if settings.profile else getattr(self._module.camera, "profile", None)
        default = "reference-rgb" if settings.kind == "simulated" else "generic"
        self.profile = Profile.from_bytes(recorded) if recorded else Profile.load(settings.profile or default)
        self._keeps_recorded_scale = bool(recorded) and self._module.lens is None
        self._module.expect_delay(self.profile.curve.delay if self.profile.curve else None)
        self._estimator = DefocusEstimator(self.profile, settings.threads)
        self._lens = LensLoop(name, self._module, self.profile, settings.focus)
        self._seen: dict[str, Any] = {"size": None, "format": None, "unit": self.profile.unit}
        super().__init__(name, self._module, settings.patience)

    def process(self, item: Frame, header: Header) -> None:
        tiles, scale, focus = self._lens.update(self._estimator.estimate(decode(item.picture)), item, header)
        if isinstance(item, RecordedFrame) and item.scale and self._keeps_recorded_scale:
            tiles, scale = _scaled(tiles, item.scale), item.scale.scale
        arrays = tiles.defocus, tiles.magnitude, tiles.sigma, tiles.p_positive, tiles.reason
        layout = tiles.unit, scale, tiles.tile, tiles.size
        self.publish_result(DefocusMessage(*header, *arrays, *layout, focus.position, tiles.metres))
        self.publisher.publish(focus)
        self._lens.act()
        self.publisher.publish(FrameMessage.of(header, item.picture, focus.position))
        self._seen = {"size": tiles.size, "format": item.picture.format, "unit": tiles.unit}

    def takes(self, command: Command) -> bool:
        return isinstance(command, LensCommand) and self._lens.may_exist

    def obey(self, request: Request) -> None:
        health, detail = self.feed.condition()
        if health == "gone":
            raise InputError(f"{self.name} is gone: {detail}")
        self._lens.obey(request)

    def idle(self) -> None:
        if self.feed.health == "gone":
            self._lens.abandon(f"{self.name} is gone: {self.feed.detail}")

    def warm_up(self) -> None:
        width, height = self.profile.size or (2 * self.profile.tile,) * 2
        self._estimator.estimate(Picture(np.zeros((height, width, 3), np.uint8), "BGR"))

    def particulars(self) -> dict[str, Any]:
        return {"kind": "camera", "profile": self.profile.name, "lens": self._lens.status, "rig": None, **self._seen}


def _scaled(tiles: DefocusMap, by: Scale) -> DefocusMap:
    """A replay has no lens moves to learn the lens's unit from, so it takes what the recorded run had learned."""
    defocus, magnitude, sigma = (by.scale * array for array in (tiles.defocus, tiles.magnitude, tiles.sigma))
    return replace(tiles, defocus=defocus, magnitude=magnitude, sigma=sigma, unit=by.unit)
