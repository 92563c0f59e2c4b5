-- Times are seconds since the Unix epoch.

-- Named numbers. `position` is the end of the change log: a row, and not a sequence, so that
-- positions commit in order.
CREATE TABLE counters (
    name  TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

-- The server's settings that commands must follow too. At most one row, in JSON.
CREATE TABLE policy (
    policy TEXT NOT NULL
);

CREATE TABLE users (
    name          TEXT PRIMARY KEY,
    -- NULL once the user is removed. The row stays, so that no one else gets the home.
    password_hash TEXT,
    -- Only while Digest is turned on.
    digest_hash   TEXT,
    admin         BOOLEAN NOT NULL,
    -- Bytes. `used` is the size of the files in the home, their history left out.
    quota         BIGINT,
    used          BIGINT NOT NULL DEFAULT 0,
    -- The position at which the user last joined or left a group.
    regrouped     BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE user_groups (
    name TEXT PRIMARY KEY
);

CREATE TABLE members (
    member     TEXT NOT NULL REFERENCES users (name),
    user_group TEXT NOT NULL REFERENCES user_groups (name) ON DELETE CASCADE,
    PRIMARY KEY (member, user_group)
);

CREATE TABLE tokens (
    hash    TEXT PRIMARY KEY,
    holder  TEXT NOT NULL REFERENCES users (name),
    label   TEXT NOT NULL,
    created BIGINT NOT NULL,
    UNIQUE (holder, label)
);

CREATE TABLE resources (
    id               BIGINT PRIMARY KEY,
    parent           BIGINT,
    -- In NFC, with no trailing slash; the top folder's is empty.
    path             TEXT NOT NULL,
    -- As it was uploaded.
    name             TEXT NOT NULL,
    -- NULL for a folder.
    blob             TEXT,
    size             BIGINT NOT NULL,
    declared_type    TEXT,
    creator          TEXT,
    -- These two are what clients say; `saved` is when `author` really stored the content.
    created          BIGINT NOT NULL,
    modified         BIGINT NOT NULL,
    saved            BIGINT NOT NULL,
    author           TEXT,
    -- Names its revisions, and passes to the file that takes its place. NULL once it has.
    lineage          BIGINT,
    scratch          BOOLEAN NOT NULL DEFAULT FALSE,
    -- A JSON array of text.
    tags             TEXT NOT NULL DEFAULT '[]',
    -- JSON, or NULL to inherit.
    permissions      TEXT,
    -- The nearest resource at or above this one that has permissions of its own.
    root             BIGINT NOT NULL,
    -- The last change that touched this row, the last that may have altered its readers, and the
    -- last to its properties or to the mapping above it.
    position         BIGINT NOT NULL DEFAULT 0,
    access_position  BIGINT NOT NULL DEFAULT 0,
    annotated        BIGINT NOT NULL DEFAULT 0,
    -- When it was deleted. The row stays a while, to be restored and for followers to see it go.
    deleted          BIGINT,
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

CREATE INDEX mapping_properties ON properties (namespace) WHERE name = 'mapping';

-- What the mapping property of each folder named when its files were last marked stale.
CREATE TABLE mappings (
    folder BIGINT PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    name   TEXT NOT NULL,
    -- NULL while there is no file of that name.
    file   BIGINT,
    blob   TEXT
);
CREATE INDEX mappings_by_file ON mappings (file);

-- Earlier contents. Their ids come from the same counter as those of resources.
CREATE TABLE revisions (
    id            BIGINT PRIMARY KEY,
    lineage       BIGINT NOT NULL,
    blob          TEXT NOT NULL,
    size          BIGINT NOT NULL,
    declared_type TEXT,
    modified      BIGINT NOT NULL,
    author        TEXT,
    replaced      BIGINT NOT NULL,
    position      BIGINT NOT NULL
);
CREATE INDEX revisions_by_lineage ON revisions (lineage);
CREATE INDEX revisions_by_blob ON revisions (blob);

CREATE TABLE locks (
    token     TEXT PRIMARY KEY,
    path      TEXT NOT NULL,
    is_folder BOOLEAN NOT NULL,
    deep      BOOLEAN NOT NULL,
    exclusive BOOLEAN NOT NULL,
    holder    TEXT NOT NULL,
    -- What the client said of itself, as XML.
    note      TEXT,
    expires   BIGINT NOT NULL
);
CREATE INDEX locks_by_path ON locks (path);

CREATE TABLE changes (
    position BIGINT PRIMARY KEY,
    time     BIGINT NOT NULL,
    kind     TEXT NOT NULL,
    author   TEXT,
    resource BIGINT NOT NULL,
    path     TEXT NOT NULL
);

-- The paths that a change took a resource away from, and who could read it there. What lay in a
-- folder has no row of its own.
CREATE TABLE departures (
    position    BIGINT NOT NULL REFERENCES changes (position) ON DELETE CASCADE,
    path        TEXT NOT NULL,
    name        TEXT NOT NULL,
    resource    BIGINT NOT NULL,
    is_folder   BOOLEAN NOT NULL,
    scratch     BOOLEAN NOT NULL,
    permissions TEXT NOT NULL,
    PRIMARY KEY (position, path)
);
CREATE INDEX departures_by_path ON departures (path, position);

CREATE TABLE unreferenced_blobs (
    blob  TEXT PRIMARY KEY,
    since BIGINT NOT NULL
);

INSERT INTO counters VALUES ('position', 0), ('resource', 3);
INSERT INTO resources (id, parent, path, name, size, created, modified, saved, permissions, root)
VALUES
    (1, NULL, '', '', 0, unixepoch(), unixepoch(), unixepoch(), '{"mode":"000000000"}', 1),
    (2, 1, '/DAV', 'DAV', 0, unixepoch(), unixepoch(), unixepoch(), NULL, 1),
    (3, 2, '/DAV/home', 'home', 0, unixepoch(), unixepoch(), unixepoch(), NULL, 1);
