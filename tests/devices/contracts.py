"""What every camera and every lens must do. A test class inherits one and gives it the fixture `camera` or `lens`."""

import time
from contextlib import closing, suppress

import pytest

from rtdefocus.core.errors import DamagedFrameError
from rtdefocus.files.pictures import to_rgb8

PATIENCE = 60  # seconds; only a failure waits so long


def eventually(probe, patience=PATIENCE, pause=0.02):
    """The first answer of `probe` that is true."""
    deadline = time.monotonic() + patience
    while not (answer := probe()):
        assert time.monotonic() < deadline, f"still {answer!r} after {patience} s"
        time.sleep(pause)
    return answer


def next_frame(camera):
    def read():
        with suppress(DamagedFrameError):
            return camera.read(0.5)

    return eventually(read, pause=0)


def opened(device):
    device.open()
    return closing(device)


class CameraContract:
    def test_frames_come_in_order_and_are_stamped_on_the_monotonic_clock(self, camera):
        start = time.monotonic_ns()
        with opened(camera):
            frames = [next_frame(camera) for _ in range(3)]
        sequences, stamps = [frame.sequence for frame in frames], [frame.capture_ns for frame in frames]
        assert sequences == sorted(set(sequences))
        assert start <= stamps[0] < stamps[1] < stamps[2] <= time.monotonic_ns()

    def test_a_pause_brings_no_old_frame(self, camera):
        with opened(camera):
            before = next_frame(camera)
            # A loaded machine may starve the camera for one pause, but old frames would come after every one.
            for _ in range(10):
                time.sleep(0.5)
                resumed, frame = time.monotonic_ns(), next_frame(camera)
                if resumed - frame.capture_ns < 0.2e9:
                    break
        assert frame.sequence > before.sequence
        assert resumed - frame.capture_ns < 0.2e9

    def test_a_frame_owns_its_memory(self, camera):
        with opened(camera):
            frame = next_frame(camera)
            pixels = frame.picture.pixels.copy()
            for _ in range(5):
                next_frame(camera)
        assert (frame.picture.pixels == pixels).all()
        assert to_rgb8(frame.picture).std() > 1

    def test_it_closes_twice_and_opens_again(self, camera):
        camera.close()
        for _ in range(2):
            with opened(camera):
                assert next_frame(camera).picture.pixels.size
            camera.close()


class LensContract:
    @pytest.fixture
    def tick(self):
        """What lets time pass for the lens. Some move only as their camera is read."""
        return lambda: None

    def test_it_arrives_where_it_is_sent(self, lens, tick):
        with opened(lens):
            low, high = lens.limits
            assert low < high and 0 <= lens.step < high - low
            for target in (low + 0.62 * (high - low), low, low + 0.31 * (high - low)):
                lens.move(target)
                self.arrives(lens, tick, target)

    def test_it_stays_within_its_limits(self, lens, tick):
        with opened(lens):
            low, high = lens.limits
            for target, end in ((high + 1000, high), (low - 3, low)):
                lens.move(target)
                self.arrives(lens, tick, end)

    def test_it_closes_twice_and_opens_again(self, lens, tick):
        lens.close()
        for end in (1, 0):
            with opened(lens):
                lens.move(lens.limits[end])
                self.arrives(lens, tick, lens.limits[end])
            lens.close()

    @staticmethod
    def arrives(lens, tick, target):
        def there():
            tick()
            return lens.position() == pytest.approx(target, abs=lens.step + 1e-3)

        assert eventually(there)
