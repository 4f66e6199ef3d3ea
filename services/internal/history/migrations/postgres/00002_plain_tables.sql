-- The same tables as in ../sqlite, where they are explained.

-- +goose Up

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
ALTER INDEX notifications_pkey RENAME TO format1_notifications_pkey;
ALTER INDEX attempts_pkey RENAME TO format1_attempts_pkey;
ALTER INDEX reports_pkey RENAME TO format1_reports_pkey;

CREATE TABLE upkeep (
    needs_upgrade       boolean NOT NULL,
    notification_serial bigint NOT NULL,
    report_sequence     bigint NOT NULL,
    report_txid_key     bigint NOT NULL,
    expired_before      bigint NOT NULL
);
INSERT INTO upkeep VALUES (true, 0, -1, 0, 0);

CREATE SEQUENCE serial_blocks;

CREATE TABLE routes (
    id              bigint PRIMARY KEY,
    project_id      text COLLATE "C" NOT NULL,
    channel_id      text NOT NULL,
    subscription_id text NOT NULL,
    event_type      text NOT NULL,
    is_outbound     boolean NOT NULL,
    is_test         boolean NOT NULL,
    pending         bigint NOT NULL,
    failed          bigint NOT NULL,
    dead            bigint NOT NULL,
    delivered       bigint NOT NULL
);
CREATE INDEX routes_by_project ON routes (project_id);

CREATE TABLE notifications (
    serial       bigint PRIMARY KEY,
    id           text NOT NULL,
    id_key       bigint NOT NULL,
    subject      text NOT NULL,
    subject_key  bigint NOT NULL,
    event_key    bigint NOT NULL,
    body_key     text COLLATE "C" NOT NULL,
    route_id     bigint NOT NULL,
    status       text COLLATE "C" NOT NULL,
    created_at   bigint NOT NULL,
    delivered_at bigint NOT NULL,
    message      bytea NOT NULL
);
CREATE INDEX notifications_by_id ON notifications (id_key);
CREATE INDEX notifications_by_subject ON notifications (subject_key);
CREATE INDEX notifications_by_event ON notifications (event_key) WHERE event_key <> 0;
CREATE INDEX notifications_by_body ON notifications (body_key) WHERE body_key <> '';
CREATE INDEX notifications_by_route ON notifications (route_id, status, created_at, serial);

CREATE TABLE attempts (
    notification_serial bigint NOT NULL,
    serial              bigint NOT NULL,
    delivery_id         text NOT NULL,
    channel_key         bigint NOT NULL,
    attempted_at        bigint NOT NULL,
    is_success          boolean NOT NULL,
    message             bytea NOT NULL,
    PRIMARY KEY (notification_serial, serial)
);
CREATE INDEX attempts_by_channel ON attempts (channel_key, attempted_at, serial);

CREATE TABLE body_parts (
    body_key  text COLLATE "C" NOT NULL,
    part      bigint NOT NULL,
    parts     bigint NOT NULL,
    stored_at bigint NOT NULL,
    data      bytea NOT NULL,
    PRIMARY KEY (body_key, part)
);
CREATE INDEX body_parts_by_time ON body_parts (stored_at);

CREATE TABLE parked (
    endpoint_id text COLLATE "C" NOT NULL,
    sequence    bigint NOT NULL,
    due_at      bigint NOT NULL,
    data        bytea NOT NULL,
    PRIMARY KEY (endpoint_id, sequence)
);
CREATE INDEX parked_by_time ON parked (endpoint_id, due_at, sequence);
INSERT INTO parked SELECT convert_from(channel_id, 'UTF8'), sequence, created_at, data FROM held;
DROP TABLE held;

CREATE TABLE replays (
    id         text PRIMARY KEY,
    next_page  text NOT NULL,
    accepted   bigint NOT NULL,
    is_done    boolean NOT NULL,
    changed_at bigint NOT NULL
);

CREATE TABLE rollups (
    project_id text COLLATE "C" NOT NULL,
    minute     bigint NOT NULL,
    succeeded  bigint NOT NULL,
    failed     bigint NOT NULL,
    duration   double precision NOT NULL,
    delivered  bigint NOT NULL,
    latency    double precision NOT NULL,
    PRIMARY KEY (project_id, minute)
);
CREATE INDEX rollups_by_minute ON rollups (minute);

CREATE TABLE records (
    serial  bigint PRIMARY KEY,
    reports bigint NOT NULL,
    data    bytea NOT NULL
);

CREATE TABLE reports (
    serial          bigint NOT NULL PRIMARY KEY,
    project_id      text COLLATE "C" NOT NULL,
    chain_gid       text NOT NULL,
    txid            text NOT NULL,
    txid_key        bigint NOT NULL,
    block_hash      text NOT NULL,
    block_height    bigint NOT NULL,
    block_key       bigint NOT NULL,
    place           bigint NOT NULL,
    record_serial   bigint NOT NULL,
    record_size     bigint NOT NULL,
    record_digest   bigint NOT NULL,
    entries         text NOT NULL,
    activity_digest bigint NOT NULL,
    directions      bigint NOT NULL,
    is_success      boolean NOT NULL,
    replaced_by     text NOT NULL,
    state           text NOT NULL,
    change          bigint NOT NULL,
    list_key        bigint NOT NULL,
    created_at      bigint NOT NULL,
    touched_at      bigint NOT NULL
);
CREATE INDEX reports_by_txid ON reports (txid_key);
CREATE INDEX reports_by_block ON reports (block_key) WHERE block_key <> 0;
CREATE INDEX reports_by_change ON reports (project_id, change) WHERE change > 0;
CREATE INDEX reports_by_time ON reports (list_key, created_at, serial) WHERE change > 0;

CREATE TABLE activity (
    report_serial bigint NOT NULL,
    entry         bigint NOT NULL,
    address       text NOT NULL,
    address_key   bigint NOT NULL,
    asset_gid     text NOT NULL,
    asset_key     bigint NOT NULL,
    direction     text NOT NULL,
    amount        text NOT NULL,
    entry_kind    text NOT NULL,
    created_at    bigint NOT NULL,
    PRIMARY KEY (report_serial, entry)
);
CREATE INDEX activity_by_address ON activity (address_key, created_at, report_serial);
CREATE INDEX activity_by_asset ON activity (asset_key, created_at, report_serial);

CREATE TABLE feeds (
    project_id     text COLLATE "C" PRIMARY KEY,
    last_change    bigint NOT NULL,
    expired_change bigint NOT NULL DEFAULT 0
);

ALTER TABLE verdicts ADD COLUMN rank bigint;
ALTER TABLE verdicts ADD COLUMN depth bigint;
ALTER TABLE tips RENAME COLUMN height TO rank;
ALTER TABLE tips RENAME COLUMN has_tip TO is_height;

-- These are compressed already.
ALTER TABLE notifications ALTER COLUMN message SET STORAGE EXTERNAL;
ALTER TABLE records ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE VIEW transactions AS
    SELECT serial AS report_serial, project_id, chain_gid, txid, state, block_hash, block_height, is_success, change,
        to_timestamp(created_at / 1e9) AS created_at
    FROM reports WHERE change > 0;
