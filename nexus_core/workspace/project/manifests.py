"""What a project's own files say about how it is installed, built and checked. Nothing is run to find out."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from nexus_core.adapters import toml_text
from nexus_core.runtime.context import Context
from nexus_core.workspace.reading import listing

PURPOSES = ("install", "build", "check", "test", "lint", "typecheck", "format", "run")
_NAMES = {
    "install": ("install", "setup", "bootstrap"),
    "check": ("check", "ci", "verify"),
    "test": ("test", "tests"),
    "typecheck": ("typecheck", "type-check", "types"),
    "format": ("format", "fmt"),
    "run": ("dev", "start", "run"),
}
_CHECK_SCRIPTS = r"\.ci/run|(?:scripts?|bin)/(?:check|ci|cibuild)(?:\.sh)?"
_TEST_SCRIPTS = r"(?:scripts?|bin)/test(?:\.sh)?|(?:run[-_]?)?tests?\.sh"
_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun", "bun.lockb": "bun"}
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"}
_PYTHON_FILES = r"pyproject\.toml|setup\.(?:py|cfg)|tox\.ini|pytest\.ini|Pipfile|requirements[\w.-]*\.txt"
_CONVENTIONS = {
    r"Cargo\.toml": {"build": "cargo build", "test": "cargo test", "lint": "cargo clippy", "format": "cargo fmt"},
    r"go\.mod": {"build": "go build ./...", "test": "go test ./...", "lint": "go vet ./...", "format": "go fmt ./..."},
    r"mvnw": {"build": "./mvnw package", "test": "./mvnw test"},
    r"pom\.xml": {"build": "mvn package", "test": "mvn test"},
    r"gradlew": {"build": "./gradlew build", "test": "./gradlew test"},
    r"build\.gradle(?:\.kts)?": {"build": "gradle build", "test": "gradle test"},
    r"[^/]+\.(?:slnx?|csproj|fsproj)": {"build": "dotnet build", "test": "dotnet test"},
    r"mix\.exs": {"install": "mix deps.get", "build": "mix compile", "test": "mix test", "format": "mix format"},
    r"Package\.swift": {"build": "swift build", "test": "swift test"},
    r"deno\.jsonc?": {"test": "deno test", "lint": "deno lint", "format": "deno fmt"},
    r"build\.zig": {"build": "zig build", "test": "zig build test"},
    r"\.rspec": {"test": "bundle exec rspec"},
    r"Gemfile": {"install": "bundle install"},
    r"composer\.json": {"install": "composer install"},
    r"phpunit\.xml(?:\.dist)?": {"test": "vendor/bin/phpunit"},
    r"CMakeLists\.txt": {"build": "cmake --build build"},
}


class Command(NamedTuple):
    purpose: str
    command: str
    source: str
    """The file that it was taken or concluded from."""


def check_command(ctx: Context, root: Path) -> str | None:
    """The project's own full check if it has one, else its tests. It runs from `root`, with no shell."""
    return Manifests(root, listing.project_files(ctx, root)).check_command()


