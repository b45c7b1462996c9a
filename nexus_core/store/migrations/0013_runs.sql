CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    task_id INTEGER NOT NULL,
    title TEXT NOT NULL,
    status TEXT NOT NULL,
    name TEXT NOT NULL,
    root TEXT NOT NULL,
    terms TEXT NOT NULL,
    builds_on TEXT NOT NULL,
    job TEXT NOT NULL,
    board TEXT NOT NULL,
    winner TEXT NOT NULL,
    verdict TEXT NOT NULL,
    ended_at TEXT
);
CREATE INDEX runs_project ON runs (project_id);
CREATE INDEX runs_task ON runs (task_id);
CREATE INDEX runs_status ON runs (status);
CREATE INDEX runs_board ON runs (board);

CREATE TABLE attempts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    run_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    branch TEXT NOT NULL,
    status TEXT NOT NULL,
    agent TEXT NOT NULL,
    worktree TEXT NOT NULL,
    base TEXT NOT NULL,
    head TEXT NOT NULL,
    job TEXT NOT NULL,
    resumes_at TEXT,
    work TEXT NOT NULL
);
CREATE INDEX attempts_project ON attempts (project_id);
CREATE INDEX attempts_run ON attempts (run_id);
CREATE INDEX attempts_worktree ON attempts (worktree);

-- Clients that a limit stopped during an attempt, and when to try them again.
CREATE TABLE dry_clients (
    client TEXT PRIMARY KEY,
    until TEXT NOT NULL
) WITHOUT ROWID;

-- What the last scan of a repository found: a row for each side of two worktrees whose changes conflict.
CREATE TABLE overlaps (
    worktree TEXT NOT NULL,
    other TEXT NOT NULL,
    root TEXT NOT NULL,
    label TEXT NOT NULL,
    other_label TEXT NOT NULL,
    files TEXT NOT NULL,
    found_at TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    told TEXT NOT NULL DEFAULT '[]',
    PRIMARY KEY (worktree, other)
) WITHOUT ROWID;
