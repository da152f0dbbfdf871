import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from calibration.autofocus import __main__ as rebuild
from calibration.autofocus.cameras import measure_cameras
from calibration.autofocus.windows import pool_windows
from rtdefocus.focus import network
from rtdefocus.focus.belief import Belief
from rtdefocus.training.practice.searches import Searches


def test_a_new_network_learns_which_frames_are_sharp(monkeypatch):
    for name, value in {"WINDOWS": 2000, "HIDDEN": (32,), "POOL": 512, "STEPS": 200, "RATE": 0.01}.items():
        monkeypatch.setattr(rebuild, name, value)
    rng = np.random.default_rng(0)
    layers = rebuild.teach(tiles := measure_cameras(rng, 5), lambda *_: None)
    searches = Searches(rng, pool_windows(rng, tiles, 2000), 2000)
    for _ in range(4):
        searches.look(searches.everyone, rng.random(2000))
    inputs, layout = network.encode(searches.evidence(searches.everyone))
    odds = network.forward(layers, inputs)[-1][:, network.SHARP][:, network.SIDE]
    sharp = searches.sharp[searches.everyone, layout.frames[:, network.SIDE]]
    assert sharp[odds > np.median(odds)].mean() > sharp[odds < np.median(odds)].mean() + 0.2


@given(gain=st.floats(0.01, 1000), sign=st.sampled_from([-1, 1]), offset=st.floats(-1000, 1000))
def test_the_posterior_does_not_depend_on_the_lenss_unit_or_direction(gain, sign, offset):
    def median(gain, offset):
        positions, limits = np.array([[1.0, 3.0, 6.5]]), np.array([[0.0, 10.0]])
        readings = -5 - np.abs(positions - 4)[..., None] * np.linspace(0.1, 1, 9)
        unknown = np.zeros(1), np.full(1, np.nan), np.full((1, 3, 9), np.nan)
        evidence = network.Evidence(gain * positions + offset, readings, np.sort(gain * limits + offset), *unknown)
        return (Belief.from_frames(network.shipped_layers(), evidence).quantile(0.5) - offset) / gain

    assert abs(median(sign * gain, offset) - median(1, 0)) < 1e-3 and 3 < median(1, 0) < 5
