-- What reading plans have sent to each agent. It holds checksums and no text, and any row may be deleted.
CREATE TABLE files_sent (
    agent TEXT NOT NULL,
    path TEXT NOT NULL,
    checksums BLOB NOT NULL,
    held BLOB NOT NULL,
    outline INTEGER NOT NULL,
    at TEXT NOT NULL,
    PRIMARY KEY (agent, path)
);
