"""A parser gives a result or a `NexusError`, whatever it is given. NEXUS_TEST_MUTATIONS makes the search longer."""

import os
from contextlib import suppress
from random import Random

import pytest

from nexus_core.errors import NexusError
from nexus_core.runtime import failures
from tests.limits.mutation import mutated
from tests.limits.parsers import PARSERS

MUTATIONS = int(os.environ.get("NEXUS_TEST_MUTATIONS", 25))
ESCAPES = ['"\\U99999999"', '"\\U00110000"']
ONCE_FATAL = {
    "guard": ["\ufeff"],
    "theme": [f'primary = "rgb({"9" * 400}, 1, 1)"', "a = " + "[" * 5_000],
    "config": ["trash_days = " + "9" * 400],
    "workflow": [f"name: {escape}" for escape in ESCAPES],
    "lock_file": [f"packages: {escape}" for escape in ESCAPES],
    "adr": [f"---\ntitle: {escape}\n---\n" for escape in ESCAPES],
    "front_matter": [f"---\nk: {value}\n---\n" for value in (*ESCAPES, "!!bool maybe", "!!timestamp soon", "!!int ''")],
}


@pytest.mark.parametrize("name", PARSERS)
def test_damaged_input_gives_a_result_or_a_clear_error(ctx, monkeypatch, name):
    def raise_it(_where, error):
        raise error

    monkeypatch.setattr(failures, "record", raise_it)
    parse, seeds = PARSERS[name]
    parse(ctx, seeds[0])
    random = Random(name)
    for text in (*ONCE_FATAL.get(name, ()), *(mutated(random, random.choice(seeds)) for _ in range(MUTATIONS))):
        try:
            with suppress(NexusError):
                parse(ctx.derive(), text)
        except Exception as error:
            error.add_note(f"The input was {text!a}")
            raise
