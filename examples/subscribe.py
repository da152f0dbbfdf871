"""Prints the newest defocus maps, with only pyzmq, msgpack and NumPy.

python examples/subscribe.py ipc:///run/rtdefocus/publish
"""

import sys
import time

import msgpack
import numpy as np
import zmq

socket = zmq.Context().socket(zmq.SUB)
socket.conflate = True  # keep only the newest message
socket.connect(sys.argv[1])
socket.subscribe(b"defocus\0")

while True:
    message = msgpack.unpackb(socket.recv().partition(b"\0")[2])
    array = message["magnitude"]
    blur = np.frombuffer(array["data"], array["dtype"]).reshape(array["shape"])
    age_ms = (time.monotonic_ns() - message["capture_ns"]) / 1e6
    print(
        f"frame {message['sequence']}: blur {np.nanmedian(blur):.2f} {message['unit']}, {age_ms:.1f} ms old", flush=True
    )
