"""Each kernel against its twin, at sizes that are no multiple of a vector."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import Rig
from rtdefocus.depth import fast
from rtdefocus.depth.field import CrossCheck, Field, Median, Penalties, Sweep
from rtdefocus.depth.kernels import LANES, WORDS, occlusion, warp
from rtdefocus.depth.rectify import frozen
from rtdefocus.depth.refocus import average_views
from rtdefocus.depth.surfaces import continue_surfaces
from tests.depth import twin

SEEDS, CHANNELS = st.integers(0, 999), st.sampled_from([1, 3])
SIZES = st.tuples(st.integers(1, LANES + 9), st.integers(LANES, 2 * LANES + 9))


def picture(rng, size, channels=3):
    return frozen(cv2.GaussianBlur(rng.integers(0, 256, (*size, channels), np.uint8), None, 1.2))


def looking_at(reference, threads=1):
    field = Field(*reference.shape[:2], threads)
    field.look_at(reference)
    return field


def put(plane, values, **margin):
    sides = LANES, plane.shape[1] - LANES - values.shape[1]
    plane[: len(values)] = np.pad(values, ((0, 0), sides), **margin or {"mode": "edge"})
    return plane


def tile_views(volume):
    """Each tile's costs, as lines × lanes × labels, and the part of a padded H × W × labels volume that they are."""
    for row, column in np.ndindex(volume.tiles.shape[:2]):
        first, count, offset = volume.tiles[row, column]
        block = volume.costs[offset : offset + (count | 1) * LANES**2].reshape(LANES, -1, LANES)[:, :count]
        y, x = row * LANES, column * LANES
        yield block.swapaxes(1, 2), np.s_[y : y + LANES, x : x + LANES, first : first + count]


def read(field, volume):
    found = np.zeros((field.rows * LANES, field.columns * LANES, volume.tiles[0, 0, 1]), int)
    for block, part in tile_views(volume):
        found[part] = block
    return found[: field.height, : field.width]


def filled(field, count, kernel, inputs):
    volume = field.volume(count)
    for column in range(field.columns):
        kernel(*volume, column, *inputs)
    return read(field, volume)


def holding(field, costs, runs=None):
    padded, volume = np.pad(costs, ((0, LANES), (0, LANES), (0, 0))), field.volume(costs.shape[2], runs)
    for block, part in tile_views(volume):
        block[:] = padded[part]
    return volume


@given(SEEDS, st.tuples(st.integers(1, 20), st.integers(1, 70)), CHANNELS, st.integers(1, 3))
def test_the_aperture(seed, size, channels, threads):
    rng = np.random.default_rng(seed)
    views, offsets = [picture(rng, size, channels) for _ in range(5)], np.r_[[[0, 0]], rng.integers(-3, 4, (4, 2))]
    disparities = rng.integers(-80, 80, 2) / 16
    stack = np.empty((2, *size, channels), np.float32)
    average_views(dict(enumerate(views)), offsets, disparities, stack, threads)
    np.testing.assert_allclose(stack, [twin.aperture(views, -each * offsets) for each in disparities], atol=0.07)


@given(SEEDS, SIZES, CHANNELS, st.sampled_from([(3, 3), (2, 2), (1, 3), (1, 2)]), st.integers(1, 3))
def test_census_costs(seed, size, channels, grid, threads):
    rng, offsets = np.random.default_rng(seed), Rig.grid(*grid).offsets
    chosen = fast.FastMatcher.choose(offsets, range(len(offsets)), (-1, 1.5))
    views = {view: picture(rng, size, channels) for view in chosen}
    views = {view: frozen(cv2.convertScaleAbs(each, beta=128 - each.mean())) for view, each in views.items()}
    field = looking_at(reference := views[chosen[0]], threads)
    matcher = fast.FastMatcher(field, offsets, chosen, -1, 1.5)
    found, tuning = read(field, matcher._costs(views)), matcher._tuning
    settings = (fast.BRIGHTNESS_GAIN, tuning.gradient_gain), int(tuning.colour_limit * field.contrast)
    inner = np.s_[:, 4:-4] if len(chosen) == 2 else np.s_[:]  # a lone view's sides have a rule of their own
    for label, disparity in enumerate(matcher.sweep.disparities):
        shifts = np.rint(-2 * disparity * offsets).astype(int)
        costs = {view: twin.census_cost(reference, views[view], shifts[view], *settings) for view in chosen[1:]}
        groups = [[cost for view, cost in costs.items() if offsets[view, axis]] for axis in (0, 1)]
        assert np.array_equal(found[..., label][inner], sum(twin.group_cost(each) for each in groups if each)[inner])


