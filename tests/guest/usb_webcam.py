"""A USB webcam in Python, for the guest kernel: `usb_webcam.py FOLDER [PORT]`. Ending the process unplugs it.

It speaks USB/IP to vhci-hcd over a socket pair, so the kernel's real uvcvideo driver makes its /dev/videoN.
It sends the files FOLDER/POSITION.yuyv and .jpg for the lens's position, which keeps NumPy out of the emulator.
"""

import collections
import select
import socket
import struct
import sys
import time
from dataclasses import dataclass
from pathlib import Path

WIDTH, HEIGHT, RATE = 320, 240, 10
POSITIONS, SHARP = range(0, 251, 5), 120
FRAME_BYTES, INTERVAL = WIDTH * HEIGHT * 2, 10**7 // RATE
SUFFIXES = {1: "yuyv", 2: "jpg"}  # by format index

# USB 2.0 chapter 9, and the Video Class 1.0 specification.
CLEAR_FEATURE, GET_STATUS, GET_DESCRIPTOR = 1, 0, 6
SET_CUR, GET_CUR, GET_MIN, GET_MAX, GET_RES, GET_INFO, GET_DEF = 0x01, 0x81, 0x82, 0x83, 0x84, 0x86, 0x87
CAMERA, PROCESSING, OUTPUT = 1, 2, 3  # units
STREAMING_INTERFACE, ENDPOINT = 1, 0x81
FOCUS, AUTO_FOCUS, EXPOSURE_MODE, EXPOSURE, GAIN = (CAMERA, 6), (CAMERA, 8), (CAMERA, 2), (CAMERA, 4), (PROCESSING, 4)
LAST_ERROR, WRONG_STATE, INVALID_CONTROL = (0, 2), 2, 6
# USB/IP.
UNLINK, SUBMITTED, UNLINKED, STALL, RESET = 2, 3, 4, -32, -104


def descriptor(kind, layout, *values):
    body = struct.pack(f"<{layout}", *values)
    return bytes([len(body) + 2, kind]) + body


def descriptors():
    camera_controls = (1 << 1 | 1 << 3 | 1 << 5 | 1 << 17).to_bytes(3, "little")  # exposure and focus, each with a mode
    units = (
        descriptor(0x24, "BBHBBHHHB3s", 2, CAMERA, 0x201, 0, 0, 0, 0, 0, 3, camera_controls)
        + descriptor(0x24, "BBBHBHB", 5, PROCESSING, CAMERA, 0, 2, 1 << 9, 0)  # gain
        + descriptor(0x24, "BBHBBB", 3, OUTPUT, 0x101, 0, PROCESSING, 0)
    )
    frame = (1, 0, WIDTH, HEIGHT, FRAME_BYTES * 8 * RATE, FRAME_BYTES * 8 * RATE, FRAME_BYTES, INTERVAL, 1, INTERVAL)
    formats = (
        descriptor(0x24, "BBB16s6B", 4, 1, 1, b"YUY2" + bytes.fromhex("00001000800000aa00389b71"), 16, 1, 0, 0, 0, 0)
        + descriptor(0x24, "BBBHHIIIIBI", 5, *frame)
        + descriptor(0x24, "9B", 6, 2, 1, 0, 1, 0, 0, 0, 0)  # MJPEG
        + descriptor(0x24, "BBBHHIIIIBI", 7, *frame)
    )
    interfaces = (
        descriptor(11, "6B", 0, 2, 14, 3, 0, 0)  # their association
        + descriptor(4, "7B", 0, 0, 0, 14, 1, 0, 0)  # control
        + descriptor(0x24, "BHHIBB", 1, 0x100, 13 + len(units), 48_000_000, 1, STREAMING_INTERFACE)
        + units
        + descriptor(4, "7B", STREAMING_INTERFACE, 0, 1, 14, 2, 0, 0)
        + descriptor(0x24, "BBH9B", 1, 2, 15 + len(formats), ENDPOINT, 0, OUTPUT, 0, 0, 0, 1, 0, 0)
        + formats
        + descriptor(5, "BBHB", ENDPOINT, 2, 512, 0)  # bulk
    )
    return {
        0x100: descriptor(1, "HBBBBHHHBBBB", 0x200, 0xEF, 2, 1, 64, 0x1209, 1, 0x100, 0, 1, 0, 1),
        0x200: descriptor(2, "HBBBBB", 9 + len(interfaces), 2, 1, 0, 0x80, 250) + interfaces,
        0x300: descriptor(3, "H", 0x409),
        0x301: descriptor(3, "16s", "Fake UVC".encode("utf-16-le")),
    }


@dataclass
class Control:
    size: int
    value: int
    least: int = 0
    most: int = 1
    step: int = 1

    def answer(self, request):
        numbers = {GET_CUR: self.value, GET_MIN: self.least, GET_MAX: self.most, GET_RES: self.step}
        return b"\3" if request == GET_INFO else numbers.get(request, self.least).to_bytes(self.size, "little")


