"""What goes wrong with real arrays."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from rtdefocus import DepthEstimator, Rig
from rtdefocus.core.errors import InputError
from rtdefocus.depth.alignment import check_alignment
from rtdefocus.files.views import split_mosaic

ORDER = np.arange(9).reshape(3, 3)
QUALITIES = pytest.mark.parametrize("quality", ["fast", "best"])


def measure(scene, views, quality="fast", limits=None):
    rig = replace(scene.grid, calibration=scene.calibration)
    return DepthEstimator(rig, limits or scene.range, quality).estimate(views)


@pytest.mark.parametrize(
    ("order", "message"),
    [
        (ORDER[:, ::-1], "columns of views run the other way"),
        (ORDER[::-1], "rows of views run the other way"),
        (ORDER[::-1, ::-1], "reverse order"),
        (ORDER.T, "rows and columns of views are exchanged"),
        ([0, 1, 2, 5, 4, 3, 6, 7, 8], "out of order: view [35]"),
    ],
)
def test_views_in_the_wrong_order(scene, order, message):
    views = np.array(scene.views(scene.grid))[np.ravel(order)]
    with pytest.raises(InputError, match=message):
        DepthEstimator(scene.grid, scene.range).estimate(views)


def test_a_pair_with_left_and_right_exchanged(scene):
    with pytest.raises(InputError, match="reverse order"):
        DepthEstimator(Rig.grid(1, 2)).estimate(scene.views(Rig.grid(1, 3))[::-2])


def test_a_flipped_axis_once_it_is_declared(scene):
    views = np.array(scene.views(scene.grid))[ORDER[:, ::-1].ravel()]
    assert scene.bad(DepthEstimator(Rig.grid(3, 3, flip="columns"), scene.range).estimate(views).disparity) < 0.04


def test_a_grid_with_unequal_spacing_is_corrected(scene):
    real = Rig(tuple((0.85 * down, right) for down, right in scene.grid.positions))
    estimator = DepthEstimator(scene.grid, scene.range)
    assert scene.bad(estimator.estimate(scene.views(real)).disparity) < 0.04
    np.testing.assert_allclose(estimator.rig.offsets, real.offsets, atol=0.03)


@QUALITIES
@pytest.mark.parametrize(("exposure", "tint", "noise"), [(0.3, 0, 0), (0, 0.15, 0), (0, 0, 3)])
def test_cameras_that_differ(scene, quality, exposure, tint, noise):
    rng, views = np.random.default_rng(0), scene.views(scene.grid)
    gains = 1 - rng.uniform(0, exposure, (9, 1, 1, 1)) - rng.uniform(0, tint, (9, 1, 1, 3))
    spoiled = rng.normal(views * gains, rng.uniform(0, noise, (9, 1, 1, 1))).clip(0, 255).astype(np.uint8)
    clean, found = (measure(scene, each, quality).disparity for each in (views, spoiled))
    assert np.mean(np.abs(found - clean) < 0.25) > 0.97


@QUALITIES
@pytest.mark.parametrize("gone", [[5], [1, 7], [1, 3, 5, 7], [0, 1, 2, 3, 5, 6, 7]])
def test_cameras_drop_out_and_return(scene, quality, gone):
    estimator, views = DepthEstimator(scene.grid, scene.range, quality), scene.views(scene.grid)
    whole = estimator.estimate(views).disparity
    rest = estimator.estimate([None if index in gone else view for index, view in enumerate(views)]).disparity
    assert scene.bad(rest) < 0.1
    assert np.array_equal(estimator.estimate(views).disparity, whole)


def test_views_side_by_side_in_one_frame(scene):
    views = scene.views(scene.grid)
    parts = split_mosaic(np.hstack(views), 1, 9)
    assert np.array_equal(measure(scene, parts).disparity, measure(scene, views).disparity)


def test_a_knocked_camera(scene):
    rig, views = replace(scene.grid, calibration=scene.calibration), scene.views(scene.grid)
    sound = check_alignment(rig, views)
    assert sound.problem is None
    assert sound.error < 0.2
    views[5] = np.roll(views[5], 2, axis=0)
    knocked = check_alignment(rig, views)
    assert knocked.problem.startswith("camera 5 is 2.0 px out of line")
    assert not knocked.misordered


@QUALITIES
@pytest.mark.parametrize("grid", [(3, 3), (1, 2)])
@pytest.mark.parametrize("noise", [0, 2])
def test_no_texture(scene, quality, grid, noise):
    rig = replace(Rig.grid(*grid), calibration=scene.calibration)
    views = np.random.default_rng(0).normal(128, noise, (len(rig), 120, 160, 3)).astype(np.uint8)
    assert np.isnan(DepthEstimator(rig, (0, 20), quality).estimate(views).metres).mean() > 0.97


@QUALITIES
def test_nearer_than_the_range(scene, quality):
    metres = measure(scene, scene.views(scene.grid), quality, (0.5, 4)).metres
    assert np.isnan(metres[scene.truth > 5]).mean() > 0.9
    assert np.isfinite(metres[scene.truth < 3.5]).mean() > 0.8


@QUALITIES
def test_what_only_the_reference_sees(scene, quality):
    rig = replace(Rig.grid(1, 2), calibration=scene.calibration)
    metres = DepthEstimator(rig, scene.range, quality).estimate(scene.views(rig)).metres
    lands = np.arange(160) - scene.truth
    hidden = lands > np.minimum.accumulate(lands[:, ::-1], axis=1)[:, ::-1] + 1
    clear = cv2.dilate(hidden.view(np.uint8), np.ones((9, 9))) == 0
    assert np.isnan(metres[hidden]).mean() > 0.7
    assert np.isfinite(metres[clear]).mean() > 0.85
