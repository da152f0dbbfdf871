"""A capture thread and a worker for one camera or rig. The worker is always on the newest frame."""

import logging
import statistics
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from typing import Any, Generic, TypeVar

from rtdefocus.core.errors import DamagedFrameError, InputError, RtdefocusError
from rtdefocus.core.frames import Frame
from rtdefocus.devices.feed import POLL_S, Device, Feed
from rtdefocus.devices.protocols import BusyError, ViewSet
from rtdefocus.wire.commands import Command
from rtdefocus.wire.control import Request
from rtdefocus.wire.messages import Header, Health, Message, StatusMessage
from rtdefocus.wire.publisher import Publisher

log = logging.getLogger(__name__)
activity = logging.getLogger("rtdefocus.activity")  # what goes well, as opposed to what an operator must know
T = TypeVar("T", Frame, ViewSet)

MAX_WAITING = 64  # commands
METER_S = 2.0


class Meter:
    """How often something has happened lately, and its typical value. One thread marks while another reads."""

    def __init__(self) -> None:
        self._marks: deque[tuple[float, float]] = deque(maxlen=256)

    def mark(self, value: float = 0.0) -> None:
        self._marks.append((time.monotonic(), value))

    def read(self) -> tuple[float, float | None]:
        marks, now = list(self._marks), time.monotonic()
        recent = [mark for mark in marks if mark[0] > now - METER_S]
        if not recent:
            return 0.0, None
        times = [when for when, _ in (recent if len(recent) > 1 else marks[-2:])]
        rate = (len(times) - 1) / (times[-1] - times[0]) if len(times) > 1 else 0.0
        return round(rate, 2), round(statistics.median(value for _, value in recent), 3)


class Pipeline(ABC, Generic[T]):
    """Frames and commands both reach a subclass on the worker's thread."""

    publisher: Publisher
    is_pushed = False  # another program sends the frames: silence is not a hang, and its mistakes must not stop us
    is_lossless = False  # the source can wait for the worker

    def __init__(self, name: str, device: Device[T], patience: float) -> None:
        self.name = name
        self.feed: Feed[T] = Feed(f"{name} capture", device, self._deliver, patience, not self.is_pushed)
        self.worker = threading.Thread(target=self._work, name=f"{name} worker", daemon=True)
        self.frames = self._skipped = self._damaged = self._statuses = 0
        self.beat = time.monotonic()
        self.is_settled = False  # it has compiled its kernels, and knows whether its device is there
        self._fault: Exception | None = None
        self._captures, self._latencies = Meter(), Meter()
        self._changed = threading.Condition()
        self._newest: T | None = None
        self._requests: deque[Request] = deque()
        self._stopping = False

    @abstractmethod
    def process(self, item: T, header: Header) -> None: ...

    @abstractmethod
    def takes(self, command: Command) -> bool: ...

    @abstractmethod
    def obey(self, request: Request) -> None:
        """Replies, now or later, or raises."""

    @abstractmethod
    def particulars(self) -> dict[str, Any]:
        """The fields of the status that depend on the kind. Any thread may ask."""

    def warm_up(self) -> None:
        """Loads kernels while the device is away."""

    def idle(self) -> None:
        """No frame has come for a while."""

    def trouble(self) -> str:
        """What is wrong although frames come."""
        return ""

    def start(self, publisher: Publisher, instance: str, frames: int | None = None) -> None:
        self.publisher, self._instance, self._limit = publisher, instance, frames
        self.worker.start()
        self.feed.start()

    def stop(self) -> None:
        self.feed.stop()
        with self._changed:
            self._stopping = True
            self._changed.notify_all()

    def submit(self, request: Request) -> None:
        with self._changed:
            if len(self._requests) >= MAX_WAITING:
                raise InputError(f"{self.name} has {MAX_WAITING} commands waiting: send fewer")
            self._requests.append(request)
            self._changed.notify_all()

    def publish_result(self, message: Message) -> None:
        """Publishes the message that latency is measured to."""
        self.publisher.publish(message)
        self._latencies.mark((time.monotonic_ns() - message.capture_ns) / 1e6)

    @property
    def is_done(self) -> bool:
        return self.frames == self._limit

    @property
    def refusal(self) -> Exception | None:
        """Why it has never worked, if waiting will not mend that."""
        fault = self.feed.fault
        if self.frames or self.is_pushed or isinstance(self._fault, DamagedFrameError):
            return None
        return self._fault or (fault if isinstance(fault, InputError | BusyError) else None)

    def condition(self) -> tuple[Health, str]:
        health, detail = self.feed.condition()
        if health == "ok" and self._fault and not self._latencies.read()[1]:
            return "silent", f"its frames cannot be used: {self._fault}"
        if health == "ok" and not self.frames:
            return "starting", ""
        return health, detail or self.trouble()

    def status(self) -> StatusMessage:
        self._statuses += 1
        health, detail = self.condition()
        rate, latency_ms = self._latencies.read()
        return StatusMessage(
            *Header.of(self._instance, self.name, self._statuses - 1, time.monotonic_ns()),
            health=health,
            detail=detail,
            capture_rate=self._captures.read()[0],
            rate=rate,
            latency_ms=latency_ms,
            frames=self.frames,
            skipped=self._skipped,
            damaged=self._damaged + self.feed.damaged,
            **self.particulars(),
        )

    def _deliver(self, item: T) -> None:
        self._captures.mark()
        with self._changed:
            if self.is_lossless:
                self._changed.wait_for(lambda: self._newest is None or self._stopping)
            self._skipped += self._newest is not None and self.frames > 0
            self._newest = item
            self._changed.notify_all()

    def _work(self) -> None:
        while not self._stopping:
            self.beat = time.monotonic()
            with self._changed:
                self._changed.wait_for(lambda: self._newest or self._has_requests() or self._stopping, POLL_S)
                item, self._newest = self._newest, None
                requests = [self._requests.popleft() for _ in range(len(self._requests) * self._has_requests())]
                self._changed.notify_all()
            for request in requests:
                try:
                    self.obey(request)
                except Exception as error:
                    self._log_if_bug(error)
                    request.fail(error)
            try:
                self._turn(item)
            except Exception as error:  # one bad frame must not end months of running
                self._log_if_bug(error)
                self._fault = error
                self._damaged += 1
                self.is_settled = True

    def _has_requests(self) -> bool:
        """Commands wait for a device that is still opening."""
        return bool(self._requests) and self.feed.condition()[0] != "starting"

    def _turn(self, item: T | None) -> None:
        if item is not None and not self.is_done:
            self.process(item, Header.of(self._instance, self.name, item.sequence, item.capture_ns))
            self.frames += 1
            self.is_settled, self._fault = True, None
        elif self.feed.condition()[0] in ("silent", "gone"):
            if not self.is_settled and not self.refusal:
                self.warm_up()
            self.is_settled = True
            self.idle()

    def _log_if_bug(self, error: Exception) -> None:
        if not isinstance(error, RtdefocusError) and type(error) is not type(self._fault):
            log.error("%s: this is a bug in rtdefocus", self.name, exc_info=error)
