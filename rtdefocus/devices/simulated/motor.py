"""A focus motor with the faults of real ones. Its time is counted in frames."""

from dataclasses import dataclass


@dataclass
class Motor:
    """Lengths are in the lens's own unit. With the defaults that is dioptres, and the motor is perfect."""

    limits: tuple[float, float] = (0.0, 10.0)
    step: float = 0.0
    start: float = 1.0
    delay: int = 0  # frames that pass before it stands at a new position
    ringing: float = 0.0  # the share of a move by which it overshoots on the way
    backlash: float = 0.0  # travel that is lost when it turns round
    dead_zone: float = 0.0  # travel above the low limit in which the glass stays still
    gain: float = 1.0  # dioptres a unit
    offset: float = 0.0  # dioptres at position 0
    stuck: bool = False
    encoder: bool = True  # it reports where it is and when it moves; otherwise only what it was last told

    def __post_init__(self) -> None:
        self._told = self._shaft = self._glass = self._origin = self.start
        self._frames_left = 0

    def move(self, target: float) -> None:
        low, high = self.limits
        if self.step:
            target = low + round((target - low) / self.step) * self.step
        self._told = min(max(target, low), high)
        if not self.stuck:
            self._shaft, self._origin, self._frames_left = self._told, self._glass_now(), self.delay
            self._glass = min(max(self._glass, self._shaft - self.backlash / 2), self._shaft + self.backlash / 2)

    def tick(self) -> tuple[float, float | None]:
        """Lets a frame pass, and returns that frame's `dioptres` and `position`."""
        during = self.dioptres, self.position
        self._frames_left = max(self._frames_left - 1, 0)
        return during

    @property
    def position(self) -> float | None:
        """What the motor reports."""
        if not self.encoder:
            return self._told
        return None if self._frames_left else self._shaft

    @property
    def dioptres(self) -> float:
        """Where the glass truly focuses."""
        return self.offset + self.gain * max(self._glass_now(), self.limits[0] + self.dead_zone)

    def _glass_now(self) -> float:
        if not self._frames_left:
            return self._glass
        to_go = self._frames_left / (self.delay + 1)
        if self.ringing:
            to_go = self.ringing * (-1) ** self._frames_left * self._frames_left / self.delay
        return self._glass + to_go * (self._origin - self._glass)
