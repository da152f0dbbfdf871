"""A recording, played as a camera without a lens."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from rtdefocus.core.errors import InputError
from rtdefocus.core.frames import Frame
from rtdefocus.wire.recording import Recording, Scale, Shot

LONGEST_GAP_S = 0.5  # the time that a camera was away for is not replayed
LOOP_GAP_S = 1 / 30


@dataclass(frozen=True, eq=False)
class RecordedFrame(Frame):
    scale: Scale | None = None  # what autofocus had learned by then


def split_name(name: str) -> tuple[str, str | None]:
    """The file and the camera in "FILE#CAMERA"."""
    file, mark, camera = name.rpartition("#")
    return (file, camera) if mark and not Path(name).exists() else (name, None)


class RecordedCamera:
    """Frames keep their sequence numbers, positions and pace, in every loop."""

    def __init__(self, name: str) -> None:
        file, camera = split_name(name)
        self._recording = Recording(file)
        cameras = self._recording.cameras
        if camera not in cameras and (camera or len(cameras) > 1):
            raise InputError(f"{file} holds {', '.join(cameras)}: name one, as in {file}#{cameras[0]}")
        self._camera = camera or cameras[0]
        self.profile = self._recording.profiles.get(self._camera)
        self._shots: Iterator[Shot] = iter(())
        self._coming: Shot | None = self._take()
        self._last_ns, self._due = self._coming.unix_ns, 0.0

    def open(self) -> None:
        pass

    def read(self, timeout: float) -> Frame | None:
        if self._coming is None:
            self._coming = self._take()
            gap, self._last_ns = (self._coming.unix_ns - self._last_ns) / 1e9, self._coming.unix_ns
            self._due = max(self._due + (min(gap, LONGEST_GAP_S) if gap > 0 else LOOP_GAP_S), time.monotonic())
        early = self._due - time.monotonic()
        time.sleep(min(max(early, 0), timeout))
        if early > timeout:
            return None
        shot, self._coming = self._coming, None
        return RecordedFrame(shot.picture, shot.sequence, time.monotonic_ns(), shot.position, shot.scale)

    def close(self) -> None:
        pass

    def _take(self) -> Shot:
        if (shot := next(self._shots, None)) is None:
            self._shots = self._recording.shots(self._camera)
            if (shot := next(self._shots, None)) is None:
                raise InputError(f"the recording {self._recording.path} ends before {self._camera}'s first whole frame")
        return shot
