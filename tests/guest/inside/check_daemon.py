import json
import sys
from subprocess import DEVNULL, Popen, run

from tests.devices.contracts import eventually
from tests.guest.inside.tools import assert_focuses, controls, shell, wait_for


def test_it_focuses_a_webcam_with_no_calibration_and_again_after_a_replug(webcam, start_daemon):
    daemon = start_daemon("--device", webcam.device)
    first = assert_focuses(daemon.client, webcam.device)

    webcam.unplug()
    assert "not there" in wait_for(daemon.client, "status", lambda status: status.health == "gone").detail
    webcam.plug()  # with its lens back at 0, and its own autofocus on
    wait_for(daemon.client, "focus", lambda focus: focus.search > first.search)
    assert_focuses(daemon.client, webcam.device)

    daemon.process.terminate()
    assert daemon.process.wait(60) == 0
    assert controls(webcam.device, "focus_automatic_continuous") == [1]


def test_it_focuses_a_webcam_that_a_streaming_server_has_open(webcam, start_daemon):
    options = f"--host 127.0.0.1 --port 8080 --device {webcam.device} --format MJPEG --resolution 320x240 --persistent"
    with Popen(["ustreamer", *options.split()], stderr=DEVNULL) as server:
        try:
            daemon = start_daemon("--device", "http://127.0.0.1:8080/stream", "--lens", webcam.device)
            assert_focuses(daemon.client, webcam.device)
            daemon.process.terminate()
            assert daemon.process.wait(60) == 0
        finally:
            server.kill()
    assert controls(webcam.device, "focus_automatic_continuous") == [1]


def test_it_outlives_buffer_errors_and_a_disconnect(vivid, start_daemon):
    device = vivid[1]
    daemon = start_daemon("--device", device, "--rate", 5)

    def inject(fault):
        shell(f"v4l2-ctl -d {device} --set-ctrl {fault}=1")

    def maps_come():
        frames = daemon.client.status()[0].frames
        return wait_for(daemon.client, "status", lambda status: status.health == "ok" and status.frames > frames + 5)

    assert maps_come().size == (320, 180)
    assert eventually(lambda: inject("inject_v4l2_buf_flag_error") or daemon.client.status()[0].damaged, pause=0.5)
    # vivid comes back as soon as it is let go, too soon for a status to be sure to tell of it.
    for fault, cause in (("inject_fatal_streaming_error", "reports a fault"), ("disconnect", "not there")):
        inject(fault)
        assert eventually(lambda cause=cause: cause in daemon.log.read_text())
        assert maps_come()
    daemon.process.terminate()
    assert daemon.process.wait(60) == 0


def test_the_doctor_lists_real_cameras_and_explains_a_lack_of_permission(webcam, vivid):
    script = """if True:
        import os, msgspec
        from rtdefocus.tools.doctor.cameras import check_cameras
        findings = list(check_cameras())
        os.setuid(65534)
        print(msgspec.json.encode([findings, list(check_cameras())]).decode())
    """
    as_root, as_nobody = json.loads(run([sys.executable, "-c", script], check=True, capture_output=True).stdout)
    assert [finding["text"].partition(":")[0] for finding in as_root] == [webcam.device, *vivid]
    assert as_root[0]["details"][0] == "YUYV MJPEG: 320x240"
    assert as_root[0]["details"][1].startswith("focus from 0 to 250 in steps of 5")
    assert as_root[1]["details"][1].startswith("no focus control")
    assert {(finding["topic"], finding["level"]) for finding in as_nobody} == {("permissions", "problem")}
    assert "usermod -aG video" in as_nobody[0]["cure"]
    assert controls(webcam.device, "focus_automatic_continuous") == [1]
