import shutil

import pytest

from nexus_core.adapters import paths
from nexus_core.errors import Conflict, Invalid
from nexus_core.insight.brief import brief
from nexus_core.runtime import arguments, catalog
from tests.support import call, git, make_repo


def project_of(ctx, folder, **arguments):
    return call(ctx.derive(cwd=str(folder)), "nexus_create_task", title="A task", **arguments)["project"]


def names(ctx):
    return sorted(project["name"] for project in call(ctx, "nexus_list_projects")["items"])


def test_a_project_is_a_repository_with_its_worktrees_and_subfolders(ctx, tmp_path):
    north, south = make_repo(tmp_path / "north" / "api"), make_repo(tmp_path / "south" / "api")
    git(north, "worktree", "add", "-q", str(tmp_path / "api-fix"))
    (north / "src" / "deep").mkdir(parents=True)
    places = [tmp_path / "api-fix", north, north / "src" / "deep", south]
    assert [project_of(ctx, place) for place in places] == ["api", "api", "api", "south/api"]
    assert names(ctx) == ["api", "south/api"]


def test_a_caller_in_a_home_folder_names_its_project_and_is_told_which_was_used(ctx, home, repo):
    project_of(ctx, repo)
    outsider = ctx.derive(cwd=str(home))
    assert call(outsider, "nexus_create_task", title="t", project="ORCHARD")["receipt"].endswith("project orchard")
    assert project_of(ctx, home, project=str(repo)) == "orchard"
    assert call(outsider, "nexus_complete_task", id=1, project="orchard")["project"] == "orchard"
    assert names(ctx) == ["orchard"]
    assert call(outsider, "nexus_create_task", title="t")["receipt"].endswith("project home (new project)")


@pytest.mark.parametrize(
    "remote",
    [
        "https://user:fakepw@Forge.invalid/north/api.git",
        "ssh://git@forge.invalid:2222/north/api",
        "forge.invalid:north/api/",
    ],
)
def test_clones_of_one_remote_are_one_project_however_it_is_spelt(ctx, tmp_path, remote):
    project_of(ctx, make_repo(tmp_path / "api", "git@forge.invalid:north/api.git"))
    assert project_of(ctx, make_repo(tmp_path / "copy", remote)) == "api"


def test_a_folder_stays_one_project_through_git_init_and_a_first_remote_but_not_a_replacement(ctx, tmp_path):
    (folder := tmp_path / "kiln").mkdir()
    project_of(ctx, folder)
    git(folder, "init", "-q")
    git(folder, "remote", "add", "origin", "git@forge.invalid:north/kiln.git")
    assert project_of(ctx, folder) == "kiln"
    shutil.move(folder, tmp_path / "moved")
    assert project_of(ctx, tmp_path / "moved") == "kiln"
    assert project_of(ctx, make_repo(folder, "git@forge.invalid:south/other.git")) != "kiln"


def test_a_project_made_by_name_belongs_to_the_repository_of_that_name(ctx, home, repo):
    project_of(ctx, home, project="Orchard")
    assert call(ctx, "nexus_list_tasks")["total"] == 1
    assert project_of(ctx, repo) == "Orchard"


def test_reading_creates_no_project(ctx):
    assert call(ctx, "nexus_list_tasks") == {"items": [], "total": 0}
    assert "orchard" in call(ctx, "nexus_brief")["text"]
    with pytest.raises(Invalid, match="project"):
        call(ctx, "nexus_create_task", title="t", project="*")
    assert names(ctx) == []


def test_every_spelling_of_a_windows_folder_is_one_project(ctx):
    spellings = [
        "file:///c%3A/Team%20Work/kiln",
        "C:\\Team Work\\kiln",
        "c:/team work/kiln/",
        "C:\\Team Work\\x\\..\\kiln",
    ]
    assert {project_of(ctx, spelling) for spelling in spellings} == {"kiln"}
    assert project_of(ctx, ".", project=spellings[0]) == "kiln"
    assert paths.relative(paths.canonical("src\\oven.py", "C:/Team Work/kiln"), "c:/team work/kiln") == "src/oven.py"


