"""`rtdefocus calibrate`, on recorded sweeps and on a lens that it drives."""

import itertools
import json
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from rtdefocus import Autofocus, DefocusEstimator, Profile
from rtdefocus.cli import main
from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.devices.simulated.imaging import Capture
from rtdefocus.devices.simulated.motor import Motor
from rtdefocus.devices.simulated.paced import SimulatedLens
from rtdefocus.devices.simulated.simulation import Simulation
from rtdefocus.files.sweeps import read_sweep, write_sweep
from rtdefocus.scenes.textures import texture
from rtdefocus.training import calibration
from rtdefocus.training.blur_curve import fit_curve
from rtdefocus.training.stacks import Measured, Stack
from tests.focus.rig import HEIGHT, WIDTH, Bench, flat, light

WEBCAM = Capture(bayer=True, sharpening=0.6, jpeg=80)
COIL = {"limits": (0, 250), "step": 1, "gain": 0.04}

pytestmark = pytest.mark.usefixtures("brief_practice")


def calibrate(*arguments):
    return CliRunner().invoke(main, ["calibrate", *map(str, arguments)])


def report_of(*arguments):
    result = calibrate(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(*arguments):
    result = calibrate(*arguments)
    assert result.exit_code and isinstance(result.exception, SystemExit), result.output
    return result.stderr.splitlines()[-1]


def shots(scene, capture=WEBCAM, frames=26, **faults):
    camera = Simulation(scene, Motor(**COIL | faults), capture)
    for position in np.linspace(*camera.motor.limits, frames).round():
        camera.move(position)
        yield position, camera.picture()[0]


def stack_of(shots):
    positions, images = zip(*shots)
    return Stack("sweep", np.array(positions), list(map(Measured.of, images)), images.__getitem__)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    return write_sweep(tmp_path_factory.mktemp("sweep"), shots(flat(5))).folder


def test_a_recorded_sweep_gives_a_profile_that_focuses_on_another_scene(sweep, tmp_path):
    report = report_of(sweep, "-o", path := tmp_path / "webcam.npz")
    assert 10 < report["width"] < 25 and not report["signed"]
    assert 1 < report["moves"] < 4 and report["ends_sharp"] > 0.9
    profile = Profile.load(path)
    assert (profile.name, profile.unit, profile.size) == ("webcam", "position", (WIDTH, HEIGHT))
    for start in (0, 40, 150, 250):
        bench = Bench(profile, flat(3, light(5)), Motor(**COIL, start=start), WEBCAM)
        bench.settle()
        assert bench.is_sharp_at(3), bench
    bench.autofocus.move(125)
    assert np.nanmedian(bench.run(3).tiles.defocus) == pytest.approx(50, rel=0.3)


def test_a_dead_zone_is_mapped():
    curve = fit_curve([stack_of(shots(flat(3), dead_zone=50))])
    still, moving = np.diff(np.interp([0, 40, 80, 120], curve.positions, curve.travel))[::2]
    assert still < 0.2 * moving


def test_known_distances_give_metres(tmp_path):
    folders = [write_sweep(tmp_path / str(at), shots(flat(at), offset=-1)).folder for at in (2, 5)]
    report = report_of(*folders, "--distance", 0.5, "--distance", 0.2, "-o", path := tmp_path / "p.npz")
    assert report["infinity"] == pytest.approx(25, abs=10)
    bench = Bench(Profile.load(path), flat(4, light(5)), Motor(**COIL, offset=-1), WEBCAM)
    bench.autofocus.trigger(distance=0.25)
    assert np.nanmedian(bench.settle().tiles.metres) == pytest.approx(0.25, rel=0.08)
    assert bench.is_sharp_at(4), bench


def test_one_distance_needs_only_the_position_of_infinity(sweep):
    stack = Stack.of(read_sweep(sweep))
    dioptres = calibration.calibrate([stack], calibration.Targets([0.2])).curve.dioptres
    assert np.interp([60, 125], *dioptres.T) == pytest.approx([2.4, 5], abs=0.35)
    with pytest.raises(InputError, match="nearly the same position"):
        calibration.calibrate([stack], calibration.Targets([0.2], infinity=125))


def test_a_camera_with_axial_colour_gets_the_sign_from_one_frame():
    scene = flat(5, texture(np.random.default_rng(3), 384, 512, "leaves"))
    stacks = [stack_of(shots(scene, Capture()))]
    profile = replace(calibration.fit_profile(stacks, fit_curve(stacks)), size=None)
    assert profile.signed
    for seed, start in itertools.product((2, 5), (40, 110)):
        bench = Bench(profile, flat(3, light(seed)), Motor(**COIL, start=start))
        defocus = bench.frame().tiles.defocus
        assert np.nanmedian(defocus) == pytest.approx(start - 75, rel=0.4)
        bench.settle()
        assert bench.is_sharp_at(3), bench


def through_a_cylinder(light, position):
    across, down = (np.hypot(0.4, 0.25 * (position - 10 + shift)) for shift in (-3, 3))
    blurred = cv2.GaussianBlur(light[..., 1], (0, 0), across, sigmaY=down)
    return np.rint(255 * blurred**0.45 + np.random.default_rng(0).normal(0, 1, blurred.shape)).clip(0, 255).astype("u1")


def test_a_monochrome_camera_gets_it_from_astigmatism():
    scene = texture(np.random.default_rng(3), 384, 512, "leaves")
    stacks = [stack_of((at, through_a_cylinder(scene, at)) for at in range(21))]
    estimator = DefocusEstimator(replace(calibration.fit_profile(stacks, fit_curve(stacks)), size=None))
    for position in (1, 19):
        defocus = estimator.estimate(through_a_cylinder(light(6), position)).defocus
        assert np.mean(np.abs(defocus - (position - 10)) < 2) > 0.6


def tumbling():
    for seed, (position, image) in enumerate(shots(flat(5))):
        yield position, np.roll(image, 70 * seed**2, axis=(0, 1))


@pytest.mark.parametrize(
    "sweep, advice",
    [
        (lambda: shots(flat(5, np.full_like(light(), 0.3))), "no texture; aim"),
        (lambda: shots(flat(10.5)), "sharpest at 250; sweep past"),
        (lambda: shots(flat(5), stuck=True, start=110), "check that the lens moves"),
        (lambda: shots(flat(5), frames=5), "too few"),
        (tumbling, "the scene moves"),
    ],
)
def test_a_bad_sweep_is_refused_with_advice_and_the_old_profile_kept(sweep, advice, tmp_path):
    (path := tmp_path / "p.npz").write_text("old")
    message = refusal(write_sweep(tmp_path / "sweep", sweep()).folder, "-o", path)
    assert advice in message and path.read_text() == "old"


def test_sweeps_of_two_sizes_are_refused(sweep, tmp_path):
    other = write_sweep(tmp_path / "other", ((at, image[:128]) for at, image in shots(flat(5)))).folder
    assert "256×192 and 256×128" in refusal(sweep, other, "-o", tmp_path / "p.npz")


@pytest.mark.parametrize(
    "options, word",
    [
        ("", "either"),
        ("sweep --device simulated", "either"),
        ("sweep --save kept", "--device"),
        ("--device simulated --max-step 1", "--limits"),
        ("sweep --distance 1 --distance 2", "once for each"),
        ("sweep --distance nan", "above 0"),
        ("sweep --distance 1 --window 0.5 0.5 1 1", "leaves the frame"),
        ("nowhere", "nowhere"),
    ],
)
def test_mistaken_options_are_named(options, word, tmp_path):
    assert word in refusal(*options.split(), "-o", tmp_path / "p.npz")


class Webcam:
    """Its frames don't say where the lens stood, and its lens reports a move as done at once."""

    def __init__(self, scene, **faults):
        self.simulation = Simulation(scene, Motor(**COIL | faults, start=30, encoder=False), WEBCAM)
        self.lens, self.sequence, self.visited = SimulatedLens(self.simulation.motor), itertools.count(), [30]

    def read(self, timeout):
        dioptres, position = self.lens.tick()
        self.visited.append(position)
        return Frame(Picture.of(self.simulation.expose(dioptres)), next(self.sequence), time.monotonic_ns(), None)

    open = close = lambda self: None


@pytest.fixture
def plug(monkeypatch):
    def plug(scene, **faults):
        webcam = Webcam(scene, **faults)
        monkeypatch.setattr("rtdefocus.devices.module.make_camera", lambda _: webcam)
        return webcam

    return plug


@pytest.mark.parametrize("delay, backlash", [(0, 0), (3, 12)])
def test_driving_a_lens_measures_its_delay_and_backlash(plug, delay, backlash, tmp_path):
    webcam = plug(flat(5), delay=delay, backlash=backlash)
    report = report_of("--device", "webcam", "--save", tmp_path / "kept", "-o", tmp_path / "p.npz")
    assert report["delay"] == delay and report["backlash"] == pytest.approx(backlash, abs=3)
    assert webcam.visited[-1] == 30 and len(webcam.visited) < 20 * 30  # twenty seconds
    assert len(read_sweep(tmp_path / "kept")) == 33
    for start in (10, 200):
        motor = Motor(**COIL, start=start, backlash=backlash)
        bench = Bench(Profile.load(tmp_path / "p.npz"), flat(3, light(5)), motor, WEBCAM)
        bench.settle()
        assert bench.is_sharp_at(3), bench


def test_a_stage_keeps_its_travel_and_step_and_goes_back_after_a_refusal(plug, tmp_path):
    webcam = plug(flat(5, np.full_like(light(), 0.3)))
    assert "no texture" in refusal("--device", "webcam", "--limits", 20, 200, "--max-step", 25, "-o", tmp_path / "p")
    assert (min(webcam.visited), max(webcam.visited), webcam.visited[-1]) == (20, 200, 30)
    assert np.abs(np.diff(webcam.visited)).max() <= 25


def test_a_narrow_peak_is_swept_again_more_finely(plug, tmp_path):
    plug(flat(31), gain=0.25, step=0)
    report = report_of("--device", "webcam", "-o", tmp_path / "p.npz")
    assert report["width"] == pytest.approx(2.8, rel=0.3)


def test_a_damaged_network_in_a_profile_is_named():
    curve = replace(fit_curve([stack_of(shots(flat(5)))]), layers=(np.ones((3, 3)),))
    with pytest.raises(InputError, match="calibrate"):
        Autofocus(replace(Profile.load("generic"), curve=curve), (0, 250))
