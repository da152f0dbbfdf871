"""A running daemon, from Python."""

import os
import time
import weakref
from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import zmq

from rtdefocus.core.errors import InputError
from rtdefocus.wire import codec, endpoints, keys, messages
from rtdefocus.wire.commands import Command, ModeName, PolicyName
from rtdefocus.wire.errors import CommandError, NoReplyError
from rtdefocus.wire.messages import TOPICS, FocusMessage, StatusMessage

BACKLOG = 64  # messages that wait for a subscriber who wants them all: two seconds of video


class Subscription:
    """Messages as they come, across restarts of the daemon. It belongs to one thread."""

    def __init__(self, sockets: dict[zmq.Socket, Sequence[bytes]]) -> None:
        """Takes each socket with the addresses that it subscribes to."""
        self._sockets, self._paused = sockets, False
        self._ready: deque[zmq.Socket] = deque()
        self._poller = zmq.Poller()
        for socket in sockets:
            self._poller.register(socket, zmq.POLLIN)
        self.close = weakref.finalize(self, _close, list(sockets))

    def receive(self, timeout: float | None = None) -> Any:
        """The next message, of its topic's type, or None if none comes within `timeout` seconds."""
        part = self.receive_bytes(timeout)
        return None if part is None else messages.parse(part)

    def receive_bytes(self, timeout: float | None = None) -> bytes | None:
        if not self._ready:
            self._ready.extend(dict(self._poller.poll(None if timeout is None else round(1000 * max(timeout, 0)))))
        return self._ready.popleft().recv() if self._ready else None

    def sample(self, timeout: float) -> Any:
        """As `receive`, but the daemon then sends no more until the next call: for one who reads few of the frames."""
        self._pause(False)
        message = self.receive(timeout)
        self._pause(message is not None)
        return message

    def _pause(self, paused: bool) -> None:
        if paused != self._paused:
            self._paused = paused
            for socket, addresses in self._sockets.items():
                socket.poll(0)  # while paused, this drops what was under way
                for address in addresses:
                    socket.set(zmq.UNSUBSCRIBE if paused else zmq.SUBSCRIBE, address)

    def __iter__(self) -> Iterator[Any]:
        return self

    def __next__(self) -> Any:
        return self.receive()

    def __enter__(self) -> "Subscription":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _close(sockets: Sequence[zmq.Socket]) -> None:
    for socket in sockets:
        socket.close()


