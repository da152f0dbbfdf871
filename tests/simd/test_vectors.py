import numpy as np
import pytest

from rtdefocus import simd
from rtdefocus.simd import Variable, constant, kernel, loop, when


@kernel
def turn(source, target, *, count, lanes):
    for row, vector in enumerate(simd.transpose([source.load((row, 0), lanes) for row in range(count)])):
        target[row, 0] = vector


@pytest.mark.parametrize(("dtype", "count", "lanes"), [("u1", 16, 64), ("u1", 32, 32), ("u4", 16, 16), ("f4", 4, 4)])
def test_transpose_turns_each_square(dtype, count, lanes):
    source = np.random.default_rng(0).integers(0, 255, (count, lanes)).astype(dtype)
    target = np.empty_like(source)
    turn(source, target, count=count, lanes=lanes)
    np.testing.assert_array_equal(target, np.hstack([square.T for square in np.hsplit(source, lanes // count)]))


@kernel
def logarithms(source, target):
    for x in loop(0, source.shape[0], 8):
        target[0, x] = simd.log(source.load(x, 8))
        target[1, x] = simd.exp(target.load((0, x), 8))


def test_log_and_exp_are_accurate():
    source, target = np.geomspace(1e-20, 1e20, 4000, dtype="f4"), np.empty((2, 4000), "f4")
    logarithms(source, target)
    np.testing.assert_allclose(target[0], np.log(source), atol=2e-5)
    np.testing.assert_allclose(target[1], source, rtol=3e-5)


@kernel
def byte_arithmetic(pair, target):
    first, second = (array.load(0, 32) for array in pair)
    target[0, 0] = simd.add_saturating(first, second)
    target[1, 0] = simd.subtract_saturating(first, second)
    target[2, 0] = simd.average(first, second)
    target[3, 0] = simd.popcount(~first)
    target[4, 0] = simd.where(first > second, first >> 1, 7)
    target[5, 0] = simd.minimum(first, simd.highest(second) - simd.lowest(second))


def test_bytes_behave_as_in_numpy():
    pair = np.random.default_rng(1).integers(0, 256, (2, 32), dtype="u1")
    target = np.empty((6, 32), "u1")
    byte_arithmetic(tuple(pair), target)
    a, b = pair.astype(int)
    bits = [8 - int(value).bit_count() for value in a]
    expected = [(a + b).clip(0, 255), (a - b).clip(0), (a + b + 1) // 2, bits, np.where(a > b, a // 2, 7)]
    np.testing.assert_array_equal(target, [*expected, np.minimum(a, np.ptp(b))])


@kernel
def sum_above(source, limit, target):
    running = Variable(constant(0, "f4", 4))
    for y in loop(source.shape[0] - 1, -1, -1):
        with when(source[y, 0] > limit):
            running.value += abs(source.load((y, 0), 4))
    target[0] = simd.total(running.value)


def test_loops_and_conditions_follow_padded_rows():
    source, target = np.random.default_rng(2).normal(size=(50, 7)).astype("f4")[:, :4], np.empty(1, "f4")
    sum_above(source, 0.25, target)
    assert target[0] == pytest.approx(np.abs(source[source[:, 0] > 0.25]).sum(), rel=1e-5)
