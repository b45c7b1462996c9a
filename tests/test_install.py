"""Nexus as users get it: built, installed away from the checkout, and run from there."""

import importlib.util
import json
import os
import shutil
import sys
import sysconfig
import tomllib
import venv
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from nexus_core.adapters import extras, installation
from nexus_core.errors import Invalid, Unavailable
from nexus_core.setup.doctor import doctor
from tests import posix_only, smoke
from tests.embedding_api import EmbeddingApi
from tests.support import commit, git, joined, make_repo, write

CHECKOUT = Path(__file__).parent.parent
PROJECT = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
SOURCES = ("nexus_core", "nexus_tui", "themes", "pyproject.toml", "README.md", ".gitignore")
OFFLINE = ("--no-deps", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check")

_spec = importlib.util.spec_from_file_location("install", CHECKOUT / "scripts" / "install.py")
script = importlib.util.module_from_spec(_spec)
_spec.loader.exec_module(script)


@pytest.fixture
def source(tmp_path):
    """A repository of the working tree, which each test deletes once it has installed it."""
    folder = make_repo(tmp_path / "source")
    for name in SOURCES:
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, folder)
    commit(folder, "Release")
    return folder


class Environment(smoke.User):
    """A new virtual environment. It holds only what `lend` links into it from this one, so nothing is downloaded."""

    def __init__(self, folder, home, repo):
        venv.create(folder, symlinks=os.name != "nt")
        super().__init__(script.program(folder, "nexus"), home, repo)
        self.python = script.program(folder, "python")
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(folder)}))

    def lend(self, *requirements):
        waiting, seen = list(map(Requirement, requirements)), set()
        while waiting:
            if (key := ((wanted := waiting.pop()).name, *sorted(wanted.extras))) in seen:
                continue
            seen.add(key)
            found = metadata.distribution(wanted.name)
            for name in {line.split(",")[0].split("/")[0] for line in found.read_text("RECORD").splitlines()}:
                if name not in ("..", "__pycache__") and not (link := self.packages / name).is_symlink():
                    link.symlink_to(target := found.locate_file(name), target.is_dir())
            for each in map(Requirement, found.requires or ()):
                if not each.marker or any(each.marker.evaluate({"extra": name}) for name in ("", *wanted.extras)):
                    waiting.append(each)

    def pip(self, *arguments):
        return self.run(self.python, "-m", "pip", *arguments)


@pytest.fixture
def user(tmp_path, home, repo, models):
    """Their environment has what a default install brings, and none of the extras."""
    made = Environment(tmp_path / "Team Work" / "venv", home, repo)
    made.lend(*PROJECT["dependencies"], "pip", "hatchling")
    return made


def test_a_default_install_from_git_does_the_main_job_and_loads_every_part(user, source, tmp_path):
    user.pip("install", *OFFLINE, "--no-compile", f"git+{source.as_uri()}@{git(source, 'rev-parse', 'HEAD')}")
    source.rename(tmp_path / "gone")
    smoke.main_job(user)

    seen = json.loads(user.run(user.python, "-I", CHECKOUT / "tests" / "light_tour.py", tmp_path / "demo"))
    assert "Team Work" in seen["where"] and not seen["extras"]
    assert seen["unloadable"] == ["nexus_core.adapters.model", "nexus_core.store.vectors"]
    assert len(seen["help"]) > 150 and all("Usage: nexus" in page for page in seen["help"])
    assert sorted(seen["themes"]) == sorted(file.stem for file in (CHECKOUT / "themes").glob("*.toml"))
    assert len(seen["screens"]) >= 11 and all("tidewatch" in text for text in seen["screens"].values())
    assert not seen["errors"]


def test_a_default_install_from_a_wheel_names_the_command_that_adds_an_extra(user, source, tmp_path):
    user.pip("wheel", *OFFLINE, "--wheel-dir", tmp_path / "dist", source)
    user.pip("install", *OFFLINE, "--no-compile", *(tmp_path / "dist").glob("nexus_cockpit-*.whl"))
    for name in ("source", "dist"):
        (tmp_path / name).rename(tmp_path / f"{name} has gone")
    smoke.main_job(user)

    def run_line(extra):
        return f"Run `{joined(user.program, 'extras', 'add', extra)}`."

    error = user.json("index", code=1)["error"]
    assert (error["code"], error["next_step"]) == ("unavailable", run_line("embeddings"))
    with EmbeddingApi() as api:
        user.env |= {"NEXUS_EMBED_URL": api.url, "NEXUS_ALLOWED_ADDRESSES": f"127.0.0.1:{api.server_port}"}
        _, recalled, asked, browsed = user.over_mcp(
            ("nexus_store_memory", {"content": "Deploys go out on Tuesdays"}),
            ("nexus_recall_memory", {"query": "deploy"}),
            ("nexus_ask_overseer", {"question": "Well?"}),
            ("browse", {"url": api.url}),
        )
    assert "Tuesdays" in (text := recalled["content"][0]["text"]) and run_line("embeddings") in text
    assert asked["isError"] and run_line("models") in asked["content"][0]["text"]
    assert browsed["isError"] and run_line("browser") in browsed["content"][0]["text"]

    # A folder stands in for the package index.
    (index := tmp_path / "index").mkdir()
    user.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": index.as_uri(), "PIP_CONFIG_FILE": os.devnull}
    _write_wheel(index, "playwright", "1.50")
    _write_wheel(index, "playwright", "2.0")
    user.run(run_line("browser").split("`")[1], shell=True)
    assert [path.name for path in user.packages.glob("playwright-*")] == ["playwright-1.50.dist-info"]
    assert script.installed_extras(user.python) == {"browser"}


