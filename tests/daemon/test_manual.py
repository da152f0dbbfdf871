"""The pages on the daemon, and the examples, do what they say."""

import os
import pty
import re
import runpy
import shlex
import subprocess
import sys
import threading
import tty
from contextlib import contextmanager, suppress
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner

from rtdefocus.cli import main
from rtdefocus.daemon import config
from rtdefocus.devices.sources import Capture, LensSettings
from rtdefocus.wire import endpoints
from rtdefocus.wire.commands import COMMANDS
from rtdefocus.wire.messages import TOPICS, LensStatus, Message, RigStatus
from tests.daemon.rigging import SHARP, Served, first, until

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.S)


def table(page, heading):
    """Each row of the table under a heading, as each cell's words in code type."""
    section = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2].partition("\n#")[0]
    rows = [line.split("|")[1:] for line in section.splitlines() if line.startswith("| `")]
    return [[re.findall(r"`(\w+)`", cell) for cell in row] for row in rows]


def names(page, heading):
    return {name for row in table(page, heading) for name in row[0]}


def fields(kind, without=()):
    return set(kind.__struct_fields__) - set(getattr(without, "__struct_fields__", without))


def test_the_wire_tables_match_the_structs():
    assert names("wire.md", "Every message") == fields(Message)
    for topic, kind in TOPICS.items():
        assert names("wire.md", f"`{topic}`") == fields(kind, Message)
    status = {row[0][0]: set(row[1]) for row in table("wire.md", "`status`")}
    assert (status["lens"], status["rig"]) == (fields(LensStatus), fields(RigStatus))
    documented = {row[0][0]: set(row[1]) for row in table("wire.md", "Commands")}
    assert documented == {name: fields(kind, ["camera"]) for name, kind in COMMANDS.items()}


def test_the_configuration_tables_match_the_structs():
    for heading, keys in {
        "The top of the file": fields(config.Config),
        "Capture, for cameras and rigs": fields(Capture),
        "`[cameras.NAME]`": fields(config.CameraSettings, Capture),
        "`[cameras.NAME.lens]`": fields(LensSettings),
        "`[cameras.NAME.focus]`": fields(config.FocusSettings),
        "`[rigs.NAME]`": fields(config.RigSettings, Capture),
    }.items():
        assert names("configuration.md", heading) == keys


def test_the_pages_commands_and_snippets_run(sockets, tmp_path, monkeypatch, capsys):
    base = endpoints.socket_file(sockets.publish).parent
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(base))
    monkeypatch.setattr(endpoints, "SERVICE_DIRECTORY", base)
    monkeypatch.chdir(tmp_path)
    Path("rtdefocus.toml").write_text(blocks("configuration.md", "toml")[0])
    own = endpoints.Endpoints.inside(endpoints.own_directory())
    daemon = Served(
        own, cameras={"camera": {"device": "simulated"}}, rigs={"array": {"devices": ["simulated"], "rate": 5}}
    )
    try:
        until(lambda: all(status.frames for status in daemon.client.status()))
        for page in ("wire.md", "tools.md", "configuration.md", "service.md"):
            for line in re.findall(r"(?m)^rtdefocus (.*)", "".join(blocks(page, "sh"))):
                words = shlex.split(line, comments=True)
                patience = {"ctl": ["--timeout", "99"], "service": ["--root", "."]}.get(words[0], [])
                result = CliRunner().invoke(main, words + patience)
                assert result.exit_code == 0, (line, result.output)
            for snippet in blocks(page, "python"):
                monkeypatch.setattr(sys, "argv", ["snippet", *own])
                exec(snippet, {})
                assert capsys.readouterr().out.startswith("focused")
    finally:
        daemon.stop()


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout
        finally:
            process.kill()


def test_the_python_subscriber(serve, sweep):
    daemon = serve(cameras={"eye": {"sweep": sweep}})
    with running(sys.executable, EXAMPLES / "subscribe.py", daemon.publish) as output:
        assert re.fullmatch(r"frame \d+: blur \S+ \w+, [\d.]+ ms old\n", output.readline())


