"""What a project is made of: its languages, commands and files."""

import re
from collections import Counter
from functools import cached_property

from nexus_core.adapters.file_roles import Role, role
from nexus_core.masking import mask
from nexus_core.runtime import policy, progress
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, one_line
from nexus_core.workspace.files.browse import reachable_files
from nexus_core.workspace.files.places import byte_count
from nexus_core.workspace.project.manifests import Manifests
from nexus_core.workspace.reading import listing

_LANGUAGES = """Python:py,pyi,pyx JavaScript:js,jsx,mjs,cjs TypeScript:ts,tsx,mts,cts Go:go Rust:rs Java:java C:c,h
    C++:cc,cpp,cxx,hpp,hh C#:cs F#:fs Ruby:rb PHP:php Kotlin:kt,kts Swift:swift Scala:scala Lua:lua Shell:sh,bash,zsh
    PowerShell:ps1 Vue:vue Svelte:svelte Astro:astro Elixir:ex,exs Erlang:erl Haskell:hs OCaml:ml,mli Clojure:clj,cljs
    Dart:dart Objective-C:m,mm R:r Julia:jl Perl:pl,pm SQL:sql Zig:zig Nim:nim Groovy:groovy Terraform:tf
    CSS:css,scss,sass,less HTML:html Solidity:sol"""
_BY_SUFFIX = {
    suffix: name
    for name, suffixes in (each.split(":") for each in _LANGUAGES.split())
    for suffix in suffixes.split(",")
}
ENTRY_POINT = r"(?:[^/]+/){0,2}(?:__main__|main|index|app|cli|server|manage|lib|Program)\.\w+"
_PART = r".+/(?:package\.json|pyproject\.toml|Cargo\.toml|go\.mod|pom\.xml)"
_TOP = 10


class Project:
    def __init__(self, ctx: Context, path: str | None) -> None:
        self.root = policy.folder(ctx, path)
        self.sizes = {name: facts.st_size for name, facts in reachable_files(ctx, self.root).items()}
        self.roles: dict[str, Role] = {}
        for name in progress.track("Sorting files", self.sizes):
            ctx.check()
            self.roles[name] = role(name)

    @cached_property
    def manifests(self) -> Manifests:
        return Manifests(self.root, self.sizes)

    def having(self, *roles: Role) -> list[str]:
        return [name for name, found in self.roles.items() if found in roles]

    def entry_points(self) -> list[str]:
        found = [name for name in self.having("source") if re.fullmatch(ENTRY_POINT, name) and language(name)]
        return sorted(found, key=lambda name: name.count("/"))[:_TOP]

    def languages(self) -> list[Result]:
        """By size, without generated and vendored files."""
        sizes, files = Counter[str](), Counter[str]()
        for name in self.having("source", "test", "example"):
            if found := language(name):
                sizes[found] += self.sizes[name]
                files[found] += 1
        return [
            {"name": name, "files": files[name], "percent": round(100 * size / (sizes.total() or 1), 1)}
            for name, size in sizes.most_common()
        ]


def language(name: str) -> str | None:
    return _BY_SUFFIX.get(name.rpartition(".")[2].lower()) if "." in name else None


def summary(result: Result) -> str:
    title = " ".join(filter(None, (result["name"], result.get("version"))))
    lines = [": ".join(filter(None, (title, result.get("description"))))]
    main = [each for each in result["languages"][:6] if each["percent"] >= 1] or result["languages"][:1]
    languages = ", ".join(f"{each['name']} {each['percent']:.0f}%" for each in main)
    lines.append(f"{count(result['files'], 'file')} · {languages or 'no source code'}")
    lines += [f"{purpose}: {command}" for purpose, command in result["commands"].items()]
    for name in ("entry_points", "parts", "dependencies", "problems"):
        if items := result[name]:
            more = f", and {len(items) - 30} more" * (len(items) > 30)
            lines.append(f"{name.replace('_', ' ')}: {one_line(', '.join(items[:30]), 1_200)}{more}")
    return "\n".join(lines)


