"""One camera array: sets of views in, depth maps and refocused pictures out."""

import math
import threading
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from rtdefocus.core.errors import InputError, RtdefocusError
from rtdefocus.core.frames import Picture
from rtdefocus.daemon.config import RigSettings
from rtdefocus.daemon.pipeline import Pipeline
from rtdefocus.depth.alignment import check_alignment
from rtdefocus.depth.estimator import DepthEstimator
from rtdefocus.depth.refocus import refocus
from rtdefocus.depth.rig import Rig
from rtdefocus.devices.arrays import MatchedArray, make_array
from rtdefocus.devices.protocols import CameraArray, ViewSet
from rtdefocus.devices.replay import ReplayedArray
from rtdefocus.files.views import parse_grid, read_views
from rtdefocus.wire.commands import Command, Refocus
from rtdefocus.wire.control import Request
from rtdefocus.wire.messages import DepthMessage, FrameMessage, Header, RefocusMessage, RigStatus

ALIGNMENT_S = 10.0  # a check costs several frames, so it has a thread of its own


class RigPipeline(Pipeline[ViewSet]):
    def __init__(self, name: str, settings: RigSettings) -> None:
        sources = [settings.at(device) for device in settings.devices or ["simulated"]]
        self.is_pushed = all(source.kind == "zeromq" for source in sources)
        self._array, self.rig, self._settings = _assemble(settings)
        self._estimator = self._make_estimator(self.rig)
        self._plane: float | None = None
        self._aperture = 1.0
        self._last = ViewSet((), 0, 0)
        self._size: tuple[int, int] | None = None
        self._alignment: float | None = None
        self._misalignment = ""
        self._check_due = 0.0
        super().__init__(name, self._array, sources[0].patience)

    def process(self, item: ViewSet, header: Header) -> None:
        reference = self._follow_reference(item.missing)
        depth = self._estimator.estimate(self._needed_views(item))
        present = len(self.rig) - len(item.missing)
        self.publish_result(
            DepthMessage(
                *header,
                depth.disparity,
                depth.confidence,
                reference,
                present,
                item.skew_ns,
                depth.metres,
                depth.intrinsics,
            )
        )
        self._last, self._size = replace(item, views=()), (depth.disparity.shape[1], depth.disparity.shape[0])
        if depth.picture is not None:
            self.publisher.publish(FrameMessage.of(header, Picture.of(depth.picture), None))
        if self.publisher.wants("refocus", self.name):
            self._refocus(list(item.views), header)
        if time.monotonic() > self._check_due:
            self._check_due = math.inf
            check = partial(self._check_alignment, self._estimator.rig, item.views)
            threading.Thread(target=check, name=f"{self.name} alignment worker", daemon=True).start()

    def takes(self, command: Command) -> bool:
        return isinstance(command, Refocus)

    def obey(self, request: Request) -> None:
        command = request.command
        assert isinstance(command, Refocus)
        if command.disparity is not None and command.metres is not None:
            raise InputError("give the plane as a disparity or in metres, not both")
        plane = command.disparity if command.metres is None else float(self.rig.disparity(command.metres))
        if plane is not None and abs(plane) > max(self._size or (2**15,)) / self._settings.scale:
            raise InputError(f"at a disparity of {plane:g} the views do not overlap: choose a farther plane")
        self._plane = self._plane if plane is None else plane
        self._aperture = self._aperture if command.aperture is None else command.aperture
        request.succeed()

    def trouble(self) -> str:
        return (self._array.trouble() if isinstance(self._array, MatchedArray) else "") or self._misalignment

    def particulars(self) -> dict[str, Any]:
        status = RigStatus(
            views=len(self.rig),
            missing=list(self._last.missing),
            skew_ms=self._last.skew_ns / 1e6,
            disparity_range=self._estimator.disparity_range,
            plane=self._chosen_plane(),
            aperture=self._aperture,
            alignment=self._alignment,
        )
        return dict.fromkeys(("format", "profile", "unit", "lens")) | {"kind": "rig", "size": self._size, "rig": status}

    def _needed_views(self, item: ViewSet) -> Sequence[np.ndarray | None]:
        """Live cameras' frames are decoded on demand."""
        if not isinstance(self._array, MatchedArray):
            return item.views
        needed = range(len(self.rig)) if item.missing else self._estimator.needed
        return [item.views[index] if index in needed else None for index in range(len(self.rig))]

    def _make_estimator(self, rig: Rig) -> DepthEstimator:
        keywords = self._settings.given("disparity_range", "quality", "threads", "method", "metres_range", "scale")
        return DepthEstimator(rig, **keywords)

    def _follow_reference(self, missing: Sequence[int]) -> int:
        """While the reference camera is away, the nearest one that is left stands in for it."""
        nearest = np.argsort(np.hypot(*self.rig.offsets.T), kind="stable")
        reference = int(next(index for index in nearest if index not in missing))
        if reference != self._estimator.rig.reference:
            positions = tuple(map(tuple, (self.rig.offsets - self.rig.offsets[reference]).tolist()))
            self._estimator = self._make_estimator(replace(self.rig, positions=positions))
        return reference

    def _chosen_plane(self) -> float | None:
        span = self._estimator.disparity_range
        return sum(span) / 2 if self._plane is None and span else self._plane

    def _refocus(self, views: list[np.ndarray | None], header: Header) -> None:
        plane = self._chosen_plane() or 0.0
        picture = refocus(self._estimator.rig, views, plane, self._aperture, self._settings.threads)
        metres = float(self.rig.metres(plane)) if self.rig.calibrated else None
        self.publisher.publish(RefocusMessage(*header, picture, plane, self._aperture, metres))

    def _check_alignment(self, rig: Rig, views: Sequence[np.ndarray | None]) -> None:
        try:
            alignment = check_alignment(rig, list(views))
            self._misalignment = alignment.problem or ""
            self._alignment = None if math.isnan(alignment.error) else round(float(alignment.error), 3)
        except RtdefocusError as error:  # in a view that matching does not use
            self._misalignment = str(error)
        finally:
            self._check_due = math.inf if self._settings.views else time.monotonic() + ALIGNMENT_S


def _assemble(settings: RigSettings) -> tuple[CameraArray, Rig, RigSettings]:
    """The array, its geometry, and the settings with what the simulation knows filled in."""
    if settings.is_simulated:
        from rtdefocus.devices.simulated_array import SimulatedArray

        simulation = SimulatedArray(**settings.given("rate"))
        if not settings.metres_range:
            settings = msgspec.structs.replace(
                settings, disparity_range=settings.disparity_range or simulation.disparity_range
            )
        rig = Rig.load(settings.rig) if settings.rig else simulation.rig
        return simulation, rig, settings

    grid = parse_grid(settings.grid) if settings.grid else None
    if settings.rig:
        rig = Rig.load(settings.rig)
    elif grid or len(settings.devices) > 1:
        rig = Rig.grid(*(grid or (1, len(settings.devices))), settings.reference, settings.flip or "")
    else:
        raise InputError("the cameras' layout is unknown: give a grid, such as 3x3, or a rig file")

    if settings.views:
        views = read_views(Path(settings.views), grid)
        array: CameraArray = ReplayedArray(views, **settings.given("rate"))
        count = len(views)
    else:
        grid = grid or (1, len(rig))
        array = make_array(settings.devices, settings, grid, rig.reference)
        count = len(settings.devices) if len(settings.devices) > 1 else grid[0] * grid[1]
    if count != len(rig):
        raise InputError(f"there are {count} views, but the rig has {len(rig)} cameras: mend the grid or the views")
    return array, rig, settings
