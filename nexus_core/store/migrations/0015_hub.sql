-- `digest` is the SHA-256 of the part of the token that follows `prefix`. `tools` is a JSON list; empty allows all.
CREATE TABLE access_tokens (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL,
    description TEXT NOT NULL,
    prefix TEXT NOT NULL UNIQUE,
    digest TEXT NOT NULL,
    tools TEXT NOT NULL,
    rate_limit INTEGER,
    created_at TEXT NOT NULL,
    expires_at TEXT,
    revoked_at TEXT,
    last_used_at TEXT
);

CREATE TABLE audit_log (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    actor TEXT NOT NULL,
    address TEXT NOT NULL,
    event TEXT NOT NULL,
    outcome TEXT NOT NULL,
    resource_type TEXT NOT NULL,
    resource_id TEXT NOT NULL,
    details TEXT NOT NULL
);

-- What hooks have captured here and a hub has yet to confirm. `id` is the time in microseconds, and always rises.
CREATE TABLE hub_outbox (
    id INTEGER PRIMARY KEY,
    hub TEXT NOT NULL,
    session_id INTEGER NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    news TEXT NOT NULL,
    place TEXT NOT NULL
);
CREATE INDEX hub_outbox_by_session ON hub_outbox (session_id);

-- On a hub: the `id` of the last capture that it took from each session.
CREATE TABLE hub_received (source TEXT PRIMARY KEY, last INTEGER NOT NULL);
