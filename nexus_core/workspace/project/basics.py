"""The basics that a project lacks, each with what shows it and what to do."""

import re
from collections.abc import Iterator

from nexus_core.adapters.git import Place
from nexus_core.runtime.context import Context
from nexus_core.runtime.operation import Result, operation
from nexus_core.text import count, one_line
from nexus_core.workspace.project.survey import Project

_CI = r"""(?x) \.github/workflows/.+\.ya?ml | \.(?:gitlab-ci|travis|drone|woodpecker)\.ya?ml | Jenkinsfile
    | \.(?:circleci|buildkite|ci|woodpecker|forgejo|gitea)/.+ | (?:azure|bitbucket)-pipelines\.yml"""
_LOCKS = {
    "package.json": r"package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|yarn\.lock|bun\.lockb?",
    "Gemfile": r"Gemfile\.lock",
    "Pipfile": r"Pipfile\.lock",
    "composer.json": r"composer\.lock",
}
_LITTER = r"(?:^|/)(node_modules|__pycache__|\.venv|\.DS_Store)(?:/|$)"
_LARGE = 10_000_000
_SEVERITIES = ("high", "medium", "low")

Suggestion = tuple[str, str, str, str]
"""Its name, its severity, what is wrong, and the fix."""


def _text(page: Result) -> str:
    lines = [f"[{item['severity']}] {item['problem']} {item['fix']}" for item in page["items"]]
    return "\n".join(lines) or "None of the basics is missing."


@operation("project_suggest", "read", "files", toolset="workspace", text=_text, atomic=False)
def suggest(ctx: Context, *, path: str | None = None) -> Result:
    """List the basics that a project lacks, worst first: README, tests, CI, licence, lock file, ignored secrets."""
    project = Project(ctx, path)
    place = Place(project.root.as_posix())
    found = [*_hazards(project), *_code(project)]
    if not place.in_git:
        found.append(("git", "high", "It is not under version control.", "Run `git init`, and commit."))
    # A package inside a repository shares these with it.
    if place.worktree == project.root.as_posix():
        found += _repository(project)
    found.sort(key=lambda each: _SEVERITIES.index(each[1]))
    items = [dict(zip(("name", "severity", "problem", "fix"), each, strict=True)) for each in found]
    return {"items": items, "total": len(items)}


def _some(names: list[str]) -> str:
    return one_line(", ".join(names[:5]), 400) + f" and {len(names) - 5:,} more" * (len(names) > 5)


def _hazards(project: Project) -> Iterator[Suggestion]:
    if secrets := [name for name in project.having("secret") if not re.search(r"(?:^|/)(?:test|fixture)", name)]:
        fix = "Check them with scan_secrets, add them to .gitignore, and replace any key that was pushed."
        yield "secrets", "high", f"Git does not ignore {_some(secrets)}, which may hold secrets.", fix
    for problem in project.manifests.problems:
        yield "manifest", "high", f"{one_line(problem)}.", "Correct it."
    if litter := sorted({found[1] for name in project.sizes if (found := re.search(_LITTER, name))}):
        yield "litter", "medium", f"Git does not ignore {_some(litter)}.", "Add that to .gitignore."
    if large := [name for name, size in project.sizes.items() if size > _LARGE]:
        yield "large_files", "low", f"Over 10 MB: {_some(large)}.", "Ignore them, or keep them in Git LFS."


def _code(project: Project) -> Iterator[Suggestion]:
    manifests, sources = project.manifests, project.having("source")
    readme = manifests.named(r"(?i)(?:docs/|\.github/)?readme(?:\.\w+)?")
    if not any(manifests.text(name).strip() for name in readme):
        yield "readme", "medium", "There is no README, or it is empty.", "Say what it is, and how to run and test it."
    inline = (name for name in sources if name.endswith((".rs", ".zig")))
    has_tests = project.having("test") or any(re.search(r'#\[test]|\btest "', manifests.text(name)) for name in inline)
    if sources and not has_tests:
        yield (
            "tests",
            "high",
            f"There is no test for {count(len(sources), 'source file')}.",
            "Test the main path first.",
        )
    elif sources and not manifests.check_command():
        yield "test_command", "medium", "No command runs the tests.", "Add a test script or a Makefile target."
    linters = r"\.?(?:eslint|biome|ruff|flake8|pylintrc|golangci|rubocop|clang-tidy|pre-commit-config).*"
    if sources and "lint" not in manifests.best() and not manifests.named(linters):
        yield "lint", "low", "No linter is set up.", "Add one for its main language, with a lint command."


def _repository(project: Project) -> Iterator[Suggestion]:
    manifests = project.manifests
    if not manifests.named(r"\.gitignore"):
        yield "gitignore", "medium", "There is no .gitignore.", "List build output, dependencies and .env in one."
    if not any(re.fullmatch(_CI, name) for name in project.sizes):
        command = manifests.check_command()
        yield "ci", "medium", "No CI is set up.", f"Run {f'`{command}`' if command else 'its tests'} on every push."
    for manifest, locks in _LOCKS.items():
        if manifest in project.sizes and not manifests.named(locks):
            yield "lock_file", "medium", f"{manifest} has no lock file.", "Install once, and commit the lock file."
    if not manifests.named(r"(?i)(?:un)?licen[sc]es?(?:[./-].*)?|copying.*"):
        yield "licence", "low", "There is no licence.", "Add a LICENSE file if others are to use it."
    if not manifests.named(r"(?i)(?:\.claude/)?(?:agents|claude|gemini)\.md|\.github/copilot-instructions\.md"):
        yield "agent_notes", "low", "Coding agents have no instructions.", "Put its commands and rules in AGENTS.md."
