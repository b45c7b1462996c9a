-- When each periodic chore last ran, and what it found, in counts only. Jobs are in the engine's own database.
CREATE TABLE upkeep (
    name TEXT PRIMARY KEY,
    ran_at TEXT NOT NULL,
    summary TEXT NOT NULL
);
