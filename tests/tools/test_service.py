import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from rtdefocus import Profile
from rtdefocus.cli import main
from rtdefocus.core.errors import InputError
from rtdefocus.daemon import config
from rtdefocus.tools import service

needs_systemd = pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd's tools")


def install(root, *options):
    return CliRunner().invoke(main, ["service", "install", "--root", str(root), *map(str, options)])


def test_a_dry_run_prints_everything_and_writes_nothing(tmp_path):
    result = install(tmp_path, "--dry-run", "--device", "/dev/video7", "--size", "640x480")
    for words in (f'ExecStart="{sys.executable}" -m rtdefocus run', "size = [640, 480]", "run: systemd-sysusers"):
        assert words in result.output
    assert not list(tmp_path.iterdir())


def test_options_become_a_configuration_that_is_then_left_alone(tmp_path, monkeypatch):
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: None)
    monkeypatch.chdir(tmp_path)
    Profile.load("generic").save("my lens 100%.npz")
    options = "--device", "/dev/video7", "--profile", "my lens 100%.npz", "--limits", "-5", "5"
    assert install(tmp_path, *options).exit_code == 0
    camera = config.load(tmp_path / "etc/rtdefocus/rtdefocus.toml").cameras["camera"]
    assert (camera.profile, camera.lens.limits) == (str(tmp_path / "my lens 100%.npz"), (-5, 5))
    assert "edit it" in install(tmp_path, "--device", "/dev/video8").output
    files = json.loads(install(tmp_path, "--json").stdout)["files"]
    assert [Path(path).name for path in files] == ["rtdefocus.service", "rtdefocus.conf"]


def test_the_unit_sees_the_files_that_it_needs_in_hidden_folders():
    text = service.unit_text(Path("/home/a b/100%.toml"), [Path("/opt/p.npz"), Path("/root/s"), Path("/root/s/p.npz")])
    assert '--config "/home/a b/100%%.toml"\n' in text
    assert {'BindReadOnlyPaths="/home/a b/100%%.toml"', 'BindReadOnlyPaths="/root/s"'} < set(text.splitlines())
    assert "p.npz" not in text


@pytest.mark.parametrize("name", ["a\nUser=root", 'a" --device "b', "$HOME", "a:b"])
def test_a_path_cannot_become_a_setting(name):
    with pytest.raises(InputError, match="a unit file cannot hold"):
        service.unit_text(Path("/etc", name))


@needs_systemd
@pytest.mark.parametrize("serial", [False, True])
def test_systemd_finds_the_unit_well_hardened(tmp_path, serial):
    (unit := tmp_path / "rtdefocus.service").write_text(service.unit_text(service.CONFIG, serial=serial))
    command = ["systemd-analyze", "security", "--offline=true", "--threshold=25", unit]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, "rtdefocus.service:" in result.stderr) == (0, False), result.stderr
