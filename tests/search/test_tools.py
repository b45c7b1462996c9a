"""What the search tools send, and the text and data that they give."""

import json
import os
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.errors import Cancelled, Forbidden, Invalid, NotFound, OverLimit, Unavailable
from nexus_core.gateway.search import answers
from nexus_core.gateway.search.answers import LABEL
from tests.models import fail
from tests.search.support import BRAVE, ONE, TWO, add, configure, keys, log, text, titles
from tests.search_services import PLACE, Reply, brave_error, brave_limits, tavily_error
from tests.support import call, files_holding

SITE = "https://t.example"


@pytest.fixture
def pool(ctx, services):
    add(ctx, ONE, TWO, BRAVE)
    configure(ctx, tavily_poll_ms=1, search_max_retries=0, brave_max_qps=1_000)


def test_search_takes_its_predecessors_arguments_and_gives_its_text(ctx, services, pool):
    sent = {"search_depth": "ultra-fast", "topic": "general", "start_date": "2026-01-01", "max_results": 5}
    sent |= dict.fromkeys(("include_images", "include_image_descriptions", "include_raw_content"), True)
    sent |= {"query": "kilns", "include_domains": ["t.example"], "include_favicon": True}
    page = {"title": "Kilns", "url": SITE, "content": "Hot", "raw_content": "Very hot", "favicon": f"{SITE}/i"}
    images = [f"{SITE}/a.png", {"url": f"{SITE}/b.png", "description": "A kiln"}]
    services.next("/search", {"answer": "Ovens", "results": [page], "images": images, "usage": {"credits": 3}})
    shown = text(ctx, "tavily_search", **sent, time_range="week", end_date="", exclude_domains=[], country="Japan")
    assert services.seen("/search")[0].arguments == sent | {"country": "japan", "include_usage": True}
    assert shown == (
        f"{LABEL}\nAnswer: Ovens\n\nDetailed Results:\n\nTitle: Kilns\nURL: {SITE}\nContent: Hot\n"
        f"Raw Content: Very hot\nFavicon: {SITE}/i\n\nImages:\n[1] URL: {SITE}/a.png\n[2] URL: {SITE}/b.png\n"
        "   Description: A kiln"
    )
    assert log(ctx)[0]["tavily_credits"] == 3


def test_the_operators_defaults_fill_only_what_is_missing(ctx, services, pool, monkeypatch):
    monkeypatch.setenv("DEFAULT_PARAMETERS", '{"max_results": 7, "include_images": true, "search_depth": "fast"}')
    assert call(ctx, "tavily_search", query="kilns", include_images=False)["total"] == 7
    sent = services.seen("/search")[0].arguments
    assert (sent["include_images"], sent["search_depth"]) == (False, "fast")
    monkeypatch.setenv("DEFAULT_PARAMETERS", "[5]")
    with pytest.raises(Invalid, match="DEFAULT_PARAMETERS"):
        call(ctx, "tavily_search", query="kilns")


def test_extract_shows_content_and_failures_and_tries_those_again(ctx, services, pool):
    failed = [{"url": f"{SITE}/b", "error": "Timed out"}]
    services.next("/extract", {"results": [{"url": f"{SITE}/a", "raw_content": "Glaze"}], "failed_results": failed})
    shown = text(ctx, "tavily_extract", urls=[f"{SITE}/a", f"{SITE}/b"], format="text")
    assert f"Failed Results:\n{SITE}/b: Timed out" in shown
    assert shown.endswith(f"URL: {SITE}/a\nContent: Glaze")
    assert call(ctx, "tavily_extract", urls=[f"{SITE}/a", f"{SITE}/b"], format="text")["total"] == 2


def test_a_crawl_keeps_every_paid_page_whole_in_parts_that_cost_nothing(ctx, services, pool):
    configure(ctx, search_cache_seconds=0)
    pages = [{"url": f"{SITE}/{n}", "raw_content": " ".join(f"窯{n}-{w}" for w in range(5_000))} for n in range(2)]
    services.next("/crawl", {"base_url": SITE, "results": pages})
    first = text(ctx, "tavily_crawl", url=SITE)
    assert f"Crawl Results:\nBase URL: {SITE}\n\nCrawled Pages:\n\n[1] URL: {SITE}/0\nContent: 窯0-0" in first
    last = int(re.match(r"\[Part 1 of (\d)\. For the next, at no cost, repeat the call with part=2", first)[1])
    parts = [first, *(text(ctx, "tavily_crawl", url=SITE, part=n) for n in range(2, last + 1))]
    whole = "".join(part.partition(f"{LABEL}\n")[2] for part in parts)
    assert all(page["raw_content"] in whole for page in pages)
    assert len(services.seen("/crawl")) == 1
    with pytest.raises(Invalid, match=f"The last is {last}"):
        call(ctx, "tavily_crawl", url=SITE, part=last + 1)
    with pytest.raises(NotFound, match="same arguments"):
        call(ctx, "tavily_crawl", url=SITE, limit=3, part=2)


