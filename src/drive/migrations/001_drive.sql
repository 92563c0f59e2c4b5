-- Named numbers. `position` is the end of the change log: a row, and not a sequence, so that
-- positions commit in order.
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

CREATE TABLE users (
    name          TEXT PRIMARY KEY,
    -- NULL once the user is removed. The row stays, so that no one else gets the home.
    password_hash TEXT,
    admin         BOOLEAN NOT NULL
);

CREATE TABLE resources (
    id              BIGINT PRIMARY KEY,
    parent          BIGINT,
    -- In NFC, with no trailing slash; the top folder's is empty.
    path            TEXT NOT NULL,
    -- As it was uploaded.
    name            TEXT NOT NULL,
    -- NULL for a folder.
    blob            TEXT,
    size            BIGINT NOT NULL,
    declared_type   TEXT,
    creator         TEXT,
    created         BIGINT NOT NULL,
    modified        BIGINT NOT NULL,
    -- A JSON array of text.
    tags            TEXT NOT NULL,
    -- JSON, or NULL to inherit.
    permissions     TEXT,
    -- The nearest resource at or above this one that has permissions of its own.
    root            BIGINT NOT NULL,
    -- The last change that touched this row, and the last that may have altered its readers.
    position        BIGINT NOT NULL,
    access_position BIGINT NOT NULL,
    -- When it was deleted. The row stays a while, so that followers of the log see it go.
    deleted         BIGINT,
    -- The permissions that held when it was deleted, whatever has become of `root` since.
    last_permissions TEXT
);
CREATE UNIQUE INDEX resources_by_path ON resources (path) WHERE deleted IS NULL;
CREATE INDEX deleted_by_path ON resources (path) WHERE deleted IS NOT NULL;
CREATE INDEX resources_by_parent ON resources (parent) WHERE deleted IS NULL;
CREATE INDEX resources_by_position ON resources (position);
CREATE INDEX resources_by_blob ON resources (blob);

CREATE TABLE properties (
    resource  BIGINT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    namespace TEXT NOT NULL,
    name      TEXT NOT NULL,
    -- The whole element, with the namespace declarations that it needs.
    xml       TEXT NOT NULL,
    PRIMARY KEY (resource, namespace, name)
);

CREATE TABLE changes (
    position        BIGINT PRIMARY KEY,
    time            BIGINT NOT NULL,
    kind            TEXT NOT NULL,
    author          TEXT,
    resource        BIGINT NOT NULL,
    path            TEXT NOT NULL,
    -- Where the resource was and who could read it just before; NULL for a new one.
    old_path        TEXT,
    old_permissions TEXT
);

CREATE TABLE unreferenced_blobs (
    blob  TEXT PRIMARY KEY,
    since BIGINT NOT NULL
);

INSERT INTO counters VALUES ('position', 0), ('resource', 3);
INSERT INTO resources
    (id, parent, path, name, size, created, modified, tags, permissions, root, position, access_position)
VALUES
    (1, NULL, '', '', 0, unixepoch(), unixepoch(), '[]', '{"mode":"000000000"}', 1, 0, 0),
    (2, 1, '/DAV', 'DAV', 0, unixepoch(), unixepoch(), '[]', NULL, 1, 0, 0),
    (3, 2, '/DAV/home', 'home', 0, unixepoch(), unixepoch(), '[]', NULL, 1, 0, 0);
