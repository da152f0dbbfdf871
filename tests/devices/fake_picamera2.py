"""A stand-in for Picamera2 0.3 on a Raspberry Pi 5 with Camera Module 3, after its source and libcamera's af.cpp."""

import threading
import time
from collections import deque
from types import SimpleNamespace
from typing import ClassVar

import cv2
import numpy as np

COLOUR = (200, 120, 40)  # of the left half; the right half is black
TUNED_RANGE, MAX_SLEW = (0.0, 15.0), 2.0
_YUV_FORMATS = ("YUV420", "NV12", "YUYV", "UYVY")


class Picamera2:
    in_use: ClassVar[set] = set()
    lens_control = (0.0, 15.0, 1.0)  # older releases advertise 32, whatever the tuning file allows

    @staticmethod
    def global_camera_info():
        return [{"Model": "imx708", "Location": 2, "Rotation": 180, "Id": "/base/i2c@88000/imx708@1a", "Num": 0}]

    def __init__(self, camera_num=0):
        if camera_num >= len(self.global_camera_info()):
            raise RuntimeError(f"No camera number {camera_num} found")
        if camera_num in self.in_use:
            cause = RuntimeError("Failed to acquire camera: Device or resource busy")
            raise RuntimeError("Camera __init__ sequence did not complete.") from cause
        self.in_use.add(camera_num)
        self.camera_idx, self.post_callback, self.applied, self._pending = camera_num, None, {}, {}
        self._stop, self._thread = threading.Event(), threading.Thread(target=self._run, daemon=True)
        self.camera_controls = {
            "Sharpness": (0.0, 16.0, 1.0),
            "FrameDurationLimits": (8333, 112075593, None),
            "ExposureTime": (26, 112015443, None),
            "AnalogueGain": (1.12, 16.0, None),
        }
        if self.lens_control:
            self.camera_controls |= {"AfMode": (0, 2, 0), "LensPosition": self.lens_control}

    def create_preview_configuration(self, main={}, raw={}, buffer_count=4, queue=True):  # noqa: B006
        main = {"format": "XBGR8888", "size": (640, 480)} | main
        raw = {"format": "SRGGB10_CSI2P", "size": main["size"]} | raw
        return {"main": main, "raw": raw, "buffer_count": buffer_count}

    def configure(self, config):
        main, raw = config["main"], config["raw"]
        if type(main["size"]) is not tuple:
            raise RuntimeError("size in main stream should be (width, height)")
        if main["format"] not in ("RGB888", "BGR888", *_YUV_FORMATS):
            raise RuntimeError(f"Bad format {main['format']} in stream main")
        raw["format"] = "BGGR_PISP_COMP1" if raw["format"].endswith("_CSI2P") else "SBGGR16"
        for stream in (main, raw):
            depth = {"RGB888": 3, "BGR888": 3, "YUV420": 1, "NV12": 1}.get(stream["format"], 2)
            stream["stride"] = -(-stream["size"][0] * depth // 64) * 64
        self._config = config

    def stream_configuration(self, name="main"):
        return self._config[name]

    def set_controls(self, controls):
        for name in controls.keys() - self.camera_controls.keys():
            raise RuntimeError(f"Control {name} is not advertised by libcamera")
        self._pending = self._pending | controls

    def start(self):
        self.applied, self._pending = self._pending, {}
        self._thread.start()

    def close(self):
        self._stop.set()
        if self._thread.is_alive():
            self._thread.join()
        self.in_use.discard(self.camera_idx)

    def _run(self):
        queued, lens, sequence = deque({} for _ in range(self._config["buffer_count"])), None, 0
        while not self._stop.wait(self.applied["FrameDurationLimits"][0] / 1e6):
            self.applied |= queued.popleft()
            metadata = {"SensorTimestamp": time.monotonic_ns()}
            if "LensPosition" in self.applied and self.applied.get("AfMode", 0) == 0:
                target = np.clip(self.applied["LensPosition"], *TUNED_RANGE)
                lens = target if lens is None else np.clip(target, lens - MAX_SLEW, lens + MAX_SLEW)
                metadata["LensPosition"] = float(np.float32(lens))
            buffers = {"main": SimpleNamespace(metadata=SimpleNamespace(sequence=sequence))}
            self.post_callback(
                SimpleNamespace(
                    request=SimpleNamespace(buffers=buffers), get_metadata=metadata.copy, make_buffer=self._make_buffer
                )
            )
            controls, self._pending = self._pending, {}
            queued.append(controls)
            sequence += 1

    def _make_buffer(self, name):
        stream = self._config[name]
        (width, height), kind = stream["size"], stream["format"]
        rgb = np.zeros((height, width, 3), np.uint8)
        rgb[:, : width // 2] = COLOUR
        y, v, u = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
        paired = np.dstack([u[:, ::2], v[:, ::2]]).reshape(height, width)
        mosaic = np.take_along_axis(rgb, 2 - (np.indices((height, width, 1)) % 2).sum(0), 2).astype("<u2") << 8
        planes = {
            "RGB888": [rgb[..., ::-1]],
            "BGR888": [rgb],
            "YUYV": [np.dstack([y, paired])],
            "UYVY": [np.dstack([paired, y])],
            "NV12": [y, paired[::2]],
            "YUV420": [y, u[::2, ::2], v[::2, ::2]],
            "SBGGR16": [mosaic.view(np.uint8)],
        }[kind]
        rows = [plane.reshape(len(plane), -1) for plane in planes]
        strides = [stream["stride"] * row.shape[1] // rows[0].shape[1] for row in rows]
        padded = [np.pad(row, ((0, 0), (0, n - row.shape[1])), constant_values=77) for row, n in zip(rows, strides)]
        return np.concatenate([plane.ravel() for plane in padded])
