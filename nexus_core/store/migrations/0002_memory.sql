CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    type TEXT NOT NULL,
    status TEXT NOT NULL,
    pinned TEXT NOT NULL,
    priority REAL NOT NULL,
    thread TEXT NOT NULL,
    superseded_by INTEGER,
    reviewed_at TEXT,
    key TEXT NOT NULL,
    tags TEXT NOT NULL,
    files TEXT NOT NULL,
    source TEXT NOT NULL,
    content TEXT NOT NULL,
    situation TEXT NOT NULL,
    action TEXT NOT NULL,
    outcome TEXT NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX memories_recent ON memories (project_id, status, created_at);
CREATE INDEX memories_important ON memories (project_id, status, pinned, priority);
CREATE INDEX memories_text ON memories (project_id, substr(content, 1, 200));
CREATE INDEX memories_thread ON memories (project_id, thread, status, created_at);
CREATE UNIQUE INDEX memories_key ON memories (project_id, key) WHERE key != '';
CREATE INDEX memories_successor ON memories (superseded_by) WHERE superseded_by IS NOT NULL;

-- How many active memories each project has, so that the brief and recall need not count them.
CREATE TABLE memory_totals (project_id INTEGER PRIMARY KEY, active INTEGER NOT NULL);

CREATE TRIGGER memories_count_in AFTER INSERT ON memories WHEN new.status = 'active' BEGIN
    INSERT INTO memory_totals VALUES (new.project_id, 1) ON CONFLICT DO UPDATE SET active = active + 1;
END;
CREATE TRIGGER memories_count_out AFTER DELETE ON memories WHEN old.status = 'active' BEGIN
    UPDATE memory_totals SET active = active - 1 WHERE project_id = old.project_id;
END;
CREATE TRIGGER memories_count_again AFTER UPDATE OF status, project_id ON memories BEGIN
    UPDATE memory_totals SET active = active - (old.status = 'active') WHERE project_id = old.project_id;
    INSERT INTO memory_totals VALUES (new.project_id, new.status = 'active')
        ON CONFLICT DO UPDATE SET active = active + excluded.active;
END;
