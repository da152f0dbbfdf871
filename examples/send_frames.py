"""Owns a camera and sends its frames to the daemon, with only pyzmq, msgpack and OpenCV.

python examples/send_frames.py /dev/video0 ipc:///tmp/frames
rtdefocus run --device ipc:///tmp/frames
"""

import sys
import time

import cv2
import msgpack
import zmq

camera = cv2.VideoCapture(sys.argv[1])
socket = zmq.Context().socket(zmq.PUB)
socket.sndhwm = 2  # old frames are of no use
socket.bind(sys.argv[2])

while (image := camera.read()[1]) is not None:
    pixels = {"dtype": image.dtype.str, "shape": image.shape, "data": image.tobytes()}
    # A program that moves the lens too adds "position": where it stood for this frame, or None while it moves.
    socket.send(b"frame\0" + msgpack.packb({"format": "BGR", "pixels": pixels, "unix_ns": time.time_ns()}))
