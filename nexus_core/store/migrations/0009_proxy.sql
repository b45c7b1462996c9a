-- `folder` is the repository that a connection belongs to, or empty for all. `launch` is encrypted.
CREATE TABLE proxy_servers (
    folder TEXT NOT NULL,
    name TEXT NOT NULL,
    transport TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    launch TEXT NOT NULL,
    author TEXT NOT NULL,
    connected_at TEXT NOT NULL,
    offer TEXT NOT NULL,
    calls INTEGER NOT NULL DEFAULT 0,
    failures INTEGER NOT NULL DEFAULT 0,
    last_error TEXT NOT NULL DEFAULT '',
    PRIMARY KEY (folder, name)
);

CREATE TABLE catalog_sources (
    source TEXT PRIMARY KEY,
    revision TEXT NOT NULL DEFAULT '',
    fetched_at TEXT,
    skipped TEXT NOT NULL DEFAULT '[]',
    error TEXT NOT NULL DEFAULT ''
);

CREATE TABLE catalog_entries (
    id INTEGER PRIMARY KEY,
    source TEXT NOT NULL REFERENCES catalog_sources (source) ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    domain TEXT NOT NULL,
    description TEXT NOT NULL,
    path TEXT NOT NULL,
    bundles INTEGER NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX catalog_entries_by_source ON catalog_entries (source);

CREATE VIRTUAL TABLE catalog_index USING fts5 (name, summary, body, tokenize = 'porter ascii');

CREATE TRIGGER catalog_entry_deleted AFTER DELETE ON catalog_entries BEGIN
    DELETE FROM catalog_index WHERE rowid = old.id;
END;
