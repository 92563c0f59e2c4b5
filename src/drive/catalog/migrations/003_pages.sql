-- Browsers that are signed in. Only a hash of each cookie is kept.
CREATE TABLE sessions (
    hash    TEXT PRIMARY KEY,
    holder  TEXT NOT NULL REFERENCES users (name),
    expires BIGINT NOT NULL
);

-- What administrators have changed of the extractor registry. At most one row, in JSON.
CREATE TABLE adjustments (
    adjustments TEXT NOT NULL
);
