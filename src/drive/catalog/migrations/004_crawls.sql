CREATE TABLE crawls (
    id       BIGINT PRIMARY KEY,
    owner    TEXT NOT NULL REFERENCES users (name),
    -- What to fetch and where to keep it, in JSON.
    terms    TEXT NOT NULL,
    -- 'running', 'stopped' or 'done'.
    state    TEXT NOT NULL,
    -- Counts its runs, so that what is left of an earlier one changes nothing.
    run      BIGINT NOT NULL,
    started  BIGINT NOT NULL,
    finished BIGINT,
    -- How many pages the run has found.
    found    BIGINT NOT NULL,
    -- Why it stopped, or left pages out.
    remark   TEXT
);

-- The pages of each crawl's last run.
CREATE TABLE crawl_pages (
    crawl  BIGINT NOT NULL REFERENCES crawls (id) ON DELETE CASCADE,
    url    TEXT NOT NULL,
    -- The order in which they were found.
    number BIGINT NOT NULL,
    depth  BIGINT NOT NULL,
    -- 'waiting', 'fetched', 'skipped' or 'failed'.
    state  TEXT NOT NULL,
    remark TEXT,
    PRIMARY KEY (crawl, url)
);
CREATE INDEX crawl_pages_by_state ON crawl_pages (crawl, state, number);
