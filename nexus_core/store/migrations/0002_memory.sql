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

-- How often recall put a memory near the top. It is kept apart so that reading changes no record.
CREATE TABLE memory_uses (id INTEGER PRIMARY KEY REFERENCES memories ON DELETE CASCADE, uses INTEGER NOT NULL);

-- One row while embeddings are on. See vectors.py for the form of a vector.
CREATE TABLE vector_model (id INTEGER PRIMARY KEY CHECK (id = 1), name TEXT NOT NULL, decoys BLOB NOT NULL);

CREATE TABLE vectors (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    id INTEGER NOT NULL,
    project_id INTEGER NOT NULL,
    vector BLOB NOT NULL,
    UNIQUE (kind, id)
);
CREATE INDEX vectors_project ON vectors (kind, project_id);

-- Records that wait for a vector. An edit takes a new seq, so a vector of the old text finds no place to go.
CREATE TABLE vector_queue (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    id INTEGER NOT NULL,
    UNIQUE (kind, id)
);

-- Triggers keep vectors true to their records through every path: edit, delete, undo, import and purge.

CREATE TRIGGER memories_vector_in AFTER INSERT ON memories BEGIN
    REPLACE INTO vector_queue (kind, id) SELECT 'memory', new.id FROM vector_model;
END;
CREATE TRIGGER memories_vector_edit AFTER UPDATE OF content, key, situation, action, outcome ON memories BEGIN
    DELETE FROM vectors WHERE kind = 'memory' AND id = old.id;
    REPLACE INTO vector_queue (kind, id) SELECT 'memory', new.id FROM vector_model;
END;
CREATE TRIGGER memories_vector_move AFTER UPDATE OF project_id ON memories BEGIN
    REPLACE INTO vectors (kind, id, project_id, vector)
        SELECT kind, id, new.project_id, vector FROM vectors WHERE kind = 'memory' AND id = old.id;
END;
CREATE TRIGGER memories_vector_out AFTER DELETE ON memories BEGIN
    DELETE FROM vectors WHERE kind = 'memory' AND id = old.id;
    DELETE FROM vector_queue WHERE kind = 'memory' AND id = old.id;
END;

CREATE TRIGGER decisions_vector_in AFTER INSERT ON decisions BEGIN
    REPLACE INTO vector_queue (kind, id) SELECT 'decision', new.id FROM vector_model;
END;
CREATE TRIGGER decisions_vector_edit AFTER UPDATE OF decision, rationale ON decisions BEGIN
    DELETE FROM vectors WHERE kind = 'decision' AND id = old.id;
    REPLACE INTO vector_queue (kind, id) SELECT 'decision', new.id FROM vector_model;
END;
CREATE TRIGGER decisions_vector_move AFTER UPDATE OF project_id ON decisions BEGIN
    REPLACE INTO vectors (kind, id, project_id, vector)
        SELECT kind, id, new.project_id, vector FROM vectors WHERE kind = 'decision' AND id = old.id;
END;
CREATE TRIGGER decisions_vector_out AFTER DELETE ON decisions BEGIN
    DELETE FROM vectors WHERE kind = 'decision' AND id = old.id;
    DELETE FROM vector_queue WHERE kind = 'decision' AND id = old.id;
END;

CREATE TRIGGER tasks_vector_in AFTER INSERT ON tasks BEGIN
    REPLACE INTO vector_queue (kind, id) SELECT 'task', new.id FROM vector_model;
END;
CREATE TRIGGER tasks_vector_edit AFTER UPDATE OF title, description ON tasks BEGIN
    DELETE FROM vectors WHERE kind = 'task' AND id = old.id;
    REPLACE INTO vector_queue (kind, id) SELECT 'task', new.id FROM vector_model;
END;
CREATE TRIGGER tasks_vector_move AFTER UPDATE OF project_id ON tasks BEGIN
    REPLACE INTO vectors (kind, id, project_id, vector)
        SELECT kind, id, new.project_id, vector FROM vectors WHERE kind = 'task' AND id = old.id;
END;
CREATE TRIGGER tasks_vector_out AFTER DELETE ON tasks BEGIN
    DELETE FROM vectors WHERE kind = 'task' AND id = old.id;
    DELETE FROM vector_queue WHERE kind = 'task' AND id = old.id;
END;
