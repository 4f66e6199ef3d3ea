-- A row is a deposit at its highest revision, however many webhooks or receivers there are, and in whatever order.
CREATE TABLE IF NOT EXISTS credits (
    deposit_key TEXT PRIMARY KEY,
    revision    INTEGER NOT NULL,
    address     TEXT NOT NULL,
    asset_gid   TEXT NOT NULL,
    -- In base units, and 0 once reversed. SQLite would round a large number, so this is text; on PostgreSQL use NUMERIC(78, 0).
    amount      TEXT NOT NULL
);
