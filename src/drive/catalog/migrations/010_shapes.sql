CREATE INDEX shapes_properties ON properties (namespace) WHERE name = 'shapes';

-- What the property `shapes` of each folder or file named when its files were last marked stale.
CREATE TABLE shapes (
    holder  BIGINT PRIMARY KEY REFERENCES resources (id) ON DELETE CASCADE,
    path    TEXT NOT NULL,
    -- NULL while there is no usable file at that path.
    file    BIGINT,
    version TEXT
);
CREATE INDEX shapes_by_path ON shapes (path);
CREATE INDEX shapes_by_file ON shapes (file);