class Manifests:
    """`files` are the project's regular files, so no link is followed to find a manifest."""

    def __init__(self, root: Path, files: Collection[str]) -> None:
        self._root, self._files = root, files
        self._near = sorted(name for name in files if name.count("/") < 2)
        self.problems: list[str] = []
        self._package, self._pyproject = self._parsed("package.json"), self._parsed("pyproject.toml")
        self._cargo = self._parsed("Cargo.toml")
        every = (*self._scripts(), *self._targets(), *self._node(), *self._python(), *self._conventional())
        self.commands = sorted(every, key=lambda each: PURPOSES.index(each.purpose))
        """Within one purpose, what the project wrote itself comes before what its tools suggest."""

    def best(self) -> dict[str, Command]:
        return dict(reversed({each.purpose: each for each in reversed(self.commands)}.items()))

    def check_command(self) -> str | None:
        best = self.best()
        check, test = best.get("check"), best.get("test")
        # In many projects `check` only lints or checks types, so beside tests it counts only if it runs them.
        if check and (not test or self._runs_tests(check)):
            return check.command
        return test.command if test else None

    def _runs_tests(self, check: Command) -> bool:
        name = check.command.split()[-1]
        if check.source == "package.json":
            body = str(_table(self._package, "scripts").get(name))
        elif recipe := re.search(rf"(?m)^@?{re.escape(name)}\b.*:.*(?:\n[ \t].*)*", self.text(check.source)):
            body = recipe[0]
        else:
            return True
        return bool(re.search(r"(?i)test|jest|mocha|spec", body))

    def identity(self) -> dict[str, str]:
        tables = (_table(self._pyproject, "project"), _table(self._pyproject, "tool", "poetry"), self._package)
        found = next((each for each in (*tables, _table(self._cargo, "package")) if each.get("name")), {})
        return {key: found[key] for key in ("name", "version", "description") if isinstance(found.get(key), str)}

    def dependencies(self) -> list[str]:
        """The direct ones that it needs to run, by name."""
        declared = _table(self._pyproject, "project").get("dependencies")
        lines = [*(declared if isinstance(declared, list) else ()), *self.text("requirements.txt").split("\n")]
        names = [found[0] for line in lines if (found := re.match(r"[A-Za-z0-9][\w.-]*+(?![:+/])", str(line).strip()))]
        names += [name for name in _table(self._pyproject, "tool", "poetry", "dependencies") if name != "python"]
        names += [*_table(self._package, "dependencies"), *_table(self._cargo, "dependencies")]
        names += re.findall(r"(?m)^(?:require)?[ \t]+([\w.-]+\.\w+/\S+) v\S+[ \t]*$", self.text("go.mod"))
        return list(dict.fromkeys(names))

    def named(self, pattern: str) -> list[str]:
        """Files at the root or one folder down whose whole path matches."""
        return [name for name in self._near if re.fullmatch(pattern, name)]

    def text(self, name: str) -> str:
        return (listing.read_text(self._root / name) or "") if name in self._files else ""

    def _parsed(self, name: str) -> dict[str, Any]:
        if name not in self._files:
            return {}
        try:
            return _table((json.loads if name.endswith(".json") else toml_text.parse)(self.text(name)))
        except (ValueError, RecursionError) as error:
            self.problems.append(f"{name} cannot be read: {error}")
            return {}

    def _scripts(self) -> Iterator[Command]:
        for purpose, pattern in (("check", _CHECK_SCRIPTS), ("test", _TEST_SCRIPTS)):
            for name in self.named(pattern):
                if os.name != "nt" and os.access(self._root / name, os.X_OK):
                    yield Command(purpose, f"./{name}", name)
                elif name.endswith(".sh"):
                    yield Command(purpose, f"bash {name}", name)

    def _targets(self) -> Iterator[Command]:
        for pattern, program in (("GNUmakefile|[Mm]akefile", "make"), (r"\.?[Jj]ustfile", "just")):
            for name in self.named(pattern)[:1]:
                rules = re.findall(r"(?m)^@?(\w[\w -]*+)(?: *[*+]\w+ *)?::?(?![=:])", self.text(name))
                targets = {word for rule in rules for word in rule.split()[: None if program == "make" else 1]}
                # `make install` installs the product, not what it needs.
                for purpose, target in _by_purpose(targets - {"install"}):
                    yield Command(purpose, f"{program} {target}", name)

    def _node(self) -> Iterator[Command]:
        if "package.json" not in self._files:
            return
        declared = str(self._package.get("packageManager")).partition("@")[0]
        locked = next((tool for lock, tool in _NODE_LOCKS.items() if lock in self._files), "npm")
        tool = declared if declared in ("npm", *_NODE_LOCKS.values()) else locked
        yield Command("install", f"{tool} install", "package.json")
        scripts = {
            name for name, body in _table(self._package, "scripts").items() if "no test specified" not in str(body)
        }
        for purpose, name in _by_purpose(scripts - {"install"}):
            # `bun test` is Bun's own runner, not the script.
            short = name == "test" and tool != "bun"
            yield Command(purpose, f"{tool} test" if short else f"{tool} run {name}", "package.json")

    def _python(self) -> Iterator[Command]:
        tests = sorted(name for name in self._files if re.search(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests)\.py$", name))
        manifests = self.named(_PYTHON_FILES)
        if not manifests and not tests:
            return
        source, said = (manifests or tests)[0], "\n".join(map(self.text, manifests))
        tool = next((tool for lock, tool in _PYTHON_LOCKS.items() if lock in self._files), "")
        python = "python" if tool or shutil.which("python") else "python3"
        run = f"{tool} run " if tool else ""
        if tool:
            yield Command("install", "uv sync" if tool == "uv" else f"{tool} install", source)
        elif "requirements.txt" in self._files:
            yield Command("install", f"{python} -m pip install -r requirements.txt", "requirements.txt")
        elif "build-system" in self._pyproject or "project" in self._pyproject or "setup.py" in self._files:
            yield Command("install", f"{python} -m pip install -e .", source)
        wants_pytest = "pytest" in said or bool(self.named(r"(?:.*/)?conftest\.py|pytest\.ini"))
        if "manage.py" in self._files and not wants_pytest:
            yield Command("test", f"{run}{python} manage.py test", "manage.py")
        elif (
            tests
            and not wants_pytest
            and all("unittest" in (body := self.text(name)) and "TestCase" in body for name in tests[:20])
        ):
            # Discovery enters only packages, so a plain folder of tests has to be named.
            folder = tests[0].rpartition("/")[0]
            start = (
                f" discover -s {shlex.quote(folder)}" if folder and f"{folder}/__init__.py" not in self._files else ""
            )
            yield Command("test", f"{run}{python} -m unittest{start}", tests[0])
        elif tests or wants_pytest:
            yield Command("test", f"{run}{python} -m pytest", source)
        if re.search(r"\bruff\b", said) or self.named(r"\.?ruff\.toml"):
            yield Command("lint", f"{run}ruff check .", source)
            yield Command("format", f"{run}ruff format .", source)
        if re.search(r"\bmypy\b", said) or self.named(r"\.?mypy\.ini"):
            yield Command(
                "typecheck", f"{run}mypy" + " ." * ("files" not in _table(self._pyproject, "tool", "mypy")), source
            )

    def _conventional(self) -> Iterator[Command]:
        for pattern, commands in _CONVENTIONS.items():
            for name in self.named(pattern)[:1]:
                yield from (Command(purpose, command, name) for purpose, command in commands.items())


def _by_purpose(names: Collection[str]) -> Iterator[tuple[str, str]]:
    for purpose in PURPOSES:
        yield from ((purpose, name) for name in _NAMES.get(purpose, (purpose,)) if name in names)


def _table(value: Any, *keys: str) -> dict[str, Any]:
    """The table at that path, or an empty one, whatever shape the file really has."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}
