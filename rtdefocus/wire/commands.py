"""What clients ask of the daemon: maps like `{"command": "move", "position": 4.5}`.

`rtdefocus ctl` is made from these structs, and their docstrings are its help.
"""

from typing import Annotated, Literal, Union

import msgspec
from msgspec import Meta

from rtdefocus.core.errors import InputError
from rtdefocus.wire import codec

# Bounds also keep NaN and infinity out.
Number = Annotated[float, Meta(ge=-1e15, le=1e15)]
Positive = Annotated[float, Meta(gt=0, le=1e15)]
Share = Annotated[float, Meta(ge=0, le=1)]
Area = tuple[Share, Share, Share, Share]
ModeName = Literal["continuous", "auto", "manual"]
PolicyName = Literal["largest", "nearest", "farthest"]


class Command(
    msgspec.Struct, frozen=True, kw_only=True, tag_field="command", tag=str.lower, forbid_unknown_fields=True
):
    camera: Annotated[str | None, Meta(description="The camera or rig; needless when only one fits.")] = None


class Status(Command, frozen=True):
    """Gives each camera's health, rates and latency."""


class Describe(Command, frozen=True):
    """Gives each camera's profile, as the bytes of its file."""


class LensCommand(Command, frozen=True):
    """For a camera that has a lens."""


class Focus(LensCommand, frozen=True):
    """Starts a search."""

    window: Annotated[Area | None, Meta(description="Where to focus, from now on: X Y W H, 0 to 1.")] = None
    hint: Annotated[Number | None, Meta(description="The position that is likely to be sharp.")] = None
    distance: Annotated[Positive | None, Meta(description="The subject's likely distance, in metres.")] = None
    wait: Annotated[bool, Meta(description="Reply once a sharp frame exists, or the search has failed.")] = False


class Trigger(Focus, frozen=True):
    """Starts a search: libcamera's name for `focus`."""


class Cancel(LensCommand, frozen=True):
    """Ends the search, and leaves the lens where it is."""


class Pause(LensCommand, frozen=True):
    """Holds the lens still until `resume`."""


class Resume(LensCommand, frozen=True):
    """Goes on after `pause`."""


class Mode(LensCommand, frozen=True):
    """Sets when to focus: continuous (whenever the scene changes), auto (on a trigger) or manual (never)."""

    mode: ModeName


class Window(LensCommand, frozen=True):
    """Sets where to focus: X Y W H, as shares of the frame."""

    window: Area


class Limits(LensCommand, frozen=True):
    """Keeps the lens between two positions, inside the travel that the daemon started with."""

    limits: tuple[Number, Number]


class Policy(LensCommand, frozen=True):
    """Sets which of several depths in the window to focus on."""

    policy: PolicyName


class Hint(LensCommand, frozen=True):
    """Starts a search from a guess: a position, or a distance."""

    position: Annotated[Number | None, Meta(description="The position that is likely to be sharp.")] = None
    distance: Annotated[Positive | None, Meta(description="The subject's likely distance, in metres.")] = None


class Move(LensCommand, frozen=True):
    """Moves the lens to a position, and switches to manual mode."""

    position: Number


class Report(LensCommand, frozen=True):
    """Tells where an external lens has come to rest."""

    position: Number


class Refocus(Command, frozen=True):
    """Sets the plane and the aperture of a rig's `refocus` picture."""

    disparity: Annotated[Number | None, Meta(description="The plane, in pixels a step.")] = None
    metres: Annotated[Positive | None, Meta(description="The plane, in metres; needs a calibrated rig.")] = None
    aperture: Annotated[Share | None, Meta(description="0 for one camera, to 1 for the whole array.")] = None


_KINDS = (Status, Focus, Trigger, Cancel, Pause, Resume, Mode, Window, Limits, Policy, Hint, Move, Report, Refocus)
COMMANDS: dict[str, type[Command]] = {kind.__name__.lower(): kind for kind in (*_KINDS, Describe)}
_ANY = Union[tuple(COMMANDS.values())]  # type: ignore[valid-type]  # noqa: UP007


def parse(part: bytes) -> Command:
    try:
        return codec.decode(part, _ANY)  # type: ignore[arg-type]
    except InputError as error:
        cure = f'send a MessagePack map whose "command" is one of {", ".join(COMMANDS)}'
        raise InputError(f"bad command: {str(error)[:200]}; {cure}") from error
