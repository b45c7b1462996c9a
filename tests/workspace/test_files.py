import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from nexus_core.errors import Forbidden, Invalid, NotFound
from nexus_core.runtime.context import Context
from nexus_core.workspace.files import browse, change, read
from tests.support import call, files_holding, make_repo, nexus, nexus_json, write


def paths(page):
    return [item["path"] for item in page["items"]]


def test_text_round_trips_byte_for_byte(ctx, repo):
    text = "Đà Lạt → 東京 ✅\r\nAPI_KEY=fake1234tail\n\x0cno end"
    assert call(ctx, "fs_write", path="new folder/é.txt", content=text)["created"]
    assert (repo / "new folder/é.txt").read_bytes() == text.encode()
    assert call(ctx, "fs_read", path="new folder/é.txt")["content"] == text
    assert (
        call(ctx, "fs_read", path="new folder/é.txt", start_line=2, end_line=2)["content"] == "API_KEY=fake1234tail\n"
    )
    facts = call(ctx, "fs_info", path="new folder/é.txt")
    assert (facts["lines"], facts["line_ends"], facts["size"], facts["writable"]) == (
        3,
        "mixed",
        len(text.encode()),
        True,
    )
    assert (repo / "new folder/é.txt").stat().st_mode == (repo / "README.md").stat().st_mode


def test_other_encodings_work_or_name_the_cause(ctx, repo):
    for name in ("utf-8-sig", "utf-16", "cp1252"):
        call(ctx, "fs_write", path=name, content="caf", encoding=name)
        call(ctx, "fs_write", path=name, content="é", encoding=name, append=True)
        assert (repo / name).read_bytes() == "café".encode(name)
        assert call(ctx, "fs_read", path=name, encoding=name)["content"] == "café"
    assert call(ctx, "fs_read", path="utf-8-sig")["content"] == "café"
    assert "UTF-8" in call(ctx, "fs_read", path="cp1252")["warning"]
    with pytest.raises(Invalid, match="UTF-16"):
        call(ctx, "fs_read", path="utf-16")


def test_following_the_hints_reads_all_of_a_long_file(ctx, repo):
    text = "".join(f"line {number} 東京\n" for number in range(6_000)) + "é" * 40_000 + "\nend\n"
    write(repo, {"long.txt": text})
    seen, arguments = "", {}
    while True:
        shown = read.read.text(call(ctx, "fs_read", path="long.txt", **arguments))
        body, more, hint = shown.partition("\n[6,002 lines in all.")
        arguments = {name: int(value) for name, value in re.findall(r"(\w+)=(\d+)", hint)}
        seen += body + "\n" * (bool(more) and "start_column" not in arguments)
        if not more:
            break
    assert seen == text


def test_the_output_cap_holds_for_json_too(ctx, repo, monkeypatch):
    monkeypatch.setenv("NEXUS_MAX_OUTPUT", "1000")
    write(repo, {"a.txt": "123456789\n" * 500})
    result = call(ctx, "fs_read", path="a.txt")
    assert (len(result["content"]), result["truncated"], result["next"]) == (1_000, True, {"start_line": 101})


