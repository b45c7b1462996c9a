"""`nexus setup` and `nexus doctor`, on settings as people really keep them."""

import json
import os
import shlex
import shutil
import sqlite3
import subprocess
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nexus_core.adapters import installation
from nexus_core.errors import Invalid, NotFound
from nexus_core.setup import differences, gemini_trust, jsonc, launcher
from nexus_core.setup.clients import setup_client
from nexus_core.setup.doctor import doctor
from nexus_core.setup.profiles import CLAUDE_HOOKS, PROFILES
from nexus_core.version import __version__
from tests.support import NEXUS, git, hook, nexus, write

THEIR_LINE = 'echo "it\'s $USER" | tr a-z A-Z'
JSONC = """// My settings
{
    /* See https://example.invalid, "quoted" */
    "theme": "dünkel // not a comment", // dark
    "mcpServers": {
        "kiln": {"command": "kiln", "args": []} // mine
    },
    "servers": {},
    "statusLine": {"type": "command", "command": LINE, "padding": 1},
    "permissions": {"allow": ["Bash(ls)"]},
    "hooks": {
        "SessionStart": [{"hooks": [{"type": "command", "command": "say nexus hook"}]}]
    }
}
""".replace("LINE", json.dumps(THEIR_LINE))
TOML = """# My settings
model = "gpt"   # the big one

[mcp_servers.kiln]
command = 'kiln' # mine

# Trusted folders
[projects."/work/a b"]
trust_level = "trusted"
"""
SAVED_AS = {
    "plain": lambda text: text.encode(),
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "no last line end": lambda text: text.rstrip().encode(),
    "empty": lambda text: b"",
}
every_client = pytest.mark.parametrize("client", PROFILES)
posix = pytest.mark.skipif(os.name == "nt", reason="uses a POSIX shell")


@pytest.fixture(autouse=True)
def no_client_on_path(monkeypatch):
    for name, profile in PROFILES.items():
        monkeypatch.setitem(PROFILES, name, profile._replace(programs=()))


def paths_of(ctx, client):
    return [file.path for file in PROFILES[client].settings_files(ctx.home)]


def seed(ctx, client, save=SAVED_AS["plain"]):
    paths = paths_of(ctx, client)
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(save(TOML if path.suffix == ".toml" else JSONC))
    return paths


def everything(home):
    return {path: path.is_file() and path.read_bytes() for path in home.rglob("*") if ".nexus" not in path.parts}


def set_up(ctx, client, remove=False):
    return setup_client(ctx, client=client, remove=remove, apply=True)["items"][0]["files"]


def read(path):
    return (tomllib.loads if path.suffix == ".toml" else jsonc.parse)(path.read_text(encoding="utf-8-sig"))


@every_client
@pytest.mark.parametrize("saved", [*SAVED_AS, None])
def test_setting_up_twice_and_removing_leaves_everything_as_it_was(ctx, home, client, saved):
    if saved:
        seed(ctx, client, SAVED_AS[saved])
    before = everything(home)
    assert all("nexus" in file["diff"] for file in setup_client(ctx, client=client)["items"][0]["files"])
    assert everything(home) == before

    changed = set_up(ctx, client)
    once = everything(home)
    assert [Path(file["path"]) for file in changed] == paths_of(ctx, client)
    for file in changed:
        assert Path(file["backup"]).read_bytes() == before.get(Path(file["path"]), b"")
        if saved == "windows":
            assert b"\n" not in once[Path(file["path"])].replace(b"\r\n", b"")
        if saved == "plain":
            assert all(comment in once[Path(file["path"])] for comment in (b"My settings", b" mine\n"))
    assert set_up(ctx, client) == [] and everything(home) == once

    set_up(ctx, client, remove=True)
    assert everything(home) == before
    assert set_up(ctx, client, remove=True) == []


@every_client
@pytest.mark.parametrize("edit", [("My settings", "Our settings"), ("kiln", "oven")])
def test_what_the_user_edits_in_between_survives_removal(ctx, client, edit):
    paths = seed(ctx, client)
    set_up(ctx, client)
    for path in paths:
        path.write_bytes(path.read_bytes().replace(*map(str.encode, edit)))
    set_up(ctx, client, remove=True)
    for path in paths:
        expected = (TOML if path.suffix == ".toml" else JSONC).replace(*edit)
        assert path.read_text(encoding="utf-8") == expected


