"""Each limit refuses, under caps on memory and time. `python -m benchmarks limits` adds the costly ones."""

import json
import os
import sys

import pytest

from tests.limits import capped
from tests.limits.outside import OUTSIDE
from tests.limits.shapes import SHAPES
from tests.limits.stated import LIMITS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory")

QUICK = [limit for limit in LIMITS if not limit.costly]
CALLS = [limit for limit in QUICK if limit.make(1).arguments == capped.BATCH]


@pytest.mark.parametrize("distance", ["just", "far"])
def test_calls_past_a_limit_are_refused_and_the_batch_goes_on(repo, models, distance):
    given = [limit.make(limit.most + 1 if distance == "just" else limit.most * limit.far) for limit in CALLS]
    files = {name: content for each in given for name, content in each.files.items()}
    outcome = capped.run(capped.Input(capped.BATCH, "".join(each.stdin for each in given), files), repo, os.environ)
    assert outcome.code == 0, outcome.output[-1_000:]
    answers = zip(CALLS, outcome.output.splitlines(), strict=True)
    wrong = [f"{limit.name}: {answer[:500]}" for limit, answer in answers if not limit.refuses(answer)]
    assert not wrong, "\n".join(wrong)


@pytest.mark.parametrize("limit", [limit for limit in QUICK if limit not in CALLS], ids=lambda limit: limit.name)
def test_commands_far_past_a_limit_are_refused(repo, limit):
    outcome = capped.run(limit.make(limit.most * limit.far), repo, os.environ)
    assert outcome.code == 1, outcome.output
    assert limit.refuses(outcome.output), outcome.output


@pytest.mark.parametrize(
    "name", ["A fetched page in gzip, twice", "A model's error", "The hub's reply", "A proxied server's JSON in gzip"]
)
def test_answers_far_past_a_limit_are_refused(repo, name):
    limit = next(limit for limit in OUTSIDE if limit.name == name)
    outcome = capped.run(limit.make(limit.most * limit.far), repo, os.environ)
    assert limit.refuses(outcome.output), outcome.output[-1_000:]


def test_shapes_that_once_took_minutes_stay_within_the_caps(repo):
    given = [shape.make(10 * shape.size) for shape in SHAPES if shape.once_slow]
    files = {name: content for each in given for name, content in each.files.items()}
    outcome = capped.run(capped.Input(capped.BATCH, "".join(each.stdin for each in given), files), repo, os.environ)
    assert outcome.code == 0, outcome.output[-1_000:]
    assert [json.loads(line).get("error") for line in outcome.output.splitlines()] == [None] * len(given)
