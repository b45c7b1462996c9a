-- Readings are measurements, not the user's records, so they have no events and no place in the text index.
CREATE TABLE fuel_readings (
    id INTEGER PRIMARY KEY,
    client TEXT NOT NULL,
    "window" TEXT NOT NULL,
    left_percent REAL,
    resets_at TEXT,
    source TEXT NOT NULL,
    read_at TEXT NOT NULL,
    note TEXT NOT NULL
);
CREATE INDEX fuel_readings_recent ON fuel_readings (client, "window", read_at);

-- What the user has said about a subscription, which holds for later readings too.
CREATE TABLE fuel_accounts (
    client TEXT PRIMARY KEY,
    plan TEXT,
    timezone TEXT,
    weekly_reset_at TEXT,
    extra_usage INTEGER
);

-- An agent that was told of a low window is not told again until that window ends.
CREATE TABLE fuel_warnings (
    agent TEXT NOT NULL,
    "window" TEXT NOT NULL,
    until TEXT NOT NULL,
    PRIMARY KEY (agent, "window")
);