class Client:
    """Subscribes to a daemon and commands it. Without endpoints it finds this user's daemon, or else the service.

    Commands may come from any thread. They raise `CommandError` when refused, and `NoReplyError` after `timeout`
    seconds. `camera` is needless when only one fits. Over CURVE, `key` is our secret certificate and `server_key` the
    daemon's public one.
    """

    def __init__(
        self,
        publish: str | None = None,
        control: str | None = None,
        *,
        timeout: float = 2.0,
        key: str | Path | None = None,
        server_key: str | Path | None = None,
    ) -> None:
        if (key is None) != (server_key is None):
            raise InputError("CURVE needs both keys: our own secret one, and the daemon's public one")
        for endpoint in filter(None, (publish, control)):
            if not endpoints.is_local(endpoint) and key is None:
                raise InputError(f"{endpoint} is on the network, which needs CURVE: give a key and the server's key")
        self.publish, self.control, self.timeout = publish, control, timeout
        self._curve = (*keys.key_pair(key), keys.public_key(server_key)) if key and server_key else None
        self._subscriptions: weakref.WeakSet[Subscription] = weakref.WeakSet()

    def subscribe(self, *topics: str, camera: str | None = None, newest: bool = True) -> Subscription:
        """Every camera's messages on some topics, or one camera's; "defocus/left" names one too.

        With `newest`, a message that is not read in time gives way to the next of its topic. Otherwise they queue.
        """
        wanted = []
        for topic in topics or [""]:
            name, _, only = topic.partition("/")
            if name not in TOPICS:
                raise InputError(f"there is no topic {name!r}: use one of {', '.join(TOPICS)}")
            wanted.append(messages.address(name, only or camera))
        places = [self.publish] if self.publish else [place.publish for place in endpoints.candidates()]
        sockets: dict[zmq.Socket, Sequence[bytes]] = {}
        for group in [[one] for one in wanted] if newest else [wanted]:  # conflation keeps one message a socket
            socket: zmq.Socket = zmq.Context.instance().socket(zmq.SUB)
            socket.conflate, socket.rcvhwm = newest, BACKLOG
            for one in group:
                socket.subscribe(one)
            self._connect(socket, places)
            sockets[socket] = group
        self._subscriptions.add(subscription := Subscription(sockets))
        return subscription

    def greeting(self, timeout: float, camera: str | None = None) -> StatusMessage:
        """Waits for the daemon to publish a status, as it does once a second."""
        with self.subscribe("status", camera=camera) as statuses:
            if (status := statuses.receive(timeout)) is not None:
                return status
        place = self.publish or endpoints.find().publish
        known = camera and endpoints.is_served(place)
        advice = f"the daemon has no camera called {camera}; see `rtdefocus ctl status`" if known else _advice(place)
        raise NoReplyError(f"nothing came from {place} in {timeout:g} s: {advice}")

    def request(self, command: Command | dict[str, Any], timeout: float | None = None) -> dict[str, Any]:
        """Sends any command, and returns the reply."""
        timeout = self.timeout if timeout is None else timeout
        deadline = time.monotonic() + timeout
        place = self.control or endpoints.find().control
        # A socket for each request: no late reply meets the wrong call, and no command outlives its time-out.
        socket: zmq.Socket = zmq.Context.instance().socket(zmq.REQ)
        with socket:
            self._connect(socket, [place])
            socket.send(codec.encode(command))
            if not socket.poll(max(round(1000 * (deadline - time.monotonic())), 0)):
                raise NoReplyError(f"no reply from {place} in {timeout:g} s: {_advice(place)}")
            reply = codec.decode(socket.recv(), dict)
        if not reply["ok"]:
            raise CommandError(reply["error"])
        return reply

    def status(self, camera: str | None = None) -> list[StatusMessage]:
        return msgspec.convert(self._send("status", camera)["cameras"], list[StatusMessage])

    def describe(self, camera: str | None = None) -> dict[str, Any]:
        """The daemon's `instance`, and its `profiles`: the bytes of each camera's profile file."""
        return self._send("describe", camera)

    def focus(
        self,
        window: Sequence[float] | None = None,
        *,
        hint: float | None = None,
        distance: float | None = None,
        camera: str | None = None,
        timeout: float = 30.0,
    ) -> FocusMessage:
        """Focuses, and returns the first sharp frame's message. A failed search raises `CommandError`."""
        reply = self._send("focus", camera, timeout, window=_list(window), hint=hint, distance=distance, wait=True)
        return msgspec.convert(reply["focus"], FocusMessage)

    def trigger(self, window: Sequence[float] | None = None, *, camera: str | None = None) -> int:
        """Starts a search and returns its number at once."""
        return self._send("trigger", camera, window=_list(window))["search"]

    def hint(self, position: float | None = None, *, distance: float | None = None, camera: str | None = None) -> int:
        """Starts a search from a guess and returns its number at once."""
        return self._send("hint", camera, position=position, distance=distance)["search"]

    def cancel(self, camera: str | None = None) -> None:
        self._send("cancel", camera)

    def pause(self, camera: str | None = None) -> None:
        self._send("pause", camera)

    def resume(self, camera: str | None = None) -> None:
        self._send("resume", camera)

    def mode(self, mode: ModeName, camera: str | None = None) -> None:
        self._send("mode", camera, mode=mode)

    def window(self, window: Sequence[float], camera: str | None = None) -> None:
        self._send("window", camera, window=_list(window))

    def limits(self, limits: Sequence[float], camera: str | None = None) -> None:
        self._send("limits", camera, limits=_list(limits))

    def policy(self, policy: PolicyName, camera: str | None = None) -> None:
        self._send("policy", camera, policy=policy)

    def move(self, position: float, camera: str | None = None) -> None:
        self._send("move", camera, position=position)

    def report(self, position: float, camera: str | None = None) -> None:
        """Tells where an external lens has come to rest."""
        self._send("report", camera, position=position)

    def refocus(
        self,
        disparity: float | None = None,
        *,
        metres: float | None = None,
        aperture: float | None = None,
        camera: str | None = None,
    ) -> None:
        self._send("refocus", camera, disparity=disparity, metres=metres, aperture=aperture)

    def close(self) -> None:
        for subscription in list(self._subscriptions):
            subscription.close()

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send(self, name: str, camera: str | None, timeout: float | None = None, **fields: object) -> dict[str, Any]:
        return self.request({"command": name, "camera": camera, **fields}, timeout)

    def _connect(self, socket: zmq.Socket, places: Sequence[str]) -> None:
        socket.linger = 0
        for place in places:
            if place.startswith("tcp://"):
                socket.ipv6 = "[" in place
                # Without these a subscriber would wait for ever on a host that lost its power.
                socket.tcp_keepalive, socket.tcp_keepalive_idle, socket.tcp_keepalive_intvl = 1, 2, 1
                if self._curve:
                    socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = self._curve
            try:
                socket.connect(place)
            except zmq.ZMQError as error:
                socket.close()
                raise InputError(f"cannot connect to {place}: {zmq.strerror(error.errno or 0)}") from error


def _list(numbers: Sequence[float] | None) -> list[float] | None:
    return None if numbers is None else list(numbers)


def _advice(place: str) -> str:
    path = endpoints.socket_file(place)
    if path is None:
        return "check that the daemon listens there, and that it allows your key"
    if not endpoints.is_served(place):
        return "no daemon is there; start one with `rtdefocus run`"
    if not os.access(path, os.W_OK):
        return "you may not open it; join the daemon's group, and log in again"
    return "the daemon is busy or has restarted; try again"
