"""A Nexus home as text that can be reviewed and committed, and back.

Each folder in `fixtures/formats/` holds `home/`, with a `.sql` dump for each database, an `export.json` of that home,
and `facts.json`: when it was frozen, the digests of the migrations that made it, and the made-up secrets in it.
"""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from nexus_core.store import migrate
from nexus_core.transfer import export

FOLDER = Path(__file__).parent.parent / "fixtures" / "formats"
HOW = "Freeze it with `python -m pytest -n0 tests/formats/freeze.py`."
PLACE = "/FOLDER"
"""Stands for the folder that held the home and the repository."""
REMOTE = "https://example.invalid/growers/orchard.git"


def todays():
    return FOLDER / f"store-{len(migrate.steps()):04}-export-{export.VERSION}"


def every():
    return sorted(FOLDER.iterdir())


def facts(fixture):
    return json.loads((fixture / "facts.json").read_bytes())


def migrations():
    steps = map(Path, migrate.steps())
    return {step.name: hashlib.sha256(step.read_text("utf-8").encode()).hexdigest()[:16] for step in steps}


def tables(connection):
    """The columns of each table. A full-text table counts as one, with its rowid and without its inner tables."""
    found = dict(connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table' ORDER BY rowid"))
    virtual = tuple(name for name, sql in found.items() if sql.startswith("CREATE VIRTUAL"))
    return {
        name: ["rowid"] * (name in virtual) + [row[1] for row in connection.execute(f'PRAGMA table_info("{name}")')]
        for name in sorted(found, key=lambda name: name == "sqlite_sequence")
        if not name.startswith(tuple(f"{each}_" for each in virtual))
    }


def listed(columns, form='"{}"'):
    return ", ".join(map(form.format, columns))


def rows(path, wanted=None):
    """Every table's columns and rows, or the columns that an earlier reading had."""
    with closing(sqlite3.connect(path)) as connection:
        shape = {name: columns for name, (columns, _) in wanted.items()} if wanted else tables(connection)
        return {
            name: (columns, set(connection.execute(f'SELECT {listed(columns, "[{}]")} FROM "{name}"')))
            for name, columns in shape.items()
        }


def dump(path):
    """Triggers come last, so that loading it fires none."""
    with closing(sqlite3.connect(path)) as connection:
        schema = dict(connection.execute("SELECT name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid"))
        lines = [f"PRAGMA user_version = {connection.execute('PRAGMA user_version').fetchone()[0]}"]
        for name, columns in tables(connection).items():
            lines.append(f"DELETE FROM {name}" if name == "sqlite_sequence" else schema[name])
            into = f"{name} ({listed(columns)})" if columns[0] == "rowid" else name
            values = connection.execute(f'SELECT {listed(columns, "quote([{}])")} FROM "{name}"')
            lines += [f"INSERT INTO {into} VALUES ({', '.join(row)})" for row in values]
        later = "SELECT sql FROM sqlite_master WHERE type != 'table' AND sql NOT NULL ORDER BY rowid"
        return "".join(f"{line};\n" for line in [*lines, *(sql for (sql,) in connection.execute(later))])


def text(file, folder):
    return file.read_text(encoding="utf-8").replace(PLACE, folder.resolve().as_posix())


def thaw(fixture, home, folder):
    """Rebuild the home with none of today's code, as the version that froze it left it."""
    for file in filter(Path.is_file, (fixture / "home").rglob("*")):
        target = home / file.relative_to(fixture / "home")
        target.parent.mkdir(parents=True, exist_ok=True)
        if file.suffix == ".sql":
            with closing(sqlite3.connect(target.with_suffix(""))) as connection:
                connection.executescript(f"BEGIN; {text(file, folder)} COMMIT;")
        else:
            target.write_text(text(file, folder), encoding="utf-8", newline="\n")
