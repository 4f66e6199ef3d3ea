-- Times are Unix nanoseconds. A column named *_key is a hash (keys.go): ids, txids and addresses are random, so a write
-- changes an index page for nearly every row, and short entries mean fewer pages.

-- +goose Up

-- A recorder copies format 1's rows into the new tables and then drops these (format1.go).
DROP TABLE routes;
DROP TABLE rollups;
DROP TABLE lookups;
DROP TABLE runs;
DROP INDEX notifications_by_lane;
DROP INDEX attempts_by_channel;
DROP INDEX reports_by_block;
ALTER TABLE chunks RENAME TO format1_chunks;
ALTER TABLE notifications RENAME TO format1_notifications;
ALTER TABLE attempts RENAME TO format1_attempts;
ALTER TABLE reports RENAME TO format1_reports;

-- One row. needs_upgrade holds until the copy is done, and the next three say how far it is. expired_before is the
-- latest time before which retention has removed rows.
CREATE TABLE upkeep (
    needs_upgrade       INTEGER NOT NULL,
    notification_serial INTEGER NOT NULL,
    report_sequence     INTEGER NOT NULL,
    report_txid_key     INTEGER NOT NULL,
    expired_before      INTEGER NOT NULL
);
INSERT INTO upkeep VALUES (1, 0, -1, 0, 0);

-- The last block of serial numbers that a writer took.
CREATE TABLE serial_blocks (last INTEGER NOT NULL);
INSERT INTO serial_blocks VALUES (0);

-- What a run of notifications has in common, and how many of them have each status. The id is a hash.
CREATE TABLE routes (
    id              INTEGER PRIMARY KEY,
    project_id      TEXT NOT NULL,
    channel_id      TEXT NOT NULL,
    subscription_id TEXT NOT NULL,
    event_type      TEXT NOT NULL,
    is_outbound     INTEGER NOT NULL,
    is_test         INTEGER NOT NULL,
    pending         INTEGER NOT NULL,
    failed          INTEGER NOT NULL,
    dead            INTEGER NOT NULL,
    delivered       INTEGER NOT NULL
);
CREATE INDEX routes_by_project ON routes (project_id);

-- subject is the txid, or an event's entity id. status is pending, failed, dead or delivered. message is a
-- Notification, compressed with S2. While only attempts have arrived, route_id is 0 and message is empty.
CREATE TABLE notifications (
    serial       INTEGER PRIMARY KEY,
    id           TEXT NOT NULL,
    id_key       INTEGER NOT NULL,
    subject      TEXT NOT NULL,
    subject_key  INTEGER NOT NULL,
    event_key    INTEGER NOT NULL,
    body_key     TEXT NOT NULL,
    route_id     INTEGER NOT NULL,
    status       TEXT NOT NULL,
    created_at   INTEGER NOT NULL,
    delivered_at INTEGER NOT NULL,
    message      BLOB NOT NULL
);
CREATE INDEX notifications_by_id ON notifications (id_key);
CREATE INDEX notifications_by_subject ON notifications (subject_key);
CREATE INDEX notifications_by_event ON notifications (event_key) WHERE event_key <> 0;
CREATE INDEX notifications_by_body ON notifications (body_key) WHERE body_key <> '';
CREATE INDEX notifications_by_route ON notifications (route_id, status, created_at);

-- message is an Attempt.
CREATE TABLE attempts (
    notification_serial INTEGER NOT NULL,
    serial              INTEGER NOT NULL,
    delivery_id         TEXT NOT NULL,
    channel_key         INTEGER NOT NULL,
    attempted_at        INTEGER NOT NULL,
    is_success          INTEGER NOT NULL,
    message             BLOB NOT NULL,
    PRIMARY KEY (notification_serial, serial)
) WITHOUT ROWID;
CREATE INDEX attempts_by_channel ON attempts (channel_key, attempted_at, serial);

-- The bulk of a notification, stored once for all that share it.
CREATE TABLE body_parts (
    body_key  TEXT NOT NULL,
    part      INTEGER NOT NULL,
    parts     INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (body_key, part)
);
CREATE INDEX body_parts_by_time ON body_parts (stored_at);

-- Deliveries that wait here, since the broker has no room for them.
CREATE TABLE parked (
    endpoint_id TEXT NOT NULL,
    sequence    INTEGER NOT NULL,
    due_at      INTEGER NOT NULL,
    data        BLOB NOT NULL,
    PRIMARY KEY (endpoint_id, sequence)
);
CREATE INDEX parked_by_time ON parked (endpoint_id, due_at, sequence);
INSERT INTO parked SELECT CAST(channel_id AS TEXT), sequence, created_at, data FROM held;
DROP TABLE held;

