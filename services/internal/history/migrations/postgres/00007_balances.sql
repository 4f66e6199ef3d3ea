-- The same tables as in ../sqlite, where they are explained.

-- +goose Up

CREATE TABLE balance_folds (project_id text COLLATE "C" PRIMARY KEY, folded_change bigint NOT NULL);

CREATE TABLE balance_totals (
    serial      bigint PRIMARY KEY,
    total_key   bigint NOT NULL,
    project_id  text COLLATE "C" NOT NULL,
    chain_gid   text COLLATE "C" NOT NULL,
    asset_gid   text COLLATE "C" NOT NULL,
    symbol      text COLLATE "C" NOT NULL,
    decimals    bigint NOT NULL,
    amount      text COLLATE "C" NOT NULL,
    unchecked   bigint NOT NULL,
    agrees      bigint NOT NULL,
    differs     bigint NOT NULL,
    unsupported bigint NOT NULL,
    inquiring   bigint NOT NULL,
    reported    bigint NOT NULL
);
CREATE INDEX balance_totals_by_key ON balance_totals (total_key);
CREATE INDEX balance_totals_by_project ON balance_totals (project_id);
CREATE INDEX balance_totals_differing ON balance_totals (serial) WHERE differs > 0;

CREATE TABLE balance_total_changes (
    ledger_key   bigint NOT NULL,
    height       bigint NOT NULL,
    serial       bigint NOT NULL,
    total_serial bigint NOT NULL,
    delta        text COLLATE "C" NOT NULL,
    PRIMARY KEY (ledger_key, height, serial)
);

CREATE TABLE balances (
    serial       bigint PRIMARY KEY,
    total_serial bigint NOT NULL,
    address      text COLLATE "C" NOT NULL,
    address_key  bigint NOT NULL,
    chain_key    bigint NOT NULL,
    amount       text COLLATE "C" NOT NULL,
    status       text COLLATE "C" NOT NULL,
    due_height   bigint NOT NULL,
    inquiry      bigint NOT NULL,
    details      bytea NOT NULL
);
CREATE INDEX balances_by_address ON balances (address_key);
CREATE INDEX balances_by_status ON balances (total_serial, status, serial);
CREATE INDEX balances_due ON balances (chain_key, due_height) WHERE due_height >= 0;
CREATE INDEX balances_by_inquiry ON balances (total_serial, inquiry) WHERE inquiry > 0;

CREATE TABLE balance_movements (
    balance_serial  bigint NOT NULL,
    height          bigint NOT NULL,
    transaction_key bigint NOT NULL,
    source          bigint NOT NULL,
    delta           text COLLATE "C" NOT NULL,
    PRIMARY KEY (balance_serial, height, transaction_key)
);
CREATE INDEX balance_movements_by_source ON balance_movements (source);

CREATE TABLE balance_acceptances (
    balance_serial bigint NOT NULL,
    height         bigint NOT NULL,
    amount         text COLLATE "C" NOT NULL,
    note           text COLLATE "C" NOT NULL,
    accepted_at    bigint NOT NULL,
    PRIMARY KEY (balance_serial, height)
);

CREATE TABLE balance_checks (
    serial          bigint PRIMARY KEY,
    id              text COLLATE "C" NOT NULL,
    project_id      text COLLATE "C" NOT NULL,
    chain_gid       text COLLATE "C" NOT NULL,
    asset_gids      text COLLATE "C" NOT NULL,
    status          text COLLATE "C" NOT NULL,
    next_address    bigint NOT NULL,
    is_all_read     boolean NOT NULL,
    addresses_read  bigint NOT NULL,
    addresses_total bigint NOT NULL,
    checked         bigint NOT NULL,
    differences     bigint NOT NULL,
    failed          bigint NOT NULL,
    unsupported     bigint NOT NULL,
    reason          text COLLATE "C" NOT NULL,
    created_at      bigint NOT NULL,
    turn_at         bigint NOT NULL,
    finished_at     bigint NOT NULL
);
CREATE INDEX balance_checks_by_project ON balance_checks (project_id);
CREATE INDEX balance_checks_open ON balance_checks (chain_gid) WHERE finished_at = 0;

CREATE TABLE balance_rounds (
    chain_gid    text COLLATE "C" NOT NULL,
    project_id   text COLLATE "C" NOT NULL,
    next_address bigint NOT NULL,
    turn_at      bigint NOT NULL,
    height       bigint NOT NULL,
    addresses    bigint NOT NULL,
    PRIMARY KEY (chain_gid, project_id)
);

CREATE TABLE balance_lookups (
    lookup_key   bigint NOT NULL,
    check_serial bigint NOT NULL,
    chain_key    bigint NOT NULL,
    address      text COLLATE "C" NOT NULL,
    asset_gid    text COLLATE "C" NOT NULL,
    due_at       bigint NOT NULL,
    offers       bigint NOT NULL,
    block_key    bigint NOT NULL,
    reason       text COLLATE "C" NOT NULL,
    PRIMARY KEY (lookup_key, check_serial)
);
CREATE INDEX balance_lookups_due ON balance_lookups (check_serial, chain_key, due_at);

CREATE TABLE balance_readings (
    block_key  bigint NOT NULL,
    lookup_key bigint NOT NULL,
    address    text COLLATE "C" NOT NULL,
    asset_gid  text COLLATE "C" NOT NULL,
    amount     text COLLATE "C" NOT NULL,
    read_at    bigint NOT NULL,
    PRIMARY KEY (block_key, lookup_key)
);
CREATE TABLE balance_blocks (
    block_key bigint PRIMARY KEY,
    chain_gid text COLLATE "C" NOT NULL,
    height    bigint NOT NULL,
    hash      text COLLATE "C" NOT NULL,
    read_at   bigint NOT NULL
);
