"""The service, under Debian's own systemd. It compiles its kernels there, inside its sandbox."""

from tests.guest.host import boot, marks, pytest_command

pytestmark = marks


def test_the_service_under_real_systemd(tmp_path):
    boot(tmp_path, f"COMMAND='{pytest_command('check_service.py')}' . tests/guest/systemd")
