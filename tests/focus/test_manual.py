"""The pages on autofocus and calibration do what they say."""

import shlex
import subprocess
import sys

import pytest

from rtdefocus import Profile
from tests.daemon.test_manual import blocks


def test_the_autofocus_snippet():
    (snippet,) = blocks("autofocus.md", "python")
    exec(snippet, {})


@pytest.mark.slow
def test_the_calibration_commands(sockets, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in "".join(blocks("calibration.md", "sh")).splitlines():
        words = shlex.split(line, comments=True)[1:]
        endpoints = ["--publish", sockets.publish, "--control", sockets.control] if words[0] == "run" else []
        subprocess.run([sys.executable, "-m", "rtdefocus", *words, *endpoints], check=True)
    curve = Profile.load("metres.npz").curve
    assert curve.dioptres[-1] == pytest.approx([10, 10], abs=1)
