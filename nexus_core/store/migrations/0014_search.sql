-- `sealed` is the encrypted key, or empty for one that an environment variable supplies. `digest` recognises a key.
-- `turn` orders the keys by last use. `free_at`, in seconds since 1970, is the end of the key's queue.
CREATE TABLE search_keys (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    provider TEXT NOT NULL,
    label TEXT NOT NULL,
    sealed TEXT NOT NULL,
    digest TEXT NOT NULL,
    masked TEXT NOT NULL,
    status TEXT NOT NULL DEFAULT 'active',
    created_at TEXT NOT NULL,
    last_used_at TEXT,
    last_error TEXT NOT NULL DEFAULT '',
    cooldown_until TEXT,
    cooldown_reason TEXT NOT NULL DEFAULT '',
    successes INTEGER NOT NULL DEFAULT 0,
    turn INTEGER NOT NULL DEFAULT 0,
    free_at REAL NOT NULL DEFAULT 0,
    per_second REAL,
    remaining_credits REAL,
    total_credits REAL,
    credits_checked_at TEXT,
    credits_expire_at TEXT,
    credits_locked_until TEXT,
    UNIQUE (provider, digest)
);

-- One row for each call of a search tool. It outlives the key and the token that it names.
CREATE TABLE search_usage (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    at TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    latency_ms INTEGER NOT NULL,
    actor TEXT NOT NULL,
    token_id INTEGER,
    token_prefix TEXT,
    key_id INTEGER,
    provider TEXT NOT NULL,
    cached INTEGER NOT NULL,
    tavily_credits REAL NOT NULL,
    brave_requests INTEGER NOT NULL,
    query_hash TEXT,
    query_preview TEXT,
    arguments TEXT NOT NULL,
    error TEXT
);
CREATE INDEX search_usage_by_time ON search_usage (at);
