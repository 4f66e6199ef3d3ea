-- Times are Unix nanoseconds. Columns named *_key hold hashes (keys.go). Text from outside is stored as bytes.

-- +goose Up

-- Notifications and reports, compressed several at a time. live counts the rows that still point here.
CREATE TABLE chunks (
    id   INTEGER PRIMARY KEY,
    live INTEGER NOT NULL,
    data BLOB NOT NULL
);

-- What a run of notifications has in common, and how many of them have each stored status.
CREATE TABLE routes (
    id              INTEGER PRIMARY KEY,
    project_key     INTEGER NOT NULL,
    channel_id      BLOB NOT NULL,
    subscription_id BLOB NOT NULL,
    kind            INTEGER NOT NULL,
    is_test         INTEGER NOT NULL,
    pending         INTEGER NOT NULL,
    failed          INTEGER NOT NULL,
    dead            INTEGER NOT NULL,
    delivered       INTEGER NOT NULL
);
CREATE INDEX routes_by_project ON routes (project_key);

-- lane is the route's id plus the stored status. content is 0 while only attempts have arrived.
CREATE TABLE notifications (
    serial       INTEGER PRIMARY KEY,
    id           BLOB NOT NULL,
    txid_key     INTEGER NOT NULL,
    lane         INTEGER NOT NULL,
    created_at   INTEGER NOT NULL,
    delivered_at INTEGER NOT NULL,
    content      INTEGER NOT NULL
);
CREATE INDEX notifications_by_lane ON notifications (lane, created_at);

-- id starts with the notification's serial, so a notification's attempts are one range. message is an Attempt.
CREATE TABLE attempts (
    id           INTEGER PRIMARY KEY,
    delivery_key INTEGER NOT NULL,
    channel_key  INTEGER NOT NULL,
    attempted_at INTEGER NOT NULL,
    message      BLOB NOT NULL
);
CREATE INDEX attempts_by_channel ON attempts (channel_key, attempted_at);

-- The sums are whole microseconds, kept as floats so that they can't overflow.
CREATE TABLE rollups (
    project_key INTEGER NOT NULL,
    minute      INTEGER NOT NULL,
    succeeded   INTEGER NOT NULL,
    failed      INTEGER NOT NULL,
    duration    REAL NOT NULL,
    delivered   INTEGER NOT NULL,
    latency     REAL NOT NULL,
    PRIMARY KEY (project_key, minute)
) WITHOUT ROWID;
CREATE INDEX rollups_by_minute ON rollups (minute);

-- block_key is 0 in the mempool.
CREATE TABLE reports (
    sequence    INTEGER NOT NULL,
    txid_key    INTEGER NOT NULL,
    chain_key   INTEGER NOT NULL,
    block_key   INTEGER NOT NULL,
    reported_at INTEGER NOT NULL,
    content     INTEGER NOT NULL,
    PRIMARY KEY (sequence, txid_key)
) WITHOUT ROWID;
CREATE INDEX reports_by_block ON reports (block_key) WHERE block_key <> 0;

-- The index of notifications by id and txid, and of reports by txid (lookups.go).
CREATE TABLE lookups (
    key INTEGER NOT NULL,
    ref INTEGER NOT NULL,
    PRIMARY KEY (key, ref)
) WITHOUT ROWID;

CREATE TABLE runs (
    start   INTEGER PRIMARY KEY,
    stop    INTEGER NOT NULL,
    tag     INTEGER NOT NULL,
    entries BLOB NOT NULL
);

CREATE TABLE verdicts (
    block_key   INTEGER PRIMARY KEY,
    sequence    INTEGER NOT NULL,
    state       INTEGER NOT NULL,
    reported_at INTEGER NOT NULL
);
CREATE INDEX verdicts_by_time ON verdicts (reported_at);

CREATE TABLE tips (
    chain_key INTEGER PRIMARY KEY,
    sequence  INTEGER NOT NULL,
    has_tip   INTEGER NOT NULL,
    height    INTEGER NOT NULL
);

CREATE TABLE held (
    channel_key INTEGER NOT NULL,
    sequence    INTEGER NOT NULL,
    created_at  INTEGER NOT NULL,
    channel_id  BLOB NOT NULL,
    data        BLOB NOT NULL,
    PRIMARY KEY (channel_key, sequence)
);
CREATE INDEX held_by_time ON held (channel_key, created_at, sequence);
