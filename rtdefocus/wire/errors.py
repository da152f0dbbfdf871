"""How a request to the daemon fails."""

from rtdefocus.core.errors import RtdefocusError


class CommandError(RtdefocusError):
    """The daemon refused a command, or could not carry it out."""


class NoReplyError(RtdefocusError, TimeoutError):
    """The daemon did not answer in time."""
