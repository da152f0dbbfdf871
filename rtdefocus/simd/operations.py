"""Functions of vectors."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import DTypeLike

from rtdefocus.simd.values import BUILDER, Operand, Value, call, constant, unify


def iota(dtype: DTypeLike, lanes: int) -> Value:
    """0, 1, 2, ..."""
    return constant(range(lanes), dtype)


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    """At least one of the two choices is a `Value`, which gives the type."""
    first, second = (each.broadcast(max(each.lanes, condition.lanes)) for each in unify(chosen, otherwise))
    return Value(BUILDER.get().select(condition.llvm, first.llvm, second.llvm), first.dtype)


def minimum(first: Value, second: Operand) -> Value:
    """The smaller, and `second` where either is NaN."""
    if first.dtype.kind == "f":
        return where(first < second, first, second)
    return call(first.by_kind("smin", "umin", ""), first, second)


def maximum(first: Value, second: Operand) -> Value:
    """The larger, and `second` where either is NaN."""
    if first.dtype.kind == "f":
        return where(first > second, first, second)
    return call(first.by_kind("smax", "umax", ""), first, second)


def add_saturating(first: Value, second: Operand) -> Value:
    return call(first.by_kind("sadd.sat", "uadd.sat", ""), first, second)


def subtract_saturating(first: Value, second: Operand) -> Value:
    return call(first.by_kind("ssub.sat", "usub.sat", ""), first, second)


def average(first: Value, second: Value) -> Value:
    """The mean of unsigned integers, rounded up. LLVM turns this pattern into one instruction."""
    wide = f"u{2 * first.dtype.itemsize}"
    return ((first.astype(wide) + second.astype(wide) + 1) >> 1).astype(first.dtype)


def fused(first: Operand, second: Operand, addend: Operand) -> Value:
    """`first * second + addend` in one instruction, even where the product is used twice."""
    return call("fmuladd", first, second, addend)


def popcount(value: Value) -> Value:
    return call("ctpop", value)


def sqrt(value: Value) -> Value:
    return call("sqrt", value)


def floor(value: Value) -> Value:
    return call("floor", value)


def rint(value: Value) -> Value:
    return call("rint", value)


def log(value: Value) -> Value:
    """The natural logarithm of positive float32 values, to 1e-5."""
    bits = value.view(np.int32)
    exponent = (bits - int(np.float32(0.5**0.5).view(np.int32))) >> 23
    mantissa = (bits - (exponent << 23)).view(np.float32)  # between the roots of a half and two
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    return exponent.astype(np.float32) * np.log(2) + ratio * (2 + square * (2 / 3 + square * 0.412))


def exp(value: Value) -> Value:
    """The exponential of float32 values below 88, to one part in 1e5. It bottoms out at 1e-26, clear of denormals."""
    power = maximum(value, -60) * (1 / np.log(2))
    whole = rint(power)
    rest = (power - whole) * np.log(2)
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * (1 / 120)))))
    return (series.view(np.int32) + (whole.astype(np.int32) << 23)).view(np.float32)


def total(vector: Value) -> Value:
    """The sum of a power of two of lanes, as a scalar."""
    while vector.lanes > 2:
        vector = vector[: vector.lanes // 2] + vector[vector.lanes // 2 :]
    return vector[0] + vector[1]


def lowest(vector: Value) -> Value:
    """The smallest lane, as a scalar."""
    return call("vector.reduce." + vector.by_kind("smin", "umin", "fmin"), vector, lanes=1)


def highest(vector: Value) -> Value:
    """The largest lane, as a scalar."""
    return call("vector.reduce." + vector.by_kind("smax", "umax", "fmax"), vector, lanes=1)


def shuffle(first: Value, second: Value, order: Sequence[int]) -> Value:
    """Picks lanes from the two vectors laid end to end."""
    return Value(BUILDER.get().shuffle_vector(first.llvm, second.llvm, constant(order, np.int32).llvm), first.dtype)


def transpose(rows: Sequence[Value]) -> list[Value]:
    """The columns of a square of vectors, or of each square where the vectors are longer than they are many.

    Whole 16-byte blocks are exchanged first, then lanes within blocks, which are the shuffles that processors have.
    """
    vectors, count, lanes = list(rows), len(rows), rows[0].lanes
    block = min(16 // rows[0].dtype.itemsize, count)
    span = count // 2
    while span >= block:
        low = [lane + (lanes - span) * bool(lane & span) for lane in range(lanes)]
        for row in (row for row in range(count) if not row & span):
            pair = vectors[row], vectors[row + span]
            vectors[row], vectors[row + span] = shuffle(*pair, low), shuffle(*pair, [lane + span for lane in low])
        span //= 2
    half = block // 2
    low = [lane - lane % block + lane % block // 2 + lane % 2 * lanes for lane in range(lanes)]
    for _ in range(half.bit_length()):
        vectors = [
            shuffle(vectors[start + row], vectors[start + row + half], [lane + shift for lane in low])
            for start in range(0, count, block)
            for row in range(half)
            for shift in (0, half)
        ]
    return vectors
