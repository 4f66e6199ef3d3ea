-- The same tables as in ../sqlite, where they are explained.

-- +goose Up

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
ALTER INDEX notifications_pkey RENAME TO format2_notifications_pkey;
ALTER INDEX attempts_pkey RENAME TO format2_attempts_pkey;
ALTER INDEX parked_pkey RENAME TO format2_parked_pkey;
ALTER INDEX records_pkey RENAME TO format2_records_pkey;
ALTER INDEX tips_pkey RENAME TO format2_tips_pkey;
DELETE FROM routes;

CREATE TABLE upkeep (
    needs_upgrade  boolean NOT NULL,
    upgrade_stage  bigint NOT NULL,
    upgrade_serial bigint NOT NULL,
    expired_before bigint NOT NULL
);
INSERT INTO upkeep
SELECT true, 0, 0, CASE WHEN EXISTS (SELECT 1 FROM feeds WHERE expired_change > 0) THEN expired_before ELSE 0 END FROM format2_upkeep;

CREATE TABLE IF NOT EXISTS restores (restored_at bigint NOT NULL);

CREATE TABLE writers (id bigint PRIMARY KEY, writes bigint NOT NULL);
ALTER TABLE feeds ADD COLUMN writer_id bigint NOT NULL DEFAULT 0;
ALTER TABLE feeds ADD COLUMN writer_writes bigint NOT NULL DEFAULT 0;

CREATE TABLE records (
    serial    bigint PRIMARY KEY,
    uses      bigint NOT NULL,
    parts_key text COLLATE "C" NOT NULL,
    size      bigint NOT NULL,
    data      bytea NOT NULL
);
CREATE INDEX records_unused ON records (serial) WHERE uses <= 0;
CREATE INDEX records_by_parts ON records (parts_key) WHERE parts_key <> '';

CREATE TABLE record_parts (
    parts_key text COLLATE "C" NOT NULL,
    part      bigint NOT NULL,
    parts     bigint NOT NULL,
    stored_at bigint NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (parts_key, part)
);
CREATE INDEX record_parts_by_time ON record_parts (stored_at, parts_key);

CREATE TABLE notifications (
    serial        bigint PRIMARY KEY,
    id            text NOT NULL,
    id_key        bigint NOT NULL,
    subject_key   bigint NOT NULL,
    event_key     bigint NOT NULL,
    route_id      bigint NOT NULL,
    status        text COLLATE "C" NOT NULL,
    created_at    bigint NOT NULL,
    delivered_at  bigint NOT NULL,
    record_serial bigint NOT NULL,
    body_serial   bigint NOT NULL,
    body          bytea NOT NULL,
    message       bytea NOT NULL,
    channel_key   bigint NOT NULL,
    attempted_at  bigint NOT NULL,
    delivery_id   text NOT NULL,
    attempt       bytea NOT NULL
);
CREATE INDEX notifications_by_id ON notifications (id_key);
CREATE INDEX notifications_by_subject ON notifications (subject_key);
CREATE INDEX notifications_by_event ON notifications (event_key) WHERE event_key <> 0;
CREATE INDEX notifications_by_route ON notifications (route_id, status, created_at, serial);
CREATE INDEX notifications_by_channel ON notifications (channel_key, attempted_at, serial) WHERE channel_key <> 0;

CREATE TABLE attempts (
    notification_serial bigint NOT NULL,
    serial              bigint NOT NULL,
    channel_key         bigint NOT NULL,
    attempted_at        bigint NOT NULL,
    delivery_id         text NOT NULL,
    attempt             bytea NOT NULL,
    PRIMARY KEY (notification_serial, serial)
);
CREATE INDEX attempts_by_channel ON attempts (channel_key, attempted_at, serial);

CREATE TABLE parked (
    serial          bigint PRIMARY KEY,
    channel_id      text COLLATE "C" NOT NULL,
    notification_id text COLLATE "C" NOT NULL,
    attempt         bigint NOT NULL,
    resend_key      bigint NOT NULL,
    version         text NOT NULL,
    due_at          bigint NOT NULL,
    channel_epoch   bigint NOT NULL,
    parked_at       bigint NOT NULL,
    claimed_until   bigint NOT NULL
);
CREATE UNIQUE INDEX parked_by_name ON parked (notification_id, attempt, resend_key);
CREATE INDEX parked_by_time ON parked (channel_id, due_at, serial);

CREATE TABLE transactions (
    serial        bigint PRIMARY KEY,
    project_id    text COLLATE "C" NOT NULL,
    chain_gid     text NOT NULL,
    txid          text NOT NULL,
    txid_key      bigint NOT NULL,
    record_serial bigint NOT NULL,
    record_digest bigint NOT NULL,
    block_key     bigint NOT NULL,
    created_at    bigint NOT NULL,
    revision      bigint NOT NULL,
    state         text NOT NULL,
    feed_key      bigint NOT NULL,
    change        bigint NOT NULL,
    list_key      bigint NOT NULL,
    facts         bytea NOT NULL
);
CREATE INDEX transactions_by_txid ON transactions (txid_key);
CREATE INDEX transactions_by_block ON transactions (block_key) WHERE block_key <> 0;
CREATE INDEX transactions_by_change ON transactions (feed_key, change);
CREATE INDEX transactions_by_time ON transactions (list_key, created_at, serial);

CREATE TABLE activity (
    activity_key       bigint NOT NULL,
    created_at         bigint NOT NULL,
    transaction_serial bigint NOT NULL,
    PRIMARY KEY (activity_key, created_at, transaction_serial)
);

CREATE TABLE blocks (
    block_key      bigint PRIMARY KEY,
    revision       bigint NOT NULL,
    has_rank       boolean NOT NULL,
    rank           bigint NOT NULL,
    depth          bigint NOT NULL,
    state          bigint NOT NULL,
    state_revision bigint NOT NULL
);
CREATE INDEX blocks_by_revision ON blocks (revision);

CREATE TABLE tips (
    chain_key bigint PRIMARY KEY,
    revision  bigint NOT NULL,
    rank      bigint NOT NULL
);
INSERT INTO tips SELECT chain_key, 0, rank FROM format2_tips;

-- These are compressed already.
ALTER TABLE records ALTER COLUMN data SET STORAGE EXTERNAL;
ALTER TABLE record_parts ALTER COLUMN data SET STORAGE EXTERNAL;
