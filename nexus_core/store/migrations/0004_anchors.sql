CREATE TABLE anchors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    owner TEXT NOT NULL,
    path TEXT NOT NULL,
    symbol TEXT NOT NULL,
    root TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    head TEXT NOT NULL,
    branch TEXT NOT NULL
);
CREATE INDEX anchors_owner ON anchors (owner);
CREATE INDEX anchors_path ON anchors (project_id, path);
CREATE INDEX anchors_root ON anchors (root, path);

-- The last verdict on each anchor in each worktree. A cache: any row may be deleted.
CREATE TABLE anchor_checks (
    anchor_id INTEGER NOT NULL REFERENCES anchors ON DELETE CASCADE,
    worktree TEXT NOT NULL,
    state TEXT NOT NULL,
    path TEXT NOT NULL,
    symbol TEXT NOT NULL,
    reason TEXT NOT NULL,
    "commit" TEXT NOT NULL,
    files_seen TEXT NOT NULL,
    git_seen TEXT NOT NULL,
    PRIMARY KEY (anchor_id, worktree)
) WITHOUT ROWID;
CREATE INDEX anchor_checks_path ON anchor_checks (worktree, path);

-- The anchors that each agent has been told about.
CREATE TABLE anchors_shown (
    anchor_id INTEGER NOT NULL REFERENCES anchors ON DELETE CASCADE,
    agent TEXT NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (anchor_id, agent)
) WITHOUT ROWID;
CREATE INDEX anchors_shown_age ON anchors_shown (at);

-- Finds a decision that is recorded twice. The expression is the one in knowledge/decisions.py.
CREATE INDEX decisions_wording ON decisions (project_id, lower(trim(substr(decision, 1, 200), char(9, 10, 13, 32, 46))));
