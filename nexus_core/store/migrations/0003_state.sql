CREATE TABLE entities (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    name TEXT NOT NULL,
    folded_name TEXT NOT NULL,
    type TEXT NOT NULL,
    observations TEXT NOT NULL,
    properties TEXT NOT NULL
);
-- Not UNIQUE, so that merging two projects or two stores never fails. entities.py joins the twins that this leaves.
CREATE INDEX entities_name ON entities (project_id, folded_name);

CREATE TABLE checkpoints (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    name TEXT NOT NULL,
    task_id INTEGER NOT NULL,
    summary TEXT NOT NULL,
    next_steps TEXT NOT NULL,
    state TEXT NOT NULL,
    branch TEXT NOT NULL,
    head TEXT NOT NULL
);
CREATE INDEX checkpoints_project ON checkpoints (project_id);
CREATE INDEX checkpoints_task ON checkpoints (task_id);

CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    name TEXT NOT NULL,
    summary TEXT NOT NULL,
    state TEXT NOT NULL,
    automatic TEXT NOT NULL,
    branch TEXT NOT NULL,
    head TEXT NOT NULL,
    claims TEXT NOT NULL,
    thoughts TEXT NOT NULL,
    notes_seen TEXT NOT NULL
);
CREATE INDEX snapshots_project ON snapshots (project_id);

CREATE TABLE revisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    shelf TEXT NOT NULL,
    name TEXT NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL
);
CREATE INDEX revisions_project ON revisions (project_id);
CREATE INDEX revisions_entry ON revisions (shelf, name);