@given(st.text("a\n窯😀", max_size=200))
def test_parts_add_up_to_the_whole(whole):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(answers, "PART", 16)
        parts = answers._parts(whole)
    assert "".join(parts) == whole
    assert all(len(part.encode()) <= 16 for part in parts)


def test_map_lists_addresses_and_always_says_whether_to_leave_the_site(ctx, services, pool):
    shown = text(ctx, "tavily_map", url=SITE, limit=2, instructions="docs", select_paths=["/d.*"], select_domains=[])
    assert shown.endswith(f"Map Results:\nBase URL: {SITE}\n\nMapped Pages:\n[1] URL: {SITE}/0\n[2] URL: {SITE}/1")
    assert services.seen("/map")[0].arguments["allow_external"] is True
    assert log(ctx)[0]["tavily_credits"] == 2


def test_research_polls_with_its_own_key_through_faults_and_keeps_the_sources(ctx, services, pool):
    running = [Reply({"status": "pending"}, 202), Reply("", 202), {"status": "processing"}]
    services.next("/research/job-1", *running, tavily_error(429), tavily_error(500))
    assert text(ctx, "tavily_research", input="kilns") == (
        f"{LABEL}\nKilns are hot.\n\nSources:\n[1] On kilns {SITE}/kilns"
    )
    assert services.keys("/research") + services.keys("/research/job-1") == [ONE] * 7


@pytest.mark.parametrize("reply", [{"status": "failed"}, tavily_error(404), tavily_error(401)])
def test_failed_research_is_an_error(ctx, services, pool, reply):
    services.next("/research/job-1", reply)
    with pytest.raises(Unavailable, match="Research Error: "):
        call(ctx, "tavily_research", input="kilns")
    assert call(ctx, "tavily_research", input="kilns")["sources"]
    assert len(services.seen("/research")) == 2


def test_research_that_was_cancelled_is_picked_up_and_not_bought_again(ctx, services, pool):
    services.next("/research/job-1", Reply({}, 202))
    with pytest.raises(Cancelled):
        call(ctx.derive(cancelled=lambda: bool(services.seen("/research/job-1"))), "tavily_research", input="kilns")
    assert call(ctx, "tavily_research", input="kilns")["content"] == "Kilns are hot."
    assert len(services.seen("/research")) == 1
    configure(ctx, research_enabled=False)
    with pytest.raises(Forbidden, match="turned off"):
        call(ctx, "tavily_research", input="kilns")


def test_brave_gives_a_json_array_in_pages_and_takes_further_arguments(ctx, services, pool):
    found = json.loads(text(ctx, "brave_web_search", query="kilns", count=2.0, offset=1, freshness="pw", ctx="x"))
    assert found[0] == {"title": "Brave 2", "url": "https://b.example/2", "description": "About 2 & more"}
    assert services.seen("/web/search")[0].arguments["freshness"] == ["pw"]
    pages = [call(ctx, "brave_web_search", query="kilns", offset=n) for n in (1, 2, 3)]
    assert [(page["total"], page["more"]) for page in pages] == [(10, True), (5, False), (0, False)]
    assert "untrusted" in pages[0]["aside"]


def test_local_search_asks_the_local_endpoints_and_joins_by_id(ctx, services, pool):
    first, _ = call(ctx, "brave_local_search", query="bakeries")["items"]
    assert first == {
        "title": "Crumb",
        "url": "https://crumb.example",
        "description": "4 Mill Lane · 555-0142 · rated 4.5/5 by 120 · Bakery · Mon 07:00-15:00 · Rye at p1",
    }
    assert services.seen("/local/pois")[0].arguments == {"ids": ["p1", "p2"]}
    services.next("/web/search", {"locations": {"results": [PLACE | {"id": "p3"}]}})
    services.next("/local/descriptions", brave_error(400, "OPTION_NOT_IN_PLAN"))
    assert "4 Mill Lane" in text(ctx, "brave_local_search", query="rye")
    assert len(services.seen("/local/pois")) == 1


