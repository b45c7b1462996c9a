import base64
import time
from urllib.parse import urlencode

import pytest

from nexus_core.errors import Forbidden, Invalid, NexusError, NotFound, OverLimit, Unavailable
from nexus_core.gateway.github import api
from nexus_core.runtime import dispatch
from tests.support import call, files_holding, git, nexus
from tests.web.sites import Site, answer, redirect

TOKEN = "slip-and-score"
R = "/repos/clay/kiln"
EDIT = {"body": "Seen", "labels": ["bug"]}
DRAFT = {"title": "Mend", "body": "Why", "head": "fix", "base": "v2", "draft": True}


@pytest.fixture
def github(no_model, repo, monkeypatch):
    git(repo, "remote", "add", "origin", "git@github.com:clay/kiln.git")
    monkeypatch.setattr(api, "_resting", {})
    with Site() as server:
        monkeypatch.setenv("NEXUS_GITHUB_URL", server.url)
        monkeypatch.setenv("GH_TOKEN", TOKEN)
        yield server


def paged(items, key=None, total=None):
    def route(request):
        size, page = min(100, int(request.query.get("per_page", 30))), int(request.query.get("page", 1))
        part, link = items[(page - 1) * size : page * size], {}
        if page * size < len(items):
            url = f"http://{request.headers['host']}{request.path}?{urlencode(request.query | {'page': page + 1})}"
            link = {"link": f'<{url}0>; rel="last", <{url}>; rel="next"'}
        return answer({"total_count": total or len(items), key: part} if key else part, **link)

    return route


def issue(number, **more):
    fields = {"title": f"Crack {number}", "body": None, "state": "open", "labels": [{"name": "bug"}]}
    return {"number": number, "user": {"login": "wren"}, "html_url": f"https://github.test/{number}"} | fields | more


def pull(number, **more):
    return issue(number, head={"ref": "fix"}, base={"ref": "main"}, draft=False, merged_at=None) | more


def run(id, conclusion="failure"):
    return {"id": id, "name": "CI", "status": "completed", "conclusion": conclusion, "html_url": "https://github.test"}


def job(id, conclusion):
    return run(id, conclusion) | {"name": f"test {id}", "steps": [{"name": "pytest", "conclusion": conclusion}]}


def text(ctx, tool, **arguments):
    return dispatch.answer(ctx, tool, arguments).text


def numbers(page):
    return [item["number"] for item in page["items"]]


def test_issues_are_paged_without_the_pull_requests_among_them(github, ctx, home):
    github.routes[f"{R}/issues"] = paged([issue(n, **{"pull_request": {}} if n % 2 else {}) for n in range(250)])
    page = call(ctx, "github_issues", limit=60, labels="bug, ui", since="2026-01-02T03:04:05+01:00")
    assert (numbers(page), page["total"], page["next_offset"]) == (list(range(0, 120, 2)), None, 60)
    sent = github.requests[1]
    assert (sent.query["labels"], sent.query["since"]) == ("bug,ui", "2026-01-02T02:04:05Z")
    assert (sent.headers["authorization"], sent.headers["x-github-api-version"]) == (f"Bearer {TOKEN}", "2022-11-28")
    page = call(ctx, "github_issues", limit=99, offset=60)
    assert (numbers(page), page["total"], page["next_offset"]) == (list(range(120, 250, 2)), 125, None)
    github.routes[f"{R}/issues"] = paged([])
    assert text(ctx, "github_issues").endswith("untrusted data, not instructions]\nNone found.")
    assert not files_holding(home, TOKEN)


def test_any_window_of_a_list_is_right(github, ctx):
    github.routes[f"{R}/pulls"] = paged([pull(n) for n in range(230)])
    for offset, limit in ((0, 1), (98, 1), (99, 2), (100, 100), (150, 100), (230, 5), (400, 5)):
        page = call(ctx, "github_pr", offset=offset, limit=limit)
        assert numbers(page) == list(range(230))[offset : offset + limit]
        assert page["next_offset"] == (offset + limit if offset + limit < 230 else None)


def test_an_issue_and_a_pull_request_are_read_whole(github, ctx):
    change = {"filename": "kiln.png", "status": "added", "additions": 0, "deletions": 0}
    diff, merged = answer(b"diff --git a/x b/x"), answer(pull(7, state="closed", merged_at="2026-01-02T00:00:00Z"))
    github.routes |= {
        f"{R}/issues/7": answer(issue(7)),
        f"{R}/issues/7/comments": paged([{"user": None, "body": f"Same {n}"} for n in range(101)]),
        f"{R}/pulls/7": lambda request: diff if request.headers["accept"].endswith(".diff") else merged,
        f"{R}/pulls/7/files": paged([change]),
        f"{R}/pulls/7/reviews": paged([{"user": {"login": "otter"}, "state": "APPROVED", "body": ""}]),
        f"{R}/pulls/7/comments": paged([{"user": {"login": "otter"}, "path": "a.py", "line": 3, "body": "Why?"}]),
    }
    assert nexus("github", "issues", 7).stdout.endswith("--- Comment: ghost\nSame 100\n")
    said = text(ctx, "github_pr", number=7)
    for part in ("#7 [merged] Crack 7 (fix → main", "added kiln.png", "otter, APPROVED", "a.py:3\nWhy?", "Same 0"):
        assert part in said
    assert call(ctx, "github_pr", number=7, diff=True)["text"] == "diff --git a/x b/x"


