-- name: ChecksOfProject :many
SELECT * FROM balance_checks WHERE project_id = @project_id ORDER BY created_at DESC, serial DESC;

-- name: OpenChecks :many
SELECT * FROM balance_checks WHERE chain_gid = @chain_gid AND finished_at = 0 ORDER BY turn_at, serial;

-- name: AddChecks :copyfrom
INSERT INTO balance_checks (serial, id, project_id, chain_gid, asset_gids, status, next_address, is_all_read, addresses_read,
    addresses_total, checked, differences, failed, unsupported, reason, created_at, turn_at, finished_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18);

-- name: DeleteChecks :exec
DELETE FROM balance_checks WHERE serial = ANY(@serials::bigint[]);

-- name: Rounds :many
SELECT * FROM balance_rounds WHERE chain_gid = @chain_gid;

-- name: SetRound :exec
INSERT INTO balance_rounds (chain_gid, project_id, next_address, turn_at, height, addresses) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (chain_gid, project_id) DO UPDATE SET next_address = excluded.next_address, turn_at = excluded.turn_at,
    height = excluded.height, addresses = excluded.addresses;

-- name: DueLookups :many
SELECT * FROM balance_lookups WHERE check_serial = @check_serial AND chain_key = @chain_key AND due_at <= @now::bigint
ORDER BY due_at LIMIT @most::bigint;

-- name: LastLookup :many
SELECT block_key FROM balance_lookups WHERE check_serial = @check_serial AND chain_key = @chain_key ORDER BY due_at DESC LIMIT 1;

-- name: AddLookups :exec
INSERT INTO balance_lookups (lookup_key, check_serial, chain_key, address, asset_gid, due_at, offers, block_key, reason)
SELECT unnest(@lookup_key::bigint[]), unnest(@check_serial::bigint[]), @chain_key::bigint, unnest(@address::text[]),
    unnest(@asset_gid::text[]), unnest(@due_at::bigint[]), unnest(@offers::bigint[]), 0, '' WHERE true
ON CONFLICT DO NOTHING;

-- name: OfferLookups :exec
UPDATE balance_lookups SET due_at = @due_at, offers = offers + 1, block_key = 0
WHERE lookup_key = ANY(@lookup_keys::bigint[]) AND check_serial + 0 = @check_serial::bigint;

-- name: GiveUpLookups :exec
DELETE FROM balance_lookups WHERE lookup_key = ANY(@lookup_keys::bigint[]) AND check_serial + 0 = @check_serial::bigint;

-- name: MoveLookups :exec
UPDATE balance_lookups SET due_at = @due_at, block_key = @to_block_key, reason = @reason
WHERE lookup_key = ANY(@lookup_keys::bigint[]) AND block_key = @from_block_key::bigint;

-- name: FinishLookups :many
DELETE FROM balance_lookups WHERE lookup_key = ANY(@lookup_keys::bigint[]) AND block_key = @block_key RETURNING lookup_key, check_serial;

-- name: DeleteUnofferedLookups :exec
DELETE FROM balance_lookups WHERE check_serial = @check_serial AND offers = 0;

-- name: DeleteLookupsOfChecks :exec
DELETE FROM balance_lookups WHERE check_serial = ANY(@check_serials::bigint[]);

-- name: AddReadings :exec
INSERT INTO balance_readings (block_key, lookup_key, address, asset_gid, amount, read_at)
SELECT @block_key::bigint, unnest(@lookup_key::bigint[]), unnest(@address::text[]), unnest(@asset_gid::text[]), unnest(@amount::text[]),
    @read_at::bigint WHERE true
ON CONFLICT (block_key, lookup_key) DO UPDATE SET amount = excluded.amount, read_at = excluded.read_at;

-- name: Readings :many
SELECT * FROM balance_readings WHERE block_key = @block_key ORDER BY lookup_key LIMIT @most::bigint;

-- name: TakeReadings :many
DELETE FROM balance_readings WHERE block_key = @block_key AND lookup_key = ANY(@lookup_keys::bigint[]) RETURNING *;

-- name: AddReadingBlock :exec
INSERT INTO balance_blocks (block_key, chain_gid, height, hash, read_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (block_key) DO UPDATE SET read_at = excluded.read_at;

-- name: ReadingBlocks :many
SELECT * FROM balance_blocks ORDER BY height, block_key;

-- name: DeleteEmptyReadingBlock :exec
DELETE FROM balance_blocks WHERE balance_blocks.block_key = @block_key::bigint
    AND NOT EXISTS (SELECT 1 FROM balance_readings r WHERE r.block_key = @block_key::bigint);
