"""The simulation as a `Camera` and a `Lens` that run in real time."""

import threading
import time

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.devices.pacing import Pacer
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.simulation import Simulation


class SimulatedLens:
    def __init__(self, motor: Motor) -> None:
        self.limits, self.step = motor.limits, motor.step
        self._motor = motor
        self._lock = threading.Lock()  # one thread takes pictures while another moves the lens

    def open(self) -> None:
        pass

    def move(self, target: float) -> None:
        with self._lock:
            self._motor.move(target)

    def position(self) -> float | None:
        with self._lock:
            return self._motor.position

    def tick(self) -> tuple[float, float | None]:
        with self._lock:
            return self._motor.tick()

    def close(self) -> None:
        pass


class SimulatedCamera:
    """The reference camera. By default it looks at a still life, and starts 2 D out of focus."""

    def __init__(self, simulation: Simulation | None = None, rate: float = 30.0) -> None:
        if not 0 < rate <= 10_000:
            raise InputError(f"the simulated camera's rate must be above 0 and at most 10,000 a second, not {rate}")
        self.simulation = simulation or Simulation()
        self.lens = SimulatedLens(self.simulation.motor)
        self._pacer = Pacer(rate)

    def open(self) -> None:
        pass

    def read(self, timeout: float) -> Frame | None:
        sequence = self._pacer.wait(timeout)
        if sequence is None:
            return None
        dioptres, position = self.lens.tick()
        picture = Picture.of(self.simulation.expose(dioptres))
        # Stamped after rendering, so that latency is the daemon's and not the simulation's.
        return Frame(picture, sequence, time.monotonic_ns(), position)

    def close(self) -> None:
        pass
