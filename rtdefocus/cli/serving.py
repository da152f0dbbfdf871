"""The process around the daemon: its log, its signals and its exit."""

import atexit
import logging
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

_JOURNAL_LEVELS = {logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}


class _JournalFormat(logging.Formatter):
    """The journal keeps the time itself, and reads each line's priority from its start."""

    def format(self, record: logging.LogRecord) -> str:
        level = _JOURNAL_LEVELS.get(record.levelno, 6)
        return "\n".join(f"<{level}>{line}" for line in super().format(record).splitlines())


def start_log(quiet: bool) -> None:
    """What goes well is printed on standard output, and warnings on standard error."""
    output = os.fstat(sys.stdout.fileno())
    in_journal = os.environ.get("JOURNAL_STREAM") == f"{output.st_dev}:{output.st_ino}"
    news, warnings = logging.StreamHandler(sys.stdout), logging.StreamHandler(sys.stderr)
    news.addFilter(lambda record: record.levelno < logging.WARNING)
    warnings.setLevel(logging.WARNING)
    for handler in (news, warnings):
        handler.setFormatter(_JournalFormat() if in_journal else logging.Formatter("%(asctime)s %(message)s", "%X"))
        logging.getLogger("rtdefocus").addHandler(handler)
    logging.getLogger("rtdefocus").setLevel(logging.INFO)
    logging.getLogger("rtdefocus.activity").disabled = quiet
    logging.raiseExceptions = False  # the reader of a pipe may leave


def stop_on_signals() -> Callable[[], bool]:
    """Returns what a loop should ask. Until it first asks, a signal exits on the spot, as set-up may be slow."""
    looping = signalled = False

    def on_signal(*_: object) -> None:
        nonlocal signalled
        first, signalled = not signalled, True
        if first and not looping:
            raise SystemExit(0)

    def stopping() -> bool:
        nonlocal looping
        looping = True
        return signalled

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as nohup leaves it
            signal.signal(number, on_signal)
    return stopping


def leave(status: int) -> NoReturn:
    """Exits without unloading libraries, which can crash a thread that is in the compiler, in a driver, or ending."""
    atexit._run_exitfuncs()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)
