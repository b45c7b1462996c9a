import pytest

from nexus_core.errors import Conflict, Forbidden, Invalid, NotFound
from tests.support import call, commit, files_holding, make_repo, nexus, write

REVIEWER = "---\nname: Code Reviewer\ndescription: Use when: a diff needs reviewing\ntools: Read, Grep\n---\nBe kind.\n"
CHANGELOG = "---\nname: changelog\ndescription: Write release notes\n---\n1. Read the log. A review helps. 订单缓存\n"


@pytest.fixture
def shared(tmp_path):
    source = make_repo(tmp_path / "shared")
    files = {
        "quality/agents/reviewer.md": REVIEWER,
        "skills/changelog/SKILL.md": CHANGELOG,
        "skills/changelog/example.md": REVIEWER.replace("Code", "Bundled"),
        "docs/page.md": "---\ntitle: A page\ndescription: Not a persona\n---\nText\n",
        ".github/ISSUE_TEMPLATE/bug.md": "---\nname: Bug\ndescription: Report one\n---\nText\n",
        "agents/broken.md": "---\nname: a\nname: b\n---\nText\n",
    }
    commit(source, "Add", files)
    return source


@pytest.fixture
def mine(tmp_path, shared, monkeypatch):
    folder = tmp_path / "my agents"
    write(folder, {"agents/potter.md": "---\ndescription: Throws pots\n---\nOVEN_API_KEY=fake1234.tail5678\n"})
    monkeypatch.setenv("NEXUS_CATALOG_SOURCES", f"{shared.as_uri()},{folder}")
    return folder


def names(ctx, query="", **options):
    return [item["name"] for item in call(ctx, "catalog_search", query=query, **options)["items"]]


def test_folders_and_git_urls_are_indexed_searched_and_read(ctx, home, mine):
    assert "catalog_fetch" in call(ctx, "catalog_search", query="x")["warning"]
    first, second = call(ctx, "catalog_fetch")["items"]
    assert (first["skills"], first["personas"], second["personas"]) == (1, 1, 1)
    assert [each["path"] for each in first["skipped"]] == ["agents/broken.md"]
    assert names(ctx, "who reviews my diff") == ["code-reviewer", "changelog"]
    assert names(ctx, "review", kind="skill") == names(ctx, "缓存") == ["changelog"]
    for odd in ('"', "NOT", "C++", "don't", "name:"):
        names(ctx, odd)
    entry = call(ctx, "catalog_get", name="Code Reviewer")
    assert (entry["text"], entry["domain"]) == (REVIEWER, "quality")
    assert "fix-a-bug" in call(ctx, "catalog_status")["library_skills"]
    assert not files_holding(home, "fake1234")


def test_a_fetch_follows_changes_and_a_failing_source_keeps_its_entries(ctx, shared, mine, monkeypatch):
    call(ctx, "catalog_fetch")
    shared.rename(shared.with_name("gone"))
    (mine / "agents/potter.md").rename(mine / "agents/thrower.md")
    assert "cannot be fetched" in call(ctx, "catalog_fetch")["items"][0]["error"]
    assert names(ctx) == ["changelog", "code-reviewer", "thrower"] and not names(ctx, "potter")
    monkeypatch.setenv("NEXUS_CATALOG_SOURCES", str(mine))
    assert names(ctx) == ["thrower"]
    call(ctx, "catalog_fetch")
    assert ctx.db.value("SELECT count(*) FROM catalog_index") == 1


def test_the_first_20_000_characters_are_searched_and_the_rest_is_kept(ctx, mine):
    whole = "---\ndescription: Mixes\n---\n".ljust(20_000 - len(" celadon"), ".") + " celadon tenmoku"
    write(mine, {"agents/glazer.md": whole})
    call(ctx, "catalog_fetch")
    assert (names(ctx, "celadon"), names(ctx, "tenmoku")) == (["glazer"], [])
    assert call(ctx, "catalog_get", name="glazer")["text"] == whole


def test_only_the_users_sources_are_read(ctx, mine, repo, monkeypatch):
    with pytest.raises(Forbidden, match="catalog_sources"):
        call(ctx, "catalog_fetch", source=repo.as_uri())
    monkeypatch.delenv("NEXUS_CATALOG_SOURCES")
    with pytest.raises(Invalid, match="no sources"):
        call(ctx, "catalog_fetch")


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + REVIEWER,
        REVIEWER.replace("\n", "\r\n"),
        REVIEWER.replace("\n", "\r"),
        "\n\n" + REVIEWER,
        REVIEWER.replace("name:", "Name:"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_entry(ctx, tmp_path, monkeypatch, saved):
    (tmp_path / "source").mkdir()
    (tmp_path / "source" / "R.MD").write_bytes(saved.encode())
    (tmp_path / "source" / "wide.md").write_bytes(REVIEWER.encode("utf-16"))
    monkeypatch.setenv("NEXUS_CATALOG_SOURCES", str(tmp_path / "source"))
    assert call(ctx, "catalog_fetch")["items"][0]["skipped"] == [{"path": "wide.md", "reason": "It is not UTF-8 text."}]
    assert call(ctx, "catalog_get", name="code-reviewer")["description"] == "Use when: a diff needs reviewing"


def test_installing_a_skill_asks_which_and_replaces_only_when_told(ctx, mine):
    write(mine, {"changelog/SKILL.md": CHANGELOG + "2. Mine.\n"})
    call(ctx, "catalog_fetch")
    with pytest.raises(Invalid, match="Several"):
        call(ctx, "catalog_install", name="changelog")
    assert "not copied" in call(ctx, "catalog_install", name="changelog", source="file:")["warning"]
    with pytest.raises(Conflict):
        call(ctx, "catalog_install", name="changelog", source="my agents")
    call(ctx, "catalog_install", name="changelog", source="my agents", replace=True)
    assert "Mine." in call(ctx, "skill_load", name="changelog")["instructions"]
    with pytest.raises(NotFound):
        call(ctx, "catalog_install", name="potter", kind="skill")


def test_the_command_line(mine):
    assert "1 skill, 1 persona" in nexus("catalog", "fetch").stdout
    assert "persona potter: Throws pots" in nexus("catalog", "search", "pots").stdout
