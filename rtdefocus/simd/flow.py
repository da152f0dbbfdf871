"""Control flow that remains at run time."""

from collections.abc import Iterator
from contextlib import AbstractContextManager

import numpy as np
from llvmlite import ir
from numba.core import cgutils

from rtdefocus.simd.values import BUILDER, Operand, Value, constant, unify


class Variable:
    """A value that outlives a pass of a `loop` or the body of a `when`. It ends up in a register."""

    def __init__(self, initial: Value) -> None:
        self._initial = initial
        self._slot = cgutils.alloca_once_value(BUILDER.get(), initial.llvm)

    @property
    def value(self) -> Value:
        return Value(BUILDER.get().load(self._slot), self._initial.dtype)

    @value.setter
    def value(self, new: Operand) -> None:
        BUILDER.get().store(unify(self._initial, new)[1].llvm, self._slot)


def loop(start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """`range` at run time, in int64. The body is traced once, so it cannot `break`; LLVM does not unroll it."""
    builder = BUILDER.get()
    first, last = (end.astype(np.int64) if isinstance(end, Value) else constant(end, np.int64) for end in (start, stop))
    counter = Variable(first)
    test, body, after = (builder.append_basic_block(name) for name in ("test", "body", "after"))
    builder.branch(test)
    builder.position_at_end(test)
    index = counter.value
    builder.cbranch((index < last if step > 0 else index > last).llvm, body, after)
    builder.position_at_end(body)
    yield index
    counter.value = index + step
    builder.branch(test).set_metadata("llvm.loop", _as_written(builder.module))
    builder.position_at_end(after)


def when(condition: Value) -> AbstractContextManager[object]:
    """`if` at run time, on a scalar."""
    return BUILDER.get().if_then(condition.llvm)


def _as_written(module: ir.Module) -> ir.MDValue:
    """A loop's tag that turns off unrolling and vectorising, which on explicit vectors only cost compile time."""
    hint = module.add_metadata(["llvm.loop.disable_nonforced"])
    tag = ir.MDValue(module, [], name=str(len(module.metadata)))
    tag.operands = (tag, hint)  # LLVM wants a loop's tag to name itself
    return tag
