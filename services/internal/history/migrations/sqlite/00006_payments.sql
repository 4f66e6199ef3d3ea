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

-- The latest ClockFact of each chain.
CREATE TABLE clocks (
    chain_gid TEXT PRIMARY KEY,
    revision  INTEGER NOT NULL,
    time      INTEGER NOT NULL,
    read_from INTEGER NOT NULL
);

-- What a write of facts must look out for: see watches.go. serial is an invoice's or a payout's, or 0.
CREATE TABLE watches (
    watch_key INTEGER NOT NULL,
    serial    INTEGER NOT NULL,
    PRIMARY KEY (watch_key, serial)
) WITHOUT ROWID;

-- state is the JSON of a ledger.InvoiceState with a trace, and the other columns find it.
CREATE TABLE invoices (
    serial      INTEGER PRIMARY KEY,
    id          TEXT NOT NULL,
    project_id  TEXT NOT NULL,
    chain_gid   TEXT NOT NULL,
    created_at  INTEGER NOT NULL,
    status      TEXT NOT NULL,
    is_open     INTEGER NOT NULL,
    -- Each takes in the project. match_key stands for the address, the asset and the memo.
    address_key INTEGER NOT NULL,
    memo_key    INTEGER NOT NULL,
    match_key   INTEGER NOT NULL,
    from_height INTEGER NOT NULL,
    -- The time that its chain's clock must pass for it to expire, or 0 if it can't now.
    due_at      INTEGER NOT NULL,
    state       BLOB NOT NULL
);
CREATE UNIQUE INDEX invoices_by_id ON invoices (id);
CREATE INDEX invoices_by_time ON invoices (project_id, created_at);
CREATE INDEX invoices_by_status ON invoices (project_id, status, created_at);
CREATE INDEX invoices_by_address ON invoices (address_key, created_at);
CREATE INDEX invoices_by_match ON invoices (match_key, created_at);
CREATE INDEX invoices_open ON invoices (address_key, memo_key) WHERE is_open;
CREATE INDEX invoices_due ON invoices (chain_gid, due_at, from_height) WHERE due_at <> 0;

-- The one invoice that a deposit belongs to. shelved is the JSON of a ledger.Payment that the invoice's row has no room for.
CREATE TABLE invoice_deposits (
    transaction_key INTEGER NOT NULL,
    deposit_key     TEXT NOT NULL,
    invoice_serial  INTEGER NOT NULL,
    shelved         BLOB NOT NULL,
    PRIMARY KEY (transaction_key, deposit_key)
);
CREATE INDEX invoice_deposits_by_invoice ON invoice_deposits (invoice_serial);

-- state is the JSON of a ledger.PayoutState with a trace.
CREATE TABLE payouts (
    serial     INTEGER PRIMARY KEY,
    id         TEXT NOT NULL,
    project_id TEXT NOT NULL,
    created_at INTEGER NOT NULL,
    status     TEXT NOT NULL,
    -- When it becomes stuck, or 0 if it is already or can't now.
    due_at     INTEGER NOT NULL,
    state      BLOB NOT NULL
);
CREATE UNIQUE INDEX payouts_by_id ON payouts (id);
CREATE INDEX payouts_by_time ON payouts (project_id, created_at);
CREATE INDEX payouts_by_status ON payouts (project_id, status, created_at);
CREATE INDEX payouts_due ON payouts (due_at) WHERE due_at <> 0;