def test_removal_without_a_set_up_takes_nothing_of_the_users(ctx):
    seed(ctx, "cursor", lambda _: b'{"version": 1}')
    seed(ctx, "claude", lambda _: b'{"permissions": {"allow": ["mcp__nexus__nexus_brief"]}}')
    assert set_up(ctx, "cursor", remove=True) == set_up(ctx, "claude", remove=True) == []


def test_a_comment_below_our_toml_table_belongs_to_the_user(ctx):
    config = paths_of(ctx, "codex")[0]
    set_up(ctx, "codex")
    theirs = "\n# For work\n[profiles.work]\nmodel = 'gpt'\n"
    approval = "\n[mcp_servers.nexus.tools.nexus_brief]\napproval_mode = 'approve'\n"
    config.write_text(config.read_text(encoding="utf-8") + approval + theirs, encoding="utf-8")
    set_up(ctx, "codex", remove=True)
    assert config.read_text(encoding="utf-8").strip() == theirs.strip()


@pytest.mark.parametrize(
    "text",
    [
        "mcp_optional_startup_grace_ms = 900\n",
        "[mcp_servers]\nkiln = { command = 'kiln' }\n",
        "mcp_servers.kiln.command = 'kiln'\nmodel = 'gpt'\n",
        "mcp_servers = { kiln = { command = 'kiln' } }\n",
        "[mcp_servers.a]\ncommand = 'a'\n[tui]\nx = 1\n[mcp_servers.b]\ncommand = 'b'\n",
        "[mcp_servers.nexus]\ncommand = 'node'\nargs = ['other.js']\n",
    ],
)
def test_other_ways_of_writing_toml_work_too(ctx, text):
    config = seed(ctx, "codex", lambda _: b"")[0]
    config.write_text(text, encoding="utf-8")
    set_up(ctx, "codex")
    settings = read(config)
    assert "NEXUS_HOME" in settings["mcp_servers"]["nexus"]["env_vars"]
    assert settings["mcp_optional_startup_grace_ms"] == (900 if "900" in text else 10_000)
    config.write_text("# Later\n" + config.read_text(encoding="utf-8"), encoding="utf-8")
    set_up(ctx, "codex", remove=True)
    assert read(config) == tomllib.loads(text) and "# Later" in config.read_text(encoding="utf-8")


@every_client
@pytest.mark.parametrize(
    "content", [b'{"a": ', b"[]", b"\xff\xfe{\0}\0", b'{"hooks": 3, "mcpServers": 3}', b"[" * 9999]
)
def test_an_unusable_file_is_left_alone_and_so_are_the_others(ctx, home, client, content):
    broken = seed(ctx, client)[-1]
    broken.write_bytes(content)
    before = everything(home)
    with pytest.raises(Invalid, match="Nothing was changed") as error:
        set_up(ctx, client)
    assert str(broken) in error.value.message and everything(home) == before


def test_bare_setup_finds_the_installed_clients_and_gets_past_a_broken_one(ctx, home):
    with pytest.raises(NotFound, match="nexus setup claude"):
        setup_client(ctx)
    seed(ctx, "gemini")
    seed(ctx, "codex")[0].write_bytes(b"[oops")
    codex, gemini = setup_client(ctx, apply=True)["items"]
    assert "config.toml cannot be edited" in codex["error"]
    assert gemini["files"] and not (home / ".claude").exists()


def test_the_command_asks_first_and_a_session_leaves_no_litter(home, repo):
    assert "+++" in nexus("setup", "codex", stdin="n\n", code=1).stdout
    assert not (home / ".codex").exists()
    assert "trust" in nexus("setup", "codex", stdin="y\n").stdout
    hook("SessionStart")
    assert git(repo, "status", "--porcelain", "--ignored") == ""


