"""What the daemon's tests share: small scenes, a camera that misbehaves on demand, and a daemon on a thread."""

import threading
import time

import cv2
import msgpack
import numpy as np
import zmq

from rtdefocus import Client
from rtdefocus.core.errors import DamagedFrameError, DeviceError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.daemon import config, lifecycle
from rtdefocus.devices.pacing import Pacer
from rtdefocus.devices.simulated.imaging import Capture, render
from rtdefocus.scenes.textures import texture

SHARP = 120  # of positions 0 to 250, in steps of 10
PATIENCE = 120  # seconds; only a failing test waits this long


def sweep_images(height=128, width=192):
    light = texture(np.random.default_rng(5), height, width, "leaves")
    rng = np.random.default_rng(0)
    return {position: render(light, (position - SHARP) / 40, Capture(), rng) for position in range(0, 251, 10)}


def shifted_views(count, disparity=3):
    """A row of views of a flat wall."""
    wall = cv2.GaussianBlur(np.random.default_rng(1).integers(0, 256, (64, 160, 3), np.uint8), (3, 3), 0)
    return [np.ascontiguousarray(wall[:, index * disparity :][:, :128]) for index in range(count)]


def until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def first(subscription, condition=lambda message: True):
    deadline = time.monotonic() + PATIENCE
    while (message := subscription.receive(1)) is None or not condition(message):
        assert time.monotonic() < deadline, f"the last message was {message}"
    return message


def plain_socket(kind, endpoint, subscribe=None, **options):
    """A client that knows nothing of our package."""
    socket = zmq.Context.instance().socket(kind)
    for name, value in {"linger": 0, "rcvtimeo": 1000 * PATIENCE, **options}.items():
        setattr(socket, name, value)
    if subscribe is not None:
        socket.subscribe(subscribe)
    socket.connect(endpoint)
    return socket


def unpack(part):
    topic, _, body = part.partition(b"\0")
    return topic.decode(), msgpack.unpackb(body)


def pack_array(array):
    return {"dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()}


def unpack_array(fields):
    return np.frombuffer(fields["data"], fields["dtype"]).reshape(fields["shape"])


class Webcam:
    """A camera and its lens, with a `fault` to set: "unplugged", "hung", "stuck" in the driver, or "damaged"."""

    limits, step = (0.0, 250.0), 10.0

    def __init__(self, images, rate=100):
        self.images, self.fault, self.at, self.moves = images, None, 0.0, []
        self.lens = _WebcamLens(self)
        self.is_open = False
        self._pacer = Pacer(rate)

    def open(self):
        if self.fault == "unplugged":
            raise DeviceError("there is no such camera: plug it in")
        self.is_open = True

    def read(self, timeout):
        while self.fault == "stuck":
            time.sleep(0.01)
        if self.fault == "unplugged":
            self.at = 0.0  # the lens has lost its power
            raise DeviceError("the camera was unplugged")
        if (sequence := self._pacer.wait(timeout)) is None or self.fault == "hung":
            return None
        if self.fault == "damaged" and sequence % 2:
            raise DamagedFrameError("a frame was short")
        return Frame(Picture.of(self.images[round(self.at, -1)]), sequence, time.monotonic_ns())

    def close(self):
        self.is_open = False


class _WebcamLens:
    limits, step = Webcam.limits, Webcam.step

    def __init__(self, camera):
        self.camera = camera

    def open(self):
        pass

    def move(self, target):
        self.camera.at = round(target, -1)
        self.camera.moves.append(target)

    def position(self):
        return self.camera.at

    def close(self):
        pass


class Served:
    """A daemon on a thread of this process, which spares each test the start-up."""

    def __init__(self, sockets, frames=None, **tables):
        self.publish, self.control = sockets
        self.client = Client(*sockets, timeout=PATIENCE)
        self.error, self._stopping = None, False
        settings = config.convert(sockets._asdict() | tables, config.Config)
        self.thread = threading.Thread(target=self._run, args=(settings, frames))
        self.thread.start()

    def status(self, camera=None):
        return self.client.status(camera)[0]

    def stop(self):
        self._stopping = True
        self.thread.join()
        self.client.close()

    def _run(self, settings, frames):
        try:
            lifecycle.run(settings, lambda: self._stopping, frames)
        except Exception as error:
            self.error = error
