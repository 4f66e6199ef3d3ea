-- +goose Up

-- Events that were made with a change to the history, until a recorder has published them. record is the JSON that
-- POST /ingest/events would take. A project's serials rise in the order of its changes.
CREATE TABLE outbox (
    serial      INTEGER PRIMARY KEY,
    project_id  TEXT NOT NULL,
    record      BLOB NOT NULL,
    traceparent TEXT NOT NULL,
    tracestate  TEXT NOT NULL
);
