"""Installing the system service: a plan that can be printed, and carrying it out."""

import json
import os
import re
import site
import stat
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from rtdefocus.core.errors import InputError
from rtdefocus.files.atomic import atomic_write

CONFIG = Path("/etc/rtdefocus/rtdefocus.toml")
UNIT = Path("/etc/systemd/system/rtdefocus.service")
USERS = Path("/etc/sysusers.d/rtdefocus.conf")
_TEMPLATES = Path(__file__).parent / "systemd"
_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")  # by ProtectHome and PrivateTmp
_SERIAL_UNIT = "Wants=modprobe@usbserial.service modprobe@cdc_acm.service"
_SERIAL_SERVICE = [
    "SupplementaryGroups=dialout",
    *(f"DeviceAllow=char-tty{kind} rw" for kind in ("USB", "ACM", "AMA", "S")),
]


@dataclass(frozen=True)
class Plan:
    files: dict[Path, str]
    commands: list[list[str]]
    warnings: list[str]


def plan(
    config: Path, new_config: str | None, needed: Collection[Path], *, serial: bool, start: bool, root: Path
) -> Plan:
    """`needed` is the files that the configuration names, and `serial` gives access to serial ports."""
    files = {
        UNIT: unit_text(config, needed, serial),
        USERS: (_TEMPLATES / "rtdefocus.sysusers").read_text(),
        **({config: new_config} if new_config else {}),
    }
    where = [] if root == Path("/") else [f"--root={root}"]
    commands = [["systemd-sysusers", *where, USERS.name], ["systemctl", *where, "enable", UNIT.name]]
    if start and not where:
        commands += [["systemctl", "daemon-reload"], ["systemctl", "restart", UNIT.name]]
    closed = [path for path in (config, *needed) if path.exists() and not path.stat().st_mode & stat.S_IROTH]
    warnings = [
        f"the service may be unable to read {path}: give it to the group rtdefocus, with g+r" for path in closed
    ]
    return Plan({root / path.relative_to("/"): text for path, text in files.items()}, commands, warnings)


def carry_out(steps: Plan) -> None:
    umask = os.umask(0o022)  # the service's own user reads these
    try:
        for path, text in steps.files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(text.encode())
        for command in steps.commands:
            subprocess.run(command, check=True, capture_output=True, text=True)
    except OSError as error:
        raise InputError(f"cannot install the service: {error.filename}: {error.strerror}") from error
    except subprocess.CalledProcessError as error:
        cause = " ".join(error.stderr.split())
        raise InputError(f"`{' '.join(error.cmd)}` failed: {cause}; see `journalctl -u rtdefocus`") from error
    finally:
        os.umask(umask)


def unit_text(config: Path, needed: Collection[Path] = (), serial: bool = False) -> str:
    """The shipped unit, running this Python, and seeing what it needs of the folders that it hides."""
    package = Path(__file__).parents[1]
    ours = [Path(sys.prefix), Path(sys.base_prefix), package]
    lines = [f"ExecStart={_quoted(sys.executable)} -m rtdefocus run --quiet --config {_quoted(config)}"]
    if site.ENABLE_USER_SITE and (user := Path(site.getusersitepackages())).is_dir():
        ours.append(user)
        lines.append(f"Environment={_quoted(f'PYTHONPATH={user}')}")
    paths = {form for path in (*ours, config, *needed) for form in (path, path.resolve())}
    hidden = {path for path in paths if any(path.is_relative_to(folder) for folder in _HIDDEN)}
    lines += [f"BindReadOnlyPaths={_quoted(path)}" for path in sorted(hidden) if not hidden & set(path.parents)]
    text = (_TEMPLATES / "rtdefocus.service").read_text()
    if serial:
        lines += _SERIAL_SERVICE
        text = text.replace("[Unit]\n", f"[Unit]\n{_SERIAL_UNIT}\n{_SERIAL_UNIT.replace('Wants', 'After')}\n")
    return re.sub(r"(?m)^ExecStart=.*", lambda _: "\n".join(lines), text)


def config_text(camera: dict[str, Any]) -> str:
    def table(name: str, values: dict[str, Any]) -> str:
        plain = {key: value for key, value in values.items() if not isinstance(value, dict)}
        lines = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in plain.items())
        return f"\n[{name}]\n{lines}" + "".join(
            table(f"{name}.{key}", values[key]) for key in values if key not in plain
        )

    advice = f"# After a change: rtdefocus run -c {CONFIG} --check && sudo systemctl restart rtdefocus\n"
    return f"{advice}version = 1\n{table('cameras.camera', camera)}"


def lasting_name(device: str | None) -> str:
    """A name for the device that survives a reboot. With none, the first USB camera's, or else a Raspberry Pi's."""
    links = [*sorted(Path("/dev/v4l/by-id").glob("*-index0")), *sorted(Path("/dev/v4l/by-path").glob("*usb*-index0"))]
    if device is None:
        return str(links[0]) if links else "picamera2" if find_spec("picamera2") else "/dev/video0"
    return next((str(link) for link in links if str(link.resolve()) == device), device)


def _quoted(text: object) -> str:
    if re.search(r"""[\x00-\x1f\x7f"'\\$:\ud800-\udfff]""", str(text)):
        raise InputError(f"a unit file cannot hold {str(text)!r}: use a path without quotes, backslashes, $ or :")
    return f'"{text}"'.replace("%", "%%")
