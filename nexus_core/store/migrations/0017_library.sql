-- The file that holds the library's last committed contents, until it replaces library.json. See library_drafts.py.
CREATE TABLE library_draft (id INTEGER PRIMARY KEY CHECK (id = 1), name TEXT NOT NULL);
