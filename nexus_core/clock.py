"""Times: stored as UTC text that sorts in time order, shown in local time."""

from collections.abc import Callable
from datetime import UTC, datetime

Clock = Callable[[], datetime]


def system_clock() -> datetime:
    return datetime.now(UTC)


def stamp(moment: datetime) -> str:
    """The stored form of a moment. One with no zone is taken as local time."""
    return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local(stored: str, pattern: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromisoformat(stored).astimezone().strftime(pattern)


def day(stored: str) -> str:
    return datetime.fromisoformat(stored).astimezone().date().isoformat()


def ago(stored: str, now: datetime) -> str:
    seconds = (now - datetime.fromisoformat(stored)).total_seconds()
    for unit, size in (("d", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= size:
            return f"{int(seconds // size)} {unit} ago"
    return "just now"
