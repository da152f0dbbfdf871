"""Options that several commands take together."""

from collections.abc import Callable, Sequence
from typing import Any


def with_options(options: Sequence[Callable[[Any], Any]], command: Any) -> Any:
    """The command with each of click's decorators, in the order that its help lists them."""
    for option in reversed(options):
        command = option(command)
    return command
