-- A row is a credit. The primary key is what makes it happen once, however many webhooks or receivers there are.
CREATE TABLE IF NOT EXISTS credits (
    deposit_key TEXT PRIMARY KEY,
    address     TEXT NOT NULL,
    asset_gid   TEXT NOT NULL,
    -- In base units. SQLite would round a large number, so this is text; on PostgreSQL use NUMERIC(78, 0).
    amount      TEXT NOT NULL,
    -- The webhook that caused it.
    event_id    TEXT NOT NULL
);
