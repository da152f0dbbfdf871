"""Scalars and vectors with Python's operators, which emit LLVM instructions."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Union

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numpy.typing import DTypeLike

BUILDER: ContextVar[ir.IRBuilder] = ContextVar("builder")
Operand = Union["Value", float]


def llvm_type(dtype: np.dtype, lanes: int = 1) -> ir.Type:
    if dtype.kind == "f":
        element = {4: ir.FloatType(), 8: ir.DoubleType()}[dtype.itemsize]
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def constant(number: float | Sequence[float] | np.ndarray, dtype: DTypeLike, lanes: int = 1) -> "Value":
    """One number in every lane, or a sequence with a number for each."""
    numbers = np.broadcast_to(number, lanes if np.ndim(number) == 0 else np.shape(number)).astype(dtype)
    items = numbers.tolist()
    return Value(llvm_type(numbers.dtype, len(items))(items if len(items) > 1 else items[0]), numbers.dtype)


def unify(*operands: Operand) -> list["Value"]:
    """Gives numbers the type of the values beside them, and spreads scalars over the lanes."""
    values = [operand for operand in operands if isinstance(operand, Value)]
    dtype, lanes = values[0].dtype, max(value.lanes for value in values)
    if any(value.dtype != dtype for value in values):
        raise TypeError(f"operands are {' and '.join(str(value.dtype) for value in values)}: use astype")
    return [each.broadcast(lanes) if isinstance(each, Value) else constant(each, dtype, lanes) for each in operands]


def call(name: str, *operands: Operand, extra: Sequence[ir.Value] = (), lanes: int | None = None) -> "Value":
    """The LLVM intrinsic `llvm.NAME`, overloaded on the operands' type."""
    builder, values = BUILDER.get(), unify(*operands)
    first = values[0]
    suffix = f"v{first.lanes}" * (first.lanes > 1) + llvm_type(first.dtype).intrinsic_name
    arguments = [*(value.llvm for value in values), *extra]
    signature = ir.FunctionType(llvm_type(first.dtype, lanes or first.lanes), [each.type for each in arguments])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return Value(builder.call(function, arguments), first.dtype)


def _arithmetic(signed: str, unsigned: str, floating: str, reflected: bool = False) -> Callable[..., "Value"]:
    def operator(self: "Value", other: Operand) -> "Value":
        left, right = unify(other, self) if reflected else unify(self, other)
        emit = getattr(BUILDER.get(), self.by_kind(signed, unsigned, floating))
        # "contract" fuses multiplies with adds, and unlike blanket fast math it keeps NaN and the order of sums.
        flags = ("contract",) if self.dtype.kind == "f" else ()
        return Value(emit(left.llvm, right.llvm, flags=flags), self.dtype)

    return operator


def _comparison(symbol: str) -> Callable[..., Any]:
    def operator(self: "Value", other: Operand) -> "Value":
        left, right = unify(self, other)
        floating = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        emit = getattr(BUILDER.get(), self.by_kind("icmp_signed", "icmp_unsigned", floating))
        return Value(emit(symbol, left.llvm, right.llvm), bool)

    return operator


class Value:
    """A scalar or a vector inside a kernel. Integers wrap, and `//` and `%` round toward zero, as in C."""

    __array_ufunc__ = None  # makes a NumPy scalar on the left defer to our reflected operators

    def __init__(self, llvm: ir.Value, dtype: DTypeLike) -> None:
        self.llvm = llvm
        self.dtype = np.dtype(dtype)
        self.lanes: int = llvm.type.count if isinstance(llvm.type, ir.VectorType) else 1

    __add__ = __radd__ = _arithmetic("add", "add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "sub", "fsub"), _arithmetic("sub", "sub", "fsub", True)
    __truediv__, __rtruediv__ = _arithmetic("", "", "fdiv"), _arithmetic("", "", "fdiv", True)
    __floordiv__, __mod__ = _arithmetic("sdiv", "udiv", ""), _arithmetic("srem", "urem", "")
    __and__ = __rand__ = _arithmetic("and_", "and_", "")
    __or__ = __ror__ = _arithmetic("or_", "or_", "")
    __xor__ = __rxor__ = _arithmetic("xor", "xor", "")
    __lshift__, __rshift__ = _arithmetic("shl", "shl", ""), _arithmetic("ashr", "lshr", "")
    __lt__, __le__, __gt__, __ge__ = _comparison("<"), _comparison("<="), _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")

    def __neg__(self) -> "Value":
        return Value(BUILDER.get().fneg(self.llvm), self.dtype) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> "Value":
        return self ^ -1

    def __abs__(self) -> "Value":
        return call("fabs", self) if self.dtype.kind == "f" else call("abs", self, extra=[cgutils.false_bit])

    def __bool__(self) -> bool:
        raise TypeError("a kernel's value is not known while it compiles: use `when` or `where`")

    def __getitem__(self, lanes: int | slice) -> "Value":
        """One lane as a scalar, or several as a shorter vector."""
        if isinstance(lanes, slice):
            order = constant(range(self.lanes)[lanes], np.int32)
            return Value(BUILDER.get().shuffle_vector(self.llvm, self.llvm, order.llvm), self.dtype)
        return Value(BUILDER.get().extract_element(self.llvm, cgutils.int32_t(range(self.lanes)[lanes])), self.dtype)

    def by_kind(self, signed: str, unsigned: str, floating: str) -> str:
        """The name of the instruction that suits this value's type."""
        name = {"i": signed, "f": floating}.get(self.dtype.kind, unsigned)
        if not name:
            raise TypeError(f"this operation is not defined on {self.dtype}")
        return name

    def broadcast(self, lanes: int) -> "Value":
        if self.lanes == lanes:
            return self
        if self.lanes != 1:
            raise TypeError(f"cannot mix vectors of {self.lanes} and {lanes} lanes")
        builder = BUILDER.get()
        first = builder.insert_element(llvm_type(self.dtype, lanes)(ir.Undefined), self.llvm, cgutils.int32_t(0))
        return Value(builder.shuffle_vector(first, first, constant(0, np.int32, lanes).llvm), self.dtype)

    def astype(self, dtype: DTypeLike) -> "Value":
        """Converts each lane. A float must be finite and in range to become an integer."""
        target = np.dtype(dtype)
        wider = self.dtype.kind == "b" or target.itemsize > self.dtype.itemsize
        if llvm_type(target) == llvm_type(self.dtype):
            return Value(self.llvm, target)
        if target.kind == "f":
            name = self.by_kind("sitofp", "uitofp", "fpext" if wider else "fptrunc")
        elif self.dtype.kind == "f":
            name = "fptosi" if target.kind == "i" else "fptoui"
        else:
            name = self.by_kind("sext", "zext", "") if wider else "trunc"
        return Value(getattr(BUILDER.get(), name)(self.llvm, llvm_type(target, self.lanes)), target)

    def view(self, dtype: DTypeLike) -> "Value":
        """The same bits as another type, in as many lanes as they fill."""
        target = np.dtype(dtype)
        lanes = self.lanes * self.dtype.itemsize // target.itemsize
        return Value(BUILDER.get().bitcast(self.llvm, llvm_type(target, lanes)), target)
