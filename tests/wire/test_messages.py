import msgpack
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from rtdefocus import Client
from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Picture
from rtdefocus.wire import codec, messages
from rtdefocus.wire.messages import FrameMessage, Header
from tests.daemon.rigging import unpack_array


@given(arrays(st.sampled_from(["u1", "<u2", "<f4", "<f8"]), array_shapes(max_dims=3)), st.integers(1, 2))
def test_arrays_arrive_as_they_left(array, stride):
    array = array[..., ::stride]
    data = bytes(codec.encode(array))
    for back in (codec.decode(data, np.ndarray), unpack_array(msgpack.unpackb(data))):
        assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


@given(
    st.sampled_from(["|u1", "<f4", "|O", "f1", "b8", "V8", "i4,i4", "", 7]),
    st.lists(st.integers(-1, 3) | st.just(2**62), max_size=70),
    st.binary(max_size=12) | st.text(max_size=4) | st.none(),
)
def test_any_claimed_array_is_that_array_or_a_clear_error(dtype, shape, data):
    try:
        array = codec.decode(msgpack.packb({"dtype": dtype, "shape": shape, "data": data}), np.ndarray)
    except InputError:
        return
    assert (list(array.shape), array.tobytes(), array.dtype.kind in "uf") == (shape, data, True)


def test_a_newer_version_is_refused_and_new_fields_are_ignored():
    frame = FrameMessage.of(Header.of("a", "eye", 7, 0), Picture.of(np.eye(2, dtype=np.uint8)), None)
    fields = msgpack.unpackb(codec.encode(frame))
    assert messages.parse(b"frame/eye\0" + msgpack.packb(fields | {"novelty": 1})).picture.pixels.trace() == 2
    with pytest.raises(InputError, match="version 2"):
        messages.parse(b"frame\0" + msgpack.packb(fields | {"version": 2}))


def test_a_misspelt_topic_is_named(sockets):
    with pytest.raises(InputError, match="no topic 'defocuss'"):
        Client(*sockets).subscribe("defocuss")
