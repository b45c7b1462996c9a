-- Token counts read from clients' logs. They hold no conversation text, and outlast the logs, which clients delete.

-- How far each log has been read. `path` and `ending` are digests: of its path, and of the bytes before `position`.
CREATE TABLE spend_logs (
    path INTEGER PRIMARY KEY,
    client TEXT NOT NULL,
    version TEXT NOT NULL,
    position INTEGER NOT NULL,
    ending INTEGER NOT NULL,
    state TEXT NOT NULL,
    unreadable INTEGER NOT NULL,
    unknown INTEGER NOT NULL,
    unfinished INTEGER NOT NULL
);

-- `summed_as` names the time zone and price bands of its rows in spend_days. It is empty when those are out of date.
CREATE TABLE spend_sessions (
    id INTEGER PRIMARY KEY,
    agent TEXT NOT NULL UNIQUE,
    client TEXT NOT NULL,
    cwd TEXT NOT NULL,
    summed_as TEXT NOT NULL DEFAULT ''
);

-- One row for each model call. The columns are those of Call in adapters/clients/usage.py, with digests for keys.
CREATE TABLE spend_calls (
    id INTEGER PRIMARY KEY,
    key INTEGER NOT NULL UNIQUE,
    session_id INTEGER NOT NULL,
    model TEXT NOT NULL,
    at INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    mark INTEGER,
    replays INTEGER,
    forked_at INTEGER NOT NULL,
    is_copy INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX spend_calls_session ON spend_calls (session_id, at);
CREATE INDEX spend_calls_mark ON spend_calls (mark) WHERE mark IS NOT NULL;
CREATE INDEX spend_calls_replays ON spend_calls (replays) WHERE replays IS NOT NULL AND NOT is_copy;
CREATE TRIGGER spend_calls_changed AFTER UPDATE ON spend_calls BEGIN
    UPDATE spend_sessions SET summed_as = '' WHERE id IN (old.session_id, new.session_id);
END;

-- Sums of spend_calls, so that a report need not read them all. `above` is the highest price threshold they passed.
CREATE TABLE spend_days (
    session_id INTEGER NOT NULL,
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    above INTEGER NOT NULL,
    calls INTEGER NOT NULL,
    last_at INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cache_read INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    PRIMARY KEY (session_id, day, model, above)
) WITHOUT ROWID;
