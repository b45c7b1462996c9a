"""Reading TOML within limits. Whatever is wrong with it is a `ValueError` that says what."""

import re
import tomllib
from typing import Any

SIZE_LIMIT = 1_000_000
"""Characters of a file of settings, rules, prices or colours."""
KEY_LIMIT = 32
"""Parts of a dotted key. The parser's time and memory grow with the square of that."""

_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_LONG_KEY = rf"(?m)(?:^|[\[{{,])(?:{_PART}\.){{{KEY_LIMIT}}}"


def parse(text: str) -> dict[str, Any]:
    if text.count(".") >= KEY_LIMIT and re.search(_LONG_KEY, text):
        raise ValueError(f"a key has more than {KEY_LIMIT} parts")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+), column (\d+)", str(error))
        if place and text.split("\n")[int(place[1]) - 1].startswith("\xa0", int(place[2]) - 1):
            raise ValueError(f"there is a no-break space at {place[0]}") from None
        raise
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read(path: str) -> dict[str, Any]:
    with open(path, encoding="utf-8-sig") as file:
        text = file.read(SIZE_LIMIT + 1)
    if len(text) > SIZE_LIMIT:
        raise ValueError(f"it has more than {SIZE_LIMIT:,} characters")
    return parse(text)