@pytest.mark.parametrize(
    "reply", [brave_error(400, "OPTION_NOT_IN_PLAN"), {"web": {"results": [{"title": "Brave 0", "url": SITE}]}}]
)
def test_local_search_without_places_gives_pages(ctx, services, pool, reply):
    services.next("/web/search", reply)
    found = call(ctx, "brave_local_search", query="bakeries", count=1)
    assert titles(found) == ["Brave 0"]
    assert "these are pages" in found["aside"]


@pytest.mark.parametrize("tool", ["brave_web_search", "web_search"])
def test_the_four_source_modes(ctx, services, pool, tool):
    for mode, first in {
        "tavily_only": ["Tavily 0", "Tavily 1", "Tavily 2"],
        "brave_only": ["Brave 0", "Brave 1", "Brave 2"],
        "combined": ["Tavily 0", "Brave 0", "Tavily 1"],
        "brave_prefer_tavily_fallback": ["Brave 0", "Brave 1", "Brave 2"],
    }.items():
        configure(ctx, search_source_mode=mode)
        found = titles(call(ctx, tool, query="kilns"))
        assert (found[:3], len(found)) == (first, 10)
    assert len(services.seen("/search")) == 2


def test_combined_drops_repeats_pages_through_brave_and_survives_one_side(ctx, services, pool):
    configure(ctx, search_source_mode="combined")
    services.next("/search", {"results": [{"title": "Same", "url": "https://b.example/0/#top"}]}, tavily_error(500))
    assert titles(call(ctx, "brave_web_search", query="a", count=2)) == ["Same", "Brave 1"]
    assert titles(call(ctx, "brave_web_search", query="a", count=1, offset=1)) == ["Brave 1"]
    assert "Tavily API error: HTTP 500" in call(ctx, "brave_web_search", query="b")["aside"]
    services.next("/web/search", Reply("", 502), Reply("", 502))
    assert titles(call(ctx, "brave_web_search", query="c", count=1)) == ["Tavily 0"]
    services.next("/search", tavily_error(500))
    with pytest.raises(Unavailable, match=r"Brave API error.*Tavily API error"):
        call(ctx, "brave_web_search", query="d")


def test_tavily_stands_in_for_brave_with_the_right_page(ctx, services, pool):
    services.next("/web/search", brave_error(429, "QUOTA_LIMITED", brave_limits(1, 2_000)))
    found = call(ctx, "brave_web_search", query="kilns", count=2, offset=1, freshness="pd", country="DE")
    assert titles(found) == ["Tavily 2", "Tavily 3"]
    assert services.seen("/search")[0].arguments["time_range"] == "day"
    assert "Tavily answered instead. Tavily takes no country." in found["aside"]
    configure(ctx, search_source_mode="brave_only")
    with pytest.raises(OverLimit, match="Brave API error"):
        call(ctx, "web_search", query="kilns")
    assert not services.seen("/html/")


def test_an_answer_says_where_it_is_less_than_was_asked_for(ctx, services):
    add(ctx, ONE)
    assert "knows no places" in call(ctx, "brave_local_search", query="bakeries")["aside"]
    assert "Brave has no key" in text(ctx, "web_search", query="kilns", source="combined")
    add(ctx, BRAVE)
    assert "Page 3 has more (offset=2)." in text(ctx, "web_search", query="kilns", offset=1)


