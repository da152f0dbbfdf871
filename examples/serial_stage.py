"""A lens class of your own: the Z axis of a GRBL stage on a serial port, in millimetres. It needs pyserial.

[cameras.microscope.lens]
device = "serial_stage.py:GrblStage"
options = { port = "/dev/ttyUSB0" }
limits = [-2.0, 0.0]
"""

import re
import time

import serial


class GrblStage:
    """The daemon calls one method at a time. After any exception it calls `close`, and then `open` until that works."""

    step = 0.001

    def __init__(self, port: str, boot_seconds: float = 2.0) -> None:
        self._line = serial.Serial(baudrate=115_200, timeout=1, write_timeout=1, exclusive=True)
        self._line.port, self._boot_seconds = port, boot_seconds

    def open(self) -> None:
        self._line.open()
        time.sleep(self._boot_seconds)  # opening the port resets an Arduino
        self._line.reset_input_buffer()

    def move(self, target: float) -> None:
        """Starts the move, and returns at once."""
        self._ask(f"G21 G53 G0 Z{target:.3f}\n", r"ok")

    def position(self) -> float | None:
        """None while it moves."""
        state, z = self._ask("?", r"<(Idle|Run)\|MPos:[^,]+,[^,]+,([-\d.]+)").groups()
        return float(z) if state == "Idle" else None

    def close(self) -> None:
        self._line.close()

    def _ask(self, question: str, answer: str) -> re.Match[str]:
        self._line.write(question.encode())
        reply = self._line.readline().decode()
        if (match := re.match(answer, reply)) is None:
            raise OSError(f"the stage answered {reply!r} to {question!r}")
        return match
