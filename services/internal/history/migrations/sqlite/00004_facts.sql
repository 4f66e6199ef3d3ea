-- Times are Unix nanoseconds. A column named *_key is a hash (keys.go). An index of random keys has a page rewritten for
-- nearly every row, so there are few: notifications by id, transactions by txid, and activity by address.

-- +goose Up

-- A recorder converts the rows of earlier formats and then drops their tables (upgrade.go).
DROP VIEW transactions;
DROP TABLE activity;
DROP INDEX notifications_by_id;
DROP INDEX notifications_by_subject;
DROP INDEX notifications_by_event;
DROP INDEX notifications_by_body;
DROP INDEX notifications_by_route;
DROP INDEX attempts_by_channel;
DROP INDEX body_parts_by_time;
DROP INDEX parked_by_time;
DROP INDEX reports_by_block;
DROP INDEX reports_by_change;
DROP INDEX reports_by_time;
ALTER TABLE notifications RENAME TO format2_notifications;
ALTER TABLE attempts RENAME TO format2_attempts;
ALTER TABLE body_parts RENAME TO format2_body_parts;
ALTER TABLE parked RENAME TO format2_parked;
ALTER TABLE records RENAME TO format2_records;
ALTER TABLE reports RENAME TO format2_reports;
ALTER TABLE verdicts RENAME TO format2_verdicts;
ALTER TABLE tips RENAME TO format2_tips;
ALTER TABLE upkeep RENAME TO format2_upkeep;
DELETE FROM routes;

-- One row. needs_upgrade holds until the conversion is done, and the next two say how far it is. expired_before is the
-- latest time before which retention has removed transactions.
CREATE TABLE upkeep (
    needs_upgrade  INTEGER NOT NULL,
    upgrade_stage  INTEGER NOT NULL,
    upgrade_serial INTEGER NOT NULL,
    expired_before INTEGER NOT NULL
);
INSERT INTO upkeep
SELECT 1, 0, 0, CASE WHEN EXISTS (SELECT 1 FROM feeds WHERE expired_change > 0) THEN expired_before ELSE 0 END FROM format2_upkeep;

-- A row for each time that a backup was loaded, which may have been before this migration.
CREATE TABLE IF NOT EXISTS restores (restored_at INTEGER NOT NULL);

-- A process that has moved feeds, and how many times. Each feed names the write that last moved it: see feed.go.
CREATE TABLE writers (id INTEGER PRIMARY KEY, writes INTEGER NOT NULL);
ALTER TABLE feeds ADD COLUMN writer_id INTEGER NOT NULL DEFAULT 0;
ALTER TABLE feeds ADD COLUMN writer_writes INTEGER NOT NULL DEFAULT 0;

-- A transaction's JSON as published, an event, or a large Body, compressed with S2. uses counts the transactions and
-- notifications that point here. One that is stored apart has no data, and the key of its parts.
CREATE TABLE records (
    serial    INTEGER PRIMARY KEY,
    uses      INTEGER NOT NULL,
    parts_key TEXT NOT NULL,
    size      INTEGER NOT NULL,
    data      BLOB NOT NULL
);
CREATE INDEX records_unused ON records (serial) WHERE uses <= 0;
CREATE INDEX records_by_parts ON records (parts_key) WHERE parts_key <> '';

-- data is compressed with S2.
CREATE TABLE record_parts (
    parts_key TEXT NOT NULL,
    part      INTEGER NOT NULL,
    parts     INTEGER NOT NULL,
    stored_at INTEGER NOT NULL,
    data      BLOB NOT NULL,
    PRIMARY KEY (parts_key, part)
);
CREATE INDEX record_parts_by_time ON record_parts (stored_at, parts_key);

CREATE TABLE notifications (
    serial        INTEGER PRIMARY KEY,
    id            TEXT NOT NULL,
    id_key        INTEGER NOT NULL,
    -- The serial of its transaction. If that had no row, or for an event, a hash of the project and the txid or entity.
    subject_key   INTEGER NOT NULL,
    event_key     INTEGER NOT NULL,
    -- 0 while only attempts have arrived. The message is then empty.
    route_id      INTEGER NOT NULL,
    -- pending, failed, dead or delivered.
    status        TEXT NOT NULL,
    created_at    INTEGER NOT NULL,
    delivered_at  INTEGER NOT NULL,
    -- body is a Body, which is cut from the record. A large one is the record body_serial instead.
    record_serial INTEGER NOT NULL,
    body_serial   INTEGER NOT NULL,
    body          BLOB NOT NULL,
    -- A Notification.
    message       BLOB NOT NULL,
    -- An attempt that was written with the row, as in the table attempts. With none, channel_key is 0.
    channel_key   INTEGER NOT NULL,
    attempted_at  INTEGER NOT NULL,
    delivery_id   TEXT NOT NULL,
    attempt       BLOB NOT NULL
);
CREATE INDEX notifications_by_id ON notifications (id_key);
CREATE INDEX notifications_by_subject ON notifications (subject_key);
CREATE INDEX notifications_by_event ON notifications (event_key) WHERE event_key <> 0;
CREATE INDEX notifications_by_route ON notifications (route_id, status, created_at);
CREATE INDEX notifications_by_channel ON notifications (channel_key, attempted_at) WHERE channel_key <> 0;

