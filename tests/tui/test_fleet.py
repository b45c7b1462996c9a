import shutil

from nexus_core.work.tasks import create_task
from tests.support import commit, git, make_repo, write
from tests.tui.driver import cockpit


def add_project(ctx, folder, tasks=1):
    folder = make_repo(folder)
    for number in range(tasks):
        create_task(ctx, title=f"{folder.name} job {number}", project=str(folder))
    return folder


def names(user):
    table = user.app.page.projects
    return [table.at(index)["project"] for index in range(table.total)]


async def test_projects_are_sorted_filtered_and_opened_by_keys(ctx, tmp_path):
    create_task(ctx, title="dig")
    add_project(ctx, tmp_path / "apiary", 2)
    add_project(ctx, tmp_path / "vineyard", 3)
    async with cockpit() as user:
        await user.press("3")
        assert names(user) == ["apiary", "orchard", "vineyard"]
        await user.press(*"ssss")
        assert names(user) == ["vineyard", "apiary", "orchard"]
        assert user.selected["project"] == "orchard"
        await user.press("o")
        assert names(user) == ["orchard", "apiary", "vineyard"]
        await user.press("/", *"vine", "enter")
        await user.sees("1 of 3")
        await user.press("enter")
        await user.sees("Backlog 3", "vineyard job 2")


async def test_changes_are_shown_as_text_and_committed_without_untracked_files(ctx, repo):
    create_task(ctx, title="dig")
    write(repo, {"README.md": "[bold]pears[/]\n--- a rule\n", "new.txt": "x"})
    async with cockpit() as user:
        await user.press("3")
        await user.press("v")
        await user.sees("Changes in orchard", "+[bold]pears[/]", "+--- a rule", "-# Orchard", "untracked new.txt")
        await user.press("escape", "c", "enter")
        await user.sees("The message is empty")
        await user.press(*"Pears", "enter")
        await user.sees("✓ orchard git commit --all --message=Pears", "1▼")
        assert git(repo, "status", "--short") == "?? new.txt"
        await user.press("c", *"More", "tab", *"Yes", "enter")
        await user.sees("git add --all", "Nothing is uncommitted")
    assert git(repo, "log", "--format=%s").split() == ["More", "Pears", "Start"]


async def test_a_commit_that_git_refuses_keeps_its_message(ctx, repo):
    create_task(ctx, title="dig")
    write(repo, {"README.md": "pears\n", ".git/index.lock": ""})
    async with cockpit() as user:
        await user.press("3")
        await user.press("c", *"Pears", "enter")
        await user.sees("✗ orchard git commit", "git commit failed")
        (repo / ".git/index.lock").unlink()
        await user.press("c", "enter")
        await user.sees("Committed")
    assert git(repo, "log", "-1", "--format=%s") == "Pears"


async def test_a_fetch_shows_its_command_and_marks_what_changed(ctx, tmp_path):
    upstream = make_repo(tmp_path / "upstream")
    git(tmp_path, "clone", "-q", str(upstream), "copy")
    create_task(ctx, title="dig", project=str(tmp_path / "copy"))
    commit(upstream, "Newer")
    async with cockpit() as user:
        await user.press("3")
        await user.sees("↑0 ↓0")
        await user.press("f")
        await user.sees("git fetch --all", "↓1▲")


async def test_an_outside_write_appears_and_a_deleted_repository_is_a_message(ctx, tmp_path):
    folder = add_project(ctx, tmp_path / "apiary")
    async with cockpit() as user:
        await user.press("3")
        create_task(ctx, title="smoke the hive", project="apiary")
        await user.sees("smoke the hive", "2▲")
        shutil.rmtree(folder)
        await user.press("r")
        await user.sees("? missing")
        await user.press("v")
        await user.sees("✗ apiary git diff")


async def test_a_click_on_a_header_sorts_by_it_and_a_second_reverses(ctx, tmp_path):
    create_task(ctx, title="dig")
    add_project(ctx, tmp_path / "apiary", 2)
    add_project(ctx, tmp_path / "vineyard", 3)
    async with cockpit() as user:
        await user.press("3")

        async def click(title):
            await user.pilot.click(offset=(user.text.splitlines()[2].index(title), 2))
            await user.press()

        await click("Tasks")
        assert names(user) == ["vineyard", "apiary", "orchard"]
        await click("Tasks")
        assert names(user) == ["orchard", "apiary", "vineyard"]
        for title in ("Last commit", "Sync", "Branch", "Project"):
            await click(title)
            await user.sees(f"{title} ↓")
