import os
import stat
import threading
import time
from contextlib import ExitStack
from functools import partial

import msgpack
import pytest
import zmq
from hypothesis import given
from hypothesis import strategies as st

from rtdefocus import Client
from rtdefocus.core.errors import InputError
from rtdefocus.wire import codec, commands, control, endpoints, keys
from rtdefocus.wire.binding import Curve, bind, check_guarded
from rtdefocus.wire.errors import NoReplyError
from rtdefocus.wire.messages import FocusMessage, Header
from rtdefocus.wire.publisher import Publisher
from tests.daemon.rigging import PATIENCE, plain_socket, unpack, until


@pytest.fixture
def stack():
    with ExitStack() as stack:
        stack.context = stack.enter_context(zmq.Context())
        yield stack


def focus(camera, sequence):
    header = Header.of("test", camera, sequence, 0)
    return FocusMessage(*header, "idle", "auto", 1.0, None, "", 0, 0, (0, 0, 1, 1), (0, 9), "largest", False)


def start_publisher(stack, endpoint, curve=None):
    publisher = Publisher(stack.context, ["left", "left2"])
    stack.callback(publisher.close)
    return publisher, bind(publisher.socket, [endpoint], curve, stack)[0]


def start_control(stack, places, curve=None):
    """It says yes to every well-formed command."""
    server, stopping = control.Control(stack.context), threading.Event()
    stack.callback(server.close)
    bound = bind(server.socket, places, curve, stack)

    def serve():
        while not stopping.is_set():
            if request := server.receive(0.02):
                request.succeed()

    (thread := threading.Thread(target=serve)).start()
    stack.callback(thread.join)
    stack.callback(stopping.set)
    return bound


def test_each_subscriber_gets_each_message_once(stack, sockets):
    publisher, endpoint = start_publisher(stack, sockets.publish)
    both = [("focus", "left"), ("focus", "left2")]
    expected = {
        **dict.fromkeys((b"", b"f", b"focus", b"focus\0"), both),
        **dict.fromkeys((b"focus/left", b"focus/left\0"), (("focus/left", "left"),)),
        b"focus/": [("focus/left", "left"), ("focus/left2", "left2")],
    }
    subscribers = {start: stack.enter_context(plain_socket(zmq.SUB, endpoint, start)) for start in expected}
    until(lambda: publisher.publish(focus("left", 0)) or all(each.poll(0) for each in subscribers.values()))
    for each in subscribers.values():
        while each.poll(50):
            each.recv()
    for camera, sequence in (("left", 1), ("left2", 1), ("left", 2)):
        publisher.publish(focus(camera, sequence))
    for start, subscriber in subscribers.items():
        got = []
        while (part := unpack(subscriber.recv()))[1]["sequence"] < 2:
            got += [(part[0], part[1]["camera"])] * part[1]["sequence"]
        assert got == list(expected[start]), start


def test_nothing_is_encoded_without_a_subscriber(stack, sockets, monkeypatch):
    publisher, endpoint = start_publisher(stack, sockets.publish)
    with plain_socket(zmq.SUB, endpoint, b"focus/left\0"):
        until(lambda: publisher.wants("focus", "left"))
        assert not publisher.wants("focus", "left2")
        assert not publisher.wants("frame", "left")
    until(lambda: not publisher.wants("focus", "left"))
    monkeypatch.delattr(codec, "encode")
    publisher.publish(focus("left", 0))


@pytest.mark.parametrize("junk", [[b""], [b"\xc1"], [b"\x91" * 50_000], [b'{"command": "status"}'], [b"\x80", b"\x80"]])
def test_junk_gets_an_error_reply(stack, sockets, junk):
    start_control(stack, [sockets.control])
    with plain_socket(zmq.REQ, sockets.control) as client:
        client.send_multipart(junk)
        reply = msgpack.unpackb(client.recv())
        assert (reply["ok"], reply["error"][:11]) == (False, "bad command")
        client.send(msgpack.packb({"command": "status"}))
        assert msgpack.unpackb(client.recv()) == {"ok": True}


def test_an_oversized_command_is_dropped(stack, sockets):
    start_control(stack, [sockets.control])
    client = Client(*sockets, timeout=PATIENCE)
    with pytest.raises(NoReplyError):
        client.request({"command": "status", "camera": "x" * control.MAX_BYTES}, 0.2)
    assert client.request(commands.Status()) == {"ok": True}


def test_a_flood_is_slowed_and_others_take_their_turn(stack, sockets):
    start_control(stack, [sockets.control])
    count, started = 2 * control.MAX_RATE // 3, time.monotonic()
    with plain_socket(zmq.DEALER, sockets.control) as flood:
        for _ in range(10 * count // 4):
            flood.send(b"junk")
        assert Client(*sockets, timeout=PATIENCE).request(commands.Status()) == {"ok": True}
        assert all(not msgpack.unpackb(flood.recv())["ok"] for _ in range(count))
    assert time.monotonic() - started > count / control.MAX_RATE - control.BURST_S - 0.02


values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
)
fields = st.sampled_from(sorted({field for kind in commands.COMMANDS.values() for field in kind.__struct_fields__}))
maps = st.builds(dict, st.dictionaries(fields, values, max_size=2), command=st.sampled_from(list(commands.COMMANDS)))


