import json
import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nexus_core.workspace.project import manifests, pack
from nexus_core.workspace.reading import tokens
from tests.support import call, nexus, write

UNITTEST = "import unittest\n\nclass A(unittest.TestCase):\n    def test_a(self): pass\n"


def package(**scripts):
    return json.dumps({"name": "kiln", "scripts": scripts})


@pytest.fixture(autouse=True)
def python_on_path(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


def test_finding_the_check(ctx, repo):
    cases = [
        ({}, None),
        ({"package.json": package(test='echo "Error: no test specified" && exit 1')}, None),
        ({"package.json": "\ufeff" + package(test="vitest")}, "npm test"),
        ({"package.json": package(test="vitest", check="tsc"), "pnpm-lock.yaml": ""}, "pnpm test"),
        ({"package.json": package(test="vitest", check="tsc && vitest"), "yarn.lock": ""}, "yarn run check"),
        ({"package.json": package(test="vitest"), "bun.lock": ""}, "bun run test"),
        ({"package.json": '{"scripts": ["test"]}', "go.mod": "module a"}, "go test ./..."),
        ({"Makefile": "check: lint test\r\ntest:\r\n\tgo test\r\n", "go.mod": ""}, "make check"),
        ({"Makefile": "check:\n\truff check\n\ntest:\n\tpytest\n"}, "make test"),
        ({"Makefile": "test := 1\nall:\n", "Cargo.toml": ""}, "cargo test"),
        ({"justfile": "test *args:\n  cargo test\n", "Cargo.toml": ""}, "just test"),
        ({"pyproject.toml": "[tool.pytest.ini_options]", "uv.lock": ""}, "uv run python -m pytest"),
        ({"pyproject.toml": "[broken", "tests/test_a.py": "def test_a(): pass"}, "python -m pytest"),
        ({"manage.py": "", "shop/tests.py": UNITTEST}, "python manage.py test"),
        ({"pom.xml": "", "mvnw": ""}, "./mvnw test"),
        ({"scripts/check.sh": "", "package.json": package(test="jest")}, "bash scripts/check.sh"),
    ]
    for number, (files, expected) in enumerate(cases):
        write(repo / str(number), files | {"a.txt": ""})
        assert manifests.check_command(ctx, repo / str(number)) == expected, files


@pytest.mark.parametrize("files", [["test_a.py"], ["tests/test_a.py"], ["tests/test_a.py", "tests/__init__.py"]])
def test_the_found_command_really_runs_the_tests(ctx, repo, files):
    write(repo, {name: "" if "init" in name else UNITTEST for name in files})
    result = call(ctx, "cmd_execute", command=call(ctx, "project_analyze")["check_command"])
    assert (result["exit_code"], "Ran 1 test" in result["stderr"]) == (0, True)


def test_analysis_and_survey(ctx, repo):
    write(
        repo,
        {
            "pyproject.toml": '[project]\nname = "kiln"\ndependencies = ["rich>=15", "httpx[http2]"]\n[tool.ruff]\n',
            "package.json": "{",
            "kiln/__main__.py": "# TODO: heat\n" + "a = 1\n" * 9 + "todo = 'TODO'\n",
            "web/package.json": package(build="vite build"),
            "web/view.ts": "let a\n",
            "web/dist/bundle.js": "x" * 9_000,
        },
    )
    found = call(ctx, "project_analyze")
    assert (found["name"], found["dependencies"], found["parts"]) == ("kiln", ["rich", "httpx"], ["web"])
    assert [each["name"] for each in found["languages"]] == ["Python", "TypeScript"]
    assert (found["entry_points"], found["commands"]["lint"]) == (["kiln/__main__.py"], "ruff check .")
    assert found["problems"][0].startswith("package.json cannot be read")
    assert "build: npm run build" in nexus("workspace", "analyze", ".", cwd=repo / "web").stdout
    survey = call(ctx, "project_scan")
    assert (survey["files"], survey["todos"], survey["largest"][0]["path"]) == (7, 1, "web/dist/bundle.js")
    assert survey["folders"][0] == {"name": "kiln/", "files": 1, "lines": 11}


def test_suggestions_go_as_they_are_followed(ctx, repo):
    write(
        repo, {"README.md": " ", "package.json": package(), "index.js": "a", ".env": "A=1", "node_modules/a/b.js": ""}
    )
    names = [item["name"] for item in call(ctx, "project_suggest")["items"]]
    assert names[:2] == ["secrets", "tests"]
    assert set(names[2:]) == {"litter", "readme", "gitignore", "ci", "lock_file", "lint", "licence", "agent_notes"}
    write(
        repo,
        {".gitignore": ".env\nnode_modules", "package.json": package(test="jest", lint="eslint ."), "README.md": "a"},
    )
    write(repo, dict.fromkeys(["a.test.js", "yarn.lock", "LICENSE.md", "AGENTS.md", ".github/workflows/a.yml"], ""))
    assert call(ctx, "project_suggest")["items"] == []


@pytest.fixture
def large(repo):
    write(repo, {f"src/{number % 7}/m{number}.py": f"名前 = {number}\n" * (number * 9 + 1) for number in range(80)})
    write(repo, {".env": "PLAIN=hidden", "main.py": "OVEN_API_KEY = 'fake1234.tail5678'\n", "uv.lock": "locked"})


def test_a_pack_never_exceeds_its_budget(ctx, large):
    @settings(max_examples=15)
    @given(st.integers(100, 40_000))
    def holds(budget):
        result = call(ctx, "project_pack", max_tokens=budget)
        assert budget * 0.5 < tokens.estimate(result["content"]) == result["tokens"] <= budget

    holds()


def test_a_pack_leads_with_key_files_and_holds_no_secret(ctx, large, monkeypatch):
    result = call(ctx, "project_pack")
    assert ([item["path"] for item in result["items"][:2]], result["budget"]) == (["README.md", "main.py"], 28_000)
    assert not any(word in result["content"] for word in ("hidden", "fake1234", "locked"))
    pages = [pack.pack.text(result | {"page": page}).rpartition("\n[Page ") for page in (1, 2, 3)]
    assert pages[0][2].startswith("1 of 3. Go on with page=2")
    assert "".join(page[0] for page in pages) == result["content"]
    assert all(item["path"].startswith("src/3/") for item in call(ctx, "project_pack", glob="src/3/")["items"])
    monkeypatch.setenv("NEXUS_CONTEXT_COMPACT", "1")
    assert call(ctx, "project_pack")["budget"] == 12_000
