"""A daemon in a process of its own, and clients that treat it well or badly, with only pyzmq and MessagePack."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import zmq

from rtdefocus.wire.endpoints import Endpoints

COMMAND = [sys.executable, "-m", "rtdefocus"]
PATIENCE_MS = 120_000


class Usage(NamedTuple):
    megabytes: float
    threads: int
    descriptors: int


class Daemon(NamedTuple):
    process: subprocess.Popen
    publish: str
    control: str
    log: Path

    @property
    def options(self) -> list[str]:
        return ["--publish", self.publish, "--control", self.control]

    def usage(self) -> Usage:
        folder = Path(f"/proc/{self.process.pid}")
        status = dict(line.split(":", 1) for line in (folder / "status").read_text().splitlines())
        kilobytes = int(status["VmRSS"].split()[0])
        return Usage(kilobytes * 1024 / 1e6, int(status["Threads"]), len(list((folder / "fd").iterdir())))

    def subscriber(self, topic: str, **options: int) -> zmq.Socket:
        socket = _connected(zmq.SUB, self.publish, options)
        socket.subscribe(topic)
        return socket

    def commander(self) -> zmq.Socket:
        return _connected(zmq.DEALER, self.control, {})


@contextmanager
def running(*options: object, env: dict[str, str] | None = None) -> Iterator[Daemon]:
    with tempfile.TemporaryDirectory(prefix="rtd") as folder, (log := Path(folder, "log")).open("w") as output:
        publish, control = Endpoints.inside(Path(folder))
        command = [*COMMAND, "run", *map(str, options), "--publish", publish, "--control", control]
        with subprocess.Popen(command, stdout=output, stderr=output, env=env) as process:
            try:
                yield Daemon(process, publish, control, log)
            finally:
                process.kill()


def receive(socket: zmq.Socket) -> tuple[dict[str, Any], float]:
    """The next message, and its age in milliseconds once it is unpacked."""
    message = msgspec.msgpack.decode(memoryview(part := socket.recv())[part.index(0) + 1 :])
    return message, (time.monotonic_ns() - message["capture_ns"]) / 1e6


def send_junk(socket: zmq.Socket, rng: np.random.Generator) -> None:
    """One bad command. Replies are thrown away."""
    junk = [
        [rng.bytes(rng.integers(0, 200))],
        [b"\x91" * 5000],
        [b"", b"too", b"many", b"parts"],
        [bytes(2**17)],
        [msgspec.msgpack.encode({"command": "explode"})],
        [msgspec.msgpack.encode({"command": "move", "position": float(rng.choice([np.nan, np.inf, -1e9]))})],
        [msgspec.msgpack.encode({"command": "window", "window": [0.9, 0.9, 0, 0]})],
    ]
    if socket.poll(10, zmq.POLLOUT):
        socket.send_multipart(junk[rng.integers(len(junk))])
    while socket.poll(0):
        socket.recv_multipart()


def _connected(kind: int, endpoint: str, options: dict[str, int]) -> zmq.Socket:
    socket = zmq.Context.instance().socket(kind)
    for name, value in ({"linger": 0, "rcvtimeo": PATIENCE_MS, "reconnect_ivl": 5} | options).items():
        setattr(socket, name, value)
    socket.connect(endpoint)
    return socket
