"""Pictures focused after the fact, and depth from a lens's sweep."""

import cv2
import numpy as np
import pytest

from rtdefocus import Rig
from rtdefocus.core.errors import InputError
from rtdefocus.depth.lens_sweep import depth_from_sweep
from rtdefocus.depth.refocus import all_in_focus, focal_stack, refocus
from rtdefocus.files.sweeps import write_sweep


def difference(first, second):
    return np.abs(first.astype(float) - second).mean(axis=2)


def test_the_chosen_plane_is_sharp_and_the_others_are_not(scene):
    views, plane = scene.views(scene.grid), float(np.quantile(scene.truth, 0.97))
    blur = difference(refocus(scene.grid, views, plane), views[4])
    assert blur[np.abs(scene.truth - plane) < 0.2].mean() < 0.3 * blur[scene.truth < plane - 2].mean()


def test_a_smaller_aperture_blurs_less(scene):
    views = scene.views(scene.grid)
    blurs = [difference(refocus(scene.grid, views, 8, aperture), views[4]).mean() for aperture in (0, 0.75, 1)]
    assert 0 == blurs[0] < blurs[1] < blurs[2]


def test_a_stack_is_its_slices(scene):
    views = [view[..., 1] for view in scene.views(scene.grid)]
    stack = focal_stack(scene.grid, views, [1, 2.5, 1e9], threads=2)
    assert np.array_equal(stack, [refocus(scene.grid, views, 1), refocus(scene.grid, views, 2.5), views[4]])


def test_all_in_focus_has_less_noise_than_one_view(scene):
    views = scene.views(scene.grid)
    noisy = np.random.default_rng(0).normal(views, 3).round().clip(0, 255).astype(np.uint8)
    merged = all_in_focus(scene.grid, noisy, scene.truth)
    assert difference(merged, views[4]).mean() < 0.85 * difference(noisy[4], views[4]).mean()


@pytest.mark.parametrize(("plane", "aperture", "message"), [(np.nan, 1, "finite"), (1, 1.5, "aperture is 0 to 1")])
def test_refusals(plane, aperture, message):
    with pytest.raises(InputError, match=message):
        refocus(Rig.grid(1, 2), np.zeros((2, 8, 8), np.uint8), plane, aperture)


@pytest.mark.parametrize("breathing", [0, 0.005])
def test_depth_from_a_lens_sweep(scene, tmp_path, breathing):
    sharp, left = scene.views(scene.grid)[4], np.arange(160) < 80

    def shot(index):
        near, far = (cv2.GaussianBlur(sharp, None, 0.1 + 0.6 * abs(index - focus)) for focus in (2, 6))
        zoom = cv2.getRotationMatrix2D((79.5, 59.5), 0, 1 + breathing * (index - 4))
        frame = np.where(left[:, None], near, far)
        return 10 * index, cv2.warpAffine(frame, zoom, (160, 120), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)

    depth = depth_from_sweep(write_sweep(tmp_path, map(shot, range(9))))
    assert np.mean(np.abs(depth.position - np.where(left, 20, 60)) < 5) > 0.93
    assert np.mean(depth.confidence >= 0.5) > 0.9
    assert difference(depth.picture, sharp).mean() < 0.4 * difference(shot(4)[1], sharp).mean()