def test_a_moved_installation_replaces_its_entries_and_keeps_the_users_options(ctx, home, monkeypatch):
    settings, state = seed(ctx, "claude")
    with monkeypatch.context() as patch:
        patch.setattr(installation, "command", lambda: ["/old place/bin/nexus"])
        set_up(ctx, "claude")
    state.write_bytes(state.read_bytes().replace(b'"mcp"', b'"mcp", "--toolsets", "all"'))
    set_up(ctx, "claude")
    assert b"old place" not in settings.read_bytes() + state.read_bytes()
    assert len(read(settings)["hooks"]["SessionStart"]) == 2
    assert read(state)["mcpServers"]["nexus"]["args"][-3:] == ["mcp", "--toolsets", "all"]
    assert shlex.split(read(settings)["statusLine"]["command"])[-3:] == ["statusline", "--chain", THEIR_LINE]
    set_up(ctx, "claude", remove=True)
    assert settings.read_text(encoding="utf-8") == JSONC


@posix
def test_commands_run_from_a_folder_with_spaces_and_quotes(ctx, tmp_path, monkeypatch):
    program = tmp_path / "Team's Work $HOME" / "nexus"
    program.parent.mkdir()
    program.write_text(f'#!/bin/sh\nexec {shlex.join(NEXUS)} "$@"\n', encoding="utf-8")
    program.chmod(0o755)
    monkeypatch.setattr(installation, "command", lambda: [str(program)])
    monkeypatch.setenv("USER", "wren")
    path = seed(ctx, "claude")[0]
    set_up(ctx, "claude")

    def shell(entry):
        payload = '{"hook_event_name": "SessionStart"}'
        return subprocess.run(entry["command"], shell=True, input=payload, capture_output=True, text=True).stdout

    assert "<nexus-brief>" in shell(read(path)["hooks"]["SessionStart"][1]["hooks"][0])
    assert shell(read(path)["statusLine"]).startswith("IT'S WREN\n")


def test_windows_commands_are_quoted_for_the_shell_that_runs_them(ctx, home, monkeypatch):
    monkeypatch.setattr(launcher, "WINDOWS", True)
    monkeypatch.setattr(installation, "command", lambda: [r"C:\Team's Work\nexus.exe"])
    found = {}
    for client in ("claude", "gemini"):
        set_up(ctx, client)
        assert set_up(ctx, client) == []
        found[client] = read(paths_of(ctx, client)[0])["hooks"]["SessionStart"][0]["hooks"][0]
        set_up(ctx, client, remove=True)
    assert (found["claude"]["command"], found["claude"]["args"]) == (r"C:\Team's Work\nexus.exe", ["hook"])
    assert found["gemini"]["command"] == "& 'C:/Team''s Work/nexus.exe' hook"
    assert everything(home) == {}
    monkeypatch.setattr(installation, "command", lambda: [r"C:\tools\nexus.exe"])
    assert launcher.shell_line("hook", powershell=True) == "C:/tools/nexus.exe hook"


_words = st.sampled_from(["a", "b", "c", '"', "//", "/*", ",}", "é"])
_values = st.recursive(
    st.none() | st.integers(2, 4) | _words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_words, inner, max_size=3),
    max_leaves=6,
)
_objects = st.dictionaries(_words, _values, max_size=4)


@given(_objects, _objects, st.sampled_from([None, 2, "\t"]), st.booleans())
def test_any_edit_gives_the_wanted_json_and_keeps_the_comments(old, new, indent, commented):
    text = json.dumps(old, indent=indent).replace("\n", " // note\n" if commented else "\n")
    notes = text.count("// note")
    for step in differences.between(old, new):
        text = jsonc.edit(text, step)
    assert jsonc.parse(text, trailing_commas=False) == new
    assert text.count("// note") == notes


def test_trailing_commas_are_kept_for_the_editors_that_allow_them(ctx):
    text = '{\n\t"servers": {\n\t\t"kiln": {"command": "kiln",},\n\t},\n}\n'
    path = seed(ctx, "vscode", lambda _: text.encode())[0]
    set_up(ctx, "vscode")
    assert list(read(path)["servers"]) == ["kiln", "nexus"]
    path.write_bytes(path.read_bytes().replace(b"kiln", b"oven"))
    set_up(ctx, "vscode", remove=True)
    assert path.read_text(encoding="utf-8") == text.replace("kiln", "oven")


def test_the_plugin_has_the_same_hooks_and_version():
    plugin = Path(__file__).parent.parent / "plugin"
    hooks = read(plugin / "hooks" / "hooks.json")["hooks"]
    assert {event: groups[0].get("matcher", "") for event, groups in hooks.items()} == CLAUDE_HOOKS
    assert read(plugin / ".claude-plugin" / "plugin.json")["version"] == __version__


