import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.masking import MASK, mask
from nexus_core.store.fields import Data
from tests.support import call, files_holding

FAKE = "fake" + "A1b2" * 8
SECRETS = [
    ("OVEN_API_KEY={}", "fake1234.tail5678"),
    ("postgres://app:{}@db.invalid/x", "fakepw"),
    ("redis://:{}@db.invalid", "fake@pw"),
    ("export DB_PASSWORD='{}' && make", "two words"),
    ("PGPASSWORD={} psql", "fakepw"),
    ('{{"client_secret": "{}"}}', "fakepw"),
    ("api_key: {}", "fake1234tail"),
    ("password: {}", "fakepw"),
    ("the token OVEN_KEY={}, then run", "fakepw"),
    ("the password is {}.", "fakepw99"),
    ("deploy --token {} now", "fake1234tail"),
    ("https://x.invalid/?token={}&page=2", "fake1234tail"),
    ("mysql -u app -p{} orchard", "fakepw"),
    ("curl -u app:{} https://x.invalid", "fakepw"),
    ("curl -H 'Authorization: Bearer {}'", "fakepw"),
    *(("use {} here", prefix + FAKE) for prefix in ("sk-ant-", "sk-proj-", "ghp_", "github_pat_", "tvly-", "xoxb-")),
    ("id {}", "AKIA" + "FAKE" * 4),
    ("key:\n{}\nend", "-----BEGIN RSA PRIVATE KEY-----\nfake\n-----END RSA PRIVATE KEY-----"),
]


@pytest.mark.parametrize(("template", "secret"), SECRETS)
def test_a_secret_is_masked_and_the_text_around_it_is_kept(template, secret):
    assert mask(template.format(secret)) == template.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "Fixed in 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b and 3f2a9c1",
        "Refresh token 3f2a9c1d broke the build",
        "Fix the password reset page",
        "password: must be longer than eight letters",
        "max_tokens=4096, primary_key=id",
        'api_key = os.environ["OVEN_API_KEY"]',
        "API_KEY=$OVEN_API_KEY and TOKEN=<yours>",
        "if token == other1234:",
        "src/auth/token.py:120 and Token::parse2",
        "http://localhost:8080/@me and git@forge.invalid:north/api.git",
        "task-scheduler-with-a-long-name-2 and sk-learn",
        "550e8400-e29b-41d4-a716-446655440000",
    ],
)
def test_prose_code_and_hashes_are_left_alone(text):
    assert mask(text) == text


@given(st.lists(st.sampled_from([*(t.format(s) for t, s in SECRETS), "token", "=", "'", "x", "://"]), max_size=5))
def test_masking_twice_changes_nothing_more(pieces):
    once = mask(" ".join(pieces))
    assert mask(once) == once


def test_a_key_labels_its_value_in_structured_data():
    assert Data().clean("state", {"db": {"password": "fakepw", "port": "6100"}}) == {
        "db": {"password": MASK, "port": "6100"}
    }


def test_no_write_leaves_a_secret_in_any_file(ctx, home):
    text = "OVEN_API_KEY=fake1234.tail5678 and postgres://app:fakepw@db.invalid/x at 3f2a9c1d"
    call(ctx, "nexus_create_task", title=text, description=text, tags=[text])
    call(ctx, "nexus_update_task", id=1, note=text)
    call(ctx, "nexus_record_decision", decision=text, rationale=text, alternatives=[text])
    call(ctx, "nexus_push_thought", text=text, context=text)
    call(ctx, "nexus_log_session", summary=text, blockers=[text], decisions=[text])
    call(ctx, "nexus_update_handover", content=text, updated_by=text)
    call(ctx, "nexus_log_activity", message=text, type=text, project=text)
    assert [files_holding(home, secret) for secret in ("fake1234", "tail5678", "fakepw")] == [[], [], []]
    assert files_holding(home, "3f2a9c1d")
