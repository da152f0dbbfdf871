"""What a user may set, checked in one place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from rtdefocus.core.errors import InputError
from rtdefocus.focus.decision import Mode, Policy
from rtdefocus.focus.readings import Window

Near = Literal["high", "low"]
CENTRE = (0.35, 0.35, 0.3, 0.3)


def numbers(name: str, values: Any, count: int) -> Any:
    """A tuple of `count` finite floats."""
    try:
        floats = tuple(map(float, values))
    except (TypeError, ValueError, OverflowError):
        floats = ()
    if isinstance(values, str) or len(floats) != count or not all(map(math.isfinite, floats)):
        wanted, given = ("a finite number", values[0]) if count == 1 else (f"{count} finite numbers", values)
        raise InputError(f"{name} must be {wanted}, not {given!r:.80}")
    return floats


def number(name: str, value: Any) -> float:
    return numbers(name, [value], 1)[0]


def check_window(window: Any) -> Window:
    x, y, w, h = numbers("the window (x, y, w, h)", window, 4)
    if min(x, y) < 0 or min(w, h) <= 0 or max(x + w, y + h) > 1 + 1e-6:
        raise InputError(f"the window {x, y, w, h} is empty or leaves the frame: give shares of it, from 0 to 1")
    return x, y, w, h


def _choose(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} must be {', '.join(choices[:-1])} or {choices[-1]}, not {value!r:.80}")


@dataclass(frozen=True)
class Settings:
    limits: tuple[float, float]
    step: float
    window: Window
    mode: Mode
    policy: Policy
    backlash: float
    max_step: float | None
    near: Near

    def __post_init__(self) -> None:
        low, high = limits = numbers("limits", self.limits, 2)
        object.__setattr__(self, "limits", limits)
        object.__setattr__(self, "window", check_window(self.window))
        if not 0 < high - low < math.inf:
            raise InputError(f"limits must be the lowest position and then a higher one, not {low:g} and {high:g}")
        if not 0 <= number("step", self.step) <= high - low:
            raise InputError(f"step must be from 0 to the lens's travel, {high - low:g}, not {self.step:g}")
        if not 0 <= number("backlash", self.backlash) < high - low:
            raise InputError(f"backlash must be 0 or more, and under the travel, {high - low:g}, not {self.backlash:g}")
        _choose("mode", self.mode, get_args(Mode))
        _choose("policy", self.policy, get_args(Policy))
        _choose("near", self.near, get_args(Near))
        if self.max_step is None:
            return
        if number("max_step", self.max_step) <= 0 or self.max_step < self.step:
            raise InputError(f"max_step must be above 0 and at least step, {self.step:g}, not {self.max_step:g}")
        if self.mode == "continuous":
            raise InputError("a stage, which max_step makes of this lens, moves only when asked: use auto or manual")
