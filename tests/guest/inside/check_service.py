import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from rtdefocus import Client
from tests.guest.inside.tools import assert_focuses, controls, shell, wait_for


def unit(setting):
    return shell(f"systemctl show --value --property {setting} rtdefocus").strip()


def test_the_service(webcam):
    shell(f"chgrp video {webcam.device} && chmod 660 {webcam.device}")  # as udev would
    # The journal goes to the console as it comes, so it is there even if the guest runs out of time.
    with Path("/dev/console").open("w") as console:
        subprocess.Popen(["journalctl", "--follow", "--unit", "rtdefocus"], stdout=console)
    device = webcam.device
    shell(f"{sys.executable} -m rtdefocus service install --device {device}")
    assert (unit("ActiveState"), unit("UnitFileState")) == ("active", "enabled")
    process = Path("/proc", unit("MainPID"))
    assert process.owner() == "rtdefocus"
    assert "NoNewPrivs:\t1" in (process / "status").read_text()
    exposure = re.search(r"exposure level for \S+ ([\d.]+)", shell("systemd-analyze security rtdefocus"))
    shell(f"echo '{exposure[0]}' > /dev/console")
    assert float(exposure[1]) <= 2.5

    client = Client(timeout=60)  # finds the service unaided
    focus = assert_focuses(client, device)
    ask = f"{sys.executable} -m rtdefocus ctl status"
    assert "camera" in shell(f"setpriv --reuid nobody --regid nogroup --groups rtdefocus {ask} --timeout 60")
    outsider = subprocess.run(f"setpriv --reuid nobody --regid nogroup --clear-groups {ask}", shell=True)
    assert outsider.returncode != 0

    for fault, result in ((signal.SIGKILL, "signal"), (signal.SIGSTOP, "watchdog")):
        os.kill(int(unit("MainPID")), fault)
        wait_for(client, "focus", lambda news, old=focus: news.instance != old.instance)
        focus = assert_focuses(client, device)
        assert f"Failed with result '{result}'" in shell("journalctl --no-pager --unit rtdefocus")
    assert shell("journalctl --no-pager --unit rtdefocus").count("compiling kernels") == 1

    shell(f"{ask.replace('status', 'move 200')} --timeout 60")
    wait_for(client, "focus", lambda news: news.position == 200)
    shell("systemctl stop rtdefocus")
    assert (unit("Result"), unit("ExecMainStatus")) == ("success", "0")
    assert controls(device, "focus_absolute") != [200]