@given(SEEDS, SIZES, st.integers(3, 12), st.sampled_from([40, 256]), st.integers(1, 3))
def test_the_field(seed, size, count, most, threads):
    rng = np.random.default_rng(seed)
    field, costs = looking_at(reference := picture(rng, size), threads), rng.integers(0, most, (*size, count))
    penalties = (*rng.integers(1, (20, 256, 40, 256)).tolist(), 0.25)
    field.contrast = 1
    field.solve(holding(field, costs), Penalties(*penalties))
    for plane, expected in zip(
        (field.raw, field.costs, field.leads), twin.winners(twin.solve(costs, reference, *penalties))
    ):
        assert np.array_equal(field.inside(plane), expected)


def test_each_tile_keeps_to_its_own_labels():
    rng, size = np.random.default_rng(0), (2 * LANES, 3 * LANES)
    field, costs = looking_at(picture(rng, size)), rng.integers(0, 30, (*size, 12))
    first, count = rng.integers(0, 4, (2, 3)), rng.integers(5, 9, (2, 3))
    low, high = (each.repeat(LANES, 0).repeat(LANES, 1)[..., None] for each in (first, first + count))
    planted, labels = rng.integers(low, high), np.arange(12)
    costs = np.where((labels < low) | (labels >= high), 0, costs + 100 * (labels != planted))
    field.solve(holding(field, costs, (first, count)), Penalties(3, 20, 5, 30, 0.25))
    assert np.abs(field.inside(field.raw) - 16 * planted[..., 0]).max() < 8


def test_a_cross_check_gives_what_is_hidden_to_the_background():
    size, count = (LANES + 3, 100), 12
    truth = np.broadcast_to(np.where((np.arange(100) >= 50) & (np.arange(100) < 80), 9, 2), size)
    costs = np.where(np.arange(count) == truth[..., None], 0, 30)
    costs[:, 43:50] = np.where(np.arange(count) == 11, 20, 30)  # hidden by the near band, with a false match
    field = looking_at(frozen(np.zeros(size, np.uint8)))
    field.solve(holding(field, costs), Penalties(1, 2, 1, 2, 0), check=CrossCheck(-np.arange(count), 1))
    assert np.array_equal(np.rint(field.inside(field.raw) / 16)[:, 2:], truth[:, 2:])
    assert not field.inside(field.leads)[:, 43:50].any()


@given(SEEDS, SIZES, CHANNELS, st.sampled_from([2, 200, 30000]), st.integers(8, 255))
def test_the_weighted_median(seed, size, channels, most, limit):
    rng = np.random.default_rng(seed)
    field, labels = looking_at(reference := picture(rng, size, channels)), rng.integers(0, most, size)
    put(field.raw, labels)
    field.contrast = 1
    field.median(median := Median.spiral(6, 12, limit))
    assert np.array_equal(field.inside(field.labels), twin.weighted_median(labels, reference, median.taps, limit))