def troubles(ctx):
    found = [item for item in doctor(ctx)["items"] if item["status"] != "ok"]
    assert all(item["fix"] for item in found)
    return {item["name"]: f"{item['status']}: {item['detail']}" for item in found}


def test_doctor_runs_the_hook_and_server_and_names_what_is_left_to_do(ctx, home):
    set_up(ctx, "claude")
    set_up(ctx, "codex")
    (home / ".gemini").mkdir()
    assert troubles(ctx) == {
        "codex hook": "warning: It is not trusted yet, so Codex skips it.",
        "gemini": "warning: It is installed, but not connected to Nexus.",
    }
    assert ctx.db.value("SELECT count(*) FROM sessions") == 0


@pytest.mark.parametrize(
    ("rules", "variables", "trusted"),
    [
        (None, {}, False),
        ({"{repo}": "TRUST_FOLDER"}, {}, True),
        ({"{above}": "TRUST_FOLDER"}, {}, True),
        ({"{repo}-old": "TRUST_PARENT"}, {}, True),
        ({"{repo}/src": "TRUST_FOLDER", "{repo}-old": "TRUST_FOLDER"}, {}, False),
        ({"{above}": "TRUST_FOLDER", "{repo}": "DO_NOT_TRUST"}, {}, False),
        ({"{repo}": "TRUST_FOLDER", "{above}": "DO_NOT_TRUST"}, {}, True),
        ({"{repo}": "DO_NOT_TRUST"}, {"GEMINI_CLI_TRUST_WORKSPACE": "true"}, True),
        ({"{repo}": "TRUST_FOLDER"}, {"GEMINI_RESTRICTED_MODE": "true"}, False),
        ({"{repo}": "TRUST_FOLDER"}, {"GEMINI_CLI_TRUSTED_FOLDERS_PATH": "elsewhere.json"}, False),
    ],
)
def test_gemini_trusts_a_folder_by_the_longest_rule_that_covers_it(home, repo, monkeypatch, rules, variables, trusted):
    if rules:
        named = {name.format(repo=repo, above=repo.parent): level for name, level in rules.items()}
        write(home, {".gemini/trustedFolders.json": f"// Mine\n{json.dumps(named)}"})
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert gemini_trust.trusts(str(repo), {}, str(home)) is trusted
    unchecked = {"security": {"folderTrust": {"enabled": False}}}
    assert gemini_trust.trusts(str(repo), unchecked, str(home)) is ("GEMINI_RESTRICTED_MODE" not in variables)


def test_doctor_finds_a_missing_program_a_broken_file_and_logged_failures(ctx, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(installation, "command", lambda: ["/gone/nexus"])
        set_up(ctx, "gemini")
    seed(ctx, "cursor")[0].write_bytes(b"{")
    nexus("hook", stdin="not json")
    found = troubles(ctx)
    assert found["gemini hook"].startswith("failed: /gone/nexus cannot be started")
    assert found["gemini server"].startswith("failed") and found["cursor"].startswith("failed")
    assert "not a JSON object" in found["errors"]


def test_doctor_finds_a_damaged_store_and_exits_with_1(home):
    nexus("task", "Prune")
    connection = sqlite3.connect(home / ".nexus" / "nexus.db", isolation_level=None)
    connection.execute("DELETE FROM projects")
    connection.close()
    result = json.loads(nexus("doctor", "--json", code=1).stdout)
    assert not result["ok"] and "damaged" in result["items"][0]["detail"]


@every_client
def test_removal_takes_everything_out_even_if_the_backups_are_gone(ctx, client):
    paths = seed(ctx, client)
    before = [read(path) for path in paths]
    set_up(ctx, client)
    shutil.rmtree(Path(ctx.home, "backups"))
    set_up(ctx, client, remove=True)
    for path, old in zip(paths, before, strict=True):
        # An empty section and a version number cannot be told from the user's own.
        assert {name: value for name, value in read(path).items() if value and name != "version"} == {
            name: value for name, value in old.items() if value
        }


def test_a_section_of_the_wrong_shape_is_named(ctx):
    seed(ctx, "gemini", lambda _: b'{"theme": "dark", "mcpServers": null}')
    with pytest.raises(Invalid, match='its section "mcpServers"'):
        set_up(ctx, "gemini")
