"""Any camera with any lens: which frames get a position, and what the user's own class may do."""

import numpy as np
import pytest

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.devices import external
from rtdefocus.devices.module import CameraModule
from rtdefocus.devices.sources import LensSettings, Source
from rtdefocus.files.sweeps import write_sweep


class Stage:
    limits, step = (-5.0, 5.0), 0.5

    def __init__(self, at=0.0):
        self.at = at

    def open(self):
        pass

    def move(self, target):
        self.at = target

    def position(self):
        return self.at

    def close(self):
        pass


@pytest.fixture
def pair(tmp_path):
    """A replayed sweep, whose pixels are its position, with a lens."""
    write_sweep(tmp_path, [(position, np.full((4, 4), position, np.uint8)) for position in (10, 20, 40)])
    return lambda **lens: CameraModule(Source(sweep=str(tmp_path), rate=10_000, lens=LensSettings(**lens)))


def positions(module, count):
    return [module.read(1).position for _ in range(count)]


def test_a_sweep_lands_on_the_nearest_recorded_position(pair):
    with pair() as module:
        assert module.limits == (10, 40)
        early = module.read(1)
        module.move(33)
        assert (early.position, module.position(early)) == (10, None)
        assert positions(module, 2) == [None, 40]
        assert module.read(1).picture.pixels[0, 0] == 40


def test_a_named_lens_replaces_the_cameras_own_and_stays_within_both_limits(pair):
    with pair(device=f"{__file__}:Stage", options={"at": 1.0}, limits=(-2, 9), delay=2) as module:
        assert (module.limits, module.step, positions(module, 1)) == ((-2, 5), 0.5, [1])
        module.move(-4)
        assert positions(module, 3) == [None, None, -2]


def test_the_delay_counts_from_when_an_external_lens_comes_to_rest(pair):
    with pair(device="external", limits=(0, 9), delay=1) as module:
        module.move(3)
        assert positions(module, 5) == [None] * 5
        module.lens.report(3.5)
        assert positions(module, 3) == [None, None, 3.5]


def test_a_report_of_the_old_position_counts_only_after_a_while(monkeypatch):
    lens = external.ExternalLens((0, 9))
    for stale_s, expected in ((1e6, None), (0, 1)):
        monkeypatch.setattr(external, "STALE_S", stale_s)
        lens.report(1)
        lens.move(5)
        lens.report(1)
        assert lens.position() == expected


@pytest.mark.parametrize("answer", [float("nan"), "twelve"])
def test_a_wrong_answer_from_the_users_class_is_a_device_error(pair, answer):
    with pair(device=f"{__file__}:Stage", options={"at": answer}) as module, pytest.raises(DeviceError, match="Stage"):
        module.read(1)


@pytest.mark.parametrize(
    ("lens", "complaint"),
    [
        ({"device": "no.such.module:Lens"}, "No module named"),
        ({"device": "pathlib:Lens"}, "has no class Lens"),
        ({"device": "builtins:dict"}, "has no open"),
        ({"device": f"{__file__}:Stage", "options": {"port": 1}}, "unexpected keyword argument 'port'"),
        ({"device": "external"}, "needs limits"),
        ({"limits": (100, 200)}, "outside the lens's travel"),
    ],
)
def test_a_wrong_lens_is_named(pair, lens, complaint):
    with pytest.raises(InputError, match=complaint):
        pair(**lens).open()


def test_a_password_stays_out_of_messages():
    assert Source(device="rtsp://admin:secret@camera.example/live").name == "rtsp://camera.example/live"
