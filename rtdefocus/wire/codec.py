"""MessagePack with NumPy arrays in it."""

from functools import cache
from typing import Annotated, Any, TypeVar

import msgspec
import numpy as np

from rtdefocus.core.errors import InputError

T = TypeVar("T")


class _Array(msgspec.Struct):
    dtype: Annotated[str, msgspec.Meta(pattern=r"^[<>|=]?[buif][1248]$")]
    shape: list[Annotated[int, msgspec.Meta(ge=0)]]
    data: Any


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Array(value.dtype.str, list(value.shape), np.ascontiguousarray(value).data)
    return value.item()


def _array(_: type, value: Any) -> np.ndarray:
    array = msgspec.convert(value, _Array)
    return np.frombuffer(array.data, array.dtype).reshape(array.shape)


_encoder = msgspec.msgpack.Encoder(enc_hook=_plain)


def encode(value: object, prefix: bytes = b"") -> bytearray:
    buffer = bytearray(prefix)
    _encoder.encode_into(value, buffer, len(prefix))
    return buffer


def decode(data: bytes | memoryview, kind: type[T]) -> T:
    """Raises `InputError` for anything but a well-formed `kind`. Arrays are read-only."""
    try:
        return _decoder(kind).decode(data)  # type: ignore[arg-type]
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise InputError(str(error)) from error


@cache
def _decoder(kind: type) -> msgspec.msgpack.Decoder:
    return msgspec.msgpack.Decoder(kind, dec_hook=_array)
