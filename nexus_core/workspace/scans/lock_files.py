"""Reading the exact versions out of lock files."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from nexus_core.adapters import toml_text
from nexus_core.errors import Invalid
from nexus_core.masking import mask
from nexus_core.text import one_line

SIZE_LIMIT = 100 * 2**20

Pins = Iterator[tuple[str, str]]
"""Names and versions. The version is empty where it is a range, or the package comes from no registry."""


def _npm(text: str) -> Pins:
    lock = json.loads(text)
    if "packages" in lock:
        for place, entry in lock["packages"].items():
            if "node_modules/" in place and not entry.get("link"):
                from_git = entry.get("resolved", "").startswith(("git", "file:"))
                yield (
                    entry.get("name") or place.rpartition("node_modules/")[2],
                    "" if from_git else entry.get("version", ""),
                )
        return
    pending = [lock.get("dependencies", {}) if "lockfileVersion" in lock else lock["dependencies"]]
    while pending:
        for name, entry in pending.pop().items():
            version = entry["version"]
            yield _at(version.removeprefix("npm:")) if version.startswith("npm:") else (name, version)
            pending.append(entry.get("dependencies", {}))


def _at(descriptor: str) -> tuple[str, str]:
    """`@scope/name@rest`."""
    name, _, rest = descriptor[1:].partition("@")
    return descriptor[:1] + name, rest


def _yarn(text: str) -> Pins:
    _expect(text, r"yarn lockfile v1|__metadata:|^[ \t]+version ")
    name = wanted = ""
    for line in text.split("\n"):
        if line[:1].strip() and line.rstrip().endswith(":") and not line.startswith("#"):
            name, wanted = _at(line.split(",")[0].strip().strip('":'))
            if wanted.startswith("npm:") and "@" in wanted[5:]:
                name, wanted = _at(wanted[4:])
        elif wanted and (version := re.match(r'\s+version:? +"?([^"\s]+)', line)):
            if not wanted.startswith(("workspace:", "link:", "portal:", "patch:")):
                yield name, "" if re.match(r"git|https?:|file:|[\w-]+/", wanted) else version[1]
            wanted = ""


def _yaml(text: str) -> Any:
    import yaml

    try:
        # Every value stays text, so that version 1.10 is not the number 1.1.
        documents = list(yaml.load_all(text, yaml.BaseLoader))
    except (yaml.YAMLError, OverflowError) as error:
        raise ValueError(str(error)) from error
    return documents[-1]


def _pnpm(text: str) -> Pins:
    lock = _yaml(text)
    for key in lock.get("packages") or {}:
        if lock["lockfileVersion"].startswith("5"):
            name, _, version = key.lstrip("/").rpartition("/")
            yield name, version.partition("_")[0]
        else:
            yield _at(key.lstrip("/").partition("(")[0])


def _requirements(text: str) -> Pins:
    for line in re.sub(r"\\[ \t]*\n", " ", text).split("\n"):
        line = re.split(r"(?:^|\s)#|;|\s--hash", line)[0].strip()
        if pin := re.fullmatch(r"([A-Za-z0-9][\w.-]*)\s*+(?:\[[^\]]*\])?\s*\(?===?\s*v?([\w.!+-]+)\)?", line):
            yield pin[1], pin[2]
        elif include := re.match(r"(?:-r|--requirement)[ =]*(\S+)", line):
            # Files with these names are read in their own right.
            if not reader_for(include[1]):
                yield line, ""
        elif line and (not line.startswith("-") or re.match(r"(?:-e|--editable)\s+\w+[+:]", line)):
            yield line, ""


def _python_lock(text: str) -> Pins:
    """Poetry, uv, PDM and the standard pylock.toml."""
    lock = toml_text.parse(text)
    _expect(text, r"package|metadata|version")
    for entry in lock.get("package") or lock.get("packages") or ():
        source = entry.get("source", {})
        marks = {*source, source.get("type"), *entry}
        if marks.isdisjoint(("editable", "virtual", "directory")):
            yield entry["name"], "" if marks & {"git", "vcs"} else entry.get("version", "")


def _pipenv(text: str) -> Pins:
    lock = json.loads(text)
    _expect(text, '"default"')
    for group in lock.keys() - {"_meta"}:
        yield from ((name, entry.get("version", "").lstrip("=")) for name, entry in lock[group].items())


def _cargo(text: str) -> Pins:
    for entry in toml_text.parse(text)["package"]:
        if "source" in entry:
            yield entry["name"], "" if entry["source"].startswith("git+") else entry["version"]


def _go(text: str) -> Pins:
    _expect(text, r"^[ \t]*module\s")
    required: dict[str, tuple[str, str]] = {}
    replaced, block = [], ""
    for line in text.split("\n"):
        words = line.partition("//")[0].replace('"', "").replace("(", " (").split()
        if words[-1:] in (["("], [")"]):
            block = words[0] if words[-1] == "(" else ""
            continue
        match [block, *words] if block else words:
            case ["require", name, version]:
                required[name] = name, version
            case ["replace", name, *rest] if "=>" in rest:
                replaced.append((name, rest[: rest.index("=>")], rest[rest.index("=>") + 1 :]))
    for name, only, target in replaced:
        if name in required and only in ([], [required[name][1]]):
            required[name] = (target[0], target[1]) if len(target) == 2 else (name, "")
    return ((name, version.removeprefix("v")) for name, version in required.values())


def _bundler(text: str) -> Pins:
    _expect(text, r"^(?:GEM|DEPENDENCIES)")
    section = ""
    for line in text.split("\n"):
        section = line.strip() if line[:1].strip() else section
        if section in ("GEM", "GIT") and (gem := re.match(r" {4}(\S+) \(([^)-]+)", line)):
            yield gem[1], gem[2] if section == "GEM" else ""


def _composer(text: str) -> Pins:
    lock = json.loads(text)
    return ((entry["name"], entry["version"]) for entry in [*lock["packages"], *(lock.get("packages-dev") or ())])


def _nuget(text: str) -> Pins:
    for framework in json.loads(text)["dependencies"].values():
        yield from ((name, entry["resolved"]) for name, entry in framework.items() if entry["type"] != "Project")


def _gradle(text: str) -> Pins:
    _expect(text, r"^empty=|:.*:")
    return ((found[1], found[2]) for found in re.finditer(r"(?m)^[ \t]*([\w.-]+:[\w.-]+):([^=\s]+)", text))


def _pub(text: str) -> Pins:
    for name, entry in _yaml(text)["packages"].items():
        if entry["source"] not in ("sdk", "path"):
            yield name, entry["version"] if entry["source"] == "hosted" else ""


def _expect(text: str, mark: str) -> None:
    if not re.search(mark, text, re.MULTILINE):
        raise ValueError("it is not in the format that its name stands for")


# The ecosystems are spelt as OSV spells them.
_FORMATS: tuple[tuple[str, str, Callable[[str], Pins]], ...] = (
    (r"package-lock\.json|npm-shrinkwrap\.json", "npm", _npm),
    (r"yarn\.lock", "npm", _yarn),
    (r"pnpm-lock\.yaml", "npm", _pnpm),
    (r"[^/]*(?:requirements|constraints)[^/]*\.(?:txt|lock)|requirements/[^/]+\.txt", "PyPI", _requirements),
    (r"(?:poetry|uv|pdm)\.lock|pylock\.(?:[^/]+\.)?toml", "PyPI", _python_lock),
    (r"pipfile\.lock", "PyPI", _pipenv),
    (r"cargo\.lock", "crates.io", _cargo),
    (r"go\.mod", "Go", _go),
    (r"gemfile\.lock|gems\.locked", "RubyGems", _bundler),
    (r"composer\.lock", "Packagist", _composer),
    (r"packages\.lock\.json", "NuGet", _nuget),
    (r"(?:buildscript-)?gradle\.lockfile", "Maven", _gradle),
    (r"pubspec\.lock", "Pub", _pub),
)
MANIFESTS = {
    "package.json": "npm",
    "pyproject.toml": "PyPI",
    "pipfile": "PyPI",
    "setup.py": "PyPI",
    "mix.exs": "Hex",
    "cargo.toml": "crates.io",
    "gemfile": "RubyGems",
    "composer.json": "Packagist",
    "pubspec.yaml": "Pub",
    "pom.xml": "Maven",
    "build.gradle": "Maven",
    "build.gradle.kts": "Maven",
    "package.swift": "SwiftURL",
}
"""Files that name dependencies without fixing their versions."""


def reader_for(name: str) -> tuple[str, Callable[[str], Pins]] | None:
    return next(((system, read) for form, system, read in _FORMATS if re.search(f"(?i)(?:^|/)(?:{form})$", name)), None)


def load(file: Path) -> str:
    if file.stat().st_size > SIZE_LIMIT:
        raise ValueError(f"it is over {SIZE_LIMIT // 2**20} MB")
    raw = file.read_bytes()
    # `pip freeze > requirements.txt` in Windows PowerShell writes UTF-16.
    return raw.decode(json.detect_encoding(raw), "replace")


def read(name: str, content: Callable[[], str]) -> tuple[set[tuple[str, str, str]], list[str]]:
    """Each package's ecosystem, name and version, and the names of those that have no version to look up."""
    found = reader_for(name)
    if not found:
        raise Invalid(f"{name} is not a lock file that Nexus reads.", "Name one, or the folder that holds it.")
    system, reader = found
    try:
        text = re.sub(r"\r\n?", "\n", content())
        if re.search(r"(?m)^(?:<{7}|>{7}) ", text):
            raise ValueError("it has merge conflict markers")
        pins = {(package.strip(), version.strip()) for package, version in reader(text)}
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        reason = (
            error if isinstance(error, OSError | ValueError) else "it is not in the format that its name stands for"
        )
        raise Invalid(f"{name} cannot be read: {one_line(mask(str(reason)))}.", "Generate it again.") from None
    exact = {(package, version) for package, version in pins if re.fullmatch(r"v?\d[\w.!+~-]{0,100}", version)}
    if system == "PyPI":
        named = {(system, re.sub(r"[-_.]+", "-", package).lower(), version) for package, version in exact}
    else:
        named = {(system, package, version) for package, version in exact}
    return named, sorted({one_line(mask(package), 80) for package, _ in pins - exact})
