"""The daemon's status in words, for `watch` and `ctl`."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rtdefocus.wire.messages import StatusMessage

HEADINGS = ("name", "health", "picture", "rate", "latency", "skipped", "damaged", "state")


def status_row(status: "StatusMessage") -> list[str]:
    state = ""
    if status.lens:
        state = status.lens.state + ("" if status.lens.position is None else f" at {status.lens.position:.4g}")
    elif status.rig:
        state = f"{status.rig.views - len(status.rig.missing)} of {status.rig.views} views"
    return [
        status.camera,
        status.health,
        f"{'×'.join(map(str, status.size or ()))} {status.format or ''}",
        f"{status.rate:.1f}/s",
        "" if status.latency_ms is None else f"{status.latency_ms:.1f} ms",
        str(status.skipped),
        str(status.damaged),
        state,
    ]