@pytest.mark.parametrize(
    ("tool", "arguments", "error", "cause"),
    [
        ("fs_read", {"path": "gone"}, NotFound, "does not exist"),
        ("fs_read", {"path": "."}, Invalid, "not a regular file"),
        ("fs_read", {"path": "pipe"}, Invalid, "not a regular file"),
        ("fs_read", {"path": "README.md", "start_line": 9}, Invalid, "start_line"),
        ("fs_read", {"path": "README.md", "encoding": "rot13"}, Invalid, "encoding"),
        ("fs_read", {"path": "a" * 300}, Invalid, "too long"),
        ("fs_write", {"path": "pipe", "content": ""}, Invalid, "not a regular file"),
        ("fs_write", {"path": "README.md/a", "content": ""}, Invalid, "cannot be used"),
        ("fs_write", {"path": "README.md", "content": "東", "encoding": "ascii"}, Invalid, "encoding"),
        ("fs_write", {"path": "a\0b", "content": ""}, Invalid, "NUL"),
        ("fs_delete", {"path": "gone"}, NotFound, "does not exist"),
        ("fs_delete", {"path": "", "recursive": True}, Forbidden, "workspace"),
        ("fs_list", {"path": "README.md"}, Invalid, "is a file"),
        ("fs_search", {}, Invalid, "pattern or glob"),
        ("fs_search", {"pattern": "(", "regex": True}, Invalid, "regular expression"),
        ("fs_search", {"pattern": "(a{9999}){9999}", "regex": True}, Invalid, "repeats"),
        ("fs_restore", {"id": "../x"}, NotFound, "fs_trash"),
    ],
)
def test_bad_input_names_its_cause_and_changes_nothing(ctx, repo, tool, arguments, error, cause):
    os.mkfifo(repo / "pipe")
    with pytest.raises(error, match=cause):
        call(ctx, tool, **arguments)
    assert (repo / "README.md").read_text() == "# Orchard\n"


def test_an_overwrite_is_restored_and_so_is_the_restoring(ctx, repo):
    (repo / "run.sh").write_bytes(b"\xff\r\nold")
    (repo / "run.sh").chmod(0o750)
    first = call(ctx, "fs_write", path="run.sh", content="new")
    assert call(ctx, "fs_write", path="run.sh", content="new")["trash_id"] is None
    assert stat.S_IMODE((repo / "run.sh").stat().st_mode) == 0o750
    second = call(ctx, "fs_restore", id=first["trash_id"])
    assert (repo / "run.sh").read_bytes() == b"\xff\r\nold"
    assert stat.S_IMODE((repo / "run.sh").stat().st_mode) == 0o750
    call(ctx, "fs_restore", id=second["trash_id"])
    assert (repo / "run.sh").read_text() == "new"


def test_a_deleted_folder_comes_back_from_the_command_line(ctx, repo, home):
    write(repo, {"src/deep/a.py": "kiln"})
    (repo / "src/link").symlink_to("deep/a.py")
    with pytest.raises(Invalid, match="recursive"):
        call(ctx, "fs_delete", path="src")
    call(ctx.derive(actor="claude:wren"), "fs_delete", path="src", recursive=True)
    assert not (repo / "src").exists()
    (item,) = nexus_json("trash")["items"]
    assert (item["path"], item["reason"], item["actor"]) == ("src", "deleted", "claude:wren")
    assert "Restored src" in nexus("trash", "restore", item["id"]).stdout
    assert (os.readlink(repo / "src/link"), (repo / "src/link").read_text()) == ("deep/a.py", "kiln")
    call(ctx, "fs_delete", path="src", recursive=True)
    with pytest.raises(Forbidden):
        call(ctx.derive(actor="claude:wren"), "fs_empty_trash", confirm=True)
    nexus("trash", "empty", "--yes")
    assert not files_holding(home, "kiln")


def test_the_trash_of_another_workspace_is_out_of_reach(ctx, repo):
    kept = call(ctx, "fs_delete", path="README.md")["trash_id"]
    with Context(cwd=str(make_repo(repo.with_name("grove")))) as other:
        assert call(other, "fs_trash")["total"] == 0
        with pytest.raises(Forbidden):
            call(other, "fs_restore", id=kept)
    assert paths(call(ctx, "fs_trash", path="README.md")) == ["README.md"]


def test_the_trash_keeps_to_its_age_and_size_and_refuses_what_it_cannot_keep(ctx, repo, clock, monkeypatch):
    monkeypatch.setenv("NEXUS_TRASH_MB", "1")
    write(repo, {f"{number}.bin": "x" * 240_000 for number in range(5)} | {"huge.bin": "x" * 260_000})
    for tool, arguments in (("fs_delete", {}), ("fs_write", {"content": ""})):
        with pytest.raises(Invalid, match="too large to keep"):
            call(ctx, tool, path="huge.bin", **arguments)
    assert (repo / "huge.bin").stat().st_size == 260_000
    for number in range(5):
        call(ctx, "fs_delete", path=f"{number}.bin")
    assert paths(call(ctx, "fs_trash")) == ["4.bin", "3.bin", "2.bin", "1.bin"]
    clock.advance(days=31)
    call(ctx, "fs_delete", path="README.md")
    assert paths(call(ctx, "fs_trash")) == ["README.md"]