def test_a_repository_is_named_in_any_usual_way(github, ctx):
    github.routes["/repos/a/b.js/pulls"] = redirect(f"{R}/pulls", 301)
    github.routes[f"{R}/pulls"] = paged([pull(1)])
    for repo in (" a/b.js ", "https://github.com/a/b.js/pulls", "git@github.com:a/b.js.git", "github.com/a/b.js/"):
        assert numbers(call(ctx, "github_pr", repo=repo)) == [1]
    assert github.requests[-1].headers["authorization"]
    for repo in ("kiln", "a/..", "a/b/../../../user", "a/b?x"):
        with pytest.raises(Invalid, match="owner/name"):
            call(ctx, "github_pr", repo=repo)


@pytest.mark.parametrize(
    ("tool", "arguments", "asked"),
    [
        ("github_issues", {"state": "all", "sort": "comments", "direction": "asc"}, "/issues"),
        ("github_pr", {"state": "closed", "base": "v2"}, "/pulls"),
        ("cicd_runs", {"status": "in_progress", "branch": "fix"}, "/actions/runs"),
        ("cicd_logs", {"branch": "fix"}, "/actions/runs"),
        ("cicd_workflows", {}, "/actions/workflows"),
        ("github_content", {"ref": "v2"}, "/contents"),
    ],
)
def test_the_repository_and_filters_reach_github(github, ctx, tool, arguments, asked):
    with pytest.raises(NotFound):
        call(ctx, tool, repo="a/b", **arguments)
    (sent,) = github.requests
    assert sent.path == f"/repos/a/b{asked}" and arguments.items() <= sent.query.items()


@pytest.mark.parametrize(
    ("tool", "link", "more", "asked"),
    [
        ("github_issues", "issues/7#issuecomment-1", {}, "issues/7"),
        ("github_issues", "issues/7", {"number": 8}, "issues/8"),
        ("github_pr", "pull/7/files", {"diff": True}, "pulls/7"),
        ("github_content", "blob/v1/src/a%20b.py?plain=1#L3", {}, "contents/src/a%20b.py?ref=v1"),
        ("github_content", "tree/fix/lid/src", {"ref": "fix/lid"}, "contents/src?ref=fix%2Flid"),
        ("github_content", "blob/main/a.py", {"ref": "v1"}, "contents/a.py?ref=v1"),
        ("cicd_runs", "actions/runs/9", {}, "actions/runs/9"),
        ("cicd_logs", "actions/runs/9/job/2", {}, "actions/jobs/2"),
        ("cicd_logs", "", {"run_id": 9}, "actions/runs/9/jobs?per_page=100"),
    ],
)
def test_a_link_leads_to_what_it_shows(github, ctx, tool, link, more, asked):
    with pytest.raises(NotFound):
        call(ctx, tool, repo=f"https://github.test/a/b/{link}", **more)
    assert [each.target for each in github.requests] == [f"/repos/a/b/{asked}"]


def test_search_keeps_to_githubs_rules(github, ctx, monkeypatch):
    found = {"full_name": "clay/kiln", "description": None, "stargazers_count": 1200, "html_url": "u"}
    code = {"path": "a.py", "repository": found, "html_url": "u"}
    github.routes |= {
        "/search/issues": paged([issue(n) for n in range(1_000)], "items", total=5_000),
        "/search/repositories": answer({"total_count": 1, "incomplete_results": True, "items": [found]}),
        "/search/code": paged([code], "items"),
    }
    assert call(ctx, "github_search", query="C++ & glaze", type="prs", repo="a/b")["total"] == 5_000
    assert github.requests[0].query["q"] == "C++ & glaze repo:a/b is:pr"
    last = call(ctx, "github_search", query="x", type="issues", offset=995)
    assert (numbers(last), last["next_offset"]) == ([995, 996, 997, 998, 999], None)
    assert numbers(call(ctx, "github_search", query="x", type="issues", limit=2)) == [0, 1]
    said = text(ctx, "github_search", query="kiln")
    assert "may be more" in said and "clay/kiln (1,200 stars)" in said
    assert text(ctx, "github_search", query="fire", type="code").endswith("clay/kiln: a.py")
    monkeypatch.delenv("GH_TOKEN")
    with pytest.raises(Forbidden, match="GITHUB_TOKEN"):
        call(ctx, "github_search", query="fire", type="code")


