"""What goes wrong around a daemon in the field. Assertions are on order and counts, never on speed."""

import logging
import socket
import threading
import time
from itertools import pairwise

import msgpack
import numpy as np
import pytest
import zmq

from rtdefocus import Client
from rtdefocus.daemon.camera import CameraPipeline
from rtdefocus.devices.protocols import BusyError
from rtdefocus.wire.errors import CommandError, NoReplyError
from tests.daemon.rigging import PATIENCE, SHARP, first, pack_array, plain_socket, unpack, unpack_array, until


def is_sharp(focus):
    return focus.state == "focused" and abs(focus.position - SHARP) <= 10


def test_a_plain_subscriber_sees_a_sweep_reach_focus(serve, sweep):
    daemon = serve(cameras={"eye": {"sweep": sweep, "rate": 100}})
    with plain_socket(zmq.SUB, daemon.publish, b"") as everything:
        newest = {}
        while newest.get("focus", {}).get("state") != "focused" or len(newest) < 4:
            newest.update([unpack(everything.recv())])
    assert abs(newest["focus"]["position"] - SHARP) <= 10
    assert unpack_array(newest["defocus"]["magnitude"]).shape == (2, 3)
    assert "metres" not in newest["defocus"]
    assert unpack_array(newest["frame"]["pixels"]).shape == (128, 192, 3)
    for message in newest.values():
        assert (message["version"], message["camera"]) == (1, "eye")
        assert message["instance"] == newest["status"]["instance"]
        assert abs(message["unix_ns"] - message["capture_ns"] - time.time_ns() + time.monotonic_ns()) < 1e9


@pytest.mark.parametrize(("fault", "health"), [("unplugged", "gone"), ("hung", "silent"), ("stuck", "silent")])
def test_a_camera_fails_and_returns_while_another_goes_on(serve, plug, fault, health):
    left, right = plug("left"), plug("right")
    daemon = serve(cameras={"left": left.table, "right": right.table})
    focus = daemon.client.subscribe("focus", camera="left")
    first(focus, is_sharp)
    left.fault = fault
    assert until(lambda: (status := daemon.status("left")).health == health and status.detail)
    done = daemon.status("right").frames
    until(lambda: daemon.status("right").frames > done + 5)
    left.fault, returned = None, time.monotonic_ns()
    first(focus, lambda message: message.capture_ns > returned and message.position and is_sharp(message))
    assert daemon.status("left").health == "ok"


def test_a_camera_that_is_absent_at_boot_is_waited_for(serve, plug):
    webcam = plug("eye")
    webcam.fault = "unplugged"
    daemon = serve(cameras={"eye": webcam.table})
    assert "plug it in" in first(daemon.client.subscribe("status"), lambda status: status.health == "gone").detail
    with pytest.raises(CommandError, match="eye is gone"):
        daemon.client.move(10)
    webcam.fault = None
    first(daemon.client.subscribe("focus"), is_sharp)


def test_a_manual_position_is_restored_after_a_replug(serve, plug):
    webcam = plug("eye")
    daemon = serve(cameras={"eye": webcam.table})
    daemon.client.move(200)
    until(lambda: webcam.at == 200)
    webcam.fault = "unplugged"
    until(lambda: daemon.status().health == "gone" and webcam.at == 0)
    webcam.fault = None
    until(lambda: webcam.at == 200)
    assert daemon.status().lens.mode == "manual"


def test_damaged_frames_are_dropped_and_counted(serve, plug):
    webcam = plug("eye")
    webcam.fault = "damaged"
    daemon = serve(cameras={"eye": webcam.table})
    assert first(daemon.client.subscribe("focus"), is_sharp).sequence % 2 == 0
    assert daemon.status().damaged > 0


def test_a_slow_worker_skips_old_frames(serve, plug, monkeypatch):
    webcam, process, lags = plug("eye"), CameraPipeline.process, []

    def slowly(pipeline, frame, header):
        process(pipeline, frame, header)
        captured = pipeline.feed.frames
        until(lambda: pipeline.feed.frames > captured + 5 or not pipeline.feed.is_alive())
        lags.append((frame.sequence, pipeline.feed.frames))

    monkeypatch.setattr(CameraPipeline, "process", slowly)
    daemon = serve(cameras={"eye": webcam.table})
    until(lambda: len(lags) > 4)
    assert all(taken >= captured - 2 for (_, captured), (taken, _) in pairwise(lags[:5]))
    assert daemon.status().skipped >= 12


def test_a_frozen_subscriber_holds_up_nobody_and_a_slow_client_gets_the_newest(serve, plug):
    daemon = serve(cameras={"eye": plug("eye").table})
    with plain_socket(zmq.SUB, daemon.publish, b"", rcvhwm=1):
        slow, quick = daemon.client.subscribe("defocus"), daemon.client.subscribe("defocus", newest=False)
        start = first(slow).sequence
        first(quick, lambda message: message.sequence > start + 60)
        assert first(slow).sequence > start + 30


