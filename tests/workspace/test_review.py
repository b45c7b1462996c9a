import pytest

from nexus_core.errors import Invalid
from tests.models import fail
from tests.support import call, commit, git, nexus, write
from tests.workspace.osv import Osv
from tests.workspace.test_scans import ANTHROPIC, NOISE, PRIVATE_KEY, SENDGRID

CART = """import os
def total(db, name):
    eval(name)
    query = "SELECT sum(price) FROM items"
    return db.execute(query)
"""
UNSAFE = CART.replace('items"', 'items WHERE name = " + name')


@pytest.fixture(autouse=True)
def shop(repo):
    commit(repo, "Add the cart", {"cart.py": CART, "tests/test_cart.py": "import cart\n"})


def found(ctx, **arguments):
    return {(item["path"], item["line"], item["type"]) for item in call(ctx, "review_code", **arguments)["items"]}


def test_it_reports_what_the_diff_brought_with_missing_tests_and_decisions(ctx, repo, models):
    call(ctx, "nexus_record_decision", decision="Sum prices in SQL", files=["cart.py"])
    call(ctx, "nexus_record_decision", decision="Keep the README short", files=["README.md"])
    assert nexus("review").stdout.strip() == "There are no changes to review."
    write(repo, {"cart.py": UNSAFE, "pay.py": f'\nKEY = "{ANTHROPIC}"\n'})
    assert found(ctx) == {
        ("cart.py", 5, "SQL injection"),
        ("cart.py", 0, "Tests unchanged"),
        ("pay.py", 2, "API token"),
        ("pay.py", 0, "No test"),
    }
    printed = nexus("review", code=1).stdout
    assert "2 files, +3 -1" in printed and "Sum prices in SQL" in printed and "README short" not in printed
    assert not models.requests


def test_staged_work_a_branch_and_a_range_are_each_read_from_their_own_side(ctx, repo):
    name = 'docs/a "ü" b.md'
    git(repo, "checkout", "-qb", "topic")
    write(repo, {name: f"++ b/x\n{ANTHROPIC}\n"})
    git(repo, "add", "-A")
    write(repo, {name: "Gone\n"})
    assert found(ctx, staged=True) == {(name, 2, "API token")}
    assert found(ctx) == set()
    git(repo, "commit", "-qm", "Leak")
    assert found(ctx, base="main..topic") == {(name, 2, "API token")}
    assert [file["path"] for file in call(ctx, "review_code", base="main")["files"]] == [name]
    with pytest.raises(Invalid, match="option"):
        call(ctx, "review_code", base="--output=x")


def test_a_rename_brings_nothing_new_and_a_large_change_is_noted(ctx, repo):
    git(repo, "mv", "cart.py", "basket.py")
    assert found(ctx) == set()
    write(repo, {"notes.md": "line\n" * 401})
    assert found(ctx) == {("", 0, "Large change")}


def test_a_repository_without_commits_can_be_reviewed(ctx, repo):
    git(repo, "checkout", "-q", "--orphan", "fresh")
    assert ("cart.py", 3, "Code injection") in found(ctx)


def test_osv_is_asked_only_on_request(ctx, repo, monkeypatch):
    write(repo, {"requirements.txt": "kiln==1.9\n"})
    with Osv() as osv:
        monkeypatch.setenv("NEXUS_OSV_URL", osv.url)
        osv.publish(("PyPI", "kiln", "1.9"), "GHSA-1", summary="Overheats", database_specific={"severity": "HIGH"})
        assert "requirements.txt" in call(ctx, "review_code")["unknown"][0] and not osv.requests
        assert not call(ctx, "review_code", deps=True)["passed"]


def test_a_model_sees_the_diff_without_secrets_and_its_failure_costs_no_findings(ctx, repo, models):
    commit(repo, "Leak", {"old.txt": f"{SENDGRID}\n"})
    write(repo, {"cart.py": UNSAFE, "old.txt": "", "new.txt": f"{PRIVATE_KEY}\nafter\n", ".env": "PIN=4711"})
    models.script("cart.py:4 quotes nothing.")
    result = call(ctx, "review_code", use_model=True)
    assert (result["model_review"]["text"], result["model_review"]["unseen"]) == ("cart.py:4 quotes nothing.", [".env"])
    sent = models.text()
    assert '4+     query = "SELECT' in sent and "after" in sent and NOISE[:8] not in sent and "4711" not in sent

    models.otherwise = fail(401)
    failed = call(ctx, "review_code", use_model=True)
    assert failed["items"] == result["items"] and "No model reviewed it" in failed["unknown"][0]
