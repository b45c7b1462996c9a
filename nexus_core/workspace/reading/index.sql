-- One project's index. It is a cache: any of it can be rebuilt. Words are numbers; see words.py.

CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);

-- `length` counts words, and is 0 for a file that is not read. `marked` is set where .gitattributes calls it generated.
CREATE TABLE IF NOT EXISTS files (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,
    version INTEGER NOT NULL,
    role TEXT NOT NULL,
    length INTEGER NOT NULL,
    marked INTEGER NOT NULL DEFAULT 0
);

-- `linked` is false until `imports` has been resolved. `symbols` is null until a plan has needed them.
CREATE TABLE IF NOT EXISTS details (
    file INTEGER PRIMARY KEY, linked INTEGER NOT NULL, imports TEXT NOT NULL, symbols TEXT, words BLOB NOT NULL
);

-- `passages` has a bit for each stretch of the file that holds the word. `places` has the flags in entries.py.
CREATE TABLE IF NOT EXISTS postings (
    word INTEGER NOT NULL,
    file INTEGER NOT NULL,
    times INTEGER NOT NULL,
    passages INTEGER NOT NULL,
    places INTEGER NOT NULL,
    PRIMARY KEY (word, file)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS imports (file INTEGER, target INTEGER, PRIMARY KEY (file, target)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS imports_target ON imports (target);

CREATE TABLE IF NOT EXISTS commits (
    id INTEGER PRIMARY KEY, at INTEGER NOT NULL, author INTEGER NOT NULL, is_fix INTEGER NOT NULL, size INTEGER NOT NULL
);
CREATE TABLE IF NOT EXISTS touches (path TEXT, "commit" INTEGER, PRIMARY KEY (path, "commit")) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS touches_commit ON touches ("commit");
CREATE TABLE IF NOT EXISTS subjects (word INTEGER, "commit" INTEGER, PRIMARY KEY (word, "commit")) WITHOUT ROWID;