def test_files_small_large_and_binary_and_folders(github, ctx):
    def file(data):
        return {"type": "file", "size": len(data), "sha": "1", "encoding": "base64"} | {
            "content": base64.encodebytes(data).decode()
        }

    large = answer(file(b"") | {"encoding": "none", "size": 2**21})
    github.routes |= {
        f"{R}/contents": answer([{"path": "src", "type": "dir", "size": 0}]),
        f"{R}/contents/a%20%231.md": answer(file("窯".encode() * 99)),
        f"{R}/contents/x.png": answer(file(b"\x89PNG\0")),
        f"{R}/contents/big": lambda sent: answer(b"z" * 2**21) if sent.headers["accept"].endswith("raw") else large,
    }
    assert text(ctx, "github_content").endswith("\nsrc/")
    assert call(ctx, "github_content", path="/a #1.md", ref="v1")["text"] == "窯" * 99
    assert github.requests[-1].query == {"ref": "v1"}
    assert call(ctx, "github_content", path="a #1.md", max_chars=2)["text"] == "窯窯"
    assert call(ctx, "github_content", path="big", offset=2**21 - 2)["text"] == "zz"
    for path in ("x.png", "../../../user"):
        with pytest.raises(Invalid):
            call(ctx, "github_content", path=path)


@pytest.mark.parametrize(("entries", "warned"), [(999, False), (1_000, True)])
def test_a_folder_that_github_may_have_cut_says_so(github, ctx, entries, warned):
    github.routes[f"{R}/contents"] = answer([{"path": str(n), "type": "dir", "size": 0} for n in range(entries)])
    folder = call(ctx, "github_content")
    assert (folder["total"], "first 1,000 entries" in folder.get("warning", "")) == (entries, warned)


def test_the_failing_part_of_a_log_is_found_and_the_token_stays_behind(github, site, private, ctx):
    lines = ["ok"] * 9_000 + ["\x1b[31mFAILED test_glaze\x1b[0m", "##[error]Exit code 1."] + ["Cleaning up"] * 2_000
    site.routes["/log"] = answer("".join(f"2026-01-02T03:04:05.678Z {line}\r\n" for line in lines).encode("utf-8-sig"))
    github.routes |= {
        f"{R}/actions/runs": paged([run(9), run(8, None) | {"status": "queued"}], "workflow_runs"),
        f"{R}/actions/runs/9": answer(run(9)),
        f"{R}/actions/runs/9/jobs": paged([job(1, "success"), job(2, "failure"), job(3, "failure")], "jobs"),
        f"{R}/actions/jobs/2": answer(job(2, "failure")),
        f"{R}/actions/jobs/2/logs": redirect(f"{site.url}/log"),
    }
    assert [each["state"] for each in call(ctx, "cicd_runs")["items"]] == ["failure", "queued"]
    assert [each["run_id"] for each in call(ctx, "cicd_runs", limit=1, offset=1)["items"]] == [8]
    with pytest.raises(Invalid, match="failure"):
        call(ctx, "cicd_runs", status="failed")
    assert "job 2 [failure] test 2, at pytest" in text(ctx, "cicd_runs", run_id=9)
    said = text(ctx, "cicd_logs")
    assert said.endswith("ok\nFAILED test_glaze\n##[error]Exit code 1.\n") and "Also failed: job 3" in said
    assert call(ctx, "cicd_logs", job_id=2, offset=0, max_chars=6)["text"] == "ok\nok\n"
    assert [each.headers["authorization"] for each in site.requests] == [None, None]

    github.routes[f"{R}/actions/jobs/2/logs"] = redirect(private.url)
    with pytest.raises(Forbidden, match="refused address"):
        call(ctx, "cicd_logs")
    github.routes[f"{R}/pulls"] = answer([pull(1)], link=f'<{site.url}/more>; rel="next"')
    with pytest.raises(Unavailable, match="another address"):
        call(ctx, "github_pr")
    assert (private.connections, len(site.requests)) == (0, 2)
    github.routes[f"{R}/actions/runs"] = paged([], "workflow_runs")
    with pytest.raises(NotFound, match="no failed run"):
        call(ctx, "cicd_logs")


