"""The publishing socket, which knows who wants what."""

import threading
from collections import Counter
from collections.abc import Iterable

import zmq

from rtdefocus.wire import codec
from rtdefocus.wire.messages import TOPICS, Message, address

# A frozen subscriber pins this many messages. With fewer, a frame's burst would overflow a healthy one's queue.
QUEUE_PER_CAMERA = 3
QUEUE_SPARE = 5
LINGER_MS = 200  # for the last messages to leave


class Publisher:
    """Once it is bound, threads take turns at it under a lock, which is quicker than handing messages to one of them.

    ZeroMQ matches by prefix, so a subscriber to "focus" would get each message a second time as soon as someone else
    asked for "focus/left". We therefore apply subscriptions ourselves, as the whole addresses that they stand for.
    """

    def __init__(self, context: zmq.Context, cameras: Iterable[str]) -> None:
        self._cameras = list(cameras)
        self._subscribers: Counter[bytes] = Counter()
        self._lock = threading.Lock()
        self.socket = context.socket(zmq.XPUB)
        self.socket.xpub_manual = True
        self.socket.maxmsgsize = 1024  # what comes in is a subscription
        self.socket.sndhwm = QUEUE_SPARE + QUEUE_PER_CAMERA * len(self._cameras)

    def wants(self, topic: str, camera: str) -> bool:
        return bool(self._addresses(topic, camera))

    def publish(self, message: Message) -> None:
        """Never waits for a subscriber, and encodes nothing if there is none."""
        for prefix in self._addresses(message.topic, message.camera):
            part = codec.encode(message, prefix)
            with self._lock:
                if not self.socket.closed:
                    self.socket.send(part, copy=False)

    def close(self) -> None:
        with self._lock:
            self.socket.close(LINGER_MS)

    def _addresses(self, topic: str, camera: str) -> list[bytes]:
        with self._lock:
            for _ in range(256):  # a peer that never stops subscribing must not hold up a frame
                if self.socket.closed or not self.socket.get(zmq.EVENTS) & zmq.POLLIN:
                    break
                self._apply(self.socket.recv())
        return [prefix for prefix in (address(topic), address(topic, camera)) if self._subscribers[prefix]]

    def _apply(self, change: bytes) -> None:
        """A 1 to subscribe or a 0 to unsubscribe, then a prefix."""
        if change[:1] in (b"\0", b"\1"):
            for prefix in self._meaning(change[1:]):
                self.socket.set(zmq.SUBSCRIBE if change[0] else zmq.UNSUBSCRIBE, prefix)
                self._subscribers[prefix] = max(self._subscribers[prefix] + (1 if change[0] else -1), 0)

    def _meaning(self, start: bytes) -> list[bytes]:
        shared = [address(topic) for topic in TOPICS]
        single = [address(topic, camera) for topic in TOPICS for camera in self._cameras]
        if start + b"\0" in single:  # "focus/left" does not mean "focus/left2" as well
            return [start + b"\0"]
        return [one for one in shared if one.startswith(start)] or [one for one in single if one.startswith(start)]
