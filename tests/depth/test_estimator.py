"""`DepthEstimator` on every layout and kind of view, and what it refuses."""

from dataclasses import astuple, replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import DepthEstimator, Rig
from rtdefocus.core import memory
from rtdefocus.core.errors import InputError
from rtdefocus.depth.rig import RigCamera

LAYOUTS = {
    "pair": Rig.grid(1, 2),
    "pair, from the right": Rig.grid(1, 2, reference=(0, 1)),
    "column": Rig.grid(2, 1),
    "row": Rig.grid(1, 5),
    "L": Rig(((0, 0), (0, 1), (1, 0))),
    "grid": Rig.grid(3, 3),
    "grid, from a corner": Rig.grid(3, 3, reference=(2, 2)),
    "uneven": Rig(((0, 0), (0.1, 1.3), (-0.05, -0.8), (1.15, 0.2))),
}
METHODS = [{"quality": "fast"}, {"quality": "best"}, {"method": "focal-stack"}]


@pytest.mark.parametrize("quality", ["fast", "best"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout(scene, layout, quality):
    depth = DepthEstimator(LAYOUTS[layout], scene.range, quality).estimate(scene.views(LAYOUTS[layout]))
    assert scene.bad(depth.disparity) < 0.07
    assert np.median(np.abs(depth.disparity - scene.truth)) < {"fast": 0.13, "best": 0.08}[quality]
    assert np.mean(depth.confidence >= 0.5) > 0.6
    assert depth.metres is None


def test_best_is_better(scene):
    maps = (
        DepthEstimator(scene.grid, scene.range, each).estimate(scene.views(scene.grid)) for each in ("fast", "best")
    )
    fast, best = (scene.bad(each.disparity, 0.1) for each in maps)
    assert best < 0.8 * fast


def test_the_papers_method(scene):
    rig = Rig.grid(5, 5)
    depth = DepthEstimator(rig, scene.range, method="focal-stack").estimate(scene.views(rig))
    assert scene.bad(depth.disparity, 0.5) < 0.2


@pytest.mark.parametrize("options", METHODS)
@pytest.mark.parametrize("layout", ["pair", "grid"])
def test_neither_threads_nor_history_change_a_map(scene, layout, options):
    rig, views = LAYOUTS[layout], scene.views(LAYOUTS[layout])
    alone = DepthEstimator(rig, scene.range, **options).estimate(views)
    estimator = DepthEstimator(rig, scene.range, threads=3, **options)
    first = estimator.estimate(views)
    estimator.estimate([255 - view[::-1] for view in views])
    for depth in (first, estimator.estimate(views)):
        np.testing.assert_allclose(depth.disparity, alone.disparity, atol=1e-4)
        np.testing.assert_allclose(depth.confidence, alone.confidence, atol=1e-4)


@given(st.integers(1, 70), st.integers(1, 140), st.sampled_from(list(LAYOUTS)), st.sampled_from(METHODS))
def test_nothing_is_left_over_from_earlier_views(height, width, layout, options):
    rig = LAYOUTS[layout]
    views, others = np.random.default_rng(0).integers(0, 256, (2, len(rig), height, width), np.uint8)
    estimator = DepthEstimator(rig, (-2, 7), check=False, **options)
    first, _, again = (estimator.estimate(each) for each in (views, others, views))
    assert np.array_equal(first.disparity, again.disparity)
    assert np.array_equal(first.confidence, again.confidence)


@given(
    st.integers(1, 70),
    st.integers(1, 70),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from(METHODS),
    st.integers(-90, 90),
)
def test_any_views_give_a_dense_map_within_the_range(height, width, layout, options, low):
    rig = LAYOUTS[layout]
    views = np.random.default_rng(0).integers(0, 256, (len(rig), height, width), np.uint8)
    depth = DepthEstimator(rig, (low, low + 5), check=False, **options).estimate(views)
    assert depth.disparity.shape == depth.confidence.shape == (height, width)
    assert depth.disparity.dtype == depth.confidence.dtype == np.float32
    assert low - 1e-4 <= depth.disparity.min() <= depth.disparity.max() <= low + 5 + 1e-4
    assert 0 <= depth.confidence.min() <= depth.confidence.max() <= 1


@pytest.mark.parametrize(
    "convert",
    [
        lambda view: view.astype(np.uint16) * 257,
        lambda view: view.astype(np.uint16) * 16,
        lambda view: view / 255,
        lambda view: view.astype(np.float32),
        lambda view: cv2.cvtColor(view, cv2.COLOR_RGB2RGBA),
        lambda view: cv2.cvtColor(view, cv2.COLOR_RGB2GRAY),
        np.asfortranarray,
    ],
)
def test_every_kind_of_array(scene, convert):
    views = [convert(view) for view in scene.views(scene.grid)]
    assert scene.bad(DepthEstimator(scene.grid, scene.range).estimate(views).disparity) < 0.04


@pytest.mark.parametrize("layout", ["pair", "grid"])
def test_the_range_is_found(scene, layout):
    estimator = DepthEstimator(LAYOUTS[layout])
    assert scene.bad(estimator.estimate(scene.views(LAYOUTS[layout])).disparity) < 0.07
    low, high = estimator.disparity_range
    assert -3 < low < scene.truth.min() < scene.truth.max() < high < 10


def test_blank_views_put_off_finding_the_range(scene):
    estimator = DepthEstimator(scene.grid)
    assert not estimator.estimate(np.zeros((9, 120, 160), np.uint8)).confidence.any()
    assert scene.bad(estimator.estimate(scene.views(scene.grid)).disparity) < 0.04


def test_only_the_needed_views_are_read(scene):
    estimator, views = DepthEstimator(scene.grid, scene.range), scene.views(scene.grid)
    whole = estimator.estimate(views)
    assert estimator.needed == (1, 3, 4, 5, 7)
    some = estimator.estimate([view if index in estimator.needed else None for index, view in enumerate(views)])
    assert np.array_equal(some.disparity, whole.disparity)


@pytest.mark.parametrize("scale", [1, 0.5])
def test_metres_from_distorted_and_turned_cameras(scene, scale):
    rng, pinhole, cameras, views = np.random.default_rng(0), scene.calibration.pinhole, [], []
    pixels = np.indices((120, 160), np.float32)[::-1].reshape(2, -1).T[:, None].copy()
    for view in scene.views(scene.grid):
        own = type(pinhole)(*(astuple(pinhole) + rng.uniform(-3, 3, 4)))
        cameras.append(RigCamera(own, (rng.uniform(-0.2, 0.1), 0, 0, 0), tuple(rng.uniform(-0.01, 0.01, 3))))
        turn = cv2.Rodrigues(np.array(cameras[-1].rotation))[0]
        places = cv2.undistortPoints(pixels, own.matrix, np.array(cameras[-1].distortion), R=turn, P=pinhole.matrix)
        views.append(cv2.remap(view, places.reshape(120, 160, 2), None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT))
    rig = replace(scene.grid, calibration=replace(scene.calibration, cameras=tuple(cameras)))
    depth = DepthEstimator(rig, quality="best", metres_range=(1.4, 20), scale=scale).estimate(views)
    truth = cv2.resize(200 * 0.05 / scene.truth, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    assert np.isfinite(depth.metres).mean() > 0.6
    assert np.nanmedian(np.abs(depth.metres / truth - 1)) < 0.03 / scale
    assert depth.picture.shape == (120 * scale, 160 * scale, 3)
    assert depth.intrinsics[0].tolist() == [200 * scale, 0, 80 * scale - 0.5]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"quality": "good"}, "unknown quality 'good'"),
        ({"method": "magic"}, "unknown method"),
        ({"disparity_range": (3, 1)}, "lower first"),
        ({"disparity_range": (0, np.nan)}, "lower first"),
        ({"disparity_range": (0, np.inf)}, "finite"),
        ({"disparity_range": (0, 1e7)}, "over 2000 planes"),
        ({"disparity_range": (0, 1), "metres_range": (1, 2)}, "given twice"),
        ({"metres_range": (1, 2)}, "calibrated rig"),
        ({"scale": 0}, "working scale"),
        ({"threads": 0}, "threads"),
    ],
)
def test_wrong_options_are_refused(scene, options, message):
    with pytest.raises(InputError, match=message):
        DepthEstimator(scene.grid, **options).estimate(scene.views(scene.grid))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda views: views[:8], "9 cameras, but there are 8 views"),
        (lambda views: [views[0][:100], *views[1:]], "view 0 is 160×100, but the reference view is 160×120"),
        (lambda views: [view[..., :2] for view in views], r"shape \(120, 160, 2\)"),
        (lambda views: [view[:0] for view in views], r"shape \(0, 160, 3\)"),
        (lambda views: [view.astype(complex) for view in views], "complex128 samples"),
        (lambda views: [*views[:4], None, *views[5:]], "reference view .* is missing"),
        (lambda views: [None] * 4 + [views[4]] + [None] * 4, "at least one more"),
    ],
)
def test_wrong_views_are_refused(scene, spoil, message):
    with pytest.raises(InputError, match=message):
        DepthEstimator(scene.grid, scene.range).estimate(spoil(scene.views(scene.grid)))


@pytest.mark.parametrize("options", METHODS)
def test_a_job_too_large_for_memory_is_refused(monkeypatch, options):
    monkeypatch.setattr(memory, "free_memory", lambda: 10**8)
    views = np.broadcast_to(np.uint8(0), (2, 1500, 2000))
    with pytest.raises(InputError, match=r"2000×1500 needs .* GB of memory.*working scale"):
        DepthEstimator(Rig.grid(1, 2), (0, 200), check=False, **options).estimate(views)
