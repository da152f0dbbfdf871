"""Video files and network streams, through OpenCV's FFmpeg."""

import os
import re
import threading
import time
from itertools import count
from pathlib import Path

import cv2

from rtdefocus.core.errors import DeviceError, InputError
from rtdefocus.core.frames import Frame, Picture
from rtdefocus.devices.mailbox import Mailbox
from rtdefocus.files.images import silence_opencv
from rtdefocus.files.pictures import size_of

PATIENCE_MS = 5000  # for a server to answer, and for each frame; OpenCV alone would wait 30 s
FALLBACK_RATE = 30.0  # for a file that states none
_UNDECODED = -1  # as CAP_PROP_FORMAT

# Their faults reach the user as our errors, once, and not at each try of a server that is down.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
silence_opencv()


class StreamCamera:
    """A `Camera`. A file plays at its own rate, and loops. MJPEG stays undecoded, at each frame's own size.

    A thread of its own reads without pause, since OpenCV would otherwise queue old frames, and blocks on a hung server.
    """

    def __init__(self, source: str) -> None:
        self.source, self._is_file = source, "://" not in source
        self.name = re.sub(r"(?<=://).*@|\?.*", "", source)  # a password or a token stays out of logs
        self._reader: threading.Thread | None = None

    def open(self) -> None:
        self.close()
        self._frames, self._stop = Mailbox(), threading.Event()
        self._reader = threading.Thread(
            target=self._pump, args=(self._connect(), self._frames, self._stop), name="rtdefocus-stream", daemon=True
        )
        self._reader.start()

    def read(self, timeout: float) -> Frame | None:
        if self._reader is None:
            raise DeviceError(f"cannot read {self.name}: it is closed")
        ended = not self._reader.is_alive()
        frame = self._frames.take(0 if ended else timeout)
        if frame is None and ended:
            raise self._ended()
        if frame:
            size_of(frame.picture)  # a JPEG that lost its end is damaged
        return frame

    def close(self) -> None:
        reader, self._reader = self._reader, None
        if reader:
            self._stop.set()
            reader.join(0.5)  # one that waits on a hung server ends by itself

    def _connect(self) -> cv2.VideoCapture:
        if self._is_file and not Path(self.source).is_file():
            raise InputError(f"there is no video file {self.source}; name a file, a URL or a device")
        patience = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, PATIENCE_MS, cv2.CAP_PROP_READ_TIMEOUT_MSEC, PATIENCE_MS]
        # To FFmpeg, the colon in a relative name such as 12:30.mp4 would name a protocol.
        address = str(Path(self.source).absolute()) if self._is_file else self.source
        capture = cv2.VideoCapture(address, cv2.CAP_FFMPEG, patience)
        if not capture.isOpened() and self._is_file:
            raise InputError(f"cannot read {self.source}: it is damaged or not a video; try MP4, MKV or AVI")
        if not capture.isOpened():
            raise DeviceError(f"no video comes from {self.name}; check the address, and that its server is running")
        if capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG"):
            capture.set(cv2.CAP_PROP_FORMAT, _UNDECODED)
        return capture

    def _pump(self, capture: cv2.VideoCapture, frames: Mailbox, stop: threading.Event) -> None:
        rate = capture.get(cv2.CAP_PROP_FPS)
        period = 1 / (rate if 0.01 < rate <= 1000 else FALLBACK_RATE) if self._is_file else 0
        due = time.monotonic()
        try:
            for sequence in count():
                good, pixels = capture.read()
                if not good and self._is_file and sequence:
                    capture.release()
                    capture = self._connect()
                    good, pixels = capture.read()
                if not good or stop.wait(due - time.monotonic()):
                    break
                due = max(due + period, time.monotonic())
                picture = Picture(pixels, "BGR") if pixels.ndim == 3 else Picture(pixels.ravel(), "MJPEG")
                frames.put(Frame(picture, sequence, time.monotonic_ns()))
        except (InputError, cv2.error):
            pass  # the file has gone, or the decoder has given up: either way the video has ended
        finally:
            capture.release()
            frames.put(self._ended())

    def _ended(self) -> DeviceError:
        return DeviceError(f"the video from {self.name} has ended; check its source")
