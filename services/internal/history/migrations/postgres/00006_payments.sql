-- The same tables as in ../sqlite, where they are explained.

-- +goose Up

CREATE TABLE outbox (
    serial      bigint PRIMARY KEY,
    project_id  text COLLATE "C" NOT NULL,
    record      bytea NOT NULL,
    traceparent text NOT NULL,
    tracestate  text NOT NULL
);

CREATE TABLE clocks (
    chain_gid text COLLATE "C" PRIMARY KEY,
    revision  bigint NOT NULL,
    time      bigint NOT NULL,
    read_from bigint NOT NULL
);

CREATE TABLE watches (
    watch_key bigint NOT NULL,
    serial    bigint NOT NULL,
    PRIMARY KEY (watch_key, serial)
);

CREATE TABLE invoices (
    serial      bigint PRIMARY KEY,
    id          text COLLATE "C" NOT NULL,
    project_id  text COLLATE "C" NOT NULL,
    chain_gid   text COLLATE "C" NOT NULL,
    created_at  bigint NOT NULL,
    status      text COLLATE "C" NOT NULL,
    is_open     boolean NOT NULL,
    address_key bigint NOT NULL,
    memo_key    bigint NOT NULL,
    match_key   bigint NOT NULL,
    from_height bigint NOT NULL,
    due_at      bigint NOT NULL,
    state       bytea NOT NULL
);
CREATE UNIQUE INDEX invoices_by_id ON invoices (id);
CREATE INDEX invoices_by_time ON invoices (project_id, created_at, serial);
CREATE INDEX invoices_by_status ON invoices (project_id, status, created_at, serial);
CREATE INDEX invoices_by_address ON invoices (address_key, created_at, serial);
CREATE INDEX invoices_by_match ON invoices (match_key, created_at);
CREATE INDEX invoices_open ON invoices (address_key, memo_key) WHERE is_open;
CREATE INDEX invoices_due ON invoices (chain_gid, due_at, from_height) WHERE due_at <> 0;

CREATE TABLE invoice_deposits (
    transaction_key bigint NOT NULL,
    deposit_key     text COLLATE "C" NOT NULL,
    invoice_serial  bigint NOT NULL,
    shelved         bytea NOT NULL,
    PRIMARY KEY (transaction_key, deposit_key)
);
CREATE INDEX invoice_deposits_by_invoice ON invoice_deposits (invoice_serial);

CREATE TABLE payouts (
    serial     bigint PRIMARY KEY,
    id         text COLLATE "C" NOT NULL,
    project_id text COLLATE "C" NOT NULL,
    created_at bigint NOT NULL,
    status     text COLLATE "C" NOT NULL,
    due_at     bigint NOT NULL,
    state      bytea NOT NULL
);
CREATE UNIQUE INDEX payouts_by_id ON payouts (id);
CREATE INDEX payouts_by_time ON payouts (project_id, created_at, serial);
CREATE INDEX payouts_by_status ON payouts (project_id, status, created_at, serial);
CREATE INDEX payouts_due ON payouts (due_at) WHERE due_at <> 0;
