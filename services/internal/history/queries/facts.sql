-- name: AddTransactions :copyfrom
INSERT INTO transactions (serial, project_id, chain_gid, txid, txid_key, record_serial, record_digest, block_key, created_at,
    revision, state, feed_key, change, list_key, facts)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15);

-- name: ReviseTransactions :exec
UPDATE transactions SET revision = u.new_revision, state = u.new_state, change = u.new_change, list_key = u.new_list_key, facts = u.new_facts
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@revision::bigint[]) AS new_revision, unnest(@state::text[]) AS new_state,
    unnest(@change::bigint[]) AS new_change, unnest(@list_key::bigint[]) AS new_list_key, unnest(@facts::bytea[]) AS new_facts) AS u
WHERE transactions.serial = u.serial;

-- name: DeleteTransactions :exec
DELETE FROM transactions WHERE serial = ANY(@serials::bigint[]);

-- name: TransactionsOfTxids :many
-- Only the projects of feed_keys get their facts, which may be large.
SELECT serial, project_id, chain_gid, txid, record_serial, record_digest, state, change,
    (CASE WHEN feed_key = ANY(@feed_keys::bigint[]) THEN facts END)::bytea AS facts
FROM transactions WHERE txid_key = ANY(@txid_keys::bigint[]);

-- name: TransactionsInBlock :many
SELECT project_id, chain_gid, txid FROM transactions WHERE block_key = @block_key AND block_key <> 0 ORDER BY serial;

-- name: AddActivity :copyfrom
INSERT INTO activity (activity_key, created_at, transaction_serial) VALUES ($1, $2, $3);

-- name: DeleteActivity :exec
DELETE FROM activity WHERE (activity_key, created_at, transaction_serial) IN (
    SELECT unnest(@activity_key::bigint[]), unnest(@created_at::bigint[]), unnest(@transaction_serial::bigint[]));

-- name: Blocks :many
SELECT * FROM blocks WHERE block_key = ANY(@block_keys::bigint[]);

-- name: SetBlockDepths :exec
INSERT INTO blocks (block_key, revision, has_rank, rank, depth, state, state_revision)
SELECT unnest(@block_key::bigint[]), unnest(@revision::bigint[]), unnest(@has_rank::boolean[]), unnest(@rank::bigint[]),
    unnest(@depth::bigint[]), 0, 0 WHERE true
ON CONFLICT (block_key) DO UPDATE SET revision = excluded.revision, has_rank = excluded.has_rank, rank = excluded.rank,
    depth = excluded.depth
WHERE excluded.revision > blocks.revision;

-- name: SetBlockState :execrows
UPDATE blocks SET state = @state, state_revision = @state_revision WHERE block_key = @block_key AND state_revision < @state_revision;

-- name: Tips :many
SELECT * FROM tips;

-- name: SetTip :exec
INSERT INTO tips (chain_key, revision, rank) VALUES ($1, $2, $3)
ON CONFLICT (chain_key) DO UPDATE SET revision = excluded.revision, rank = excluded.rank WHERE excluded.revision > tips.revision;
