"""A camera and its lens as one device, whose frames say where the lens stood."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from rtdefocus.core.errors import DeviceError, InputError, RtdefocusError
from rtdefocus.core.frames import Frame
from rtdefocus.devices.external import ExternalLens
from rtdefocus.devices.sources import Source, make_camera, make_lens, own_lens
from rtdefocus.focus.arrival import DEFAULT_DELAY, Arrival

# A simulation or a replay knows each frame's position, but may be making a frame when the command comes.
EXACT_DELAY = 1


class CameraModule:
    """Any camera with any lens. One thread may open, read and close while another moves."""

    limits: tuple[float, float]  # these two are known once it is open with a lens
    step: float

    def __init__(self, source: Source) -> None:
        self.source = source
        self.camera = make_camera(source)
        self.lens = make_lens(source.lens)
        self.openings = 0
        self._exact = source.kind in ("simulated", "sweep") and source.lens.device == "own"
        self.expect_delay(None)
        self._lock = threading.Lock()  # the lens need not be safe for threads
        self._lens_is_open = self._moving = self._sender_knows = False
        self._fault: RtdefocusError | None = None
        self._sequence = self._moved_ns = -1

    def expect_delay(self, measured: int | None) -> None:
        """The lens's delay in frames as a calibration found it, for when the settings give none."""
        delays = self.source.lens.delay, EXACT_DELAY if self._exact else measured, DEFAULT_DELAY
        self._arrival = Arrival(next(frames for frames in delays if frames is not None), self.source.lens.settle)

    def open(self) -> None:
        # The camera comes first: if another daemon has it, that daemon's lens is not touched.
        self.camera.open()
        try:
            if self.source.lens.device == "own" and self.lens is None:
                self.lens = own_lens(self.source, self.camera)
            if self.lens is not None:
                with self._using_lens():
                    self.lens.open()
                    self._lens_is_open = True
                    self.limits, self.step = self._travel()
        except BaseException:
            self.close()
            raise
        self._fault = None
        self.openings += 1

    def read(self, timeout: float) -> Frame | None:
        """As `Camera.read`. The position is None unless the lens was at rest."""
        if self._fault:
            raise self._fault
        frame = self.camera.read(timeout)
        if frame is None or self.lens is None:
            return frame
        with self._using_lens():
            self._sequence = frame.sequence
            return replace(frame, position=self._position(frame))

    def position(self, frame: Frame) -> float | None:
        """The position of a frame that was read earlier: None if the lens has been told to move since."""
        return frame.position if frame.capture_ns > self._moved_ns else None

    def move(self, target: float) -> None:
        """Starts a move, within the limits. A fault is raised here and by the next `read`."""
        with self._using_lens():
            if self.lens is not None and self._lens_is_open:
                self.lens.move(min(max(target, self.limits[0]), self.limits[1]))
                self._moved_ns = time.monotonic_ns()
                self._arrival.commanded(self._sequence, self._moved_ns)

    def close(self) -> None:
        try:
            with self._using_lens():
                was_open, self._lens_is_open = self._lens_is_open, False
                if self.lens is not None and was_open:
                    self.lens.close()
        finally:
            self.camera.close()

    def __enter__(self) -> "CameraModule":
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _position(self, frame: Frame) -> float | None:
        assert self.lens is not None
        if self._exact:
            return self._arrival.position(frame, None)
        if isinstance(self.lens, ExternalLens) and self.source.kind == "zeromq":
            self._sender_knows |= frame.position is not None
            if self._sender_knows:
                self.lens.report(frame.position)
                return self.lens.position()
        reported = self.lens.position()
        if reported is not None and not math.isfinite(reported):
            raise DeviceError(f"the lens {self.source.lens.device} says that it stands at {reported}")
        if self._moving and reported is not None:  # frames under way were taken before it came to rest
            self._arrival.commanded(frame.sequence, time.monotonic_ns())
        self._moving = reported is None
        own = self.source.lens.device == "own"
        return self._arrival.position(frame if own else replace(frame, position=None), reported)

    def _travel(self) -> tuple[tuple[float, float], float]:
        settings = self.source.lens
        known = [limits for limits in (getattr(self.lens, "limits", None), settings.limits) if limits is not None]
        if not known:
            raise InputError(f"the lens {settings.device} has no limits: give its lowest and highest position")
        low, high = max(limits[0] for limits in known), min(limits[1] for limits in known)
        if not low < high:
            raise InputError(f"the limits {list(known[-1])} lie outside the lens's travel, {list(known[0])}")
        return (float(low), float(high)), float(settings.step or getattr(self.lens, "step", 0.0))

    @contextmanager
    def _using_lens(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except RtdefocusError as error:
                self._fault = error
                raise
            except Exception as error:  # the user's class may raise anything
                self._fault = DeviceError(f"the lens {self.source.lens.device} failed: {error!r}")
                raise self._fault from error
