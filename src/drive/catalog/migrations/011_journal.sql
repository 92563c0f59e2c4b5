-- The content, in base64, of each small blob that has not been synced to disk yet.
CREATE TABLE blob_journal (
    blob    TEXT PRIMARY KEY,
    content TEXT NOT NULL
);
