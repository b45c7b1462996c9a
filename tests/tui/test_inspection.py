from tests.support import call, make_repo, write
from tests.tui.driver import cockpit
from tests.workspace.osv import Osv


async def test_the_selected_project_is_scanned_and_reviewed(ctx, tmp_path, monkeypatch):
    apiary = make_repo(tmp_path / "apiary")
    call(ctx, "nexus_create_task", title="dig", project=str(apiary))
    code = 'import os\nURL = "postgres://app:k7Qz93vb@db.invalid/x"\ndef f(name):\n    os.system("ls [/" + name)\n'
    write(apiary, {"hive.py": code, "requirements.txt": "idna==3.4\n"})
    with Osv() as osv:
        monkeypatch.setenv("NEXUS_OSV_URL", osv.url)
        async with cockpit() as user:
            await user.press("3")
            await user.press("g", "a", "enter")
            await user.sees("Secrets in apiary", "high hive.py:2 Password in a URL")
            await user.press("escape", "a", *"inj", "enter")
            await user.sees('high hive.py:4 Command injection: `os.system("ls [/" + name)`')
            await user.press("escape", "R")
            await user.sees("Review of apiary", "FAIL", "hive.py:4 Command injection")
            assert not osv.requests
            await user.press("escape", "a", *"dep", "enter")
            await user.sees("CLEAN: 1 of 1 package checked")


async def test_a_file_comes_back_from_the_trash_and_what_replaced_it_is_kept(ctx, repo):
    call(ctx, "nexus_create_task", title="dig")
    call(ctx.derive(actor="claude:wren"), "fs_write", path="README.md", content="oops")
    async with cockpit(readonly=True) as user:
        await user.press("3")
        await user.press("t", "enter", "enter")
        await user.sees("Nexus was opened read-only")
    assert (repo / "README.md").read_text() == "oops"
    async with cockpit() as user:
        await user.press("3")
        await user.press("t")
        await user.sees("Trash of orchard", "README.md", "overwritten by claude")
        await user.press("enter", "enter")
        await user.sees("Restored README.md")
    assert (repo / "README.md").read_text() == "# Orchard\n"
    assert [entry["reason"] for entry in call(ctx, "fs_trash")["items"]] == ["replaced"]
