-- What the last import left at each path, in JSON. A row outlasts its file and the history, so that
-- a later import knows that the file was deleted.
CREATE TABLE imports (
    path   TEXT PRIMARY KEY,
    record TEXT NOT NULL
);

-- Imports up to this position, and of resources up to this id, left no record.
INSERT INTO counters SELECT 'before_imports_' || name, value FROM counters
WHERE name IN ('position', 'resource');
