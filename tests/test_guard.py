"""The guard. The pairs are model-labelled."""

import pytest

from nexus_core.errors import Invalid
from tests.embedding_api import KEY, EmbeddingApi
from tests.support import call

TASKS = [
    "Add rate limiting to the login endpoint",
    "Fix CI",
    "Export invoices as CSV",
    "Add dark mode to the settings page",
    "Retry failed webhook deliveries",
    "Speed up the product search",
    "Upgrade Postgres to 16",
    "Add tests for the cart",
    "订单缓存迁移到新集群",
]


@pytest.fixture
def board(ctx):
    for title in TASKS:
        call(ctx, "nexus_create_task", title=title, status="done")
    call(ctx, "nexus_record_decision", decision="Keep money in integer cents", alternatives=["Floats"])


def found(ctx, title, **arguments):
    return [item["ref"] for item in call(ctx, "nexus_check_guard", title=title, **arguments)["items"]]


def test_it_finds_the_same_work_in_other_words(ctx, board):
    expected = {
        "Throttle sign-in attempts": "task:1",
        "fix ci": "task:2",
        "CSV download for invoices": "task:3",
        "Implement a dark theme for preferences": "task:4",
        "Resend webhooks that fail": "task:5",
        "Product search is slow": "task:6",
        "Bump PostgreSQL": "task:7",
        "Test the basket": "task:8",
        "迁移订单缓存": "task:9",
        "Store monetary amounts as floats": "decision:1",
    }
    assert {title: found(ctx, title) for title in expected} == {title: [ref] for title, ref in expected.items()}


def test_shared_filler_or_one_shared_word_is_no_alarm(ctx, board):
    titles = [
        "Add rate limiting to the upload worker",
        "Fix the login button colour",
        "Add tests for the scheduler",
        "Upgrade React to 19",
        "Add a new feature",
        "Email invoices monthly",
        "zxqv wibble",
        '"',
        "NOT",
    ]
    assert {title: found(ctx, title) for title in titles} == {title: [] for title in titles}


def test_each_hit_says_what_it_is_and_why(ctx, board):
    (hit,) = call(ctx, "nexus_check_guard", title="Throttle the login route")["items"]
    assert (hit["match"], hit["finding"]) == ("likely", "already done")
    assert hit["why"] == "shares throttle ~ rate limiting, login, route ~ endpoint"


def test_it_finds_logged_sessions_and_other_projects_only_on_request(ctx):
    call(ctx, "nexus_log_session", summary="Moved the image uploads to S3", project="grove")
    assert found(ctx, "Upload photos to S3") == []
    assert found(ctx, "Upload photos to S3", project="*") == ["session:1"]


def test_an_empty_title_is_an_error_and_not_an_all_clear(ctx):
    with pytest.raises(Invalid, match="title is empty"):
        call(ctx, "nexus_check_guard", title=" ")


def test_embeddings_find_work_that_shares_no_word_and_their_failure_leaves_the_words(ctx, monkeypatch):
    call(ctx, "nexus_create_task", title="Wash the car")
    assert found(ctx, "Clean the automobile") == []
    with EmbeddingApi() as api:
        for name, value in {"MODE": "api", "URL": api.url, "MODEL": "topics", "KEY": KEY}.items():
            monkeypatch.setenv(f"NEXUS_EMBED_{name}", value)
        try:
            assert (found(ctx, "Clean the automobile"), found(ctx, "Send the bill")) == (["task:1"], [])
            api.status = 400
            assert found(ctx, "Car wash") == ["task:1"]
        finally:
            api.shutdown()


def test_a_plan_to_use_what_a_decision_rejected_is_caught_by_that_one_word(ctx):
    call(ctx, "nexus_record_decision", decision="Parse command options with our own tokenizer, not argparse")
    call(ctx, "nexus_record_decision", decision="Queue background mail in the database", alternatives=["Celery"])
    (hit,) = call(ctx, "nexus_check_guard", title="Switch to argparse")["items"]
    assert (hit["ref"], hit["why"]) == ("decision:1", "shares argparse; it rejected argparse")
    assert found(ctx, "Use Celery for thumbnails") == ["decision:2"]
    assert found(ctx, "Draw the celery and carrot icons for the menu") == []
    call(ctx, "nexus_update_decision", id=1, lifecycle="deprecated")
    assert found(ctx, "Switch to argparse") == []
