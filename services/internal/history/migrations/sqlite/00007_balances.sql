-- Balances are folded from each project's feed, and checked against what nodes say. Amounts are decimal base units of any
-- size, so only Go adds them up. A height is -1 for none.

-- +goose Up

-- The last change of a project's feed that its balances have.
CREATE TABLE balance_folds (project_id TEXT PRIMARY KEY, folded_change INTEGER NOT NULL);

-- A project's balances in one asset on one chain.
CREATE TABLE balance_totals (
    serial      INTEGER PRIMARY KEY,
    total_key   INTEGER NOT NULL,
    project_id  TEXT NOT NULL,
    chain_gid   TEXT NOT NULL,
    asset_gid   TEXT NOT NULL,
    -- As a record named the asset: '' and -1 until one does.
    symbol      TEXT NOT NULL,
    decimals    INTEGER NOT NULL,
    -- Their sum, with the movements that are not confirmed yet.
    amount      TEXT NOT NULL,
    -- How many have each status.
    unchecked   INTEGER NOT NULL,
    agrees      INTEGER NOT NULL,
    differs     INTEGER NOT NULL,
    unsupported INTEGER NOT NULL,
    -- How many have a difference whose cause is being looked for, and one that has been reported.
    inquiring   INTEGER NOT NULL,
    reported    INTEGER NOT NULL
);
CREATE INDEX balance_totals_by_key ON balance_totals (total_key);
CREATE INDEX balance_totals_by_project ON balance_totals (project_id);
CREATE INDEX balance_totals_differing ON balance_totals (serial) WHERE differs > 0;

-- What one fold added to a total in one block. Those above the last confirmed block are taken off when it is read.
CREATE TABLE balance_total_changes (
    -- Stands for the project and the chain.
    ledger_key   INTEGER NOT NULL,
    height       INTEGER NOT NULL,
    serial       INTEGER NOT NULL,
    total_serial INTEGER NOT NULL,
    delta        TEXT NOT NULL,
    PRIMARY KEY (ledger_key, height, serial)
) WITHOUT ROWID;

-- What one address holds of a total's asset. The columns are those of ledger.Balance.
CREATE TABLE balances (
    serial       INTEGER PRIMARY KEY,
    total_serial INTEGER NOT NULL,
    address      TEXT NOT NULL,
    -- Stands for the project and the address.
    address_key  INTEGER NOT NULL,
    chain_key    INTEGER NOT NULL,
    amount       TEXT NOT NULL,
    status       TEXT NOT NULL,
    due_height   INTEGER NOT NULL,
    inquiry      INTEGER NOT NULL,
    -- A chainbell.history.v1.Balance.
    details      BLOB NOT NULL
);
CREATE INDEX balances_by_address ON balances (address_key);
CREATE INDEX balances_by_status ON balances (total_serial, status);
CREATE INDEX balances_due ON balances (chain_key, due_height) WHERE due_height >= 0;
CREATE INDEX balances_by_inquiry ON balances (total_serial, inquiry) WHERE inquiry > 0;

-- What one transaction in a block changed of one balance. It outlasts the transaction's retention.
CREATE TABLE balance_movements (
    balance_serial  INTEGER NOT NULL,
    height          INTEGER NOT NULL,
    -- Stands for the project, the chain and the txid.
    transaction_key INTEGER NOT NULL,
    -- The transaction's serial, which keeps the index in order. Once that has expired, transaction_key.
    source          INTEGER NOT NULL,
    delta           TEXT NOT NULL,
    PRIMARY KEY (balance_serial, height, transaction_key)
) WITHOUT ROWID;
CREATE INDEX balance_movements_by_source ON balance_movements (source);

-- A node's figure that the project took as a balance's new start.
CREATE TABLE balance_acceptances (
    balance_serial INTEGER NOT NULL,
    height         INTEGER NOT NULL,
    amount         TEXT NOT NULL,
    note           TEXT NOT NULL,
    accepted_at    INTEGER NOT NULL,
    PRIMARY KEY (balance_serial, height)
) WITHOUT ROWID;

-- A project's request to have all its addresses looked up.
CREATE TABLE balance_checks (
    serial          INTEGER PRIMARY KEY,
    id              TEXT NOT NULL,
    project_id      TEXT NOT NULL,
    chain_gid       TEXT NOT NULL,
    -- Separated by spaces.
    asset_gids      TEXT NOT NULL,
    status          TEXT NOT NULL,
    -- Where the catalog's list of addresses goes on, until is_all_read.
    next_address    INTEGER NOT NULL,
    is_all_read     INTEGER NOT NULL,
    addresses_read  INTEGER NOT NULL,
    addresses_total INTEGER NOT NULL,
    checked         INTEGER NOT NULL,
    differences     INTEGER NOT NULL,
    failed          INTEGER NOT NULL,
    unsupported     INTEGER NOT NULL,
    -- Why the last of the failed look-ups did.
    reason          TEXT NOT NULL,
    created_at      INTEGER NOT NULL,
    turn_at         INTEGER NOT NULL,
    -- 0 while it is queued or running.
    finished_at     INTEGER NOT NULL
);
CREATE INDEX balance_checks_by_project ON balance_checks (project_id);
CREATE INDEX balance_checks_open ON balance_checks (chain_gid) WHERE finished_at = 0;

-- How far the checking of a project's idle addresses has come on a chain. next_address is 0 between two rounds.
CREATE TABLE balance_rounds (
    chain_gid    TEXT NOT NULL,
    project_id   TEXT NOT NULL,
    next_address INTEGER NOT NULL,
    -- At its last turn: the time, the confirmed height, and how many addresses the project had.
    turn_at      INTEGER NOT NULL,
    height       INTEGER NOT NULL,
    addresses    INTEGER NOT NULL,
    PRIMARY KEY (chain_gid, project_id)
) WITHOUT ROWID;

-- A balance that indexers are to look up, until its reading has been compared.
CREATE TABLE balance_lookups (
    -- Stands for the chain, the address and the asset.
    lookup_key   INTEGER NOT NULL,
    -- 0 for one that no check asked for.
    check_serial INTEGER NOT NULL,
    chain_key    INTEGER NOT NULL,
    address      TEXT NOT NULL,
    asset_gid    TEXT NOT NULL,
    -- When it is offered next, and how often it has been.
    due_at       INTEGER NOT NULL,
    offers       INTEGER NOT NULL,
    -- The block of the reading that answers it, or 0; and why it last failed.
    block_key    INTEGER NOT NULL,
    reason       TEXT NOT NULL,
    PRIMARY KEY (lookup_key, check_serial)
) WITHOUT ROWID;
CREATE INDEX balance_lookups_due ON balance_lookups (check_serial, chain_key, due_at);

-- Readings that wait for their block to be confirmed, and those blocks.
CREATE TABLE balance_readings (
    block_key  INTEGER NOT NULL,
    lookup_key INTEGER NOT NULL,
    address    TEXT NOT NULL,
    asset_gid  TEXT NOT NULL,
    amount     TEXT NOT NULL,
    read_at    INTEGER NOT NULL,
    PRIMARY KEY (block_key, lookup_key)
) WITHOUT ROWID;
CREATE TABLE balance_blocks (
    block_key INTEGER PRIMARY KEY,
    chain_gid TEXT NOT NULL,
    height    INTEGER NOT NULL,
    hash      TEXT NOT NULL,
    read_at   INTEGER NOT NULL
);