def test_writers_at_once_lose_no_version(repo, home):
    def overwrite(number):
        with Context() as ctx:
            change.write(ctx, path="shared.txt", content=f"version {number}.")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(overwrite, range(12)))
    kept = [path.read_text() for path in (*home.glob(".nexus/trash/*/content"), repo / "shared.txt")]
    assert sorted(kept) == sorted(f"version {number}." for number in range(12))


def test_listing(ctx, repo):
    write(repo, {".gitignore": "out/\n", "out/a.py": "", "src/a.py": "", "src/b.ts": "", "src/test_a.py": ""})
    assert paths(call(ctx, "fs_list")) == [".git", "out", "src", ".gitignore", "README.md"]
    assert paths(call(ctx, "fs_list", recursive=True, glob="*.{py,ts}, !test_*")) == ["src/a.py", "src/b.ts"]
    assert paths(call(ctx, "fs_search", glob="test_*")) == ["src/test_a.py"]
    page = call(ctx, "fs_list", path="src", limit=1, offset=1)
    assert browse.list_folder.text(page) == "src/b.ts (0 B)\nShowing 1 of 3. Go on with offset=2."
    for glob in ("src/*.py,!src/test_*", "a.py", "src/**/a.py"):
        assert paths(call(ctx, "fs_list", path="src", glob=glob)) == ["src/a.py"]
    assert "Pass recursive" in call(ctx, "fs_list", glob="*.py")["warning"]


def test_searching(ctx, repo):
    write(repo, {".gitignore": "out/\n", "out/a.py": "C++", "b.js": "x" * 900 + "c++" + "y" * 900, "c.bin": "\0C++"})
    (repo / "a.py").write_bytes(b"\xef\xbb\xbfone\r\nC++ and C++\r\nthree\r\n")
    found = call(ctx, "fs_search", pattern="c++", context=1)
    assert (paths(found), found["total"], found["skipped"]) == (["a.py", "b.js"], 2, 1)
    assert browse.search.text(found).startswith("a.py:1- one\na.py:2: C++ and C++\na.py:3- three\nb.js:1: …xx")
    assert "xc++y" in found["items"][1]["text"]
    assert paths(call(ctx, "fs_search", pattern="c++", case_sensitive=True)) == ["b.js"]
    assert paths(call(ctx, "fs_search", pattern="c++", offset=1)) == ["b.js"]
    assert paths(call(ctx, "fs_search", pattern="c++", path="out")) == ["out/a.py"]
    for pattern, lines in ((r"^\w+e$", [1, 3]), ("$", [1, 2, 3]), ("^$", [])):
        assert [
            each["line"] for each in call(ctx, "fs_search", pattern=pattern, regex=True, path="a.py")["items"]
        ] == lines
    assert "pass regex" in call(ctx, "fs_search", pattern="one|three")["warning"]
    assert "warning" not in call(ctx, "fs_search", pattern="four()")


def test_matches_that_lie_close_together_show_each_line_once(ctx, repo):
    write(repo, {"a.txt": "\n".join("-xx-x---x------x")})
    shown = browse.search.text(call(ctx, "fs_search", pattern="x", path="a.txt", context=2))
    assert [int(line) for line in re.findall(r":(\d+)[:-] ", shown)] == [*range(1, 12), 14, 15, 16]
    assert re.findall(r":(\d+): x", shown) == ["2", "3", "5", "9", "16"]


def test_a_pattern_that_backtracks_is_stopped(ctx, repo, monkeypatch):
    monkeypatch.setattr(browse, "_SECONDS_A_FILE", 0.05)
    write(repo, {"a.txt": "a" * 200 + "!"})
    with pytest.raises(Invalid, match="too long"):
        call(ctx, "fs_search", pattern="(a|aa)+$", regex=True, path="a.txt")
