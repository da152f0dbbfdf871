"""What goes wrong in the field, and the right outcome of each."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from rtdefocus import Profile
from rtdefocus.core.errors import InputError
from rtdefocus.devices.simulated.imaging import Capture
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.scenery import Layer
from tests.focus.rig import HEIGHT, SHARP, WIDTH, Bench, flat, light

both = pytest.mark.parametrize("profile", ["reference-rgb", "generic"])


def uniform(level):
    return np.full((HEIGHT, WIDTH, 3), level, np.float32)


def focused_on(profile, dioptres=3.0, **keywords):
    bench = Bench(profile, flat(dioptres), **keywords)
    bench.settle()
    assert bench.is_sharp_at(dioptres), bench
    bench.moves = []
    return bench


@both
def test_a_still_scene_under_flickering_light_gets_no_move_in_1000_frames(profile):
    bench = focused_on(profile, capture=Capture(noise=3, exposure=0.7))
    for frame in range(1000):
        bench.adjust(exposure=0.7 + 0.2 * np.sin(2.1 * frame))
        assert bench.frame().state == "focused"
    assert not bench.moves


@both
def test_exposure_and_gain_may_change_during_a_search(profile):
    steady, changing = (Bench(profile, flat(4.5), capture=Capture(exposure=0.5)) for _ in range(2))
    steady.settle()
    settings = [{"exposure": 0.25, "gain": 1}, {"exposure": 0.8, "gain": 1}, {"exposure": 0.2, "gain": 3}]
    changing.settle(lambda: changing.adjust(**settings[changing.frames % 3]))
    assert changing.is_sharp_at(4.5) and len(changing.moves) <= len(steady.moves) + 1


@both
def test_it_holds_while_someone_passes_and_refocuses_if_they_stay(profile):
    bench = focused_on(profile)
    for left in np.linspace(0, 0.5, 12):
        bench.camera.scene = [*flat(3), Layer(light(4), 6, (left, 0, 0.5, 1))]
        bench.frame()
    bench.camera.scene = flat(3)
    assert bench.run(30).state == "focused" and not bench.moves
    bench.camera.scene = flat(6, light(4))
    bench.run(40)
    assert bench.is_sharp_at(6)


@both
def test_it_follows_an_approaching_subject_without_swinging_past(profile):
    bench, errors = focused_on(profile, 2.0), []
    for dioptres in np.linspace(2, 5, 150):
        bench.camera.scene = flat(dioptres)
        bench.frame()
        errors.append(bench.motor.dioptres - dioptres)
    # The first move cannot know which way the subject went.
    assert max(errors[:40]) < 2 * SHARP and max(errors[40:]) < SHARP and np.quantile(errors, 0.1) > -2 * SHARP
    assert bench.run(15).state == "focused" and abs(bench.motor.dioptres - 5) < 1.5 * SHARP  # it holds within that


@both
@pytest.mark.parametrize(
    "scene, word", [(uniform(0.3), "texture"), (uniform(0), "dark"), (uniform(3), "blown"), (light() / 3000, "dark")]
)
def test_a_window_with_nothing_in_it_fails_parks_and_waits_for_a_change(profile, scene, word):
    bench = Bench(profile, flat(3, scene))
    decision = bench.settle()
    assert decision.state == "failed" and word in decision.reason
    assert len(bench.moves) <= 15 and bench.motor.position == bench.motor.start
    assert bench.run(60).move == decision.move
    bench.camera.scene = flat(3)
    bench.run(40)
    assert bench.is_sharp_at(3)


def night():
    lights = uniform(0.002)
    for x, y in np.random.default_rng(0).integers(0, (WIDTH, HEIGHT), (14, 2)).tolist():
        cv2.circle(lights, (x, y), 1, (30, 25, 15), -1)
    return lights


def grid(period):
    y, x = np.indices((HEIGHT, WIDTH)) * 2 // period
    return uniform(0.1) + 0.6 * ((x + y) % 2)[..., None].astype(np.float32)


@both
@pytest.mark.parametrize("pattern", [night(), grid(8), grid(22), light(2, "text")], ids=["night", "8", "22", "text"])
def test_it_never_settles_on_a_false_peak(profile, pattern):
    for start in (0, 2.5, 4.9, 6.2, 8, 10):
        bench = Bench(profile, flat(4, pattern), Motor(start=start))
        assert bench.settle().state == "failed" or abs(bench.motor.dioptres - 4) < 2 * SHARP, (start, bench)


@both
@pytest.mark.parametrize("start, subject", [(0, 9), (10, 0.7)])
def test_a_start_far_outside_the_profiles_range_ends_sharp(profile, start, subject):
    focused_on(profile, subject, motor=Motor(start=start))


@pytest.mark.parametrize("tint", [(1, 0, 0), (0, 1, 0), (0.05, 0.1, 1), None])
@pytest.mark.parametrize("start", [1.5, 4.5])
def test_without_a_colour_cue_it_still_ends_sharp(tint, start):
    scene = flat(3, light() * np.float32(tint or 1))
    bench = Bench("reference-rgb", scene, Motor(start=start), Capture(grey=tint is None))
    defocus = bench.frame().tiles.defocus
    assert not (defocus * np.sign(start - 3) < -0.5).any()
    bench.settle()
    assert bench.is_sharp_at(3.15 if tint == (1, 0, 0) else 3), bench


@both
@pytest.mark.parametrize("policy, wanted", [("nearest", 4.5), ("farthest", 3), ("largest", 3)])
@pytest.mark.parametrize("start", [1.5, 3.75, 6])
def test_of_two_depths_the_policy_picks_one(profile, policy, wanted, start):
    scene = [*flat(3), Layer(light()[::-1], 4.5, (0.75, 0, 0.25, 1))]
    bench = Bench(profile, scene, Motor(start=start), policy=policy)
    bench.settle()
    assert bench.is_sharp_at(wanted), bench


@both
@pytest.mark.parametrize("subject, end, word", [(7, 6, "high"), (0.8, 2, "low")])
def test_a_subject_past_an_end_stop_fails_at_that_end(profile, subject, end, word):
    bench = Bench(profile, flat(subject), Motor(limits=(2, 6), start=4))
    decision = bench.settle()
    assert decision.state == "failed" and word in decision.reason and bench.motor.position == end, bench


def stage(scene, **keywords):
    motor = Motor(limits=(0, 200), step=0.5, start=40, gain=0.05)
    return Bench("generic", scene, motor, max_step=20, **keywords)


@pytest.mark.parametrize(
    "scene, state", [(flat(6), "focused"), (flat(6, uniform(0.3)), "failed"), (flat(12), "failed")]
)
def test_a_stage_moves_only_when_asked_in_short_steps_and_goes_back_if_it_fails(scene, state):
    bench = stage(scene)
    assert bench.run(30).state == "idle" and not bench.moves
    bench.autofocus.trigger()
    assert bench.settle().state == state
    assert np.abs(np.diff([40, *bench.moves])).max() <= 20 and 0 <= min(bench.moves) <= max(bench.moves) <= 200
    assert bench.is_sharp_at(6) if state == "focused" else bench.motor.position == 40


def test_most_fields_of_a_tilted_slide_take_one_move_or_none():
    bench, rng, moves = stage(flat(2.5)), np.random.default_rng(0), []
    bench.autofocus.trigger()
    bench.settle()
    for field in range(200):
        depth, blank = 2.5 + 0.025 * field, field % 10 == 5
        tissue = np.roll(light(), rng.integers(200, size=2), (0, 1))
        bench.camera.scene = flat(depth, uniform(0.5) if blank else tissue)
        bench.autofocus.trigger(hint=bench.motor.position)
        decision = bench.settle()
        assert (decision.state == "failed" and not bench.moves) if blank else decision.state == "focused", bench
        moves += [] if blank else [(len(bench.moves), bench.is_sharp_at(depth))]
    counts, sharp = np.transpose(moves)
    assert np.mean(counts <= 1) > 0.5 and sharp.mean() >= 0.95, (np.bincount(counts), sharp.mean())


@both
def test_it_notices_when_something_else_moves_the_lens(profile):
    bench = focused_on(profile)
    bench.motor.move(5)
    decision = bench.frame()
    assert decision.state == "scanning" and "something else" in decision.reason and decision.search == 2
    bench.settle()
    assert bench.is_sharp_at(3)


@both
@pytest.mark.parametrize("encoder", [True, False])
@pytest.mark.parametrize("start", [1, 4.2, 8])
def test_a_motor_that_does_not_move_is_named_within_4_moves(profile, encoder, start):
    bench = Bench(profile, flat(3), Motor(start=start, stuck=True, encoder=encoder))
    decision = bench.settle()
    assert decision.state == "failed" and "motor" in decision.reason and len(bench.moves) <= 4, bench


@pytest.mark.parametrize("gain, offset", [(1.15, 0), (0.85, 0), (1, 0.6)])
def test_a_motor_that_has_drifted_costs_one_more_move(gain, offset):
    bench = Bench("reference-rgb", flat(3), Motor(start=1, gain=gain, offset=offset))
    bench.settle()
    assert bench.is_sharp_at(3) and len(bench.moves) <= 2, bench


@both
@pytest.mark.parametrize("fault", [{"delay": 3}, {"delay": 4, "ringing": 0.3}, {"backlash": 0.3}, {"dead_zone": 2}])
@pytest.mark.parametrize("start", [0.5, 7])
def test_slow_ringing_or_slack_lenses_end_sharp(profile, fault, start):
    focused_on(profile, motor=Motor(start=start, **fault))


@both
@pytest.mark.parametrize("start", [0.5, 7])
def test_a_known_backlash_is_allowed_for(profile, start):
    bench = Bench(profile, flat(3), Motor(start=start, backlash=1.2), backlash=1.2)
    bench.settle()
    assert bench.is_sharp_at(3) and len(bench.moves) <= 6, bench


@both
@pytest.mark.parametrize("breathing, shake", [(0.015, 0), (0, 5)])
def test_a_picture_that_zooms_or_shakes_ends_sharp(profile, breathing, shake):
    bench = Bench(profile, flat(5))
    bench.camera.breathing, bench.camera.shake = breathing, shake
    bench.settle()
    assert bench.is_sharp_at(5), bench


def test_a_profile_takes_a_crop_but_refuses_another_resolution():
    bench = Bench(replace(Profile.load("generic"), size=(640, HEIGHT)), flat(3))
    bench.settle()
    assert bench.is_sharp_at(3)
    with pytest.raises(InputError, match=r"1280×960.*256×192"):
        Bench(replace(Profile.load("generic"), size=(1280, 960)), flat(3)).frame()


@both
def test_a_hint_of_the_distance_saves_moves(profile):
    moves = {None: 0, 0.2: 0}
    for distance in moves:
        for start in (0, 2, 8, 10):
            bench = Bench(profile, flat(5), Motor(start=start), dioptres=((0, 0), (10, 10)))
            bench.autofocus.trigger(distance=distance)
            bench.settle()
            assert bench.is_sharp_at(5), bench
            moves[distance] += len(bench.moves)
    assert moves[0.2] < moves[None], moves


def test_the_reference_camera_lands_in_one_move():
    rng, runs = np.random.default_rng(0), []
    for seed in range(40):
        subject = rng.uniform(2.5, 7.5)
        bench = Bench("reference-rgb", flat(subject, light(seed % 8)), Motor(start=subject + rng.uniform(-2.5, 2.5)))
        bench.settle()
        runs.append((len(bench.moves) <= 1, bench.is_sharp_at(subject)))
    one_move, sharp = np.mean(runs, axis=0)
    assert one_move >= 0.9 and sharp == 1