@given(st.lists(st.binary() | values.map(msgpack.packb) | maps.map(msgpack.packb), min_size=5, max_size=5))
def test_any_bytes_are_a_command_or_a_clear_error(parts):
    for part in parts:
        try:
            command = commands.parse(part)
        except InputError as error:
            assert len(str(error)) < 500
        else:
            assert commands.parse(bytes(codec.encode(command))) == command  # which NaN would not be


def test_socket_files_are_for_the_user_and_group_only(stack, sockets):
    umask = os.umask(0)
    try:
        start_publisher(stack, sockets.publish)
    finally:
        os.umask(umask)
    path = endpoints.socket_file(sockets.publish)
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    stack.close()
    assert not list(path.parent.iterdir())


def test_neither_a_document_nor_another_programs_socket_is_replaced(stack, sockets):
    (document := endpoints.socket_file(sockets.control)).write_text("thesis")
    with pytest.raises(InputError, match="a file, not a socket"):
        start_publisher(stack, sockets.control)
    assert document.read_text() == "thesis"
    stack.enter_context(stack.context.socket(zmq.PUB)).bind(sockets.publish)
    with pytest.raises(InputError, match="already in use"):
        start_publisher(stack, sockets.publish)
    assert endpoints.is_served(sockets.publish)


def test_a_port_in_use_is_refused(stack):
    _, endpoint = start_publisher(stack, "tcp://127.0.0.1:*")
    with pytest.raises(InputError, match="already in use"):
        start_publisher(stack, endpoint)


@pytest.mark.parametrize("host", ["*", "0.0.0.0", "[::]", "eth0", "192.0.2.1", "127.0.0.1.example", "lo;192.0.2.1"])
def test_the_network_needs_curve(host):
    """Only the rule is asked: no socket is made."""
    with pytest.raises(InputError, match="needs CURVE"):
        check_guarded([f"tcp://{host}:5555"], has_curve=False)
    check_guarded([f"tcp://{host}:5555"], has_curve=True)


@pytest.mark.parametrize(
    "text", ["", "5555", "/tmp/socket", "ipc://@abstract", "udp://lo:1", "tcp://lo:99999", "tcp://lo"]
)
def test_other_endpoints_are_refused(text):
    with pytest.raises(InputError, match="is not an endpoint"):
        endpoints.is_local(text)


def test_curve_lets_in_only_the_listed_keys(stack, sockets, tmp_path):
    (server, secret), friend, stranger = (keys.make_keys(tmp_path / name) for name in ("daemon", "friend", "stranger"))
    curve = Curve(keys.key_pair(secret)[1], {keys.public_key(friend[0])})
    curve.enforce(stack.context, stack)
    local, network = start_control(stack, ["tcp://127.0.0.1:*", sockets.control], curve)
    for admitted in (Client(control=local), Client(control=network, key=friend[1], server_key=server)):
        assert admitted.request(commands.Status(), PATIENCE) == {"ok": True}
    for refused in (Client(control=network), Client(control=network, key=stranger[1], server_key=server)):
        with pytest.raises(NoReplyError, match="allows your key"):
            refused.request(commands.Status(), 0.3)

    publisher, endpoint = start_publisher(stack, "tcp://127.0.0.1:*", curve)
    with (
        Client(endpoint, key=stranger[1], server_key=server) as them,
        Client(endpoint, key=friend[1], server_key=server) as us,
    ):
        theirs, ours = them.subscribe("focus"), us.subscribe("focus")
        assert until(lambda: publisher.publish(focus("left", 0)) or ours.receive(0)).camera == "left"
        assert theirs.receive(0.1) is None


def test_keys_are_zeromq_certificates_and_are_never_overwritten(tmp_path):
    from zmq.auth import load_certificate

    public, secret = keys.make_keys(tmp_path / "robot")
    assert load_certificate(secret) == keys.key_pair(secret)
    assert load_certificate(public) == (keys.public_key(public), None)
    assert keys.public_key(keys.public_key(public).decode()) == keys.public_key(public)
    assert stat.S_IMODE(secret.stat().st_mode) == 0o600
    with pytest.raises(InputError, match="exists"):
        keys.make_keys(tmp_path / "robot")
    with pytest.raises(InputError, match="holds no secret key"):
        keys.key_pair(public)


def test_clients_prefer_the_users_daemon_and_shun_a_directory_open_to_all(stack, sockets, monkeypatch):
    base = endpoints.socket_file(sockets.publish).parent
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(base))
    monkeypatch.setattr(endpoints, "SERVICE_DIRECTORY", base)
    endpoints.make_own_directory()
    own = endpoints.Endpoints.inside(base / "rtdefocus")
    assert endpoints.candidates() == [own, sockets]
    start_control(stack, [sockets.control])
    assert endpoints.find() == sockets
    start_control(stack, [own.control])
    assert endpoints.find() == own
    (base / "rtdefocus").chmod(0o777)
    assert endpoints.find() == sockets
    with pytest.raises(InputError, match="open to other users"):
        endpoints.make_own_directory()


def test_between_samples_nothing_is_sent(stack, sockets):
    publisher, _ = start_publisher(stack, sockets.publish)

    def samples(sequence):
        publisher.publish(focus("left", sequence))
        return getattr(messages.sample(0.05), "sequence", None) == sequence

    with Client(*sockets) as client, client.subscribe("focus", camera="left") as messages:
        for sequence in (1, 2):
            until(partial(samples, sequence))
            until(lambda: not publisher.wants("focus", "left"))
