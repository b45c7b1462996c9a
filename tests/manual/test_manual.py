"""Every command in the README and the manual is run, here or by a named test, or says which service it needs."""

import ast
import os
import re
import shutil
import subprocess
import sys
from functools import cache

import pytest

from tests.embedding_api import KEY, EmbeddingApi
from tests.interface import tree
from tests.manual import notes, pages, shell

_HARMLESS = ("echo", "git diff", "cat")
_ADDRESS = re.compile(
    r"://|localhost|extras \w|\bnpx\b|\buvx\b|\b\d+\.\d+\.\d+\.\d+|\w\.(com|org|net|io|dev|example)\b"
)
"""What might reach a host or install a package is never run."""


def treatment(command):
    """Whether it is run here, run elsewhere, marked, or only names a command and so is checked against the tree."""
    if command.needs:
        return "marked"
    if any(re.fullmatch(pattern, command.line) for pattern in notes.ELSEWHERE):
        return "elsewhere"
    is_name = command.inline and (command.line in notes.NAMES or tree.is_partial(command.words or []))
    if command.words is not None and (command.has_placeholder or is_name):
        return "named"
    is_ours = command.words is not None or command.line.startswith(_HARMLESS)
    return "run" if is_ours and not _ADDRESS.search(command.line) else "unaccounted"


@cache
def plans():
    """What each page runs. A span is run once in all, by the first page that has it unless a block does."""
    everything = {name: pages.read(name) for name in pages.names()}
    seen = {each.line for found in everything.values() for each in found if each.needs or not each.inline}
    chosen = {}
    for name, found in everything.items():
        chosen[name] = [each for each in found if treatment(each) == "run" and not (each.inline and each.line in seen)]
        seen |= {each.line for each in chosen[name]}
    return {name: found for name, found in chosen.items() if found}


def faults(commands):
    found = []
    for command in commands:
        if command.words is not None and (problem := tree.misfit(command.words)):
            found.append(f"{command.line}: {problem}")
        elif treatment(command) == "unaccounted":
            found.append(f"{command.line}: say what it needs (see pages.py), or name its test in notes.py")
    return found


def noted(table, line, otherwise):
    return next((value for start, value in table.items() if line.startswith(start)), otherwise)


def failures(commands):
    found = []
    for command in commands:
        for step in (*map(pages.Command, noted(notes.GIVEN, command.line, ())), command):
            code, output = shell.run(step.line, noted(notes.TYPED, step.line, "y\n" * 9))
            if code != step.code or "Traceback" in output:
                found.append(f"$ {step.line}\nexit {code}: {output[-600:]}")
    return found


def test_every_command_fits_the_tree_and_is_accounted_for():
    found = [f"{name}: {fault}" for name in pages.names() for fault in faults(pages.read(name))]
    assert not found, "\n".join(found)
    lines = [each.line for found in plans().values() for each in found]
    assert len(lines) > 150
    assert [start for start in notes.GIVEN if not any(line.startswith(start) for line in lines)] == []


@pytest.mark.parametrize("page", plans())
def test_the_commands_of_a_page_work(page, world, monkeypatch):
    monkeypatch.setenv("TESTS", str(pages.ROOT / "tests"))
    with EmbeddingApi() as embeddings:
        monkeypatch.setenv("NEXUS_EMBED_URL", embeddings.url)
        monkeypatch.setenv("NEXUS_EMBED_MODEL", "mock")
        monkeypatch.setenv("NEXUS_EMBED_KEY", KEY)
        found = failures(plans()[page])
        embeddings.shutdown()
    assert not found, "\n".join(found)


@pytest.mark.parametrize("pattern", notes.ELSEWHERE)
def test_a_command_that_is_run_elsewhere_is_in_the_manual_and_in_that_test(pattern):
    path, name, sign = notes.ELSEWHERE[pattern]
    source = (pages.ROOT / path).read_text(encoding="utf-8")
    if name:
        (test,) = (node for node in ast.parse(source).body if getattr(node, "name", "") == name)
        source = "\n".join(source.splitlines()[test.lineno - 1 : test.end_lineno])
    assert sign in source
    assert any(re.fullmatch(pattern, each.line) for page in pages.names() for each in pages.read(page))


def test_every_link_leads_somewhere_and_the_readme_to_every_page():
    assert [f"{name}: {link}" for name in pages.names() for link in pages.links(name) if not pages.exists(link)] == []
    assert set(pages.names()) - {link.partition("#")[0] for link in pages.links("README.md")} == {"README.md"}
    assert not pages.exists("README.md#no-such-heading")


def test_a_picture_is_redrawn(tmp_path):
    (tmp_path / "scripts").mkdir()
    script = shutil.copy(pages.ROOT / "scripts" / "screenshots.py", tmp_path / "scripts")
    subprocess.run([sys.executable, script, "command"], check=True, timeout=300)
    assert "tidewatch" in (tmp_path / "docs" / "images" / "command.svg").read_text(encoding="utf-8")


PAGE = """
```sh
nexus task 'Fix #1'  # works
nexus done 2
nexus done 3         # exit 1
make all
make                 # needs: a compiler
```
Run `nexus tasks --soon`, `nexus show REF --deep`, `nexus done`, `nexus hub join https://a.example` (needs: a hub)
or `nexus fetch a.example`.
"""


@pytest.mark.skipif(os.name == "nt", reason="The examples are for a POSIX shell")
def test_a_new_example_is_found_and_a_wrong_one_fails():
    found = pages.commands(PAGE)
    assert " ".join(map(treatment, found)) == "run run run unaccounted marked run named named marked unaccounted"
    wrong = ["make all", "nexus tasks --soon", "nexus show REF --deep", "nexus fetch a.example"]
    assert [fault.partition(":")[0] for fault in faults(found)] == wrong
    assert [failure.splitlines()[0] for failure in failures(found[:3])] == ["$ nexus done 2"]
