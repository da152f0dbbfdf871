"""The control socket: one reply to each command, at a rate that no client can exceed."""

import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from socket import socketpair
from typing import Any

import zmq

from rtdefocus.core.errors import InputError
from rtdefocus.wire import codec, commands

MAX_BYTES = 2**16  # ZeroMQ drops the connection of a client that sends more
# Commands a second. Clients are read in turn and the rest waits on their side, so a flood delays only its sender.
MAX_RATE = 500
BURST_S = 0.2
LINGER_MS = 100


@dataclass(frozen=True)
class Request:
    """A command that awaits its one reply, which any thread may give."""

    command: commands.Command
    _reply: Callable[[dict[str, Any]], None]

    def succeed(self, **fields: Any) -> None:
        self._reply({"ok": True, **fields})

    def fail(self, error: object, **fields: Any) -> None:
        self._reply({"ok": False, "error": str(error), **fields})


class Control:
    """It belongs to the thread that calls `receive`."""

    def __init__(self, context: zmq.Context) -> None:
        self.socket = context.socket(zmq.ROUTER)
        self.socket.maxmsgsize, self.socket.rcvhwm, self.socket.sndhwm = MAX_BYTES, 8, 128
        self._replies: deque[list[bytes | bytearray]] = deque()
        self._bell, self._bell_push = socketpair()
        self._bell_push.setblocking(False)
        self._due = 0.0

    def receive(self, timeout: float) -> Request | None:
        """Sends the replies that are ready, and waits up to `timeout` seconds for a command. Junk is answered here."""
        rest = self._due - time.monotonic()
        poller = zmq.Poller()
        poller.register(self._bell.fileno(), zmq.POLLIN)
        poller.register(self.socket, zmq.POLLIN if rest <= 0 else 0)
        ready = dict(poller.poll(1 + int(1000 * max(timeout if rest <= 0 else min(timeout, rest), 0))))
        if self._bell.fileno() in ready:
            self._bell.recv(4096)
            self._flush()
        return self._read() if self.socket in ready else None

    def close(self) -> None:
        self._flush()
        self.socket.close(LINGER_MS)
        self._bell.close()
        self._bell_push.close()

    def _read(self) -> Request | None:
        self._due = max(self._due, time.monotonic() - BURST_S) + 1 / MAX_RATE
        sender, *parts = self.socket.recv_multipart()
        # REQ puts an empty part before the command, and with ZMQ_REQ_CORRELATE a number before that.
        start = parts.index(b"") + 1 if b"" in parts[:-1][:8] else 0
        reply = partial(self._queue, [sender, *parts[:start]])
        try:
            if len(parts) != start + 1:
                raise InputError(f"bad command: it has {len(parts) - start} parts; send one")
            return Request(commands.parse(parts[start]), reply)
        except InputError as error:
            Request(commands.Command(), reply).fail(error)
            return None

    def _queue(self, envelope: list[bytes], reply: dict[str, Any]) -> None:
        self._replies.append([*envelope, codec.encode(reply)])
        with suppress(OSError):  # it is ringing already, or we have closed
            self._bell_push.send(b"\0")

    def _flush(self) -> None:
        while self._replies:
            self.socket.send_multipart(self._replies.popleft())
