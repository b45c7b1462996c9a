"""How many tokens a text costs. Each model counts differently, so this is an estimate that leans high."""

import math

BYTES_PER_TOKEN = 3.5


def estimate(text: str) -> int:
    """Each character outside ASCII counts as a whole token."""
    plain = len(text) if text.isascii() else len(text.encode("ascii", "ignore"))
    return for_size(plain) + len(text) - plain


def for_size(size: int) -> int:
    """The estimate for a file of that many bytes, without reading it."""
    return math.ceil(size / BYTES_PER_TOKEN)