-- The attempts that are not inside their notifications' rows. attempt is an Attempt.
CREATE TABLE attempts (
    notification_serial INTEGER NOT NULL,
    serial              INTEGER NOT NULL,
    channel_key         INTEGER NOT NULL,
    attempted_at        INTEGER NOT NULL,
    delivery_id         TEXT NOT NULL,
    attempt             BLOB NOT NULL,
    PRIMARY KEY (notification_serial, serial)
) WITHOUT ROWID;
CREATE INDEX attempts_by_channel ON attempts (channel_key, attempted_at, serial);

-- Deliveries that an endpoint can't take now. The columns are those of Parked.
CREATE TABLE parked (
    serial          INTEGER PRIMARY KEY,
    channel_id      TEXT NOT NULL,
    notification_id TEXT NOT NULL,
    attempt         INTEGER NOT NULL,
    resend_key      INTEGER NOT NULL,
    version         TEXT NOT NULL,
    due_at          INTEGER NOT NULL,
    channel_epoch   INTEGER NOT NULL,
    parked_at       INTEGER NOT NULL,
    -- 0 unless a dispatcher has claimed it.
    claimed_until   INTEGER NOT NULL
);
CREATE UNIQUE INDEX parked_by_name ON parked (notification_id, attempt, resend_key);
CREATE INDEX parked_by_time ON parked (channel_id, due_at);

-- A project's transaction.
CREATE TABLE transactions (
    serial        INTEGER PRIMARY KEY,
    project_id    TEXT NOT NULL,
    chain_gid     TEXT NOT NULL,
    txid          TEXT NOT NULL,
    -- Of the txid alone, so that projects find each other's copy of the record.
    txid_key      INTEGER NOT NULL,
    record_serial INTEGER NOT NULL,
    record_digest INTEGER NOT NULL,
    -- 0 with no block.
    block_key     INTEGER NOT NULL,
    -- The record's own time, and that of the latest fact.
    created_at    INTEGER NOT NULL,
    revision      INTEGER NOT NULL,
    state         TEXT NOT NULL,
    -- Its place in the feed of the project that feed_key stands for.
    feed_key      INTEGER NOT NULL,
    change        INTEGER NOT NULL,
    -- Stands for the project, chain, state and directions, so that any filter on those selects whole ranges.
    list_key      INTEGER NOT NULL,
    -- A chainbell.history.v1.Transaction.
    facts         BLOB NOT NULL
);
CREATE INDEX transactions_by_txid ON transactions (txid_key);
CREATE INDEX transactions_by_block ON transactions (block_key) WHERE block_key <> 0;
CREATE INDEX transactions_by_change ON transactions (feed_key, change);
CREATE INDEX transactions_by_time ON transactions (list_key, created_at);

-- A row for each address and each asset of a transaction. The key takes in the project and the direction.
CREATE TABLE activity (
    activity_key       INTEGER NOT NULL,
    created_at         INTEGER NOT NULL,
    transaction_serial INTEGER NOT NULL,
    PRIMARY KEY (activity_key, created_at, transaction_serial)
) WITHOUT ROWID;

-- The latest BlockFact of a block's class, and the latest that gave a state.
CREATE TABLE blocks (
    block_key      INTEGER PRIMARY KEY,
    revision       INTEGER NOT NULL,
    -- Its depth is the tip's rank less rank if has_rank, and otherwise depth.
    has_rank       INTEGER NOT NULL,
    rank           INTEGER NOT NULL,
    depth          INTEGER NOT NULL,
    state          INTEGER NOT NULL,
    state_revision INTEGER NOT NULL
);
CREATE INDEX blocks_by_revision ON blocks (revision);

CREATE TABLE tips (
    chain_key INTEGER PRIMARY KEY,
    revision  INTEGER NOT NULL,
    rank      INTEGER NOT NULL
);
INSERT INTO tips SELECT chain_key, 0, rank FROM format2_tips;
