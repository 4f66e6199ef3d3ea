-- name: UnfoldedProjects :many
SELECT project_id FROM feeds
WHERE last_change > COALESCE((SELECT f.folded_change FROM balance_folds f WHERE f.project_id = feeds.project_id), 0);

-- name: FoldProgress :one
SELECT (SELECT COALESCE(MAX(b.folded_change), 0) FROM balance_folds b WHERE b.project_id = @project_id::text)::bigint AS folded_change,
    (SELECT COALESCE(MAX(f.last_change), 0) FROM feeds f WHERE f.project_id = @project_id::text)::bigint AS last_change;

-- name: SetFolded :exec
INSERT INTO balance_folds (project_id, folded_change) VALUES ($1, $2)
ON CONFLICT (project_id) DO UPDATE SET folded_change = excluded.folded_change;

-- name: ChangesToFold :many
SELECT serial, project_id, chain_gid, txid, state, change, facts FROM transactions
WHERE feed_key = @feed_key AND change > @after::bigint ORDER BY change LIMIT @most::bigint;

-- name: MovementsOfSources :many
SELECT * FROM balance_movements WHERE source = ANY(@sources::bigint[]);

-- name: AddMovements :copyfrom
INSERT INTO balance_movements (balance_serial, height, transaction_key, source, delta) VALUES ($1, $2, $3, $4, $5);

-- name: DeleteMovements :exec
DELETE FROM balance_movements WHERE (balance_serial, height, transaction_key) IN (
    SELECT unnest(@balance_serial::bigint[]), unnest(@height::bigint[]), unnest(@transaction_key::bigint[]));

-- name: DetachMovements :exec
UPDATE balance_movements SET source = transaction_key WHERE source = ANY(@serials::bigint[]);

-- name: TotalsOfKeys :many
SELECT * FROM balance_totals WHERE total_key = ANY(@total_keys::bigint[]);

-- name: TotalsOfSerials :many
SELECT * FROM balance_totals WHERE serial = ANY(@serials::bigint[]);

-- name: TotalsOfProject :many
SELECT * FROM balance_totals WHERE project_id = @project_id;

-- name: DifferingTotals :many
SELECT * FROM balance_totals WHERE differs > 0;

-- name: CoinsOfChain :many
SELECT DISTINCT asset_gid FROM balance_totals WHERE chain_gid = @chain_gid AND asset_gid LIKE '%/slip44:%';

-- name: AddTotals :copyfrom
INSERT INTO balance_totals (serial, total_key, project_id, chain_gid, asset_gid, symbol, decimals, amount, unchecked, agrees, differs,
    unsupported, inquiring, reported)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14);

-- name: DeleteTotals :exec
DELETE FROM balance_totals WHERE serial = ANY(@serials::bigint[]);

-- name: AddTotalChanges :copyfrom
INSERT INTO balance_total_changes (ledger_key, height, serial, total_serial, delta) VALUES ($1, $2, $3, $4, $5);

-- name: TotalChangesAbove :many
SELECT total_serial, delta FROM balance_total_changes WHERE ledger_key = @ledger_key AND height > @height::bigint;

-- name: BalancesOfAddresses :many
-- The sum keeps both databases from choosing an index that starts with the total.
SELECT * FROM balances WHERE address_key = ANY(@address_keys::bigint[]) AND total_serial + 0 = ANY(@total_serials::bigint[]);

-- name: BalancesOfSerials :many
SELECT * FROM balances WHERE serial = ANY(@serials::bigint[]);

-- name: BalancesOfStatus :many
SELECT * FROM balances WHERE total_serial = @total_serial AND status = @status AND serial < @before::bigint
ORDER BY serial DESC LIMIT @most::bigint;

-- name: DueBalances :many
SELECT * FROM balances WHERE chain_key = @chain_key AND due_height >= 0 AND due_height <= @height::bigint
ORDER BY due_height LIMIT @most::bigint;

-- name: BalancesOfInquiry :many
SELECT * FROM balances WHERE total_serial = ANY(@total_serials::bigint[]) AND inquiry > 0 AND inquiry = @inquiry::bigint
LIMIT @most::bigint;

-- name: AddBalances :copyfrom
INSERT INTO balances (serial, total_serial, address, address_key, chain_key, amount, status, due_height, inquiry, details)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: ReviseBalances :exec
UPDATE balances SET amount = u.new_amount, status = u.new_status, due_height = u.new_due_height, inquiry = u.new_inquiry, details = u.new_details
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@amount::text[]) AS new_amount, unnest(@status::text[]) AS new_status,
    unnest(@due_height::bigint[]) AS new_due_height, unnest(@inquiry::bigint[]) AS new_inquiry, unnest(@details::bytea[]) AS new_details) AS u
WHERE balances.serial = u.serial;

-- name: Acceptances :many
SELECT * FROM balance_acceptances WHERE balance_serial = ANY(@balance_serials::bigint[]) AND height <= @height::bigint
ORDER BY balance_serial, height;

-- name: SetAcceptances :exec
INSERT INTO balance_acceptances (balance_serial, height, amount, note, accepted_at)
SELECT unnest(@balance_serial::bigint[]), unnest(@height::bigint[]), unnest(@amount::text[]), @note::text, @accepted_at::bigint WHERE true
ON CONFLICT (balance_serial, height) DO UPDATE SET amount = excluded.amount, note = excluded.note, accepted_at = excluded.accepted_at;
