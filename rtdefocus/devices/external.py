"""Lenses that the user's own code moves."""

import math
import runpy
import time
from importlib import import_module
from typing import Any

from rtdefocus.core.errors import InputError
from rtdefocus.devices.protocols import Lens

# Word of the old position may have been under way when the command went out. After this long it means "stuck".
STALE_S = 1.0


class ExternalLens:
    """Another program moves it on our `focus` messages, and reports where it has come to rest."""

    def __init__(self, limits: tuple[float, float], step: float = 0.0) -> None:
        self.limits, self.step = limits, step
        self._position: float | None = None
        self._origin: float | None = None
        self._stale_until = -math.inf

    def open(self) -> None:
        pass

    def move(self, target: float) -> None:
        self._origin = None if target == self._position else self._position
        self._position, self._stale_until = None, time.monotonic() + STALE_S

    def report(self, position: float | None) -> None:
        self._position = position

    def position(self) -> float | None:
        stale = self._position == self._origin and time.monotonic() < self._stale_until
        return None if stale else self._position

    def close(self) -> None:
        pass


def load_lens(name: str, options: dict[str, Any]) -> Lens:
    """Makes the class that "package.module:Class" or "file.py:Class" names, with `options` as its keywords."""
    home, _, attribute = name.rpartition(":")
    try:
        names = runpy.run_path(home) if home.endswith(".py") else vars(import_module(home))
        if attribute not in names:
            raise LookupError(f"{home} has no class {attribute}")
        lens = names[attribute](**options)
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"cannot make the lens {name}: {error}; check its name and options") from error
    if lacking := [method for method in ("open", "move", "position", "close") if not hasattr(lens, method)]:
        raise InputError(f"the lens {name} has no {lacking[0]}(): it needs open, move, position and close")
    return lens
