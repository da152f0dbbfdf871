"""Explicit vectors for numba.

A function under `@kernel` runs once, at compile time, on stand-ins for its arguments, and what it does to them
becomes machine code. So Python's own loops, lists and calls unroll and inline, while `loop`, `when` and `Variable`
are the control flow that is left at run time. LLVM lowers the result to AVX-512, AVX2 or NEON.

    @kernel
    def scale(source: Array, target: Array, gain: Value, *, lanes: int) -> None:
        for x in loop(0, source.shape[0], lanes):
            target[x] = source.load(x, lanes) * gain

Nothing checks bounds. `@jit` is ordinary numba, for the scalar parts.
"""

from rtdefocus.simd.compiler import VECTOR_BYTES, jit, kernel
from rtdefocus.simd.flow import Variable, loop, when
from rtdefocus.simd.memory import Array, aligned, local
from rtdefocus.simd.operations import (
    add_saturating,
    average,
    exp,
    floor,
    fused,
    highest,
    iota,
    log,
    lowest,
    maximum,
    minimum,
    popcount,
    rint,
    shuffle,
    sqrt,
    subtract_saturating,
    total,
    transpose,
    where,
)
from rtdefocus.simd.values import Value, constant

__all__ = [
    "VECTOR_BYTES",
    "Array",
    "Value",
    "Variable",
    "add_saturating",
    "aligned",
    "average",
    "constant",
    "exp",
    "floor",
    "fused",
    "highest",
    "iota",
    "jit",
    "kernel",
    "local",
    "log",
    "loop",
    "lowest",
    "maximum",
    "minimum",
    "popcount",
    "rint",
    "shuffle",
    "sqrt",
    "subtract_saturating",
    "total",
    "transpose",
    "when",
    "where",
]
