"""Live camera arrays: several cameras matched by time, or one wide frame cut into views."""

import threading
import time
from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.core.frames import Frame
from rtdefocus.devices.feed import Feed
from rtdefocus.devices.protocols import BusyError, Camera, CameraArray, ViewSet
from rtdefocus.devices.sources import Capture, make_camera
from rtdefocus.files.pictures import to_image
from rtdefocus.files.views import split_mosaic

KEPT_FRAMES = 6  # for each camera; the slowest to deliver may lag the others by this many
DROPOUT_PERIODS = 4  # a camera that misses this many frames is no longer waited for
DROPOUT_NS = 250_000_000  # and never sooner than this, since a busy machine delivers in bursts


def make_array(
    devices: Sequence[str], capture: Capture, grid: tuple[int, int] | None = None, reference: int = 0
) -> CameraArray:
    """One device holds all the views of `grid`, side by side. Several are one view each, timed by `reference`."""
    if len(devices) > 1:
        sources = [capture.at(device) for device in devices]
        feeds = [(one.name, make_camera(one), one.patience, one.kind != "zeromq") for one in sources]
        return MatchedArray(feeds, reference)
    if grid is None:
        raise InputError("an array of one device is a wide frame: give its grid, such as 1x2 for left and right")
    return SplitArray(make_camera(capture.at(devices[0])), *grid)


class SplitArray:
    def __init__(self, camera: Camera, rows: int, columns: int) -> None:
        self._camera, self._grid = camera, (rows, columns)

    def open(self) -> None:
        self._camera.open()

    def read(self, timeout: float) -> ViewSet | None:
        if (frame := self._camera.read(timeout)) is None:
            return None
        return ViewSet(split_mosaic(to_image(frame.picture), *self._grid), frame.sequence, frame.capture_ns)

    def close(self) -> None:
        self._camera.close()


class _Track:
    """One camera's last few frames."""

    def __init__(self) -> None:
        self.frames: deque[Frame] = deque(maxlen=KEPT_FRAMES)
        self.arrived_ns = 0
        self.period_ns = 0.0  # unknown until the second frame

    def add(self, frame: Frame, now_ns: int) -> None:
        self.frames.append(frame)
        self.arrived_ns = now_ns
        if len(self.frames) > 1:
            self.period_ns = float(np.median(np.diff([each.capture_ns for each in self.frames])))

    def is_live(self, now_ns: int) -> bool:
        return bool(self.frames) and now_ns - self.arrived_ns < max(DROPOUT_PERIODS * self.period_ns, DROPOUT_NS)

    def is_settled(self, at_ns: int) -> bool:
        """Whether no frame that is yet to come can lie nearer to `at_ns`."""
        return self.frames[-1].capture_ns + self.period_ns / 2 >= at_ns

    def nearest(self, at_ns: int) -> Frame:
        return min(self.frames, key=lambda frame: abs(frame.capture_ns - at_ns))


class Matcher:
    """Gives each frame of the reference camera the nearest in time of every other live one. It owns no clock."""

    def __init__(self, count: int, reference: int = 0) -> None:
        self._tracks = [_Track() for _ in range(count)]
        self._by_rank = [self._tracks[reference], *self._tracks]
        self._last_ns = self._sequence = -1

    def add(self, index: int, frame: Frame, now_ns: int) -> None:
        self._tracks[index].add(frame, now_ns)

    def take(self, now_ns: int) -> ViewSet | None:
        """The newest set not yet taken, of two views or more."""
        live = [track for track in self._by_rank if track.is_live(now_ns)]
        if len(set(live)) < 2:
            return None
        times = [frame.capture_ns for frame in live[0].frames if frame.capture_ns > self._last_ns]
        if not (times := [at_ns for at_ns in times if all(track.is_settled(at_ns) for track in live)]):
            return None
        self._last_ns = times[-1]
        self._sequence += 1
        frames = [track.nearest(self._last_ns) if track in live else None for track in self._tracks]
        times = [frame.capture_ns for frame in frames if frame]
        missing = tuple(index for index, frame in enumerate(frames) if frame is None)
        return ViewSet(_Images(frames), self._sequence, min(times), max(times) - min(times), missing)


class _Images(Sequence):
    """Frames as images, each decoded when it is first asked for."""

    def __init__(self, frames: list[Frame | None]) -> None:
        self._items: list[Any] = frames

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(frame := self._items[index], Frame):
            self._items[index] = to_image(frame.picture)
        return self._items[index]


class MatchedArray:
    """Each camera has its own `Feed`, and so drops out and comes back by itself. `cameras` has their arguments."""

    def __init__(self, cameras: Sequence[tuple[str, Camera, float, bool]], reference: int = 0) -> None:
        self.feeds: list[Feed[Frame]] = []
        self._cameras = cameras
        self._matcher = Matcher(len(cameras), reference)
        self._changed = threading.Condition()
        self._has_worked = False

    def open(self) -> None:
        self.close()
        self.feeds = [
            Feed(name, camera, partial(self._add, index), patience, reopens)
            for index, (name, camera, patience, reopens) in enumerate(self._cameras)
        ]
        for feed in self.feeds:
            feed.start()

    def read(self, timeout: float) -> ViewSet | None:
        with self._changed:
            views = self._changed.wait_for(self._take, timeout)
        if views is None and not self._has_worked:
            for feed in self.feeds:
                if isinstance(feed.fault, InputError | BusyError):
                    raise feed.fault
        if views is None and sum(feed.health != "gone" for feed in self.feeds) < 2:
            raise DeviceError(self.trouble())
        self._has_worked |= views is not None
        return views

    def trouble(self) -> str:
        """What is wrong with the first camera that is not well."""
        conditions = [(feed.name, *feed.condition()) for feed in self.feeds]
        return next((f"{name} is {health}: {why}" for name, health, why in conditions if why), "")

    def close(self) -> None:
        for feed in self.feeds:
            feed.stop()
        for feed in self.feeds:
            feed.join()

    def _take(self) -> ViewSet | None:
        starting = any(feed.condition()[0] == "starting" for feed in self.feeds)
        return None if starting else self._matcher.take(time.monotonic_ns())

    def _add(self, index: int, frame: Frame) -> None:
        with self._changed:
            self._matcher.add(index, frame, time.monotonic_ns())
            self._changed.notify()