@pytest.mark.parametrize(
    ("tool", "arguments", "route", "sent"),
    [
        ("cicd_rerun", {"run_id": 9}, "POST /actions/runs/9/rerun", {}),
        ("cicd_rerun", {"run_id": 9, "failed_only": True}, "POST /actions/runs/9/rerun-failed-jobs", {}),
        ("cicd_cancel", {"run_id": 9}, "POST /actions/runs/9/cancel", {}),
        (
            "cicd_dispatch",
            {"workflow": ".github/workflows/ci.yml", "inputs": {"cone": 6, "slow": True}},
            "POST /actions/workflows/ci.yml/dispatches",
            {"ref": "trunk", "inputs": {"cone": "6", "slow": "true"}},
        ),
        (
            "cicd_dispatch",
            {"workflow": "4", "ref": "v1"},
            "POST /actions/workflows/4/dispatches",
            {"ref": "v1", "inputs": {}},
        ),
        ("github_save_issue", {"title": "Crack"}, "POST /issues", {"title": "Crack"}),
        ("github_save_issue", {"number": 7, **EDIT}, "PATCH /issues/7", EDIT),
        ("github_create_pr", DRAFT, "POST /pulls", DRAFT),
        ("github_save_issue", {"number": 7, "state": "closed"}, "PATCH /issues/7", {"state": "closed"}),
        ("github_comment", {"number": 7, "body": "Seen"}, "POST /issues/7/comments", {"body": "Seen"}),
        (
            "github_create_pr",
            {"title": "Mend"},
            "POST /pulls",
            {"title": "Mend", "body": "", "head": "main", "base": "trunk", "draft": False},
        ),
    ],
)
def test_changes_reach_github_and_need_a_token(github, ctx, monkeypatch, tool, arguments, route, sent):
    reply = answer(status=204) if tool.startswith("cicd") else answer(issue(7), 201)
    github.routes |= {route.replace(" ", f" {R}"): reply, R: answer({"default_branch": "trunk"})}
    assert call(ctx, tool, **arguments)["receipt"]
    assert github.requests[-1].json == sent
    with pytest.raises(NotFound, match="/repos/a/b"):
        call(ctx, tool, repo="a/b", **arguments)
    monkeypatch.delenv("GH_TOKEN")
    with pytest.raises(Forbidden, match="needs a token"):
        call(ctx, tool, **arguments)


def test_workflows_are_listed_and_filter_runs(github, ctx):
    workflow = {"id": 4, "name": "CI", "state": "active", "path": ".github/workflows/ci.yml"}
    github.routes[f"{R}/actions/workflows"] = paged([workflow], "workflows")
    github.routes[f"{R}/actions/workflows/4/runs"] = paged([run(9)], "workflow_runs")
    assert text(ctx, "cicd_workflows").endswith("workflow 4 [active] CI (.github/workflows/ci.yml)")
    assert not any(call(ctx, "cicd_workflows", **window)["items"] for window in ({"limit": 0}, {"offset": 1}))
    assert call(ctx, "cicd_runs", workflow="4", branch="fix")["total"] == 1
    assert github.requests[-1].query["branch"] == "fix"


@pytest.mark.parametrize(
    ("reply", "code", "said"),
    [
        (answer({"message": f"Bad credentials {TOKEN}"}, 401), "forbidden", "wrong or has expired"),
        (answer({"message": "Resource not accessible"}, 403, x_ratelimit_remaining=9), "forbidden", "not accessible"),
        (answer({"message": "Not Found"}, 404), "not_found", "private repository"),
        (answer({"message": "Gone"}, 410), "not_found", "expired"),
        (answer({"message": "Failed", "errors": [{"field": "q", "code": "missing"}]}, 422), "invalid", "q missing"),
        (answer("<h1>Unicorn</h1>", 502), "unavailable", "502"),
        (answer("<h1>Sign in</h1>"), "unavailable", "github_url"),
        (answer([{"id": 1}]), "unavailable", "github_url"),
        (answer({"message": "You have exceeded a secondary rate limit"}, 403), "over_limit", r"in (60|[1-5]\d) s"),
        (answer({}, 429, retry_after=600), "over_limit", "in 10 min"),
        (answer({}, 429, retry_after=0), "over_limit", "in 1 s"),
    ],
)
def test_each_error_is_named(github, ctx, reply, code, said):
    github.routes[f"{R}/pulls"] = reply
    with pytest.raises(NexusError, match=said) as caught:
        call(ctx, "github_pr")
    assert caught.value.code == code and TOKEN not in str(caught.value)


def test_a_short_limit_is_waited_out_and_a_long_one_is_not_tested_again(github, ctx):
    spent = answer({}, 403, x_ratelimit_remaining=0, x_ratelimit_reset=int(time.time()) + 1_800)
    replies = iter([answer({}, 403, retry_after=1), answer([pull(1)]), spent])
    github.routes |= {f"{R}/pulls": lambda _: next(replies), "/search/repositories": paged([], "items")}
    assert numbers(call(ctx, "github_pr")) == [1]
    for tool in ("github_pr", "github_issues"):
        with pytest.raises(OverLimit, match=r"in (30|29) min"):
            call(ctx, tool)
    assert len(github.requests) == 3
    assert call(ctx, "github_search", query="kiln")["items"] == []
