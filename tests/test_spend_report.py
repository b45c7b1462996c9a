"""Prices, and who and when the tokens are put down to."""

import os

import pytest

from nexus_core import clock as times
from nexus_core.errors import Invalid, NotFound
from nexus_core.insight.spend import spend
from tests.client_logs import append, claude_log, claude_reply, codex_count, codex_log, codex_start
from tests.support import call, git, make_repo, nexus, nexus_json

MILLION = 1_000_000


def outputs(report, name):
    return {item[name]: item["output"] for item in report["items"]}


def set_prices(home, text):
    (home / ".nexus").mkdir(exist_ok=True)
    (home / ".nexus" / "prices.toml").write_text(text, encoding="utf-8")


def test_the_cost_is_what_claude_code_itself_reported_for_the_same_tokens(ctx, home):
    writes = {"cache_creation_input_tokens": 3_000, "cache_creation": {"ephemeral_1h_input_tokens": 3_000}}
    append(claude_log(home), claude_reply("a", 623, input_tokens=83, cache_read_input_tokens=122_300, **writes))
    assert spend(ctx)["cost_usd"] == 0.061252


def test_an_unknown_model_has_unknown_cost_however_like_a_known_one_it_looks(ctx, home):
    models = ["claude-haiku-4-5-20251001", "claude-haiku-4-5-1", "claude-haiku-4"]
    append(claude_log(home), *(claude_reply(model, MILLION, model=model) for model in models))
    append(claude_log(home), claude_reply("fast", MILLION, speed="fast"))
    report = spend(ctx, by="model")
    assert [item["cost_usd"] for item in report["items"]] == [5, None, None, None]
    assert (report["cost_usd"], report["priced_usd"]) == (None, 5)
    assert report["unpriced_models"] == ["claude-haiku-4", "claude-haiku-4-5-1", "claude-opus-5-6-fast"]
    assert "$5.00 + unknown" in spend.text(report)


def test_the_users_prices_apply_by_date_and_prompt_size_to_what_was_already_scanned(ctx, home):
    later = "2026-06-01T12:00:00Z"
    append(claude_log(home), claude_reply("old", MILLION), claude_reply("short", MILLION, at=later, input_tokens=500))
    append(claude_log(home), claude_reply("long", MILLION, at=later, input_tokens=501))
    spend(ctx)
    rates = "{ output = 1 }, { from = 2026-05-01, input = 0, Output = 10, long_above = 500, long_output = 10 }"
    set_prices(home, f'\ufeff[Models]\r\n"Claude-Opus-5-6" = [{rates}]\r\n')
    assert spend(ctx)["cost_usd"] == 111
    append(claude_log(home), claude_reply("cached", 0, cache_read_input_tokens=1))
    assert spend(ctx)["cost_usd"] is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[models", "cannot be read"),
        ("[prices]", "only as_of"),
        ("[models]\na = 3", "table of prices"),
        ("[models]\ngpt-5.5 = { input = 1 }", "if it has a dot"),
        ("[models]\na = { input = '3' }", "without quotes"),
        ("[models]\na = { input = nan }", "0 or more"),
        ("[models]\na = { from = '1/2/2026' }", "not a date"),
    ],
)
def test_a_bad_price_file_is_named_with_its_fault(ctx, home, text, cause):
    set_prices(home, text)
    with pytest.raises(Invalid, match=f"prices.toml.*{cause}"):
        spend(ctx)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no TZ variable of this form")
def test_days_are_local_and_follow_a_change_of_time_zone(home):
    append(claude_log(home), claude_reply("a", 1, at="2026-03-14T18:29:00Z"))
    append(claude_log(home), claude_reply("b", 2, at="2026-03-14T18:31:00Z"))
    assert outputs(nexus_json("spend", env={"TZ": "UTC0"}), "day") == {"2026-03-14": 3}
    assert outputs(nexus_json("spend", env={"TZ": "IST-5:30"}), "day") == {"2026-03-15": 2, "2026-03-14": 1}


def test_since_and_until_narrow_the_totals_and_a_limit_does_not(ctx, home, clock):
    append(claude_log(home), claude_reply("old", 1, at="2020-03-14T12:00:00Z"))
    append(claude_log(home), claude_reply("new", 2, at=times.stamp(clock())))
    assert spend(ctx, since="today")["totals"]["output"] == spend(ctx, since="7d")["totals"]["output"] == 2
    assert spend(ctx, until="yesterday")["totals"]["output"] == 1
    report = spend(ctx, limit=1)
    assert (report["totals"]["output"], report["total"], report["items"][0]["output"]) == (3, 2, 2)
    for window in ({"since": "01/02/2026"}, {"since": "today", "until": "yesterday"}):
        with pytest.raises(Invalid, match="since"):
            spend(ctx, **window)


def test_worktrees_and_subfolders_are_one_project_and_namesakes_are_two(ctx, home, repo, tmp_path):
    git(repo, "worktree", "add", "-q", str(tmp_path / "fix"))
    call(ctx, "nexus_create_task", title="Prune")
    folders = [repo / "src", tmp_path / "fix", make_repo(tmp_path / "south" / "orchard")]
    for number, folder in enumerate(folders):
        append(claude_log(home, f"s{number}"), claude_reply(f"m{number}", 10**number, f"s{number}", cwd=folder))
    assert outputs(spend(ctx, by="project"), "project") == {"orchard": 11, "south/orchard": 100}
    assert [spend(ctx, project=name)["totals"]["output"] for name in (".", "Orchard", "south/orchard")] == [11, 11, 100]
    with pytest.raises(NotFound, match="project"):
        spend(ctx, project="kiln")


def test_a_task_gets_the_tokens_that_its_holder_used_while_holding_it(ctx, home, clock):
    wren = ctx.derive(actor="claude:wren")

    def work(output, session="wren"):
        clock.advance(minutes=1)
        append(claude_log(home, session), claude_reply(f"m{output}", output, session, times.stamp(clock())))
        clock.advance(minutes=1)

    for title in ("Prune", "Graft"):
        call(ctx, "nexus_create_task", title=title)
    work(1)
    call(wren, "nexus_claim_task", id=1)
    work(10)
    call(wren, "nexus_claim_task", id=2)
    work(100)
    work(1_000, "otter")
    call(wren, "nexus_complete_task", id=2)
    work(10_000)
    call(ctx, "nexus_delete_task", id=1)
    work(100_000)
    report = call(ctx, "nexus_spend", by="task")
    assert outputs(report, "label") == {"task:1 (deleted)": 10_010, "task:2 Graft": 100, "(no task)": 101_001}


def test_the_command_plots_days_and_shows_a_logs_text_as_text(home):
    assert "No model calls" in nexus("spend").stdout
    append(claude_log(home), claude_reply("a", 2 * MILLION, model="[/red]\x1b[2J\ud83d"))
    plot = nexus("spend", "--plot").stdout
    assert "Millions of tokens a day" in plot
    assert "█" in plot
    assert "[/red]" in plot
    assert "\x1b" not in plot


def test_a_call_with_no_model_is_not_blamed_on_the_price_table(ctx, home):
    append(codex_log(home, "otter"), codex_start("otter"), codex_count(100, 100))
    text = spend.text(spend(ctx))
    assert "logged without a model" in text and "No full price" not in text