CREATE TABLE replays (
    id         TEXT PRIMARY KEY,
    next_page  TEXT NOT NULL,
    accepted   INTEGER NOT NULL,
    is_done    INTEGER NOT NULL,
    changed_at INTEGER NOT NULL
);

-- The sums are whole microseconds, kept as floats so that they can't overflow.
CREATE TABLE rollups (
    project_id TEXT NOT NULL,
    minute     INTEGER NOT NULL,
    succeeded  INTEGER NOT NULL,
    failed     INTEGER NOT NULL,
    duration   REAL NOT NULL,
    delivered  INTEGER NOT NULL,
    latency    REAL NOT NULL,
    PRIMARY KEY (project_id, minute)
) WITHOUT ROWID;
CREATE INDEX rollups_by_minute ON rollups (minute);

-- A transaction's JSON as published, compressed with S2. Every project's report of it points here, and
-- reports counts those.
CREATE TABLE records (
    serial  INTEGER PRIMARY KEY,
    reports INTEGER NOT NULL,
    data    BLOB NOT NULL
);

-- A project's transaction has a row for each block that it was reported in, one for the mempool (block_key 0), and one
-- if it was dropped (block_key 0 and record_serial 0). The current row, which says where the transaction stands, has
-- its place in the project's feed as change; the others have 0.
CREATE TABLE reports (
    serial          INTEGER NOT NULL PRIMARY KEY,
    project_id      TEXT NOT NULL,
    chain_gid       TEXT NOT NULL,
    txid            TEXT NOT NULL,
    txid_key        INTEGER NOT NULL,
    block_hash      TEXT NOT NULL,
    block_height    INTEGER NOT NULL,
    block_key       INTEGER NOT NULL,
    -- Orders reports as the broker's stream does.
    place           INTEGER NOT NULL,
    record_serial   INTEGER NOT NULL,
    record_size     INTEGER NOT NULL,
    record_digest   INTEGER NOT NULL,
    -- The places of the project's entries in the record's activity, with commas between.
    entries         TEXT NOT NULL,
    activity_digest INTEGER NOT NULL,
    -- 1 if an entry is in, plus 2 if one is out.
    directions      INTEGER NOT NULL,
    is_success      INTEGER NOT NULL,
    replaced_by     TEXT NOT NULL,
    state           TEXT NOT NULL,
    change          INTEGER NOT NULL,
    -- Stands for the project, chain, state and directions, so that any filter on those selects whole ranges.
    list_key        INTEGER NOT NULL,
    -- The record's own time, and when it was last reported or its state changed.
    created_at      INTEGER NOT NULL,
    touched_at      INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX reports_by_txid ON reports (txid_key);
CREATE INDEX reports_by_block ON reports (block_key) WHERE block_key <> 0;
CREATE INDEX reports_by_change ON reports (project_id, change) WHERE change > 0;
CREATE INDEX reports_by_time ON reports (list_key, created_at, serial) WHERE change > 0;

-- A report's entries on the project's addresses. amount is absolute, in base units. Each key takes in the project and
-- the direction.
CREATE TABLE activity (
    report_serial INTEGER NOT NULL,
    entry         INTEGER NOT NULL,
    address       TEXT NOT NULL,
    address_key   INTEGER NOT NULL,
    asset_gid     TEXT NOT NULL,
    asset_key     INTEGER NOT NULL,
    direction     TEXT NOT NULL,
    amount        TEXT NOT NULL,
    entry_kind    TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    PRIMARY KEY (report_serial, entry)
) WITHOUT ROWID;
CREATE INDEX activity_by_address ON activity (address_key, created_at, report_serial);
CREATE INDEX activity_by_asset ON activity (asset_key, created_at, report_serial);

-- The last change numbered in each project's feed, and the last that retention has removed.
CREATE TABLE feeds (
    project_id     TEXT PRIMARY KEY,
    last_change    INTEGER NOT NULL,
    expired_change INTEGER NOT NULL DEFAULT 0
);

-- A block's depth stands still at depth, or is the tip's rank less its own. With neither set, its height is its rank.
ALTER TABLE verdicts ADD COLUMN rank INTEGER;
ALTER TABLE verdicts ADD COLUMN depth INTEGER;
-- is_height is 1 for a tip of format 1, which gave no verdict on a block until its state changed.
ALTER TABLE tips RENAME COLUMN height TO rank;
ALTER TABLE tips RENAME COLUMN has_tip TO is_height;

CREATE VIEW transactions AS
    SELECT serial AS report_serial, project_id, chain_gid, txid, state, block_hash, block_height, is_success, change,
        datetime(created_at / 1000000000, 'unixepoch') AS created_at
    FROM reports WHERE change > 0;
