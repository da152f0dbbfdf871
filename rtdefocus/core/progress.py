"""How long work tells its caller where it is."""

from collections.abc import Callable

Progress = Callable[[str, float], None]  # a stage's name, and the share of it that is done


def silent(stage: str, done: float) -> None:
    """The `Progress` of a caller that does not listen."""
