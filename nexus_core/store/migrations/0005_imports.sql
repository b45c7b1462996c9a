-- Which record each item of an imported source became. See transfer/ledger.py.
CREATE TABLE imported (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL,
    project TEXT NOT NULL,
    kind TEXT NOT NULL,
    uuid TEXT NOT NULL,
    parent TEXT NOT NULL,
    digests TEXT NOT NULL,
    event_id INTEGER
);
CREATE INDEX imported_key ON imported (key);
CREATE INDEX imported_parent ON imported (parent) WHERE parent != '';
