"""What a source file imports, and which of the project's files that means."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from nexus_core.adapters.file_roles import CODE_SUFFIXES

_FAMILIES = {
    "python": "py pyi pyx",
    "script": "js jsx mjs cjs ts tsx mts cts vue svelte astro",
    "c": "c h cc cpp cxx hpp hh m mm",
    "jvm": "java kt kts scala groovy",
    "style": "css scss sass less",
    "shell": "sh bash zsh",
    "elixir": "ex exs",
}
_FAMILY = {suffix: name for name, suffixes in _FAMILIES.items() for suffix in suffixes.split()}
_QUOTED = r"""["']([^"'\n]{1,200})["']"""
_PATHS = {
    "script": rf"(?:from|import|require)[ \t(]{{0,3}}{_QUOTED}",
    "c": r'#[ \t]{0,20}(?:include|import)[ \t]{0,20}["<]([^">\n]{1,200})',
    "rb": rf"require(?:_relative)?[ \t(]{{1,3}}{_QUOTED}",
    "php": rf"(?:require|include)(?:_once)?[^\n\"']{{1,30}}{_QUOTED}",
    "dart": rf"(?:import|export|part) {_QUOTED}",
    "style": rf"@(?:import|use|forward) {_QUOTED}",
    "shell": r"""(?m)^[ \t]{0,40}(?:source|\.) ["']?(?:\$[^/\n]{1,60}/)?([\w./-]{1,200})""",
    "proto": rf"import (?:public )?{_QUOTED}",
    "go": r'(?m)^(?:import |\t)(?:[\w.]{1,60} )?"([\w./-]{1,200})"[ \t]*(?://.*)?$',
}
_DOTTED = {
    "jvm": r"(?m)^import (?:static )?([\w.]+)",
    "cs": r"(?m)^(?:global )?using (?:static )?([\w.]+);",
    "php": r"(?m)^use (?:function )?([\w\\]+)",
    "lua": r"""require[ (]{0,2}["']([\w./]+)""",
    "hs": r"(?m)^import +(?:qualified +)?([\w.]+)",
}
_PYTHON = r"(?m)^[ \t]{0,80}(?:from ([\w.]+) import (\([^()]{0,5000}|.*)|import ([\w., ]+))"
_RUST = r"(?m)^[ \t]{0,80}(?:pub(?:\(\w+\))? )?(?:mod (\w+);|use ([\w:]+)(\{[^;]{0,5000})?)"
STANDS_FOR_FOLDER = ("__init__", "index", "mod", "init")
_FOLDER_IS_MODULE = ("go", "cs")


def family(path: str) -> str:
    """Files of one family can import each other."""
    suffix = path.rpartition(".")[2].lower()
    return _FAMILY.get(suffix, suffix) if suffix in CODE_SUFFIXES else ""


def named(text: str, path: str) -> list[str]:
    """Each import as a path with slashes, which starts with a dot if it is relative."""
    language = family(path)
    found = re.findall(_PATHS[language], text) if language in _PATHS else []
    if language in _DOTTED:
        found += [re.sub(r"[.\\]", "/", name).strip("/") for name in re.findall(_DOTTED[language], text)]
    found += _python(text) if language == "python" else _rust(text, path) if language == "rs" else ()
    # A URL can carry a password, and names no file here.
    return sorted({name for name in found if "://" not in name})


def _python(text: str) -> Iterator[str]:
    for module, members, plain in re.findall(_PYTHON, text):
        yield from (name.replace(".", "/") for name in re.findall(r"(?:^|,) *([\w.]+)", plain))
        if module:
            dots = len(module) - len(module.lstrip("."))
            base = ("./" + "../" * (dots - 1)) * bool(dots) + module[dots:].replace(".", "/")
            names = re.findall(r"(?:^|[,(])\s*(\w+|\*)", re.sub("#.*", "", members))
            yield from (posixpath.join(base, name) for name in names)


def _rust(text: str, path: str) -> Iterator[str]:
    stem = posixpath.basename(path).removesuffix(".rs")
    own = "." if stem in ("mod", "lib", "main") else f"./{stem}"
    crate = "./" + "../" * f"/{path}".rpartition("/src/")[2].count("/")
    for child, used, members in re.findall(_RUST, text):
        first, *rest = filter(None, (f"self::{child}" if child else f"{used}::*").split("::"))
        start = {"self": own, "super": f"{own}/..", "crate": crate}.get(first, "src")
        base = posixpath.join(start, *(".." if part == "super" else part for part in rest if part != "*"))
        inner = [name.replace("::", "/") for name in re.findall(r"[{,]\s*([\w:]+)", members)]
        yield from [posixpath.join(base, name) for name in inner] or [base]


class Resolver:
    """Finds an import by the end of a path, so that it needs no build settings. Of namesakes, the nearest wins."""

    def __init__(self, paths: Collection[str]) -> None:
        self._exact: dict[tuple[str, str], list[str]] = defaultdict(list)
        self._ending: dict[tuple[str, str], list[str]] = defaultdict(list)
        packages = {posixpath.dirname(path) for path in paths if path.endswith("/__init__.py")}
        for path in paths:
            if not (language := family(path)) or path.endswith("_test.go"):
                continue
            folder, stem = posixpath.dirname(path), path.rpartition(".")[0].removesuffix(".d")
            names = [path] if language == "c" else [folder] if language in _FOLDER_IS_MODULE else [path, stem]
            names += [folder] * (language != "c" and posixpath.basename(stem) in STANDS_FOR_FOLDER)
            for name in dict.fromkeys(names):
                self._exact[language, name].append(path)
                parts = name.split("/")
                for start in range(len(parts)):
                    # `import json` never means a module inside one of the project's packages.
                    if language != "python" or "/".join(parts[:start]) not in packages:
                        self._ending[language, "/".join(parts[start:])].append(path)

    def targets(self, importer: str, names: Collection[str]) -> set[str]:
        return {path for name in names for path in self._resolve(importer, name)} - {importer}

    def _resolve(self, importer: str, name: str) -> list[str]:
        language, folder = family(importer), posixpath.dirname(importer)
        beside = name.startswith(".") or language in ("c", "rb", "php", "dart", "style", "shell")
        if language == "script":
            # TypeScript imports its own files by the names that they have once compiled.
            name = re.sub(r"\.[mc]?jsx?$", "", name)
            if not beside and "/" not in name:
                return []
            name = re.sub(r"^[@~#$]\w*/", "", name)
        spellings = [name]
        if language in ("python", "rs", "jvm"):
            # The last parts may name something inside the module.
            for _ in range(1 if language == "python" else 2):
                spellings += filter(None, [posixpath.dirname(spellings[-1])])
        elif language in ("go", "php", "dart", "cs"):
            # The first parts name the package, and are no folders.
            parts = name.split("/")
            if language != "go" or "." in parts[0]:
                spellings += ["/".join(parts[start:]) for start in range(1, len(parts))]
            elif len(parts) > 1:
                return self._exact.get((language, "/".join(parts[1:])), [])
            else:
                return []
        for spelling in spellings:
            near = posixpath.normpath(posixpath.join(folder, spelling.lstrip("/")))
            if beside and (found := self._exact.get((language, "" if near == "." else near))):
                return found
            if not name.startswith(".") and (found := self._ending.get((language, spelling))):
                nearest = max(found[:200], key=lambda path: (len(posixpath.commonprefix([path, importer])), -len(path)))
                return self._exact[language, posixpath.dirname(nearest)] if language in _FOLDER_IS_MODULE else [nearest]
        return []
