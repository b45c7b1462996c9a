"""What a check finds."""

from typing import Literal, NamedTuple

Level = Literal["block", "warn", "info"]

DESTRUCTIVE = "DESTRUCTIVE_GUARD"
SYSTEM = "NO_PROD_WRITES"


class Harm(NamedTuple):
    message: str
    level: Level = "block"
    rule: str = DESTRUCTIVE
    evidence: str = ""
