-- What belongs to this one catalog, and is left out of its copies.
CREATE TABLE installation (
    name  TEXT PRIMARY KEY,
    value TEXT NOT NULL
);
