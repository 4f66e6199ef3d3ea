-- name: NewestTransactions :many
SELECT created_at, serial FROM reports
WHERE list_key = ANY(@keys::bigint[]) AND change > 0 AND created_at >= @since::bigint
    AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: NewestOfAddress :many
SELECT created_at, report_serial AS serial FROM activity
WHERE address_key = ANY(@keys::bigint[]) AND created_at >= @since::bigint
    AND (created_at, report_serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, report_serial DESC LIMIT @most::bigint;

-- name: NewestOfAsset :many
SELECT created_at, report_serial AS serial FROM activity
WHERE asset_key = ANY(@keys::bigint[]) AND created_at >= @since::bigint
    AND (created_at, report_serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, report_serial DESC LIMIT @most::bigint;

-- name: NewestOfTxid :many
SELECT created_at, serial FROM reports
WHERE txid_key = ANY(@keys::bigint[]) AND created_at >= @since::bigint
    AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: Changes :many
SELECT change, serial FROM reports WHERE project_id = @project_id::text AND change > @after::bigint AND change > 0
ORDER BY change LIMIT @most::bigint;

-- name: Transactions :many
-- Joining an empty string or adding 0 to a column keeps either database from choosing that column's index.
SELECT serial, chain_gid, txid, block_hash, block_height, block_key, record_serial, record_size, entries, is_success, replaced_by, state, created_at
FROM reports WHERE serial = ANY(@serials::bigint[]) AND project_id || '' = @project_id::text AND change + 0 > 0;

-- name: Activity :many
SELECT report_serial, entry, address, asset_gid, direction, amount, entry_kind FROM activity
WHERE report_serial = ANY(@serials::bigint[]);

-- name: Records :many
SELECT serial, data FROM records WHERE serial = ANY(@serials::bigint[]);
