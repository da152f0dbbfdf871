"""Sets of views from cameras that are not synchronised, on simulated time."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus.core.frames import Frame, Picture
from rtdefocus.devices.arrays import Matcher

PERIOD = 33_000_000
PICTURE = Picture.of(np.zeros((2, 2), np.uint8))


def play(phases, lags=(0, 0, 0), away=lambda camera, number: False):
    """Each camera's frames are captured at its phase, and arrive after its lag."""
    matcher = Matcher(len(phases))
    frames = [(camera, number, phase + number * PERIOD) for camera, phase in enumerate(phases) for number in range(60)]
    for camera, number, at in sorted(frames, key=lambda frame: frame[2] + lags[frame[0]]):
        if not away(camera, number):
            matcher.add(camera, Frame(PICTURE, number, at), at + lags[camera])
            if views := matcher.take(at + lags[camera]):
                yield views


@given(st.tuples(*[st.integers(0, PERIOD)] * 2), st.tuples(*[st.integers(0, 3 * PERIOD)] * 2))
def test_a_pair_is_at_most_half_a_frame_apart_whatever_the_phase_and_lag(phases, lags):
    sets = list(play(phases, lags))[4:]
    offset = abs(phases[0] - phases[1])
    assert {views.skew_ns for views in sets} == {min(offset, PERIOD - offset)}
    assert set(np.diff([views.capture_ns for views in sets[:-4]])) == {PERIOD}


def test_a_camera_drops_out_and_comes_back():
    sets = list(play((0, 1000, 2000), away=lambda camera, number: camera == 2 and 20 <= number < 40))[2:]
    without = [views for views in sets if views.missing]
    assert 10 <= len(without) <= 20
    assert all(views.views[2] is None and views.views[1].shape == (2, 2) for views in without)
    assert (sets[-1].missing, max(views.skew_ns for views in sets)) == ((), 2000)


def test_one_camera_alone_makes_no_set():
    assert not list(play((0, 0), away=lambda camera, number: camera == 1))
