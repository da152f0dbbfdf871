"""The doctor without drivers. tests/guest shows it real ones."""

import json
import os
import subprocess
import sys
from importlib.machinery import ModuleSpec

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from rtdefocus.cli import main
from rtdefocus.devices.v4l2 import names
from rtdefocus.tools.doctor import trials
from rtdefocus.wire import endpoints
from tests.devices import fake_picamera2


@pytest.fixture(autouse=True)
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(names, "SYSFS", tmp_path)
    monkeypatch.setattr(endpoints, "SERVICE_DIRECTORY", tmp_path / "service")
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "picamera2", None)
    monkeypatch.setattr(trials, "TIMING_S", 0)
    monkeypatch.setattr(trials, "CAPTURE_S", 0.1)
    monkeypatch.setattr(trials, "SIZES", [(320, 240)])


def doctor(*options):
    result = CliRunner().invoke(main, ["doctor", "--json", *map(str, options)], catch_exceptions=False)
    report = json.loads(result.output.splitlines()[-1])
    assert result.exit_code == (not report["ok"])
    assert all(bool(finding["cure"]) == (finding["level"] != "ok") for finding in report["findings"])
    return {finding["topic"]: finding for finding in report["findings"]} | {"ok": report["ok"]}


def test_a_machine_with_no_camera_and_no_daemon_is_healthy():
    report = doctor()
    assert report["ok"]
    assert (report["camera"]["text"], report["sockets"]["level"]) == ("none found", "note")
    assert int(report["speed"]["details"][0].split()[2]) > 0
    text = CliRunner().invoke(main, ["doctor"]).output
    assert "note    camera      none found\n                    cure: plug one in" in text


def test_problems_come_with_cures_and_stop_no_other_check(tmp_path):
    (tmp_path / "lens.npz").write_text("damaged")
    (tmp_path / "rtdefocus").mkdir()
    (tmp_path / "rtdefocus").chmod(0o777)
    report = doctor("--profile", tmp_path / "lens.npz")
    assert not report["ok"]
    assert "lens.npz" in report["profile"]["text"]
    assert "open to other users" in report["sockets"]["text"]
    assert [report[topic]["level"] for topic in ("profile", "sockets", "cache")] == ["problem", "problem", "ok"]


def test_it_lists_and_tries_a_raspberry_pi_camera(monkeypatch):
    monkeypatch.setitem(sys.modules, "picamera2", fake_picamera2)
    monkeypatch.setattr(fake_picamera2, "__spec__", ModuleSpec("picamera2", None))
    report = doctor("--device", "picamera2", "--size", "128x64")
    assert report["camera"]["text"].startswith("picamera2:0: imx708")
    assert report["capture"]["text"].startswith("picamera2 gives 128x64 BGR at")
    assert "from those frames" in report["speed"]["text"]
    assert "No camera number 1" in doctor("--device", "picamera2:1")["capture"]["text"]


def test_a_camera_too_small_for_the_profile_is_a_problem(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "tiny.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 50, (32, 32))
    writer.write(np.zeros((32, 32, 3), np.uint8))
    writer.release()
    assert "32×32" in doctor("--device", tmp_path / "tiny.mp4")["profile"]["text"]


def test_it_passes_on_what_a_running_daemon_says(start_daemon, tmp_path):
    daemon = start_daemon("--device", "/dev/v4l/by-id/absent")
    report = doctor("--control", daemon.control)
    assert report["sockets"]["level"] == "ok"
    assert (report["daemon"]["level"], report["ok"]) == ("problem", False)
    assert "camera is gone: cannot open /dev/v4l/by-id/absent" in report["daemon"]["text"]
    daemon.process.kill()
    daemon.process.wait()
    assert "no daemon is there" in doctor("--control", daemon.control)["sockets"]["cure"]


def test_a_cache_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    script = "from rtdefocus.tools.doctor.software import check_cache; print(*check_cache())"
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file" / "cache")}
    assert "which cannot be written" in subprocess.check_output(
        [sys.executable, "-c", script], env=environment, text=True
    )
