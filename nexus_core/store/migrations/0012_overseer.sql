CREATE TABLE advice (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    question TEXT NOT NULL,
    answer TEXT NOT NULL,
    mode TEXT NOT NULL,
    thread TEXT NOT NULL,
    ending TEXT NOT NULL,
    cited TEXT NOT NULL,
    removed TEXT NOT NULL,
    figures TEXT NOT NULL,
    verdict TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX advice_project ON advice (project_id);
CREATE INDEX advice_thread ON advice (thread);

CREATE TABLE proposals (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    from_id INTEGER NOT NULL,
    to_id INTEGER NOT NULL,
    rel TEXT NOT NULL,
    confidence REAL,
    reason TEXT NOT NULL,
    model TEXT NOT NULL,
    status TEXT NOT NULL
);
CREATE INDEX proposals_project ON proposals (project_id, status);
CREATE INDEX proposals_from ON proposals (from_id);
CREATE INDEX proposals_to ON proposals (to_id);

-- The pairs of decisions that a scan for contradictions has paid for already, as a hash of their ids and versions.
CREATE TABLE compared_pairs (digest TEXT PRIMARY KEY) WITHOUT ROWID;
