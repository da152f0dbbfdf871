"""One page's subscriptions. Only what the page shows is subscribed to, so the daemon does no work for the rest."""

import time
from contextlib import suppress
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from rtdefocus.core.errors import DamagedFrameError
from rtdefocus.viewer import drawing
from rtdefocus.wire.client import BACKLOG, Client, Subscription
from rtdefocus.wire.commands import Share
from rtdefocus.wire.messages import DepthMessage, StatusMessage

SILENCE_S = 3.0  # three statuses missed
FRAME_WAIT_S = 0.05  # a slower camera's frame is picked up by a later update
_EVERY_MESSAGE = ("status", "focus")  # of the other topics, only the newest matters
Name = Annotated[str, Meta(max_length=256)]


class Wish(msgspec.Struct):
    """What the page shows now."""

    camera: Name | None = None
    rig: Name | None = None
    refocus: bool = False
    pointer: tuple[Share, Share] | None = None  # over the rig's picture


class Tap:
    """It belongs to one thread."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._subscriptions: dict[tuple[str, str | None], Subscription] = {}
        self._status: dict[str, tuple[float, StatusMessage]] = {}
        self._depth: DepthMessage | None = None

    def update(self, wish: Wish) -> bytes:
        """What is new since the last call, as JSON. Pictures are base64 JPEGs, and NaN is null."""
        news = self._receive(wish)
        now = time.monotonic()
        self._status |= {status.camera: (now, status) for status in news["status"]}
        self._status = {name: heard for name, heard in self._status.items() if now - heard[0] < SILENCE_S}
        update: dict[str, Any] = {"status": [status for _, status in self._status.values()]}
        update |= {topic: news.get(topic, []) for topic in ("focus", "defocus")}
        for frame in news.get("frame", []):
            with suppress(DamagedFrameError):
                update["frame"] = {"jpeg": drawing.jpeg(frame.picture)}
        for shot in news.get("refocus", []):
            update["refocus"] = {"jpeg": drawing.jpeg(shot.picture), "disparity": shot.disparity, "metres": shot.metres}
        for self._depth in news.get("depth", []):
            if not wish.refocus and (span := self._span(self._depth.camera)):
                update["depth"] = drawing.depth_picture(self._depth, span)
        if wish.pointer and self._depth and self._depth.camera == wish.rig:
            update["pointer"] = drawing.depth_at(self._depth, wish.pointer)
        return msgspec.json.encode(update, enc_hook=lambda array: array.astype(float).round(4).tolist())

    def close(self) -> None:
        self._subscribe(set())

    def _receive(self, wish: Wish) -> dict[str, list[Any]]:
        wanted: set[tuple[str, str | None]] = {("status", None)}
        if wish.camera in self._status:
            wanted |= {(topic, wish.camera) for topic in ("frame", "defocus", "focus")}
        if wish.rig in self._status:
            wanted |= {("depth", wish.rig), ("refocus" if wish.refocus else "depth", wish.rig)}
        self._subscribe(wanted)
        news: dict[str, list[Any]] = {}
        subscriptions = {topic: subscription for (topic, _), subscription in self._subscriptions.items()}
        if frames := subscriptions.pop("frame", None):  # they are large, so the daemon sends only those that get shown
            news["frame"] = [*filter(None, [frames.sample(FRAME_WAIT_S)])]
        for topic, subscription in subscriptions.items():
            news[topic], most = [], 4 * BACKLOG if topic in _EVERY_MESSAGE else 1
            while len(news[topic]) < most and (message := subscription.receive(0)):
                news[topic].append(message)
        return news

    def _subscribe(self, wanted: set[tuple[str, str | None]]) -> None:
        for stream in self._subscriptions.keys() - wanted:
            self._subscriptions.pop(stream).close()
        for topic, camera in wanted - self._subscriptions.keys():
            newest = topic not in _EVERY_MESSAGE
            self._subscriptions[topic, camera] = self._client.subscribe(topic, camera=camera, newest=newest)

    def _span(self, name: str) -> tuple[float, float] | None:
        rig = self._status[name][1].rig if name in self._status else None
        return rig.disparity_range if rig else None
