"""Modes, commands and settings, and what must hold whatever the lens and its user do."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import Autofocus, Profile
from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.devices.simulated.imaging import render
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.scenery import Layer
from rtdefocus.focus.arrival import Arrival
from tests.focus.rig import WHOLE, Bench, estimator, flat, light

LEFT, RIGHT = (0, 0, 0.5, 1), (0.5, 0, 0.5, 1)
DIOPTRES = (0, 0), (10, 10)


def two_cards(left=3.0, right=5.0):
    return [*flat(left), Layer(light()[::-1], right, RIGHT)]


@cache
def tiles_at(name, defocus):
    return estimator(name).estimate(render(light()[:128, :128], defocus, rng=0))


def test_manual_mode_moves_only_where_it_is_told():
    bench = Bench("generic", flat(3), mode="manual")
    assert bench.run(5).state == "idle"
    for position in (7, 99):
        bench.autofocus.move(position)
        bench.run(5)
    assert bench.moves == [7, 10] and bench.decision.mode == "manual"


def test_auto_mode_searches_once_for_each_trigger():
    bench = Bench("reference-rgb", flat(3), mode="auto")
    assert bench.settle().search == 1 and bench.is_sharp_at(3)
    bench.camera.scene, moves = flat(5), bench.decision.move
    assert bench.run(30).move == moves
    assert bench.autofocus.trigger() == bench.settle().search == 2 and bench.is_sharp_at(5)


def test_cancel_ends_a_search_and_pause_only_holds_it():
    bench = Bench("generic", flat(5), mode="auto")
    bench.frame()
    bench.autofocus.pause()
    assert (bench.run(5).state, bench.decision.move) == ("scanning", 1)
    bench.autofocus.resume()
    assert bench.frame().move == 2
    bench.autofocus.cancel()
    assert (bench.run(5).state, bench.decision.move) == ("idle", 2)


def test_the_window_policy_and_limits_change_while_it_runs():
    bench = Bench("reference-rgb", two_cards(), window=LEFT)
    for change, wanted in [({}, 3), ({"window": RIGHT}, 5), ({"window": WHOLE, "policy": "farthest"}, 3)]:
        bench.autofocus.configure(**change)
        bench.settle()
        assert bench.is_sharp_at(wanted), bench
    bench.autofocus.configure(limits=(4, 10), window=RIGHT)
    bench.settle()
    assert bench.is_sharp_at(5) and min(bench.moves) >= 4


@pytest.mark.parametrize(
    "mistake", [{"window": (0, 0, 2, 1)}, {"window": RIGHT, "hint": np.nan}, {"window": RIGHT, "distance": 1}]
)
def test_a_refused_trigger_changes_nothing(mistake):
    bench = Bench("reference-rgb", two_cards(), window=LEFT)
    bench.settle()
    with pytest.raises(InputError):
        bench.autofocus.trigger(**mistake)
    assert (bench.frame().state, bench.decision.search, bench.autofocus.window) == ("focused", 1, LEFT)
    assert bench.autofocus.trigger(window=RIGHT) == bench.settle().search == 2 and bench.is_sharp_at(5)


@pytest.mark.parametrize(
    "name, value",
    [
        ("limits", (5, 5)),
        ("limits", (0, np.inf)),
        ("step", -1),
        ("window", (0, 0, 0, 1)),
        ("window", "0011"),
        ("mode", "on"),
        ("policy", "biggest"),
        ("hint", "near"),
        ("backlash", 10),
        ("max_step", 0),
        ("dioptres", [(0, 0), (5, 3), (10, 2)]),
    ],
)
def test_a_bad_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        Autofocus(Profile.load("generic"), **{"limits": (0, 10), name: value})


def test_frames_in_motion_are_ignored_and_the_target_is_held():
    bench = Bench("reference-rgb", flat(3), Motor(delay=3))
    decisions = [bench.frame() for _ in range(5)]
    assert [each.pending for each in decisions] == [*4 * bench.moves, None]
    assert [each.state for each in decisions] == [*4 * ["scanning"], "focused"]


def test_arrival_waits_for_both_frames_and_seconds():
    def position(sequence, milliseconds):
        return arrival.position(Frame(Picture.of(light()), sequence, milliseconds * 10**6, None), 7)

    (arrival := Arrival(delay=2, settle=0.05)).commanded(10, 0)
    assert [position(12, 60), position(13, 40), position(13, 60), position(0, 60)] == [None, None, 7, 7]


def test_the_scale_is_kept_for_the_next_search():
    moves = []
    for start in np.linspace(0, 10, 6):
        bench = Bench("generic", flat(4.6), Motor(start=start), mode="auto")
        for _ in range(2):
            bench.settle()
            assert bench.is_sharp_at(4.6), bench
            moves.append(len(bench.moves))
            bench.autofocus.move(start)
            bench.run(2)
            bench.autofocus.trigger()
    assert sum(moves[1::2]) < sum(moves[::2]), moves


@pytest.mark.parametrize("other", [1.5, 6])
def test_moves_give_signs_and_metres_until_a_tiles_scene_changes(other):
    bench = Bench("generic", two_cards(3.5, other), window=LEFT, mode="auto", dioptres=DIOPTRES)
    assert bench.frame().tiles.unit == "px" and bench.decision.tiles.metres is None
    bench.settle()
    tiles = bench.run(10).tiles
    assert (
        np.mean(tiles.defocus[:, 2:] * (3.5 - other) > 0) > 0.6 and not (tiles.defocus[:, 2:] * (other - 3.5) > 0).any()
    )
    assert np.nanmedian(1 / tiles.metres[:, 2:]) == pytest.approx(other, abs=0.8)
    bench.camera.scene = [*flat(3.5), Layer(light(4) * 0.5, 7 - other, RIGHT)]
    tiles = bench.frame().tiles
    assert np.isnan(tiles.defocus[:, 2:]).all() and np.isfinite(tiles.magnitude[:, 2:]).any()


COMMANDS = st.one_of(
    st.sampled_from([("trigger",), ("cancel",), ("pause",), ("resume",), ("frame",), ("frame",)]),
    st.tuples(st.sampled_from(["move", "trigger"]), st.floats(-1e6, 1e6)),
    st.tuples(
        st.just("configure"), st.sampled_from(["manual", "auto"]), st.sampled_from([LEFT, (0.99, 0, 0.01, 0.01)])
    ),
)


@given(
    name=st.sampled_from(["generic", "reference-rgb"]),
    low=st.floats(-1e4, 1e4),
    span=st.floats(0.01, 1e4),
    steps=st.sampled_from([None, 1, 7, 1000]),
    stage=st.booleans(),
    subject=st.floats(-0.5, 1.5),
    commands=st.lists(COMMANDS, max_size=8),
)
def test_every_search_ends_and_no_target_leaves_the_limits(name, low, span, steps, stage, subject, commands):
    span = (high := low + span) - low
    step = span / steps if steps else 0
    longest = max(span / 5, step) if stage else None
    autofocus, position = Autofocus(estimator(name).profile, (low, high), step, max_step=longest), low
    for command, *arguments in [*commands, ("trigger",), *70 * [("frame",)]]:
        if command != "frame":
            getattr(autofocus, command)(*arguments)
        decision = autofocus.update(tiles_at(name, round(40 * ((position - low) / span - subject)) / 4), position)
        if decision.target is not None:
            assert low <= decision.target <= high and abs(decision.target - position) <= 1.001 * (longest or span)
            position = decision.target
    assert decision.state in ("focused", "failed")
