"""The one error family. Each front-end translates it in one place."""


class NexusError(Exception):
    """Something that the caller can understand and act on."""

    code = "failed"

    def __init__(self, message: str, next_step: str) -> None:
        super().__init__(f"{message} {next_step}")
        self.message = message
        self.next_step = next_step

    def as_json(self) -> dict[str, str]:
        return {"code": self.code, "message": str(self), "next_step": self.next_step}


class Invalid(NexusError):
    """An argument, a setting or a file is unusable. The message names which."""

    code = "invalid"


class NotFound(NexusError):
    code = "not_found"


class Conflict(NexusError):
    """Someone else got there first."""

    code = "conflict"


class Forbidden(NexusError):
    code = "forbidden"


class Busy(NexusError):
    """Another process held the store for longer than the caller can wait."""

    code = "busy"


class StoreError(NexusError):
    """The store is damaged, too new, or on a disk that cannot be written."""

    code = "store"


class Cancelled(NexusError):
    code = "cancelled"


class TimedOut(NexusError):
    code = "timeout"


class Unavailable(NexusError):
    """A program, model or outside service that the work needs is missing or failing. The caller made no mistake."""

    code = "unavailable"


class OverLimit(NexusError):
    """A budget, quota or rate is used up."""

    code = "over_limit"
