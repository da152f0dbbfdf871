"""Moves a lens for the daemon: acts on its `focus` messages, and reports where the lens has come to rest.

rtdefocus run --device /dev/video0 --lens external --limits 0 1000
python examples/external_lens.py
"""

from collections.abc import Callable
from contextlib import suppress

from rtdefocus import Client, RtdefocusError


def serve(client: Client, move: Callable[[float], float], position: float) -> None:
    """`move` drives the lens, waits until it is at rest, and returns where it stands."""
    served = None
    for focus in client.subscribe("focus"):
        errand = focus.instance, focus.move  # a daemon that has just started needs a report too
        if errand == served:
            continue
        if focus.target is not None:
            position = move(focus.target)
        with suppress(RtdefocusError):  # if the daemon is restarting, the next message brings us back here
            client.report(position)
            served = errand


def move_my_lens(target: float) -> float:
    print(f"moving to {target:g}")
    return target


if __name__ == "__main__":
    with Client() as client:
        serve(client, move_my_lens, position=0.0)
