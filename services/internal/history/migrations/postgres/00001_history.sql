-- The same tables as in ../sqlite, where they are explained.

-- +goose Up

CREATE TABLE chunks (
    id   bigint PRIMARY KEY,
    live bigint NOT NULL,
    data bytea NOT NULL
);
-- Compressed already.
ALTER TABLE chunks ALTER COLUMN data SET STORAGE EXTERNAL;

CREATE TABLE routes (
    id              bigint PRIMARY KEY,
    project_key     bigint NOT NULL,
    channel_id      bytea NOT NULL,
    subscription_id bytea NOT NULL,
    kind            bigint NOT NULL,
    is_test         bigint NOT NULL,
    pending         bigint NOT NULL,
    failed          bigint NOT NULL,
    dead            bigint NOT NULL,
    delivered       bigint NOT NULL
);
CREATE INDEX routes_by_project ON routes (project_key);

CREATE TABLE notifications (
    serial       bigint PRIMARY KEY,
    id           bytea NOT NULL,
    txid_key     bigint NOT NULL,
    lane         bigint NOT NULL,
    created_at   bigint NOT NULL,
    delivered_at bigint NOT NULL,
    content      bigint NOT NULL
);
CREATE INDEX notifications_by_lane ON notifications (lane, created_at, serial);

CREATE TABLE attempts (
    id           bigint PRIMARY KEY,
    delivery_key bigint NOT NULL,
    channel_key  bigint NOT NULL,
    attempted_at bigint NOT NULL,
    message      bytea NOT NULL
);
CREATE INDEX attempts_by_channel ON attempts (channel_key, attempted_at, id);

CREATE TABLE rollups (
    project_key bigint NOT NULL,
    minute      bigint NOT NULL,
    succeeded   bigint NOT NULL,
    failed      bigint NOT NULL,
    duration    double precision NOT NULL,
    delivered   bigint NOT NULL,
    latency     double precision NOT NULL,
    PRIMARY KEY (project_key, minute)
);
CREATE INDEX rollups_by_minute ON rollups (minute);

CREATE TABLE reports (
    sequence    bigint NOT NULL,
    txid_key    bigint NOT NULL,
    chain_key   bigint NOT NULL,
    block_key   bigint NOT NULL,
    reported_at bigint NOT NULL,
    content     bigint NOT NULL,
    PRIMARY KEY (sequence, txid_key)
);
CREATE INDEX reports_by_block ON reports (block_key) WHERE block_key <> 0;

CREATE TABLE lookups (
    key bigint NOT NULL,
    ref bigint NOT NULL,
    PRIMARY KEY (key, ref)
);

CREATE TABLE runs (
    start   bigint PRIMARY KEY,
    stop    bigint NOT NULL,
    tag     bigint NOT NULL,
    entries bytea NOT NULL
);

CREATE TABLE verdicts (
    block_key   bigint PRIMARY KEY,
    sequence    bigint NOT NULL,
    state       bigint NOT NULL,
    reported_at bigint NOT NULL
);
CREATE INDEX verdicts_by_time ON verdicts (reported_at);

CREATE TABLE tips (
    chain_key bigint PRIMARY KEY,
    sequence  bigint NOT NULL,
    has_tip   bigint NOT NULL,
    height    bigint NOT NULL
);

CREATE TABLE held (
    channel_key bigint NOT NULL,
    sequence    bigint NOT NULL,
    created_at  bigint NOT NULL,
    channel_id  bytea NOT NULL,
    data        bytea NOT NULL,
    PRIMARY KEY (channel_key, sequence)
);
CREATE INDEX held_by_time ON held (channel_key, created_at, sequence);
