CREATE TABLE agents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    name TEXT NOT NULL,
    role TEXT NOT NULL,
    system_prompt TEXT NOT NULL,
    model TEXT NOT NULL,
    tags TEXT NOT NULL,
    max_history INTEGER NOT NULL,
    max_tokens INTEGER NOT NULL
);
CREATE INDEX agents_project ON agents (project_id);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uuid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL REFERENCES projects,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    updated_at TEXT NOT NULL,
    agent_id INTEGER NOT NULL,
    message TEXT NOT NULL,
    status TEXT NOT NULL,
    error TEXT NOT NULL,
    figures TEXT NOT NULL,
    steps TEXT NOT NULL
);
CREATE INDEX turns_project ON turns (project_id);
CREATE INDEX turns_agent ON turns (agent_id, status);

-- What the person allowed an agent. It is apart from the record, so that neither an undo nor an import can grant it.
CREATE TABLE agent_rights (
    agent_uuid TEXT PRIMARY KEY,
    grants TEXT NOT NULL DEFAULT '[]',
    budget TEXT NOT NULL DEFAULT '{}'
) WITHOUT ROWID;

-- What budgets count: a row for each request, with no conversation text. While `holder`, a process, is set, the
-- amounts are a reservation. `scope` is the path of the calls that it was made under, outermost first.
CREATE TABLE model_requests (
    id INTEGER PRIMARY KEY,
    at INTEGER NOT NULL,
    day TEXT NOT NULL,
    scope TEXT NOT NULL,
    account TEXT NOT NULL,
    agent TEXT NOT NULL,
    model TEXT NOT NULL,
    tokens INTEGER NOT NULL,
    cost REAL NOT NULL,
    priced INTEGER NOT NULL DEFAULT 0,
    holder TEXT
);
CREATE INDEX model_requests_day ON model_requests (day, account);
CREATE INDEX model_requests_scope ON model_requests (scope);
CREATE INDEX model_requests_held ON model_requests (holder) WHERE holder IS NOT NULL;
