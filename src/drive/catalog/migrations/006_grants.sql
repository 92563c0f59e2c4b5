-- `permissions` now holds only what is granted on the resource itself. `access` is what that adds
-- up to with the grants above. A deleted row has the access that held when it was deleted.
ALTER TABLE resources RENAME COLUMN last_permissions TO access;
UPDATE resources SET access = permissions WHERE access IS NULL AND permissions IS NOT NULL;
-- A home that sets no mode leaves its owner all rights.
UPDATE resources SET permissions = '{"mode":"110000000"}', access = '{"mode":"110000000"}' WHERE id = 1;
CREATE INDEX permission_roots ON resources (path) WHERE permissions IS NOT NULL;
-- While this is set, `permissions` still has its earlier meaning. Opening the catalog converts it.
INSERT INTO counters VALUES ('unconverted_permissions', 1);

-- Who last wrote, moved or copied it. A scratch file is for this user and the owner.
ALTER TABLE resources ADD COLUMN placed_by TEXT;
ALTER TABLE resources ADD COLUMN deleted_by TEXT;
-- It is what a move to another home left among the deleted.
ALTER TABLE resources ADD COLUMN moved_away BOOLEAN NOT NULL DEFAULT FALSE;
-- The position at which its content was written.
ALTER TABLE resources ADD COLUMN stored BIGINT NOT NULL DEFAULT 0;
-- The latest date under which other content may have been known at its path.
ALTER TABLE resources ADD COLUMN earlier_date BIGINT;
UPDATE resources SET placed_by = author, earlier_date = (
    SELECT MAX(v.modified) FROM revisions v WHERE v.lineage = resources.lineage
);
-- A file that another has succeeded is kept as a revision, and its row needs no content.
UPDATE resources SET blob = NULL, size = 0 WHERE lineage IS NULL AND deleted IS NOT NULL;
CREATE INDEX deleted_scratch ON resources (path, size)
WHERE deleted IS NOT NULL AND scratch AND blob IS NOT NULL;

-- Who could read a revision when it was replaced. NULL leaves it to the owner alone.
ALTER TABLE revisions ADD COLUMN access TEXT;
ALTER TABLE revisions ADD COLUMN replaced_by TEXT;
-- The user in whose home it is kept.
ALTER TABLE revisions ADD COLUMN home TEXT;
CREATE INDEX resources_by_lineage ON resources (lineage);
UPDATE revisions SET home = (
    SELECT MIN(u.name) FROM resources r JOIN users u
        ON substr(r.path, 1, length(u.name) + 11) = '/DAV/home/' || u.name || '/'
    WHERE r.lineage = revisions.lineage
);
DROP INDEX resources_by_lineage;
CREATE INDEX revisions_by_home ON revisions (home, size);

-- The size of the deleted files in the home, scratch files left out.
ALTER TABLE users ADD COLUMN discarded BIGINT NOT NULL DEFAULT 0;

-- Each stay of a user in a group, between two positions. `ended` is NULL while it lasts.
CREATE TABLE memberships (
    member     TEXT NOT NULL REFERENCES users (name),
    user_group TEXT NOT NULL,
    joined     BIGINT NOT NULL,
    ended      BIGINT,
    PRIMARY KEY (member, user_group, joined)
);
INSERT INTO memberships (member, user_group, joined)
SELECT m.member, m.user_group, u.regrouped FROM members m JOIN users u ON u.name = m.member;
DROP TABLE members;

-- Where the log stood. NULL where that was not recorded.
ALTER TABLE events ADD COLUMN position BIGINT;

-- Its author was told that it is still loading, and so their queries do not insist on it.
ALTER TABLE changes ADD COLUMN is_deferred BOOLEAN NOT NULL DEFAULT FALSE;

-- Whether the change's author held a lock on it.
ALTER TABLE departures ADD COLUMN was_locked BOOLEAN NOT NULL DEFAULT FALSE;
ALTER TABLE departures ADD COLUMN placed_by TEXT;
-- The latest date under which it, or anything in it, may be known.
ALTER TABLE departures ADD COLUMN latest_date BIGINT;
UPDATE departures SET latest_date = (
    SELECT c.time FROM changes c WHERE c.position = departures.position
);

-- The sums by which clients know a content, in hexadecimal.
CREATE TABLE checksums (
    blob   TEXT PRIMARY KEY,
    sha256 TEXT NOT NULL,
    sha1   TEXT NOT NULL,
    md5    TEXT NOT NULL
);
-- rclone has sent these, and they may be of earlier content.
DELETE FROM properties WHERE namespace = 'http://owncloud.org/ns' AND name = 'checksums';
