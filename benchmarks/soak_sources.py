"""Cameras for the soak, which misbehave while their `fault` is set."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import cv2
import msgspec
import numpy as np
import zmq

from rtdefocus.wire import codec

RATE = 15


class Sender(threading.Thread):
    """Publishes the picture for its lens's position. With a daemon to `follow`, it moves the lens as it is told."""

    FAULTS = ("unplugged", "hung", "damaged", "resized", "grey")

    def __init__(self, endpoint: str, pictures: dict[int, np.ndarray]) -> None:
        super().__init__(daemon=True)
        self.endpoint, self.fault, self.position = endpoint, "", 0
        self.follow: zmq.Socket | None = None
        self._pictures = pictures
        self.start()

    def run(self) -> None:
        while True:
            with zmq.Context.instance().socket(zmq.PUB) as socket:
                socket.linger, socket.sndhwm = 0, 2
                socket.bind(self.endpoint)
                while self.fault != "unplugged":
                    time.sleep(1 / RATE)
                    self._move()
                    if self.fault != "hung":
                        socket.send(self._message())
            while self.fault == "unplugged":
                time.sleep(0.01)

    def _move(self) -> None:
        if self.follow and self.follow.poll(0):
            target = msgspec.msgpack.decode(self.follow.recv().partition(b"\0")[2])["target"]
            if target is not None:
                self.position = min(self._pictures, key=lambda position: abs(position - target))

    def _message(self) -> bytearray:
        picture = self._pictures[self.position]
        pixels = {"resized": picture[:-40, :-72], "grey": picture[..., 1]}.get(self.fault, picture)
        message = codec.encode({"pixels": pixels, "position": self.position}, b"frame\0")
        return message[: len(message) // 2] if self.fault == "damaged" else message


class Streamer:
    """An MJPEG server on a loopback port."""

    FAULTS = ("unplugged", "hung", "damaged")

    def __init__(self, picture: np.ndarray) -> None:
        self.fault = ""
        jpeg, streamer = cv2.imencode(".jpg", picture)[1].tobytes(), self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                with suppress(OSError):
                    self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=b\r\n\r\n")
                    while streamer.fault != "unplugged":
                        time.sleep(1 / RATE)
                        body = jpeg[: len(jpeg) // 2] if streamer.fault == "damaged" else jpeg
                        if streamer.fault != "hung":
                            head = b"--b\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(body)
                            self.wfile.write(head + body + b"\r\n")

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.endpoint = f"http://127.0.0.1:{server.server_port}/stream"
        threading.Thread(target=server.serve_forever, daemon=True).start()
