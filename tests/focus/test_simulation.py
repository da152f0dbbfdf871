"""The simulated camera and motor show the faults that they are given."""

import numpy as np
import pytest

from benchmarks.focus_sweeps import sharpness
from rtdefocus.devices.simulated.imaging import Capture
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.simulation import Simulation
from tests.focus.rig import flat


@pytest.mark.parametrize(
    "fault, glass",
    [
        ({}, [4.2, 3, 10]),
        ({"step": 2}, [4, 4, 10]),
        ({"backlash": 1}, [3.7, 3.5, 9.5]),
        ({"dead_zone": 3.5}, [4.2, 3.5, 10]),
        ({"gain": 0.5, "offset": 1}, [3.1, 2.5, 6]),
        ({"stuck": True}, [1, 1, 1]),
    ],
)
def test_where_the_glass_lands(fault, glass):
    motor = Motor(**fault)
    assert [motor.move(target) or motor.dioptres for target in (4.2, 3, 12)] == pytest.approx(glass)


@pytest.mark.parametrize("ringing", [0, 0.3])
def test_a_slow_motor_gives_no_position_on_the_way(ringing):
    (motor := Motor(delay=3, ringing=ringing)).move(5)
    glass, positions = zip(*(motor.tick() for _ in range(4)))
    assert positions == (None, None, None, 5) and (max(glass) > 5) == bool(ringing)


def test_each_fault_shows_in_the_picture():
    def picture(dioptres=3, **keywords):
        return Simulation(flat(3), **keywords).expose(dioptres)

    def change(**keywords):
        return np.std(picture(**keywords) - plain.astype(float))

    plain = picture()
    crisp, usual, soft = (sharpness(each, 1, 1) for each in (picture(capture=Capture(sharpening=1)), plain, picture(4)))
    assert crisp > 1.2 * usual > 2 * soft
    assert change(capture=Capture(jpeg=30)) > change(capture=Capture(jpeg=95)) > 0
    assert change(capture=Capture(noise=5)) > 2 and change(shake=5) > 5 and change(breathing=0.02) > 5