def test_clients_go_on_by_themselves_after_a_restart(serve, plug):
    webcam = plug("eye")
    daemon = serve(cameras={"eye": webcam.table})
    with Client(daemon.publish, daemon.control, timeout=0.1) as client:
        maps = client.subscribe("defocus")
        before = first(maps).instance
        daemon.stop()
        assert not webcam.is_open
        with pytest.raises(NoReplyError, match="no daemon is there"):
            client.move(250)
        serve(cameras={"eye": webcam.table})
        first(maps, lambda message: message.instance != before)
        client.timeout = PATIENCE
        assert client.status()[0].lens.mode == "continuous"  # the call that timed out was not kept for later


def test_a_second_daemon_on_the_same_sockets_is_refused(serve, plug):
    daemon = serve(cameras={"eye": plug("eye").table})
    instance = daemon.status().instance
    second = serve(cameras={"eye": plug("other").table})
    second.thread.join()
    assert "already in use" in str(second.error)
    assert first(daemon.client.subscribe("defocus")).instance == daemon.status().instance == instance


def test_a_camera_that_another_daemon_has_is_refused_without_touching_its_lens(serve, plug):
    webcam = plug("eye")

    def busy():
        raise BusyError("another program is using it")

    webcam.open, webcam.lens.open = busy, lambda: webcam.moves.append("opened")
    daemon = serve(cameras={"eye": webcam.table})
    daemon.thread.join()
    assert isinstance(daemon.error, BusyError)
    assert webcam.moves == []


def test_one_misconfigured_camera_does_not_stop_the_others(serve, plug):
    tiny = plug("tiny", {0: np.zeros((20, 20, 3), np.uint8)})
    daemon = serve(cameras={"tiny": tiny.table, "eye": plug("eye").table})
    first(daemon.client.subscribe("focus/eye"), is_sharp)
    assert "20×20" in until(lambda: daemon.status("tiny").detail)


def test_the_frame_topic_has_the_pictures_as_captured(serve, plug, images):
    daemon = serve(cameras={"eye": plug("eye").table})
    frame = first(daemon.client.subscribe("frame"), lambda message: message.position is not None)
    assert np.array_equal(frame.picture.pixels, images[frame.position])


def test_another_program_sends_the_frames_and_moves_the_lens(serve, sockets, images):
    endpoint, lens = f"{sockets.publish}-frames", {"device": "external", "limits": [0, 250], "step": 10}
    daemon = serve(cameras={"eye": {"device": endpoint, "lens": lens}})
    position, state = 0, None
    with zmq.Context.instance().socket(zmq.PUB) as sender, plain_socket(zmq.SUB, daemon.publish, b"focus\0") as focus:
        sender.linger = 0
        sender.bind(endpoint)
        while not daemon.status().damaged:
            sender.send(b"frame\0" + msgpack.packb({"pixels": {"dtype": "|O", "shape": [1], "data": b"12345678"}}))
        while state != "focused":
            sender.send(b"frame\0" + msgpack.packb({"pixels": pack_array(images[position]), "position": position}))
            while focus.poll(10):
                _, message = unpack(focus.recv())
                state = message["state"]
                position = position if message["target"] is None else round(message["target"], -1)
    assert abs(position - SHARP) <= 10


def test_a_lens_that_fails_is_opened_again(serve, plug):
    webcam = plug("eye")
    move, failures = webcam.lens.move, [OSError("the cable fell out")]

    def move_or_fail(target):
        if failures:
            raise failures.pop()
        move(target)

    webcam.lens.move = move_or_fail
    daemon = serve(cameras={"eye": webcam.table})
    first(daemon.client.subscribe("focus"), is_sharp)
    assert (failures, daemon.status().damaged) == ([], 0)


def test_the_watchdog_is_fed_only_while_the_worker_works(serve, plug, sockets, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    may_work, is_stuck, process = threading.Event(), threading.Event(), CameraPipeline.process

    def hanging(*arguments):
        process(*arguments)
        if not may_work.is_set():
            is_stuck.set()
            may_work.wait()

    may_work.set()
    monkeypatch.setattr(CameraPipeline, "process", hanging)
    monkeypatch.setenv("NOTIFY_SOCKET", path := sockets.control.removeprefix("ipc://") + "-notify")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(path)
        systemd.settimeout(PATIENCE)
        daemon = serve(cameras={"eye": plug("eye").table})
        assert systemd.recv(999) == b"READY=1"  # anything sooner would start the watchdog
        assert daemon.status().frames > 0
        assert systemd.recv(999) == b"WATCHDOG=1\nSTATUS=eye ok"
        may_work.clear()
        is_stuck.wait()
        systemd.settimeout(1.3)
        with pytest.raises(TimeoutError):
            [systemd.recv(999) for _ in range(12)]  # a few may be under way
        may_work.set()
        systemd.settimeout(PATIENCE)
        assert systemd.recv(999).startswith(b"WATCHDOG=1")