@pytest.mark.slow
def test_the_c_subscriber(serve, sweep, tmp_path):
    build = re.search(r"cc examples.*", (EXAMPLES / "subscribe.c").read_text())[0]
    (tmp_path / "examples").symlink_to(EXAMPLES)
    subprocess.run(build, shell=True, check=True, cwd=tmp_path)
    with running(tmp_path / "subscribe", serve(cameras={"eye": {"sweep": sweep}}).publish) as output:
        line = next(line for line in output if line.startswith("focused"))
    assert float(line.split()[-1]) == pytest.approx(SHARP, abs=10)


def test_the_frame_sender(serve, sockets, images, tmp_path):
    video = cv2.VideoWriter(str(tmp_path / "a.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 30, (192, 128))
    for _ in range(300):
        video.write(images[SHARP])
    video.release()
    daemon = serve(cameras={"eye": {"device": (endpoint := f"{sockets.publish}-frames")}})
    send = [sys.executable, EXAMPLES / "send_frames.py", tmp_path / "a.avi", endpoint]
    until(lambda: daemon.status().frames or subprocess.check_call(send))  # a video may end before we have connected
    assert (daemon.status().size, daemon.status().format) == ((192, 128), "BGR")


def test_the_external_lens_loop(serve, plug):
    webcam = plug("eye")
    client = serve(
        cameras={"eye": webcam.table | {"lens": {"device": "external", "limits": [0, 250], "step": 10}}}
    ).client

    class UntilFocused:
        report = client.report

        def subscribe(self, topic):
            for focus in client.subscribe(topic):
                if focus.state == "focused":
                    return
                yield focus

    runpy.run_path(EXAMPLES / "external_lens.py")["serve"](
        UntilFocused(), lambda to: webcam.lens.move(to) or webcam.at, 0
    )
    assert webcam.at == pytest.approx(SHARP, abs=10)


def test_the_opencv_loop(images):
    class Webcam:
        position = 30

        def read(self):
            return True, cv2.cvtColor(images[self.position], cv2.COLOR_RGB2BGR)

        def get(self, _):
            return self.position

        def set(self, control, value):
            self.position = round(value, -1) if control == cv2.CAP_PROP_FOCUS else self.position

        grab = read

    assert runpy.run_path(EXAMPLES / "opencv_loop.py")["focus"](webcam := Webcam()).startswith("focused")
    assert webcam.position == pytest.approx(SHARP, abs=10)


def imitate_grbl(line, webcam):
    """Each move takes three questions to finish."""
    heard, busy = b"", 0
    with suppress(OSError):
        while letter := os.read(line, 1):
            if letter == b"?":
                busy -= 1
                os.write(
                    line, f"<{'Run' if busy > 0 else 'Idle'}|MPos:0.000,0.000,{webcam.at:.3f}|FS:0,0>\r\n".encode()
                )
            elif (heard := heard + letter).endswith(b"\n"):
                webcam.lens.move(float(heard.partition(b"Z")[2]))
                heard, busy = b"", 3
                os.write(line, b"ok\r\n")


def test_the_serial_stage(serve, plug):
    webcam, (ours, theirs) = plug("eye"), pty.openpty()
    tty.setraw(theirs)
    (grbl := threading.Thread(target=imitate_grbl, args=(ours, webcam), daemon=True)).start()
    options = {"port": os.ttyname(theirs), "boot_seconds": 0}
    lens = {"device": f"{EXAMPLES}/serial_stage.py:GrblStage", "options": options, "limits": [0, 250], "step": 10}
    daemon = serve(cameras={"eye": webcam.table | {"lens": lens}})
    focus = first(daemon.client.subscribe("focus"), lambda focus: focus.state == "focused")
    assert focus.position == webcam.at == pytest.approx(SHARP, abs=10)
    daemon.stop()
    os.close(theirs)
    grbl.join()
    os.close(ours)