def analysis(project: Project) -> Result:
    manifests = project.manifests
    apart = ("test", "generated", "example")
    parts = [name for name in project.sizes if re.fullmatch(_PART, name) and project.roles[name] not in apart]
    return {
        "name": project.root.name,
        **{name: one_line(mask(value)) for name, value in manifests.identity().items()},
        "root": str(project.root),
        "files": len(project.sizes),
        "languages": project.languages(),
        "commands": {purpose: each.command for purpose, each in manifests.best().items()},
        "check_command": manifests.check_command(),
        "all_commands": [each._asdict() for each in manifests.commands],
        "entry_points": project.entry_points(),
        "parts": sorted({name.rpartition("/")[0] for name in parts}),
        "dependencies": manifests.dependencies(),
        "problems": manifests.problems,
    }


@operation("project_analyze", "read", "files", toolset="workspace", text=summary, atomic=False)
def analyze(ctx: Context, *, path: str | None = None) -> Result:
    """Find a project's languages, dependencies, entry points, and its install, build, test and lint commands.

    Args:
        path: A folder, such as one of the `parts` of a repository that holds several packages.
    """
    return analysis(Project(ctx, path))


def _scan_text(result: Result) -> str:
    def group(name: str) -> str:
        rows = (f"{each['name']} {each['files']:,} ({each['lines']:,} lines)" for each in result[name][:15])
        return f"{name}: {', '.join(rows)}"

    lines = [f"{count(result['files'], 'file')}, {count(result['lines'], 'line')}, {byte_count(result['bytes'])}"]
    lines += [group(name) for name in ("roles", "folders", "languages") if result[name]]
    if result["largest"]:
        lines.append(
            "largest: " + ", ".join(f"{each['path']} ({byte_count(each['size'])})" for each in result["largest"])
        )
    if result["todos"]:
        marked = ", ".join(f"{each['path']} {each['count']}" for each in result["most_todos"])
        lines.append(f"TODO and FIXME: {result['todos']:,}, most in {marked}")
    return "\n".join(lines)


@operation("project_scan", "read", "files", toolset="workspace", text=_scan_text, atomic=False)
def scan(ctx: Context, *, path: str | None = None) -> Result:
    """Survey a project's files: counts and lines by folder, language and role, the largest, and open TODOs."""
    project = Project(ctx, path)
    groups: dict[str, dict[str, Result]] = {"roles": {}, "folders": {}, "languages": {}}
    todos, total = Counter[str](), 0
    for name in progress.track("Reading files", project.sizes):
        ctx.check()
        kind = project.roles[name]
        text = "" if kind == "secret" else listing.read_text(project.root / name) or ""
        total += (lines := text.count("\n") + (text[-1:] not in ("", "\n")))
        if kind in ("source", "test"):
            todos[name] = len(re.findall(r"(?:#|//|/\*|--|\*)[ \t]{0,4}(?:TODO|FIXME)\b", text))
        folder = name.partition("/")[0] + "/" if "/" in name else "./"
        for group, key in zip(groups.values(), (kind, folder, language(name)), strict=True):
            if key:
                row = group.setdefault(key, {"name": key, "files": 0, "lines": 0})
                row |= {"files": row["files"] + 1, "lines": row["lines"] + lines}
    return {
        "root": str(project.root),
        "files": len(project.sizes),
        "lines": total,
        "bytes": sum(project.sizes.values()),
        **{name: sorted(group.values(), key=lambda row: -row["lines"]) for name, group in groups.items()},
        "largest": [{"path": name, "size": size} for name, size in Counter(project.sizes).most_common(_TOP)],
        "todos": todos.total(),
        "most_todos": [{"path": name, "count": number} for name, number in (+todos).most_common(5)],
    }
