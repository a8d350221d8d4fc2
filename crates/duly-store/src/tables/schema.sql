-- One row.
CREATE TABLE store (
    kind TEXT NOT NULL,
    journal_length INTEGER NOT NULL
) STRICT;

CREATE TABLE journal (
    seq INTEGER PRIMARY KEY,
    record BLOB NOT NULL
) STRICT;

-- The next three only find entries. A row here stands for up to 64 jobs with neighbouring ids, as a
-- bit for each, so an entry about a whole queue adds few rows.
CREATE TABLE mentions (
    block INTEGER NOT NULL,
    topic INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    members INTEGER NOT NULL,
    PRIMARY KEY (block, topic, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE reservation_mentions (
    name TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (name, seq)
) STRICT, WITHOUT ROWID;

-- A job's row has an empty reservation, and a reservation's has the job 0.
CREATE TABLE promises (
    by_ms INTEGER NOT NULL,
    job INTEGER NOT NULL,
    reservation TEXT NOT NULL,
    seq INTEGER NOT NULL,
    PRIMARY KEY (by_ms, job, reservation)
) STRICT, WITHOUT ROWID;

-- A key begins with its time, so each commit adds to one page.
CREATE TABLE submission_keys (
    uid INTEGER NOT NULL,
    key BLOB NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (key, uid)
) STRICT, WITHOUT ROWID;

CREATE TABLE blobs (
    hash BLOB NOT NULL PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;

CREATE TABLE papers (
    name TEXT NOT NULL PRIMARY KEY,
    content BLOB NOT NULL
) STRICT;

-- A snapshot gets its row here with its last part.
CREATE TABLE snapshots (
    id INTEGER PRIMARY KEY,
    journal_length INTEGER NOT NULL,
    bytes INTEGER NOT NULL
) STRICT;

CREATE TABLE snapshot_parts (
    snapshot INTEGER NOT NULL,
    part INTEGER NOT NULL,
    record BLOB NOT NULL,
    PRIMARY KEY (snapshot, part)
) STRICT;

-- The columns only find and order rows; the record is the truth. A plain job is its own origin,
-- with the one task 0. Each attempt has a row, and `restarts` counts those before it.
CREATE TABLE history (
    id INTEGER NOT NULL,
    restarts INTEGER NOT NULL,
    origin INTEGER NOT NULL,
    first_task INTEGER NOT NULL,
    last_task INTEGER NOT NULL,
    ended_ms INTEGER NOT NULL,
    uid INTEGER NOT NULL,
    name TEXT NOT NULL,
    account TEXT,
    record BLOB NOT NULL,
    PRIMARY KEY (id, restarts)
) STRICT;

-- Each index holds the order of reports, so rows are chosen and sorted without being read.
CREATE INDEX history_by_origin ON history (origin, first_task, id, restarts, last_task, ended_ms);
CREATE INDEX history_by_end ON history (ended_ms, origin, first_task, id, restarts);
CREATE INDEX history_by_user ON history (uid, ended_ms, origin, first_task, id, restarts);
CREATE INDEX history_by_name ON history (name, ended_ms, origin, first_task, id, restarts);
CREATE INDEX history_by_account ON history (account, ended_ms, origin, first_task, id, restarts)
    WHERE account IS NOT NULL;
