-- A space has a row in `users` for its quota, under a name such as `spaces/lab`, with no password.
-- Its managers are the members of a group of that name. It has a row here until it is removed.
CREATE TABLE spaces (
    name TEXT PRIMARY KEY REFERENCES users (name)
);

ALTER TABLE users ADD COLUMN suspended BOOLEAN NOT NULL DEFAULT FALSE;

-- The accounts at an OpenID provider that sign in as users.
CREATE TABLE identities (
    issuer  TEXT NOT NULL,
    subject TEXT NOT NULL,
    holder  TEXT NOT NULL REFERENCES users (name),
    -- The groups that its claim named at the last sign-in, separated by commas.
    claimed TEXT NOT NULL,
    PRIMARY KEY (issuer, subject)
);

ALTER TABLE tokens ADD COLUMN read_only BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE tokens ADD COLUMN path TEXT;
ALTER TABLE tokens ADD COLUMN expires BIGINT;
ALTER TABLE tokens ADD COLUMN used BIGINT;

-- The path of the bounded token that wrote or placed it, if one did.
ALTER TABLE resources ADD COLUMN bound TEXT;

-- Only a hash of each link's secret is kept.
CREATE TABLE links (
    id            BIGINT PRIMARY KEY,
    hash          TEXT NOT NULL UNIQUE,
    resource      BIGINT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    creator       TEXT NOT NULL,
    created       BIGINT NOT NULL,
    expires       BIGINT,
    password_hash TEXT,
    upload_only   BOOLEAN NOT NULL,
    used          BIGINT
);
CREATE INDEX links_by_resource ON links (resource);

-- The changes to tags and published properties. Those of one request share an id.
CREATE TABLE edits (
    id       BIGINT NOT NULL,
    resource BIGINT NOT NULL REFERENCES resources (id) ON DELETE CASCADE,
    time     BIGINT NOT NULL,
    author   TEXT,
    -- With the position, this says who could read the resource then.
    access   TEXT NOT NULL,
    position BIGINT NOT NULL,
    -- The values before and after, in JSON.
    changes  TEXT NOT NULL,
    PRIMARY KEY (resource, id)
);

CREATE TABLE audit (
    id       BIGINT PRIMARY KEY,
    time     BIGINT NOT NULL,
    -- NULL for a command, or a visitor with a link.
    author   TEXT,
    -- The token, the link or the command that was used.
    via      TEXT,
    action   TEXT NOT NULL,
    resource BIGINT NOT NULL,
    path     TEXT NOT NULL,
    -- Where it was moved or copied from, within its home.
    origin   TEXT,
    detail   TEXT
);

-- The progress of the scheduled check of all content. At most one row, in JSON.
CREATE TABLE fixity (
    state TEXT NOT NULL
);

CREATE TABLE damaged_blobs (
    blob     TEXT PRIMARY KEY,
    cause    TEXT NOT NULL,
    -- Where the log stood. A later upload of the same content has repaired it.
    position BIGINT NOT NULL
);

CREATE TABLE backups (
    destination TEXT PRIMARY KEY,
    time        BIGINT NOT NULL
);
