-- Content that an update made has a `tag`, which identifies it in place of its blob. While `patches`
-- is above 0, the content is `blob` with that many patches applied, and `size` is an estimate.
ALTER TABLE resources ADD COLUMN tag TEXT;
ALTER TABLE resources ADD COLUMN patches BIGINT NOT NULL DEFAULT 0;
ALTER TABLE revisions ADD COLUMN tag TEXT;
ALTER TABLE revisions ADD COLUMN patches BIGINT NOT NULL DEFAULT 0;
CREATE INDEX resources_by_tag ON resources (tag) WHERE tag IS NOT NULL;
CREATE INDEX revisions_by_tag ON revisions (tag) WHERE tag IS NOT NULL;
CREATE INDEX patched_resources ON resources (id) WHERE patches > 0;
ALTER TABLE rewrites RENAME COLUMN blob TO version;

-- Each patch turns the version `previous` into the version `tag`.
CREATE TABLE patches (
    tag         TEXT PRIMARY KEY,
    previous    TEXT NOT NULL,
    home        TEXT NOT NULL,
    time        BIGINT NOT NULL,
    size        BIGINT NOT NULL,
    -- Its size plus that of the patches between it and the blob.
    chain_bytes BIGINT NOT NULL,
    patch       TEXT NOT NULL
);

-- The JSON-LD contexts that were fetched from the web for a content in a home.
CREATE TABLE contexts (
    home     TEXT NOT NULL,
    url      TEXT NOT NULL,
    blob     TEXT NOT NULL,
    -- The URL after redirects.
    source   TEXT NOT NULL,
    document TEXT NOT NULL,
    fetched  BIGINT NOT NULL,
    kept     BIGINT NOT NULL,
    PRIMARY KEY (home, url, blob)
);
CREATE INDEX contexts_by_age ON contexts (home, url, fetched);
-- Many files share a context, so its text is stored once, by its hash.
CREATE TABLE context_documents (
    hash    TEXT PRIMARY KEY,
    content TEXT NOT NULL
);

-- The databases that are copied into files.
CREATE TABLE sources (
    name     TEXT PRIMARY KEY,
    -- With its password.
    url      TEXT NOT NULL,
    path     TEXT NOT NULL UNIQUE,
    -- A JSON array, which is empty for all tables.
    tables   TEXT NOT NULL,
    seconds  BIGINT NOT NULL,
    next_run BIGINT NOT NULL
);
CREATE TABLE source_runs (
    source    TEXT NOT NULL REFERENCES sources (name) ON DELETE CASCADE,
    number    BIGINT NOT NULL,
    started   BIGINT NOT NULL,
    -- These three are NULL until it ends.
    finished  BIGINT,
    succeeded BOOLEAN,
    message   TEXT,
    PRIMARY KEY (source, number)
);
