-- What each write did to each resource, for the change feed. Ids come from the counter `event`.
CREATE TABLE events (
    id       BIGINT PRIMARY KEY,
    time     BIGINT NOT NULL,
    resource BIGINT NOT NULL,
    cause    TEXT NOT NULL,
    -- Its path, content and effective permissions, in JSON. NULL while it is absent or scratch.
    earlier  TEXT,
    later    TEXT
);

-- The feed starts with all that is there.
INSERT INTO events (id, time, resource, cause, later)
SELECT row_number() OVER (ORDER BY r.path), r.saved, r.id, '"write"',
    '{"path":' || json_quote(r.path) || ',"permissions":' || root.permissions || ',"content":'
    || COALESCE('{"blob":"' || r.blob || '","size":' || r.size
        || ',"declared_type":' || json_quote(r.declared_type) || '}', 'null') || '}'
FROM resources r JOIN resources root ON root.id = r.root
WHERE r.deleted IS NULL AND NOT r.scratch AND r.path LIKE '/DAV/home/%';
INSERT INTO counters SELECT 'event', COUNT(*) FROM events;

-- The last content that each file got by SPARQL Update or the Graph Store Protocol, and when the
-- run of such writes began that counts as one version.
CREATE TABLE rewrites (
    resource BIGINT PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    blob     TEXT NOT NULL,
    began    BIGINT NOT NULL
);
