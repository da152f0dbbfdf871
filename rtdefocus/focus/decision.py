"""What autofocus answers to each frame."""

from dataclasses import dataclass
from typing import Literal

from rtdefocus.core.maps import DefocusMap

State = Literal["idle", "scanning", "focused", "failed"]
Mode = Literal["manual", "auto", "continuous"]
Policy = Literal["largest", "nearest", "farthest"]


@dataclass(frozen=True, eq=False)
class Decision:
    state: State
    target: float | None  # a new command for the lens, given once; None to stay
    tiles: DefocusMap  # the frame's map, with signs filled in from recent moves
    mode: Mode
    reason: str  # why it failed, or what else has just happened; often empty
    pending: float | None  # the last target, until a frame with a known position arrives
    search: int  # searches begun so far
    move: int  # commands given so far
    scale: float  # `tiles.magnitude` over the estimator's: 1 until moves have turned pixels into the lens's unit
