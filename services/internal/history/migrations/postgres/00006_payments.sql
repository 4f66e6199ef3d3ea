-- The same tables as in ../sqlite, where they are explained.

-- +goose Up

CREATE TABLE outbox (
    serial      bigint PRIMARY KEY,
    project_id  text COLLATE "C" NOT NULL,
    record      bytea NOT NULL,
    traceparent text NOT NULL,
    tracestate  text NOT NULL
);