class Webcam:
    def __init__(self, folder):
        self.folder, self.descriptors = folder, descriptors()
        self.controls = {
            FOCUS: Control(2, 0, 0, POSITIONS[-1], POSITIONS.step),
            AUTO_FOCUS: Control(1, 1),
            EXPOSURE_MODE: Control(1, 8, 1, 8, 1 | 8),  # bits: manual, and aperture priority
            EXPOSURE: Control(4, 150, 3, 2047),
            GAIN: Control(2, 64, 0, 255),
            LAST_ERROR: Control(1, 0),
        }
        self.format, self.toggle, self.unsent, self.due = 1, 0, b"", 0.0

    def control(self, kind, request, value, index, data):
        """The answer to a control transfer, or None to stall."""
        if kind & 0x60 == 0:
            if request == CLEAR_FEATURE:  # how uvcvideo stops a bulk stream
                self.unsent = b""
            return self.descriptors.get(value) if request == GET_DESCRIPTOR else b"\0\0" * (request == GET_STATUS)
        if index == STREAMING_INTERFACE:  # probe and commit
            self.format = data[2] if request == SET_CUR else self.format
            return struct.pack("<HBBI5HII", 0, self.format, 1, INTERVAL, 0, 0, 0, 0, 0, FRAME_BYTES, FRAME_BYTES + 2)
        name = (index >> 8, value >> 8)
        overruled = {FOCUS: self.controls[AUTO_FOCUS].value, EXPOSURE: self.controls[EXPOSURE_MODE].value != 1}
        if name not in self.controls or (request == SET_CUR and overruled.get(name)):
            self.controls[LAST_ERROR].value = WRONG_STATE if name in self.controls else INVALID_CONTROL
            return None
        if request == SET_CUR:
            self.controls[name].value = int.from_bytes(data, "little")
        return self.controls[name].answer(request)

    def payload(self, size):
        if not self.unsent:
            self.toggle, self.due = self.toggle ^ 1, time.monotonic() + 1 / RATE
            picture = self.folder / f"{self.controls[FOCUS].value}.{SUFFIXES[self.format]}"
            self.unsent = bytes([2, 0x82 | self.toggle]) + picture.read_bytes()
        part, self.unsent = self.unsent[:size], self.unsent[size:]
        return part


def serve(webcam, link):
    def reply(command, number, status, length=0, data=b""):
        link.sendall(struct.pack(">5Ii4I8x", command, number, 0, 0, 0, status, length, 0, 0, 0) + data)

    waiting = collections.OrderedDict()  # the size of each bulk transfer, by its number
    while True:
        pause = None if not waiting else 0 if webcam.unsent else max(webcam.due - time.monotonic(), 0)
        if not select.select([link], [], [], pause)[0]:
            number, size = waiting.popitem(last=False)
            part = webcam.payload(size)
            reply(SUBMITTED, number, 0, len(part), part)
            continue
        header = link.recv(48, socket.MSG_WAITALL)
        if len(header) < 48:
            return
        command, number, _, inward, endpoint, other, size = struct.unpack_from(">7I", header)
        if command == UNLINK:
            reply(UNLINKED, number, RESET if waiting.pop(other, None) else 0)
        elif endpoint:
            waiting[number] = size
        else:
            data = link.recv(size, socket.MSG_WAITALL) if size and not inward else b""
            answer = webcam.control(*struct.unpack_from("<BBHH", header, 40), data)
            if answer is None:
                reply(SUBMITTED, number, STALL)
            else:
                reply(SUBMITTED, number, 0, *((len(answer[:size]), answer[:size]) if inward else (size,)))


def draw(folder):
    """Makes the pictures: random squares, blurred in step with the lens's distance from `SHARP`."""
    import cv2
    import numpy as np

    squares = np.random.default_rng(0).integers(16, 235, (HEIGHT // 4, WIDTH // 4), np.uint8).repeat(4, 0).repeat(4, 1)
    folder.mkdir(exist_ok=True)
    for position in POSITIONS:
        luma = cv2.GaussianBlur(squares, (0, 0), 0.5 + abs(position - SHARP) / 40)
        np.dstack([luma, np.full_like(luma, 128)]).tofile(folder / f"{position}.yuyv")
        cv2.imwrite(str(folder / f"{position}.jpg"), cv2.cvtColor(luma, cv2.COLOR_GRAY2BGR))


if __name__ == "__main__":
    port = int(sys.argv[2]) if sys.argv[2:] else 0
    ours, kernels = socket.socketpair()
    Path("/sys/devices/platform/vhci_hcd.0/attach").write_text(f"{port} {kernels.fileno()} {port + 1} 3")
    kernels.close()
    serve(Webcam(Path(sys.argv[1])), ours)
