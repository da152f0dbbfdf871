"""The contracts on devices that need no driver. The drivers' own test files hold them to the same ones."""

import threading
import time
from itertools import count, takewhile

import numpy as np
import pytest
import zmq

from rtdefocus.devices.replay import SweepCamera
from rtdefocus.devices.simulated.paced import SimulatedCamera
from rtdefocus.devices.zeromq import ZeroMqCamera
from rtdefocus.files.sweeps import write_sweep
from rtdefocus.wire import codec
from tests.devices.contracts import CameraContract, LensContract

IMAGES = np.random.default_rng(0).integers(0, 256, (6, 64, 96, 3), np.uint8)


@pytest.fixture(scope="module")
def simulated():
    return SimulatedCamera(rate=200)


@pytest.fixture
def replayed(tmp_path):
    return SweepCamera(write_sweep(tmp_path, enumerate(IMAGES)), rate=200)


class TestSimulatedCamera(CameraContract):
    @pytest.fixture
    def camera(self, simulated):
        return simulated


class TestSimulatedLens(LensContract):
    @pytest.fixture
    def lens(self, simulated):
        return simulated.lens

    @pytest.fixture
    def tick(self, lens):
        return lens.tick


class TestSweepCamera(CameraContract):
    @pytest.fixture
    def camera(self, replayed):
        return replayed


class TestSweepLens(LensContract):
    @pytest.fixture
    def lens(self, replayed):
        return replayed.lens


class TestZeroMqCamera(CameraContract):
    @pytest.fixture
    def camera(self, sockets):
        def send():
            with zmq.Context.instance().socket(zmq.PUB) as socket:
                socket.linger = 0
                socket.bind(sockets.publish)
                for sequence in takewhile(lambda _: not stop.wait(0.01), count()):
                    fields = {"pixels": IMAGES[sequence % 6], "sequence": sequence, "unix_ns": time.time_ns()}
                    socket.send(b"frame\0" + codec.encode(fields))

        stop, sender = threading.Event(), threading.Thread(target=send)
        sender.start()
        yield ZeroMqCamera(sockets.publish)
        stop.set()
        sender.join()
