"""Recording a running daemon."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from rtdefocus.core.errors import InputError
from rtdefocus.core.progress import Progress, silent
from rtdefocus.wire.client import Client
from rtdefocus.wire.errors import NoReplyError
from rtdefocus.wire.messages import DefocusMessage, DepthMessage, FrameMessage, Message, StatusMessage
from rtdefocus.wire.recording import RecordingWriter, require_mcap

TOPICS = ("frame", "defocus", "focus", "depth", "status")  # `refocus` would cost the daemon more than the rest


@dataclass
class Summary:
    frames: Counter[str] = field(default_factory=Counter)  # by camera
    missed: Counter[str] = field(default_factory=Counter)  # gaps in their sequence numbers
    profiles: list[str] = field(default_factory=list)  # the cameras whose profiles are inside
    bytes: int = 0


def record(
    client: Client,
    path: Path,
    *,
    camera: str | None = None,
    frames: int | None = None,
    overwrite: bool = False,
    patience: float = 10.0,
    stopping: Callable[[], bool] = lambda: False,
    progress: Progress = silent,
) -> Summary:
    """Records until `stopping()`, or until each camera that sends any has sent `frames` frames."""
    require_mcap()
    if path.is_file() and path.stat().st_size and not overwrite:
        raise InputError(f"{path} exists: name another file, or add --force to replace it")
    first = client.greeting(patience)
    profiles = _profiles(client, camera, first.instance)
    summary = Summary(profiles=list(profiles))
    try:
        with path.open("wb") as file:
            writer = RecordingWriter(file, profiles, {"instance": first.instance})
            with client.subscribe(*TOPICS, camera=camera, newest=False) as messages:
                selection = _Selection(summary, frames, set(profiles))
                while not stopping() and not selection.is_complete():
                    if (message := messages.receive(0.2)) is not None and selection.takes(message):
                        writer.write(message)
                        progress("Recording", min(summary.frames.values(), default=0) / frames if frames else 0)
            writer.finish()
            summary.bytes = _synced_size(file)
    except OSError as error:
        kept = "; it opens up to its last whole chunk" if summary.frames else ""
        raise InputError(f"cannot write {path}: {error.strerror}{kept}") from error
    return summary


class _Selection:
    """Keeps a frame only with its map, which comes just before it, so that a replay can be compared."""

    def __init__(self, summary: Summary, limit: int | None, awaited: set[str]) -> None:
        self._summary, self._limit, self._awaited = summary, limit, awaited
        self._mapped: dict[str, int] = {}
        self._kept: dict[str, int] = {}

    def is_complete(self) -> bool:
        counts = self._summary.frames
        return bool(counts) and all(counts[name] == self._limit for name in self._awaited)

    def takes(self, message: Message) -> bool:
        name, sequence = message.camera, message.sequence
        if self._summary.frames[name] == self._limit:
            return False
        if isinstance(message, StatusMessage) and message.health in ("gone", "silent"):
            self._awaited.discard(name)
        elif isinstance(message, DefocusMessage | DepthMessage):
            self._mapped[name] = sequence
            self._awaited.add(name)
        elif isinstance(message, FrameMessage):
            if self._mapped.get(name) != sequence:
                return False
            self._summary.frames[name] += 1
            self._summary.missed[name] += max(sequence - self._kept.get(name, sequence) - 1, 0)
            self._kept[name] = sequence
        return True


def _profiles(client: Client, camera: str | None, instance: str) -> dict[str, bytes]:
    """None, if we were told only where the daemon publishes."""
    try:
        description = client.describe(camera)
    except NoReplyError:
        return {}
    return description["profiles"] if description["instance"] == instance else {}


def _synced_size(file: BinaryIO) -> int:
    os.fsync(file.fileno())
    return file.tell()
