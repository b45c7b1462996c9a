"""Damaging a good input a little, so that it still gets deep into its parser."""

import json
from contextlib import suppress

PIECES = (
    *(
        "\0",
        "\r",
        "\n",
        "\n\n",
        "\t",
        " ",
        "\xa0",
        "\ufeff",
        "\u2028",
        "\x85",
        "\x1c",
        "²",
        "٣",
        "İ",
        "ß",
        "缓",
        "\ue000",
    ),
    *("'", '"', "`", "\\", "(", ")", "[", "]", "{", "}", "{{", "}}", "$(", "<<", "*", "&a ", "*a", "!!set ", "? ", "~"),
    *(": ", "- ", ",", ".", "=", "#", "%", "@", "/", "-", "---\n", "<!--", "null", "true", "[]", "{}", '""', "nan"),
    *("0", "-1", "1e999", "9" * 20, "9" * 400, "9" * 5_000, "x" * 300, "0001-01-01", "9999-12-31", "2026-02-30"),
    *("\\ud83d", "\\U99999999", "\\u0000", '"\\U00110000"', "!!bool ", "!!timestamp ", "!!int "),
)
VALUES = (
    *(None, True, False, 0, -1, 1.5, 2**63, 10**400, 1e308, float("nan"), float("inf")),
    *(
        "",
        " ",
        "x",
        "\0",
        "\ud83d",
        "²",
        "9" * 30,
        "x" * 5_000,
        "0001-01-01T00:00:00+14:00",
        "9999-12-31T23:59:59-14:00",
    ),
    *([], [None], [[]], [{}], ["x"], [1], {}, {"x": None}, {"x": {}}),
)


def mutated(random, text):
    for _ in range(random.choice((1, 1, 2, 4))):
        text = (random.random() < 0.8 and _with_other_value(random, text)) or _with_other_text(random, text)
    return text


def _with_other_text(random, text):
    start = random.randint(0, len(text))
    end = start + random.choice((0, 0, 1, 2, 4, 10, 40))
    other = random.randint(0, len(text))
    new = random.choice(("", random.choice(PIECES), random.choice(PIECES), text[other : other + random.randint(1, 80)]))
    return text[:start] + new + text[end:]


def _with_other_value(random, text):
    """In a JSON document, or in one line of JSON Lines."""
    for parts in ([text], text.split("\n")):
        with suppress(ValueError, RecursionError):
            at = random.randrange(len(parts))
            document = [json.loads(parts[at])]
            parent, key = random.choice(list(_places(document)))
            if parent is not document and random.random() < 0.15:
                del parent[key]
            else:
                parent[key] = random.choice(VALUES)
            parts[at] = json.dumps(document[0])
            return "\n".join(parts)
    return None


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
