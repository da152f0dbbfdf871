"""Compiling kernels, and keeping them on disk."""

import hashlib
import inspect
import os
import platform
import stat
import tempfile
import types
from collections.abc import Callable
from functools import cache, wraps
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic
from numba.np.numpy_support import as_dtype

from rtdefocus.simd.memory import Array
from rtdefocus.simd.values import BUILDER, Value


def _vector_bytes() -> int:
    if platform.machine() != "x86_64":
        return 16
    features = get_host_cpu_features() if numba.config.CPU_FEATURES is None else numba.config.CPU_FEATURES
    return 64 if "+avx512bw" in features else 32


VECTOR_BYTES = _vector_bytes()  # the width of the host's registers


def jit(function: Callable[..., Any]) -> Callable[..., Any]:
    """Ordinary numba that releases the interpreter lock and is cached on its package's sources."""
    return _compile(function, function, "")


def kernel(function: Callable[..., None]) -> Callable[..., None]:
    """Traces `function` into machine code, once for each set of argument types and keyword values.

    Positional arguments (arrays, numbers, and tuples of them) arrive as `Array` and `Value`; Python's floats arrive as
    float32. Keywords arrive as they are, so they must be hashable and have a `repr` that tells them apart.
    """

    @cache
    def specialise(**constants: Any) -> Callable[..., None]:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
            token = BUILDER.set(builder)
            try:
                function(*_stand_in(context, signature.args[0], arguments[0]), **constants)
            finally:
                BUILDER.reset(token)
            return context.get_dummy_value()

        body = intrinsic(lambda _, arguments: (numba.void(arguments), emit))
        # The body is a global and not a closure, because numba keys its cache on closures' identities.
        entry = types.FunctionType(_entry.__code__, {"__name__": __name__, "_body": body})
        return _compile(entry, function, repr(sorted(constants.items())))

    @wraps(function)
    def run(*arguments: Any, **constants: Any) -> None:
        specialise(**constants)(*arguments)

    return run


_body: Any


def _entry(*arguments: Any) -> None:
    _body(arguments)  # noqa: F821


def _stand_in(context: Any, kind: Any, value: ir.Value) -> Any:
    builder = BUILDER.get()
    if isinstance(kind, numba.types.BaseTuple):
        return tuple(_stand_in(context, *item) for item in zip(kind, cgutils.unpack_tuple(builder, value, len(kind))))
    if isinstance(kind, numba.types.Array):
        array, dtype = context.make_array(kind)(context, builder, value), as_dtype(kind.dtype)
        shape, strides = (
            [Value(item, np.int64) for item in cgutils.unpack_tuple(builder, part)]
            for part in (array.shape, array.strides)
        )
        return Array(array.data, dtype, shape, [*strides[:-1], dtype.itemsize] if kind.layout == "C" else strides)
    scalar = Value(value, as_dtype(kind))
    return scalar.astype(np.float32) if scalar.dtype.kind == "f" else scalar


def _compile(function: Any, origin: Callable[..., Any], variant: str) -> Callable[..., Any]:
    # numba notices edits only in a function's own file, but it names cache files after the function.
    sources = _digest(Path(inspect.getfile(origin)).parent) + _digest(Path(__file__).parent)
    key = hashlib.sha256(f"{sources}{origin.__module__}{variant}".encode()).hexdigest()[:16]
    function.__qualname__ = f"{origin.__name__}_{key}"
    compiled = numba.njit(function, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
    try:
        compiled.enable_caching()
    except RuntimeError:  # neither the package's folder nor the home folder can be written
        numba.config.CACHE_DIR = str(_spare_cache())
        compiled.enable_caching()
    return compiled


@cache
def _digest(package: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.glob("*.py")))).hexdigest()


def _spare_cache() -> Path:
    """A folder among the temporary files that only this user can write, since what it holds gets run."""
    folder = Path(tempfile.gettempdir(), f"rtdefocus-kernels-{os.getuid()}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    private = status.st_uid == os.getuid() and status.st_mode == stat.S_IFDIR | 0o700
    return folder if private else Path(tempfile.mkdtemp(prefix="rtdefocus-kernels-"))
