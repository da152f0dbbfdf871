"""The publishing socket, which knows who wants what."""

from collections import Counter
from collections.abc import Iterable

import zmq

from rtdefocus.wire import codec
from rtdefocus.wire.messages import TOPICS, Message, address

# A frozen subscriber pins this many messages. With fewer, a frame's burst would overflow a healthy one's queue.
QUEUE_PER_CAMERA = 4
QUEUE_SPARE = 4


class Publisher:
    """`wants` and `encode` serve any thread; the rest belongs to the socket's.

    ZeroMQ matches by prefix, so a subscriber to "focus" would get each message a second time as soon as someone else
    asked for "focus/left". We therefore apply subscriptions ourselves, as the whole addresses that they stand for.
    """

    def __init__(self, context: zmq.Context, cameras: Iterable[str]) -> None:
        self._cameras = list(cameras)
        self._subscribers: Counter[bytes] = Counter()
        self.socket = context.socket(zmq.XPUB)
        self.socket.xpub_manual = True
        self.socket.maxmsgsize = 1024  # what comes in is a subscription
        self.socket.sndhwm = QUEUE_SPARE + QUEUE_PER_CAMERA * len(self._cameras)

    def wants(self, topic: str, camera: str) -> bool:
        return bool(self._addresses(topic, camera))

    def encode(self, message: Message) -> list[bytearray]:
        """The parts to send for a message: none if nobody listens."""
        return [codec.encode(message, prefix) for prefix in self._addresses(message.topic, message.camera)]

    def send(self, part: bytearray) -> None:
        self.socket.send(part, copy=False)

    def take_subscription(self) -> None:
        """Call when the socket is readable."""
        change = self.socket.recv()
        if change[:1] not in (b"\0", b"\1"):
            return
        for prefix in self._meaning(change[1:]):
            self.socket.set(zmq.SUBSCRIBE if change[0] else zmq.UNSUBSCRIBE, prefix)
            self._subscribers[prefix] = max(self._subscribers[prefix] + (1 if change[0] else -1), 0)

    def _addresses(self, topic: str, camera: str) -> list[bytes]:
        return [prefix for prefix in (address(topic), address(topic, camera)) if self._subscribers[prefix]]

    def _meaning(self, start: bytes) -> list[bytes]:
        shared = [address(topic) for topic in TOPICS]
        single = [address(topic, camera) for topic in TOPICS for camera in self._cameras]
        if start + b"\0" in single:  # "focus/left" does not mean "focus/left2" as well
            return [start + b"\0"]
        return [one for one in shared if one.startswith(start)] or [one for one in single if one.startswith(start)]
