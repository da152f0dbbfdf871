import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import Picture
from rtdefocus.core import pool, srgb
from rtdefocus.core.errors import InputError
from rtdefocus.files.atomic import atomic_write
from rtdefocus.files.images import list_images, read_image, write_image


def test_srgb_codes_survive_the_round_trip():
    codes = np.arange(256, dtype=np.uint8)
    assert (srgb.encode(srgb.decode(codes)) == codes).all()
    assert srgb.decode(codes)[[0, 188, 255]] == pytest.approx([0, 0.503, 1], abs=1e-3)


@given(st.integers(0, 50), st.integers(1, 8))
def test_shared_work_is_done_exactly_once(count, threads):
    done = []
    pool.share(lambda start, stop: done.extend(range(start, stop)), count, threads)
    assert sorted(done) == list(range(count))


def test_shared_work_runs_side_by_side_and_passes_on_faults():
    both = threading.Barrier(2, timeout=60)
    with pytest.raises(ZeroDivisionError):
        pool.share(lambda start, stop: both.wait() / (1 - start), 2, 2)


@pytest.mark.parametrize(
    ("array", "message"),
    [(np.zeros(9, np.uint8), "shape"), (np.zeros((3, 9, 9), np.uint8), "shape"), (np.zeros((9, 9), int), "int64")],
)
def test_an_array_that_is_no_picture_is_refused(array, message):
    with pytest.raises(InputError, match=message):
        Picture.of(array)


def test_a_write_that_is_cut_short_leaves_the_old_file(tmp_path):
    (path := tmp_path / "profile").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"ne")
        raise KeyboardInterrupt
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize("name", ["a.png", "a.TIF"])
def test_deep_colour_survives_a_file(tmp_path, name):
    image = np.random.default_rng(0).integers(0, 65536, (5, 7, 3), np.uint16)
    write_image(tmp_path / name, image)
    assert (read_image(tmp_path / name) == image).all()


def test_images_are_listed_in_numeric_order_without_strays(tmp_path):
    for name in "10.png", "2.PNG", ".DS_Store", "._2.png", "notes.txt":
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["2.PNG", "10.png"]
    with pytest.raises(InputError, match=r"10\.png: it is damaged"):
        read_image(tmp_path / "10.png")