def test_keyless_search_pages_and_tells_a_refusal_from_no_results(ctx, services):
    assert (
        text(ctx, "web_search", query="窯", max_results=1) == f"{LABEL}\n1. Duck 0\n   https://d.example/0\n   About 0"
    )
    assert services.seen()[0].arguments["q"] == ["窯"]
    assert titles(call(ctx, "web_search", query="kilns", offset=1))[0] == "Duck 10"
    for status, error in ((202, OverLimit), (429, OverLimit), (503, Unavailable)):
        services.next("/html/", Reply("<html></html>", status))
        with pytest.raises(error, match=f"HTTP {status}"):
            call(ctx, "web_search", query="glaze")
    add(ctx, "tvly-wrongKq7Zp3Xw9Lm2Vb8N")
    services.next("/search", tavily_error(401))
    assert "DuckDuckGo answered instead" in text(ctx, "web_search", query="glaze")


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("tavily_search", {"query": "q"}, "Detailed Results: none."),
        ("tavily_extract", {"urls": [SITE]}, "Detailed Results: none."),
        ("tavily_crawl", {"url": SITE}, "Crawled Pages: none."),
        ("tavily_map", {"url": SITE}, "Mapped Pages: none."),
        ("brave_web_search", {"query": "q"}, "[]"),
        ("brave_local_search", {"query": "q"}, "[]"),
        ("web_search", {"query": "q", "source": "duckduckgo"}, "No results from duckduckgo."),
    ],
)
def test_empty_and_misshapen_replies(ctx, services, pool, tool, arguments, said):
    services.results = 0
    configure(ctx, search_cache_seconds=0)
    assert text(ctx, tool, **arguments).endswith(said)
    odd = [None, 7, {"url": 5, "title": ["x"], "description": "\x1b[2J\ud800", "content": "\x1b[2J\ud800", "id": {}}]
    body = {"results": odd, "images": odd, "failed_results": 3, "web": {"results": odd}, "locations": {"results": odd}}
    services.next(services.seen()[-1].path, "<html>\x1b</html>" if tool == "web_search" else body)
    assert b"\x1b" not in text(ctx, tool, **arguments).encode()
    assert not Path(ctx.home, "errors.log").exists()


@pytest.mark.parametrize(
    ("tool", "arguments", "said"),
    [
        ("tavily_search", {"query": " "}, "query is empty"),
        ("tavily_search", {"query": "q", "max_results": 21}, "max_results"),
        ("tavily_extract", {"urls": [f"{SITE}/{n}" for n in range(21)]}, "urls has 21"),
        ("tavily_crawl", {"url": SITE, "max_depth": 6}, "max_depth"),
        ("brave_web_search", {"query": "q", "count": 2.5}, "count"),
        ("brave_web_search", {"query": "q", "offset": 10}, "offset"),
        ("brave_web_search", {"query": "q", "goggles": {"a": 1}}, "goggles"),
    ],
)
def test_bad_arguments_are_refused_before_any_request(ctx, services, tool, arguments, said):
    with pytest.raises(Invalid, match=said):
        call(ctx, tool, **arguments)
    assert not services.seen()


def test_a_repeat_comes_from_the_cache_and_costs_nothing(ctx, services, pool):
    first, again = (call(ctx.derive(actor=actor), "tavily_search", query="kilns") for actor in ("claude:a", "codex:b"))
    assert (first["cached"], again["cached"], again["items"]) == (False, True, first["items"])
    assert [row["tavily_credits"] for row in log(ctx)] == [0, 1]
    assert keys(ctx)[0]["remaining_credits"] == 999
    assert not call(ctx, "tavily_search", query="kilns", max_results=5)["cached"]
    folder = Path(ctx.home, "cache")
    assert not files_holding(folder, "kilns")
    for age, spoil in ((301, False), (0, True)):
        for file in (folder / "search").iterdir():
            os.utime(file, (file.stat().st_mtime - age,) * 2)
            if spoil:
                file.write_bytes(b"spoilt")
        assert not call(ctx, "tavily_search", query="kilns")["cached"]


def test_dashscope_search_is_a_metered_model_call(ctx, models, monkeypatch):
    models.script("It fires at 1,200 °C.", fail(401))
    assert text(ctx, "web_search_dashscope", query="kilns").endswith(f"{LABEL}\nIt fires at 1,200 °C.")
    assert (models.requests[0]["model"], models.requests[0]["enable_search"]) == ("qwen3-max", True)
    assert call(ctx, "web_search_dashscope", query="kilns")["tokens"] == 0
    assert call(ctx, "nexus_spend")["totals"]["output"] > 0
    monkeypatch.setenv("NEXUS_SEARCH_MODEL", "qwen-plus")
    with pytest.raises(Unavailable, match="DASHSCOPE_API_KEY"):
        call(ctx, "web_search_dashscope", query="kilns", search_strategy="agent")
    assert models.requests[-1]["model"] == "qwen-plus"
    assert models.requests[-1]["search_options"]["search_strategy"] == "agent"
    monkeypatch.setenv("NEXUS_BUDGET_DAY_TOKENS", "1")
    with pytest.raises(OverLimit, match="budget"):
        call(ctx, "web_search_dashscope", query="glaze")
    assert len(models.requests) == 2
