-- name: AddRecords :copyfrom
INSERT INTO records (serial, reports, data) VALUES ($1, $2, $3);

-- name: AddReports :copyfrom
INSERT INTO reports (serial, project_id, chain_gid, txid, txid_key, block_hash, block_height, block_key, place, record_serial, record_size,
    record_digest, entries, activity_digest, directions, is_success, replaced_by, state, change, list_key, created_at, touched_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22);

-- name: AddActivity :copyfrom
INSERT INTO activity (report_serial, entry, address, address_key, asset_gid, asset_key, direction, amount, entry_kind, created_at)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10);

-- name: UpdateReports :exec
UPDATE reports SET place = u.new_place, replaced_by = u.new_replaced_by, state = u.new_state, change = u.new_change,
    list_key = u.new_list_key, touched_at = u.new_touched_at
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@place::bigint[]) AS new_place, unnest(@replaced_by::text[]) AS new_replaced_by,
    unnest(@state::text[]) AS new_state, unnest(@change::bigint[]) AS new_change, unnest(@list_key::bigint[]) AS new_list_key,
    unnest(@touched_at::bigint[]) AS new_touched_at) AS u
WHERE reports.serial = u.serial;

-- name: ReportsOfTxids :many
SELECT * FROM reports WHERE txid_key = ANY(@txid_keys::bigint[]);

-- name: ConfirmReports :exec
UPDATE reports SET state = 'confirmed', change = u.new_change, list_key = u.new_list_key, touched_at = u.new_touched_at
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@change::bigint[]) AS new_change, unnest(@list_key::bigint[]) AS new_list_key,
    unnest(@touched_at::bigint[]) AS new_touched_at) AS u
WHERE reports.serial = u.serial;

-- name: ReportsInBlocks :many
SELECT serial, project_id, txid_key, block_key, directions, (state = 'included')::boolean AS is_included FROM reports WHERE block_key = ANY(@block_keys::bigint[]) AND block_key <> 0;

-- name: DeleteReports :exec
DELETE FROM reports WHERE serial = ANY(@serials::bigint[]);

-- name: DeleteActivity :exec
DELETE FROM activity WHERE report_serial = ANY(@serials::bigint[]);

-- name: DeleteRecords :exec
DELETE FROM records WHERE serial = ANY(@serials::bigint[]) AND reports <= @gone::bigint;

-- name: ReleaseRecords :exec
UPDATE records SET reports = reports - @gone::bigint WHERE serial = ANY(@serials::bigint[]);

-- name: Verdicts :many
SELECT * FROM verdicts WHERE block_key = ANY(@block_keys::bigint[]);

-- name: SetVerdict :exec
INSERT INTO verdicts (block_key, sequence, state, reported_at, rank, depth) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (block_key) DO UPDATE SET sequence = excluded.sequence, state = excluded.state, reported_at = excluded.reported_at,
    rank = excluded.rank, depth = excluded.depth;

-- name: Tips :many
SELECT * FROM tips;

-- name: SetTip :exec
INSERT INTO tips (chain_key, sequence, rank, is_height) VALUES ($1, $2, $3, $4)
ON CONFLICT (chain_key) DO UPDATE SET sequence = excluded.sequence, rank = excluded.rank, is_height = excluded.is_height
WHERE excluded.sequence > tips.sequence;

-- name: TakeChanges :exec
-- The rows stay locked until the commit, so a project's changes become visible in the order of their numbers.
INSERT INTO feeds (project_id, last_change)
SELECT unnest(@project_id::text[]), unnest(@changes::bigint[]) WHERE true
ON CONFLICT (project_id) DO UPDATE SET last_change = feeds.last_change + excluded.last_change;

-- name: Feeds :many
SELECT * FROM feeds WHERE project_id = ANY(@project_ids::text[]);
