"""Making stored text safe and short enough to show."""

# Control characters drive terminals, and direction overrides make text read as something that it is not.
_CONTROLS = [*range(0x09), *range(0x0B, 0x20), *range(0x7F, 0xA0), *range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_VISIBLE = {**dict.fromkeys(_CONTROLS, "\ufffd"), ord("\r"): ""}


def printable(text: str) -> str:
    """The text with nothing left in it that a terminal would obey."""
    return text if text.replace("\n", " ").isprintable() else text.translate(_VISIBLE)


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of UTF-8, ending in an ellipsis if anything was cut."""
    if len(text) <= limit and text.isascii():
        return text
    head = text[: limit + 1].encode(errors="replace")
    if len(head) <= limit:
        return head.decode()
    return head[: max(limit - 3, 0)].decode(errors="ignore").rstrip() + "…"


def one_line(text: str, limit: int = 200) -> str:
    return clip(printable(" ".join(text[: limit * 8].split())), limit) if text else ""


def ends(text: str, limit: int) -> str:
    """At most `limit` bytes, with the middle left out. An answer or a summary keeps what is left to do for last."""
    if size(text) <= limit:
        return text
    head = clip(text, limit // 3)
    tail = text[-limit:].encode(errors="replace")[size(head) + 1 - limit :]
    return f"{head} {tail.decode(errors='ignore').lstrip()}"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def who(author: str) -> str:
    """A short name for `client:session`. The end of a session id is its most distinctive part."""
    actor, at, member = author.rpartition("@")
    if at and not actor.startswith(("agent:", "nexus:")):
        # A hub adds the name of the caller's token.
        return one_line(member if actor == "user" else f"{who(actor)}@{member}", 60)
    client, _, session = author.partition(":")
    if client in ("agent", "nexus"):
        # These have names, and no ids. What follows ` #` only tells one folder's usage from another's.
        session = session.partition(" #")[0]
    elif len(session) > 12:
        session = session[-4:]
    return one_line(f"{client}:{session}" if session else client, 60)
