"""The control socket: one reply to each command, at a rate that no client can exceed."""

import time
from typing import Any, NamedTuple

import zmq

from rtdefocus.core.errors import InputError
from rtdefocus.wire import codec, commands

MAX_BYTES = 2**16  # ZeroMQ drops the connection of a client that sends more
# Commands a second. Clients are read in turn and the rest waits on their side, so a flood delays only its sender.
MAX_RATE = 500
BURST_S = 0.2


class Request(NamedTuple):
    command: commands.Command
    envelope: list[bytes]


class Control:
    """It belongs to one thread."""

    def __init__(self, context: zmq.Context) -> None:
        self.socket = context.socket(zmq.ROUTER)
        self.socket.maxmsgsize, self.socket.rcvhwm, self.socket.sndhwm = MAX_BYTES, 8, 128
        self._due = 0.0

    def rest(self) -> float:
        """Seconds until the next command may be read."""
        return max(self._due - time.monotonic(), 0)

    def receive(self) -> Request | None:
        """Call when the socket is readable. Junk gets its error reply here."""
        self._due = max(self._due, time.monotonic() - BURST_S) + 1 / MAX_RATE
        sender, *parts = self.socket.recv_multipart()
        # REQ puts an empty part before the command, and with ZMQ_REQ_CORRELATE a number before that.
        start = parts.index(b"") + 1 if b"" in parts[:-1][:8] else 0
        envelope = [sender, *parts[:start]]
        try:
            if len(parts) != start + 1:
                raise InputError(f"bad command: it has {len(parts) - start} parts; send one")
            return Request(commands.parse(parts[start]), envelope)
        except InputError as error:
            self.reply(envelope, failure(error))
            return None

    def reply(self, envelope: list[bytes], reply: dict[str, Any]) -> None:
        self.socket.send_multipart([*envelope, codec.encode(reply)])


def success(**fields: Any) -> dict[str, Any]:
    return {"ok": True, **fields}


def failure(error: object, **fields: Any) -> dict[str, Any]:
    return {"ok": False, "error": str(error), **fields}
