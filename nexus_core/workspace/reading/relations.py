"""Which files depend on a file, and which tests cover it. Both are read from the source, and nothing is run."""

import json
import posixpath
import re
from collections.abc import Collection

from nexus_core.workspace.reading import entries, history, imports, words
from nexus_core.workspace.reading.index import Index

_SHARE_A_FOLDER = ("go", "jvm", "cs", "swift")
"""Languages in which the files of one folder use each other without an import."""
_OFTEN = 0.4
_IMPORTERS = "SELECT file FROM imports WHERE target IN (SELECT value FROM json_each(?))"


def imported_by(index: Index, path: str) -> list[str]:
    """The project's files that this one imports."""
    id = index.files[path].id if path in index.files else 0
    return _paths(index, "SELECT target FROM imports WHERE file = ?", id)


def dependents(index: Index, paths: Collection[str], *, depth: int = 3) -> dict[str, int]:
    """The files that use these, tests included, nearest first. Each has its distance: 1 for a direct use."""
    found = dict.fromkeys(paths, 0)
    frontier = [path for path in paths if path in index.files]
    for distance in range(1, depth + 1):
        ids = json.dumps([index.files[path].id for path in frontier])
        users = _paths(index, _IMPORTERS, ids)
        if distance == 1:
            users += [user for path in frontier for user in _users_beside(index, path)]
        frontier = sorted(set(users) - found.keys())
        found |= dict.fromkeys(frontier, distance)
    return {path: distance for path, distance in found.items() if distance}


def covering_tests(index: Index, path: str) -> dict[str, str]:
    """The test files that are likely to exercise a file, likeliest first, each with the reason."""
    tests = {each for each, file in index.files.items() if file.role == "test" and _holds_tests(each)} - {path}
    distances, name = dependents(index, [path]), subject(path)
    namesakes = [test for test in sorted(tests) if name and subject(test) == name]
    namesakes = [test for test in namesakes if imports.family(test) == imports.family(path)]
    if len(sources_named(index, name)) > 1:
        # Many folders have a `utils`, so the name alone does not say whose test it is.
        folder = posixpath.basename(posixpath.dirname(path))
        namesakes = [test for test in namesakes if test in distances or folder in test.split("/")]
    indirect = {test for test in tests if distances.get(test, 0) > 1}
    found: dict[str, str] = {}
    for reason, candidates in (
        ("named after it", namesakes),
        ("uses it", [user for user, distance in distances.items() if distance == 1]),
        ("uses its names", sorted(indirect & _mentioning(index, path)) if indirect else []),
        ("changes with it", [each for each, share in history.changed_with(index.db, path).items() if share >= _OFTEN]),
    ):
        found |= {test: reason for test in candidates if test in tests and test not in found}
    return found or {test: "uses its users" for test, distance in distances.items() if distance == 2 and test in tests}


def subject(path: str) -> str:
    """What a file and its tests have in common: `cart` for cart.py, test_cart.py, cart.spec.ts and CartTest.java."""
    name = re.sub(r"^tests?_|[._-](?:tests?|spec)$|(?<=[a-z0-9])(?:Tests?|Spec)$", "", entries.module_name(path))
    return name.replace("_", "").replace("-", "").lower()


def sources_named(index: Index, name: str) -> list[str]:
    """The source files of which that is the `subject`."""
    named = f"SELECT file FROM postings WHERE word = ? AND places & {entries.IN_NAME}"
    paths = _paths(index, named, words.whole(name))
    return [path for path in paths if index.files[path].role == "source" and subject(path) == name]


def _holds_tests(path: str) -> bool:
    return bool(imports.family(path)) and not path.endswith(("/__init__.py", "conftest.py"))


def _users_beside(index: Index, path: str) -> list[str]:
    language = imports.family(path)
    if language == "c":
        # Nothing includes a .c file. Its users include the header of the same name.
        headers = [each for each in imported_by(index, path) if subject(each) == subject(path)]
        ids = json.dumps([index.files[header].id for header in headers])
        return _paths(index, _IMPORTERS, ids)
    if language not in _SHARE_A_FOLDER:
        return []
    # Maven and Gradle keep a package's tests in a tree of their own.
    folders = {posixpath.dirname(path), posixpath.dirname(path).replace("src/main/", "src/test/")}
    users = _mentioning(index, path)
    return [each for each in users if posixpath.dirname(each) in folders and imports.family(each) == language]


def _mentioning(index: Index, path: str) -> set[str]:
    """The files that hold one of the names which this one defines at its top level."""
    names = {span.name for span in index.symbols(path) if "." not in span.name and not span.name.startswith("_")}
    keys = json.dumps([words.whole(name) for name in names if len(name) > 3])
    return set(
        _paths(index, "SELECT file FROM postings WHERE times AND word IN (SELECT value FROM json_each(?))", keys)
    )


def _paths(index: Index, sql: str, value: object) -> list[str]:
    # Another process may have indexed a file since this one looked.
    return sorted({index.by_id[id].path for (id,) in index.rows(sql, value) if id in index.by_id})