def test_renaming_keeps_the_repository_and_merging_can_be_undone(ctx, repo, tmp_path):
    other = ctx.derive(cwd=str(make_repo(tmp_path / "old")))
    for caller in (ctx, other):
        call(caller, "nexus_update_handover", content="walnut")
        call(caller, "mem_store", key="port", value="6100")
    with pytest.raises(Conflict):
        call(ctx, "nexus_rename_project", name="OLD")
    call(ctx, "nexus_rename_project", name="grove")

    call(ctx, "nexus_merge_projects", source="old", into="grove")
    assert names(ctx) == ["grove"]
    assert call(other, "nexus_search", query="walnut")["total"] == 2

    call(ctx, "nexus_undo")
    assert names(ctx) == ["grove", "old"]
    assert [hit["project"] for hit in call(other, "nexus_search", query="walnut")["items"]] == ["old"]


@pytest.mark.parametrize("written_since", [False, True])
@pytest.mark.parametrize("change", ["remote", "folder"])
def test_a_repository_that_moved_is_joined_to_its_old_project_and_keeps_its_name(ctx, repo, change, written_since):
    if change == "remote":
        git(repo, "remote", "add", "origin", "https://git.example/clay/orchard")
    call(ctx.derive(cwd=str(repo)), "nexus_create_task", title="Prune")
    if change == "remote":
        git(repo, "remote", "set-url", "origin", "https://git.example/loam/orchard")
        assert "merge orchard ." in call(ctx.derive(cwd=str(repo)), "nexus_list_tasks")["warning"]
    else:
        repo = shutil.copytree(repo, repo.parent / "elsewhere" / repo.name)
    moved = ctx.derive(cwd=str(repo))
    if written_since:
        call(moved, "nexus_create_task", title="Graft")

    call(moved, "nexus_merge_projects", source="orchard", into=".")

    assert names(moved) == ["orchard"]
    assert call(moved, "nexus_list_tasks")["total"] == 1 + written_since


def test_a_misspelt_project_reads_as_empty_with_a_warning(ctx, repo):
    project_of(ctx, repo)
    warning = 'There is no project "orchrad". Did you mean "orchard"?'
    assert call(ctx, "nexus_list_tasks", project="orchrad") == {"items": [], "total": 0, "warning": warning}
    assert brief.text(brief(ctx, project="orchrad")).startswith(warning)
    assert "warning" not in brief(ctx, project="orchard")


def test_every_tool_accepts_a_project():
    def complaint(name, argument):
        try:
            arguments.validate(catalog.load(name), {argument: "orchard"})
        except Invalid as error:
            return error.message
        return ""

    assert [name for name in catalog.entries() if "no argument" in complaint(name, "project")] == []
    assert "no argument" in complaint("nexus_complete_task", "projekt")


def test_each_write_names_the_project_that_it_used(ctx):
    for tool, fields in {
        "nexus_create_task": {"title": "Net"},
        "nexus_claim_task": {},
        "nexus_update_task": {"id": 1, "note": "Half way"},
        "nexus_complete_task": {"id": 1},
        "nexus_record_decision": {"decision": "Use nets"},
        "nexus_store_memory": {"content": "Nets are in the shed"},
        "nexus_add_note": {"text": "Dry day"},
        "nexus_add_blocker": {"text": "No ladder"},
        "nexus_push_thought": {"text": "Buy a ladder"},
        "nexus_pop_thought": {},
        "nexus_log_session": {"summary": "Netted"},
        "nexus_log_activity": {"message": "Walked"},
        "nexus_update_handover": {"content": "Pick next"},
    }.items():
        assert "project farmyard" in catalog.load(tool).text(call(ctx, tool, project="farmyard", **fields)), tool
