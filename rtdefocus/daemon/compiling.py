"""Noticing that numba is compiling, which takes long enough to look like a hang."""

import logging

from numba.core import event

log = logging.getLogger(__name__)


class Compiling(event.Listener):
    """numba tells us of a compilation, but not of a kernel that it finds in its cache."""

    def __init__(self) -> None:
        self.depth = 0  # numba compiles under one lock
        self._has_said = False

    def __enter__(self) -> "Compiling":
        event.register("numba:compile", self)
        return self

    def __exit__(self, *_: object) -> None:
        event.unregister("numba:compile", self)

    def on_start(self, _: event.Event) -> None:
        self.depth += 1
        if not self._has_said:
            self._has_said = True
            log.info("compiling kernels for this processor; later starts take them from the cache")

    def on_end(self, _: event.Event) -> None:
        self.depth -= 1
