"""What `doctor` and `explain` have to say: a fact, how bad it is, and what to do about it."""

from dataclasses import dataclass
from typing import Literal

# `unknown`: the check could not run, or ran and proves nothing.
Status = Literal["ok", "unknown", "warn", "fail"]


@dataclass(frozen=True, slots=True)
class Finding:
    status: Status
    subject: str
    detail: str
    fix: str = ""


def split_advice(status: Status, subject: str, message: str, otherwise: str) -> Finding:
    """The driver's messages end in their advice, after a semicolon, when they have any."""
    cause, semicolon, advice = message.rpartition("; ")
    return (
        Finding(status, subject, cause, advice) if semicolon else Finding(status, subject, message, otherwise)
    )


def some(names: list[str], shown: int = 3) -> str:
    more = f" and {len(names) - shown:,} more" if len(names) > shown else ""
    return ", ".join(names[:shown]) + more


def age_text(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length or seconds == length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(0, int(seconds))}s"
