-- Every record table starts with the same columns. AUTOINCREMENT keeps ids from being reissued.

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL UNIQUE,
    root TEXT NOT NULL,
    identities TEXT NOT NULL
);

CREATE TABLE tasks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    title TEXT NOT NULL,
    description TEXT NOT NULL,
    status TEXT NOT NULL,
    priority INTEGER NOT NULL,
    position REAL NOT NULL,
    tags TEXT NOT NULL,
    claimed_by TEXT NOT NULL,
    lease_until TEXT,
    started_at TEXT,
    completed_at TEXT
);
CREATE INDEX tasks_board ON tasks (project_id, status, priority DESC, position);
CREATE INDEX tasks_claims ON tasks (claimed_by) WHERE claimed_by != '';

CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    text TEXT NOT NULL,
    task_id INTEGER
);
CREATE INDEX notes_project ON notes (project_id);
CREATE INDEX notes_task ON notes (task_id);

CREATE TABLE decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    decision TEXT NOT NULL,
    rationale TEXT NOT NULL,
    alternatives TEXT NOT NULL,
    tags TEXT NOT NULL,
    files TEXT NOT NULL,
    lifecycle TEXT NOT NULL,
    confidence REAL
);
CREATE INDEX decisions_project ON decisions (project_id, id, lifecycle);

CREATE TABLE links (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    "from" TEXT NOT NULL,
    "to" TEXT NOT NULL,
    rel TEXT NOT NULL,
    note TEXT NOT NULL,
    UNIQUE ("from", rel, "to")
);
CREATE INDEX links_project ON links (project_id);
CREATE INDEX links_to ON links ("to");

CREATE TABLE thoughts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    text TEXT NOT NULL,
    context TEXT NOT NULL,
    status TEXT NOT NULL,
    related_task_id INTEGER,
    outcome TEXT NOT NULL
);
CREATE INDEX thoughts_stack ON thoughts (project_id, status);
CREATE INDEX thoughts_task ON thoughts (related_task_id);

CREATE TABLE sessions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    summary TEXT NOT NULL,
    decisions TEXT NOT NULL,
    tags TEXT NOT NULL,
    files_touched TEXT NOT NULL,
    agent TEXT NOT NULL,
    status TEXT NOT NULL,
    stop_reason TEXT NOT NULL,
    worktree TEXT NOT NULL,
    branch TEXT NOT NULL,
    head TEXT NOT NULL,
    prompts TEXT NOT NULL,
    failed_commands TEXT NOT NULL,
    commits TEXT NOT NULL,
    last_answer TEXT NOT NULL,
    compact_summary TEXT NOT NULL,
    seen_at TEXT NOT NULL,
    turn_started_at TEXT,
    process TEXT NOT NULL,
    transcript TEXT NOT NULL,
    transcript_offset INTEGER NOT NULL
);
CREATE INDEX sessions_recent ON sessions (project_id, seen_at);
CREATE INDEX sessions_with_content ON sessions (project_id, seen_at)
    WHERE (summary != '' OR prompts != '[]' OR files_touched != '[]' OR failed_commands != '[]'
        OR last_answer != '' OR compact_summary != '' OR stop_reason = 'hit a rate limit');
CREATE UNIQUE INDEX sessions_agent ON sessions (agent) WHERE agent != '';
CREATE INDEX sessions_live ON sessions (project_id, seen_at) WHERE status != 'stopped';

CREATE TABLE blockers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    text TEXT NOT NULL,
    status TEXT NOT NULL,
    session_id INTEGER
);
CREATE INDEX blockers_project ON blockers (project_id, status);
CREATE INDEX blockers_session ON blockers (session_id);

CREATE TABLE handovers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    content TEXT NOT NULL,
    worktree TEXT NOT NULL,
    branch TEXT NOT NULL,
    head TEXT NOT NULL,
    updated_by TEXT NOT NULL,
    version INTEGER NOT NULL,
    UNIQUE (project_id, worktree)
);

CREATE TABLE activities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    message TEXT NOT NULL,
    type TEXT NOT NULL
);
CREATE INDEX activities_project ON activities (project_id);

-- One event per acknowledged write, and one edit per record that it changed.
CREATE TABLE events (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    actor TEXT NOT NULL,
    operation TEXT NOT NULL,
    project_id INTEGER,
    type TEXT NOT NULL,
    subject TEXT NOT NULL,
    message TEXT NOT NULL,
    undoable INTEGER NOT NULL,
    undone INTEGER NOT NULL DEFAULT 0,
    reverts INTEGER
);
CREATE INDEX events_project ON events (project_id);
CREATE INDEX events_time ON events (at);
CREATE INDEX events_project_time ON events (project_id, at);
CREATE INDEX events_actor ON events (actor);

CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    event_id INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    ref TEXT NOT NULL,
    before TEXT,
    after TEXT
);
CREATE INDEX edits_event ON edits (event_id);
CREATE INDEX edits_ref ON edits (ref);

-- Holds the terms that terms.py makes, not the text itself. See text_index.py for the rowid.
CREATE VIRTUAL TABLE text_index USING fts5 (title, body, tokenize = "porter ascii tokenchars '+#'");