def _write_wheel(folder, name, version):
    about = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", "")
        wheel.writestr(f"{about}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{about}/RECORD", "")


def test_the_extras_have_the_same_names_everywhere_and_all_holds_each():
    declared = PROJECT["optional-dependencies"]
    assert {*extras.EXTRAS, "all"} == set(script.EXTRAS) == declared.keys() - {"dev"}
    assert Requirement(*declared["all"]).extras == set(extras.EXTRAS) and "nexus-cockpit[all]" in declared["dev"]


def test_extras_are_named_as_people_type_them():
    assert extras.chosen(["Browser, MODELS"]) == extras.chosen(["models", "browser"]) == ["models", "browser"]
    assert extras.chosen(["all"]) == list(extras.EXTRAS)
    for wrong in ("dev", " "):
        with pytest.raises(Invalid, match="embeddings, models, browser or all"):
            extras.chosen([wrong])
    assert script.read_arguments(["--with=Models,browser", "task", "-p", "high"]) == (
        {"models", "browser"},
        ["task", "-p", "high"],
    )
    with pytest.raises(SystemExit):
        script.read_arguments(["--with", "modles"])


def test_doctor_says_which_extras_are_there_and_warns_of_one_that_is_wanted(ctx, monkeypatch):
    def check():
        return next(item for item in doctor(ctx)["items"] if item["name"] == "extras")

    monkeypatch.setitem(sys.modules, "fastembed", None)
    assert (check()["status"], check()["detail"]) == ("ok", "Installed: models, browser. Not installed: embeddings.")
    monkeypatch.setenv("NEXUS_EMBED_URL", os.environ["NEXUS_OSV_URL"])
    assert check()["status"] == "warning" and check()["fix"].endswith("extras add embeddings`.")


def test_doctor_names_a_setting_that_nothing_reads(ctx, home):
    write(home, {".nexus/config.toml": "Lease-Minutes = 5\nallow_shel = true\nzzz = 1\n[keys]\n"})
    (check,) = (item for item in doctor(ctx)["items"] if item["name"] == "settings")
    assert check["status"] == "warning"
    assert check["detail"] == "Nexus has no such setting: allow_shel (did you mean allow_shell?), zzz."


def test_without_pip_it_uses_uv_or_else_gets_pip(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "pip", None)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert [command[3] for command in extras.install_commands(["browser"])] == ["ensurepip", "pip"]
    monkeypatch.setitem(sys.modules, "ensurepip", None)
    with pytest.raises(Unavailable, match="Put uv on PATH"):
        extras.install_commands(["browser"])
    (tmp_path / ("uv.exe" if os.name == "nt" else "uv")).touch(mode=0o755)
    ((program, *words),) = extras.install_commands(["browser"])
    assert Path(program).stem == "uv" and words[words.index("--python") + 1] == sys.executable


def test_the_executable_starts_itself_and_never_offers_to_install(monkeypatch):
    monkeypatch.setattr(installation, "FROZEN", True)
    assert installation.command() == [sys.executable]
    option = installation.module_command("nexus_core.insight.overlap_scan")[1]
    assert f'"{option}"' in (CHECKOUT / "scripts" / "executable" / "entry.py").read_text(encoding="utf-8")
    with pytest.raises(Unavailable, match=r"install\.py --with models"):
        extras.install_commands(["models"])


def test_each_test_that_windows_skips_exists():
    for name in (name for names in posix_only.REASONS.values() for name in names):
        file, _, test = name.partition("::")
        assert (path := CHECKOUT / "tests" / file).exists(), name
        assert not test or f"def {test}" in path.read_text(encoding="utf-8"), name


def test_the_install_script_refuses_an_old_python_before_it_makes_anything(tmp_path, monkeypatch):
    monkeypatch.setattr(script, "OLDEST_PYTHON", (sys.version_info.major, sys.version_info.minor + 1))
    with pytest.raises(SystemExit, match="or newer"):
        script.prepare(tmp_path / "venv")
    assert not (tmp_path / "venv").exists()


@pytest.mark.skipif(os.name == "nt", reason="On Windows the script copies a launcher")
def test_the_install_script_links_the_command_but_never_over_another_program(home, tmp_path, monkeypatch):
    nexus, link = tmp_path / "nexus", home / ".local" / "bin" / "nexus"
    nexus.touch(mode=0o755)
    monkeypatch.setenv("PATH", str(home))
    assert "on your PATH" in script.expose(str(nexus))
    monkeypatch.setenv("PATH", str(link.parent))
    assert script.expose(str(nexus)) == "Run it as: nexus"
    link.unlink()
    link.write_text("another", encoding="utf-8")
    assert "left alone" in script.expose(str(nexus))
    assert link.read_text(encoding="utf-8") == "another"
