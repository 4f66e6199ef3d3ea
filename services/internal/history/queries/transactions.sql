-- name: NewestTransactions :many
SELECT created_at, serial FROM transactions
WHERE list_key = ANY(@keys::bigint[]) AND created_at >= @since::bigint
    AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: NewestOfActivity :many
SELECT created_at, transaction_serial AS serial FROM activity
WHERE activity_key = ANY(@keys::bigint[]) AND created_at >= @since::bigint
    AND (created_at, transaction_serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, transaction_serial DESC LIMIT @most::bigint;

-- name: TransactionsOfProject :many
SELECT created_at, serial, txid FROM transactions WHERE txid_key = ANY(@txid_keys::bigint[]) AND project_id = @project_id;

-- name: Transactions :many
SELECT serial, chain_gid, txid, block_key, created_at, state, change, facts FROM transactions
WHERE serial = ANY(@serials::bigint[]) AND project_id = @project_id;
