"""Arrays inside kernels."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

from rtdefocus.simd.values import BUILDER, Operand, Value, constant, llvm_type

CACHE_LINE = 64
Index = Value | int | tuple[Value | int, ...]


def aligned(shape: int | Sequence[int], dtype: DTypeLike) -> np.ndarray:
    """An uninitialised NumPy array that starts on a cache line, so that no vector straddles two."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + CACHE_LINE, np.uint8)
    start = -raw.ctypes.data % CACHE_LINE
    return raw[start : start + size].view(dtype).reshape(shape)


class Array:
    """Memory with a shape and strides in bytes. A vector is the run of elements that starts at an index."""

    def __init__(self, pointer: ir.Value, dtype: DTypeLike, shape: Sequence[Any], strides: Sequence[Any]) -> None:
        self.pointer = BUILDER.get().bitcast(pointer, cgutils.voidptr_t)
        self.dtype = np.dtype(dtype)
        self.shape = tuple(shape)
        self.strides = tuple(strides)

    def at(self, *index: Value | int) -> "Array":
        """The array that the leading indices select."""
        return Array(self._address(index), self.dtype, self.shape[len(index) :], self.strides[len(index) :])

    def reshape(self, *shape: Value | int, dtype: DTypeLike | None = None) -> "Array":
        """The same memory, taken as contiguous. Sizes known at compile time make for cheaper addresses."""
        element = np.dtype(dtype or self.dtype)
        sizes: Sequence[Any] = shape
        strides = [math.prod(sizes[axis + 1 :], start=element.itemsize) for axis in range(len(shape))]
        return Array(self.pointer, element, shape, strides)

    def choose(self, condition: Value, otherwise: "Array") -> "Array":
        """This array if the scalar `condition` holds, or else another of the same layout."""
        pointer = BUILDER.get().select(condition.llvm, self.pointer, otherwise.pointer)
        return Array(pointer, self.dtype, self.shape, self.strides)

    def load(self, index: Index, lanes: int, dtype: DTypeLike | None = None) -> Value:
        element = np.dtype(dtype or self.dtype)
        builder = BUILDER.get()
        pointer = builder.bitcast(self._address(index), llvm_type(element, lanes).as_pointer())
        return Value(builder.load(pointer, align=1), element)

    def __getitem__(self, index: Index) -> Value:
        return self.load(index, 1)

    def __setitem__(self, index: Index, item: Operand) -> None:
        value = item if isinstance(item, Value) else constant(item, self.dtype)
        if value.dtype != self.dtype:
            raise TypeError(f"cannot store {value.dtype} in an array of {self.dtype}: use astype or view")
        builder = BUILDER.get()
        builder.store(value.llvm, builder.bitcast(self._address(index), value.llvm.type.as_pointer()), align=1)

    def prefetch(self, index: Index) -> None:
        """Asks for a cache line ahead of its use. The index may lie outside the array."""
        builder, word = BUILDER.get(), cgutils.int32_t
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        builder.call(function, [self._address(index), word(0), word(3), word(1)])  # read, keep close, data

    def _address(self, index: Index) -> ir.Value:
        pointer = self.pointer
        for place, stride in zip(index if isinstance(index, tuple) else (index,), self.strides):
            offset = (place.astype(np.int64) if isinstance(place, Value) else int(place)) * stride
            pointer = BUILDER.get().gep(pointer, [offset.llvm if isinstance(offset, Value) else cgutils.intp_t(offset)])
        return pointer


def local(shape: Sequence[int], dtype: DTypeLike) -> Array:
    """A small uninitialised array on the kernel's stack."""
    builder = BUILDER.get()
    with builder.goto_entry_block():
        pointer = builder.alloca(ir.ArrayType(llvm_type(np.dtype(dtype)), math.prod(shape)))
    pointer.align = CACHE_LINE
    return Array(pointer, dtype, (), ()).reshape(*shape)
