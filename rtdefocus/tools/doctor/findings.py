"""What a check finds."""

from dataclasses import dataclass
from typing import Literal

from rtdefocus.core.errors import RtdefocusError


@dataclass(frozen=True)
class Finding:
    topic: str
    level: Literal["ok", "note", "problem"]  # a note limits what can be done, but may be meant
    text: str
    cure: str = ""
    details: tuple[str, ...] = ()

    @classmethod
    def of(cls, topic: str, error: RtdefocusError, cure: str) -> "Finding":
        """Most of our errors end with their own cure."""
        text, _, own = str(error).partition("; ")
        return cls(topic, "problem", text, cure if not own or "doctor" in own else own)