@given(SEEDS, st.integers(LANES, 2 * LANES + 9), st.integers(1, 3))
def test_smoothing_and_confidence(seed, width, threads):
    rng, size, sweep = np.random.default_rng(seed), (24, width), Sweep(-1, 1.5, 0.5)
    field = looking_at(reference := picture(rng, size) // 8, threads)
    planes = [picture(rng, size, 1)[..., 0] * 2 // 3 % 120, *rng.integers(0, 90, (3, *size))]
    for plane, values in zip((field.labels, field.raw, field.costs, field.leads), planes):
        put(plane, values)
    planes[0] = planes[0].astype(int)
    disparity, confidence = field.result(sweep, 1.501, (0.5, 44.0))
    expected = (sweep.first + twin.smooth(planes[0], 16 * 1.501) / 32).clip(-1, 1.5)
    np.testing.assert_allclose(disparity, expected, atol=1e-5)
    expected = twin.confidence(*planes, reference, sweep.count, (0.5, 44))
    np.testing.assert_allclose(confidence[8:-8, 8:-8], expected[8:-8, 8:-8], atol=0.03)


@given(SEEDS, SIZES)
def test_occlusion_costs(seed, size):
    rng, field = np.random.default_rng(seed), Field(*size, 1)
    labels, shifts = rng.integers(0, 140, size), np.c_[np.arange(9) // 4, 3 - np.arange(9)]
    trusted = np.where(rng.random((2, *size)) < 0.5, rng.integers(0, 140, (2, *size)), occlusion.UNTRUSTED)
    planes = tuple(put(field.raw.copy(), each, constant_values=occlusion.UNTRUSTED) for each in trusted)
    inputs = put(field.labels, labels), planes, shifts, field.height
    found = filled(field, 9, occlusion.occlusion_costs, inputs)
    assert np.array_equal(found, twin.occlusion_costs(labels, *trusted, shifts))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_slope_is_continued_through_a_gap_and_not_past_an_edge(threads):
    y, x = np.indices((40, 90))
    truth, gaps = np.where(x < 60, 5 + 0.08 * x - 0.03 * y, 30).astype(np.float32), (x >= 48) & (x < 60)
    disparity = np.where(gaps, truth[:, 47:48], truth)
    continue_surfaces(Field(40, 90, threads), np.zeros((40, 90, 3), np.uint8), disparity, gaps.view(np.uint8), 1)
    assert np.array_equal(disparity[~gaps], truth[~gaps])
    assert np.abs(disparity - truth).max() < 0.1  # level, it would be off by 0.96


@pytest.mark.parametrize("channels", [1, 3])
def test_warp_costs(channels):
    rng, size, count = np.random.default_rng(0), (37, LANES + 21), 7
    field, offsets = Field(*size, 1), np.array([(0, 0), (0, 1), (-1, 0.5), (0.75, -1)])
    scene, labels = picture(rng, size, channels), rng.integers(0, 16 * (count - 1), size)
    views = [frozen(scene + rng.integers(0, 6, scene.shape, np.uint8)) for _ in offsets]
    shifts, gains = -offsets[:, None] * np.linspace(-1.125, 1.125, count)[:, None], (1.0, 1.125, 0.875)
    planes, fixed = np.zeros((4, size[0], 4, field.pitch), np.int16), (shifts * 2**warp.SHIFT_BITS).astype(np.int64)
    for view, plane, shift in zip(views, planes, fixed):
        warp.unpack(view, plane, gains, (0.1, 9.0 * warp.UNIT))
        warp.project(put(field.labels, labels), shift, plane, size[1])
    inside = planes[..., LANES : LANES + size[1]].swapaxes(2, 3)
    unpacked, nearest = inside[..., :3] / warp.UNIT, inside[..., warp.NEAREST]
    np.testing.assert_allclose(unpacked, [twin.unpack(view, gains, 0.1, 9) for view in views], atol=0.07)
    assert np.array_equal(nearest, [twin.project(labels, shift) for shift in shifts])

    runs = np.tile([0, count], (-(-size[0] // warp.BLOCK), 2 * field.columns, 1))
    margins, scales = np.array([1, 1, 2, 1]), (8.0, 20.0, 90.0, 30.0)
    sums = np.empty((count, warp.BLOCK, 3, WORDS), np.uint16)
    inputs = planes, runs, fixed, margins, sums, tuple(warp.UNIT * each for each in scales), 0.7
    found = filled(field, count, warp.warp_costs, inputs)
    expected = [twin.warp_cost(unpacked, nearest, shifts[:, at], at, margins, scales, 0.7) for at in range(count)]
    errors = np.abs(found - np.dstack(expected))[4:-4, 4:-4]
    assert errors.mean() < 0.6
    assert np.mean(errors > 2) < 0.01  # rounding can tip a view over a threshold
