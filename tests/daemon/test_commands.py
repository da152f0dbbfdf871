"""Every command, through `Client`, `ctl` and a plain REQ socket."""

import json
import threading

import msgpack
import pytest
import zmq
from click.testing import CliRunner

from rtdefocus import Profile
from rtdefocus.cli import main
from rtdefocus.wire.commands import COMMANDS
from rtdefocus.wire.errors import CommandError
from tests.daemon.rigging import SHARP, first, plain_socket, until


@pytest.fixture
def webcam(plug):
    return plug("eye")


@pytest.fixture
def daemon(serve, webcam):
    return serve(cameras={"eye": webcam.table | {"focus": {"mode": "manual"}}})


def tool(daemon, *words):
    return CliRunner().invoke(
        main, [*words, "--publish", daemon.publish, "--control", daemon.control, "--timeout", "99"]
    )


def test_focus_returns_once_a_sharp_frame_exists(daemon, webcam):
    focus = daemon.client.focus((0.0, 0.0, 0.7, 1.0), timeout=120)
    assert (focus.state, focus.window) == ("focused", (0, 0, 0.7, 1))
    assert focus.position == webcam.at == pytest.approx(SHARP, abs=10)


def test_a_search_that_fails_raises(daemon, webcam, images):
    webcam.images = {position: 0 * image + 100 for position, image in images.items()}
    with pytest.raises(CommandError, match=r"eye did not focus: .*texture"):
        daemon.client.focus(timeout=120)
    assert tool(daemon, "ctl", "focus", "--wait").exit_code == 1


def test_cancel_ends_a_call_that_waits(daemon, webcam):
    webcam.lens.position = lambda: None
    with plain_socket(zmq.REQ, daemon.control) as waiting:
        waiting.send(msgpack.packb({"command": "focus", "wait": True}))
        first(daemon.client.subscribe("focus"), lambda focus: focus.state == "scanning")
        daemon.client.cancel()
        assert msgpack.unpackb(waiting.recv()) == {"ok": False, "error": "eye did not focus: the search was cancelled"}


def test_settings_show_in_the_focus_message(daemon):
    client, focus = daemon.client, daemon.client.subscribe("focus")
    client.window((0.1, 0.2, 0.5, 0.5))
    client.limits((50, 200))
    client.policy("nearest")
    client.mode("auto")
    client.pause()
    shown = first(focus, lambda message: message.paused)
    assert (shown.window, shown.limits, shown.policy, shown.mode) == (
        (0.1, 0.2, 0.5, 0.5),
        (50, 200),
        "nearest",
        "auto",
    )
    client.resume()
    assert client.hint(SHARP) == client.trigger() - 1
    first(focus, lambda message: message.state == "focused")


@pytest.mark.parametrize(
    ("command", "complaint"),
    [
        ({"command": "move", "position": 251}, "stay within 0 to 250"),
        ({"command": "move", "position": float("nan")}, "position"),
        ({"command": "move", "position": 5, "camera": "ear"}, "use one of eye"),
        ({"command": "limits", "limits": [-100, 250]}, "stay within 0 to 250"),
        ({"command": "limits", "limits": [200, 100]}, "limits"),
        ({"command": "window", "window": [0.5, 0.5, 0, 0]}, "window"),
        ({"command": "focus", "windows": [0, 0, 1, 1]}, "unknown field"),
        ({"command": "focus", "window": [0, 0, 1, 1], "distance": 2.0}, "dioptres"),
        ({"command": "hint"}, "a position or a distance"),
        ({"command": "report", "position": 1}, "not external"),
        ({"command": "refocus"}, "needs a rig"),
    ],
)
def test_a_bad_command_is_refused_and_changes_nothing(daemon, webcam, command, complaint):
    before = first(daemon.client.subscribe("focus"))
    with pytest.raises(CommandError, match=complaint):
        daemon.client.request(command)
    after = first(daemon.client.subscribe("focus"))
    assert (after.window, after.limits, after.search, after.mode) == (before.window, before.limits, 0, "manual")
    assert webcam.moves == []


def test_with_two_lenses_a_command_must_name_one(serve, plug):
    left, right = plug("left"), plug("right")
    client = serve(cameras={"left": left.table, "right": right.table}).client
    with pytest.raises(CommandError, match="say which camera you mean: left, right"):
        client.move(30)
    client.move(30, camera="right")
    until(lambda: right.at == 30)


def test_a_camera_without_a_lens_still_has_maps_and_a_focus_topic(serve, webcam):
    daemon = serve(cameras={"eye": webcam.table | {"lens": {"device": "none"}}})
    assert "no lens" in first(daemon.client.subscribe("focus")).reason
    assert daemon.status().lens is None
    with pytest.raises(CommandError, match="needs a camera with a lens"):
        daemon.client.trigger()


def test_threads_share_a_client(daemon):
    numbers = []
    threads = [threading.Thread(target=lambda: numbers.append(daemon.client.trigger())) for _ in range(8)]
    for action in (threading.Thread.start, threading.Thread.join):
        list(map(action, threads))
    assert sorted(numbers) == list(range(1, 9))


def test_describe_gives_the_profile(daemon):
    assert Profile.from_bytes(daemon.client.describe()["profiles"]["eye"]).name == "generic"


def test_the_client_and_ctl_have_every_command(daemon):
    for name in COMMANDS:
        assert callable(getattr(daemon.client, name))
        assert f"rtdefocus ctl {name}" in tool(daemon, "ctl", name, "--help").output


def test_ctl(daemon, webcam):
    assert tool(daemon, "ctl", "move", "70").output == "ok\n"
    until(lambda: daemon.status().lens and daemon.status().lens.position == 70)
    assert "idle at 70" in " ".join(tool(daemon, "ctl", "status").output.split())
    assert json.loads(tool(daemon, "ctl", "--json", "status").output)["cameras"][0]["lens"]["limits"] == [0, 250]
    refused = tool(daemon, "ctl", "move", "-3")
    assert (refused.exit_code, refused.output) == (1, "Error: -3 is outside eye's travel: stay within 0 to 250\n")
    assert tool(daemon, "ctl", "focus", "--window", "0", "0", "1", "1", "--wait").output.startswith("focused at 1")


def test_watch_prints_json_lines_in_a_pipe(daemon):
    lines = [json.loads(line) for line in tool(daemon, "watch", "defocus", "frame", "-n", "4").output.splitlines()]
    newest = {line["topic"]: line for line in lines}
    assert len(lines) == 4
    assert len(newest["defocus"]["magnitude"]) == 2
    assert newest["frame"]["pixels"]["shape"] == [128, 192, 3]


@pytest.mark.parametrize("words", [["watch"], ["ctl", "status"], ["record", "-o", "never.mcap"]])
def test_a_tool_says_when_there_is_no_daemon(sockets, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    options = "--publish", sockets.publish, "--control", sockets.control, "--timeout", "0.05"
    result = CliRunner().invoke(main, [*words, *options])
    assert result.exit_code == 1
    assert "start one with `rtdefocus run`" in result.output
    assert not list(tmp_path.iterdir())
