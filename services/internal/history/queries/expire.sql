-- name: Upkeep :one
SELECT * FROM upkeep;

-- name: NoteExpiry :exec
UPDATE upkeep SET expired_before = @before;

-- name: OldNotifications :many
SELECT serial, route_id, status, created_at FROM notifications WHERE serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: DeleteNotifications :many
DELETE FROM notifications WHERE serial = ANY(@serials::bigint[]) RETURNING route_id, status;

-- name: DeleteAttempts :exec
DELETE FROM attempts WHERE notification_serial = ANY(@serials::bigint[]);

-- name: DeleteEmptyRoutes :exec
DELETE FROM routes WHERE id = ANY(@ids::bigint[]) AND pending + failed + dead + delivered = 0;

-- name: OldReports :many
SELECT serial, touched_at FROM reports WHERE serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: ExpireReports :many
-- A transaction's old reports stay beside a live one: alone, a late mempool report would undo the inclusion. One that
-- waits for its chain's heads is live, or the feed would never tell of its confirmation.
DELETE FROM reports WHERE reports.serial = ANY(@serials::bigint[])
    AND NOT EXISTS (SELECT 1 FROM notifications n WHERE n.subject_key = reports.txid_key)
    AND NOT EXISTS (SELECT 1 FROM reports o WHERE o.txid_key = reports.txid_key AND (o.touched_at >= @before::bigint
        OR o.state = 'included' AND EXISTS (SELECT 1 FROM verdicts v WHERE v.block_key = o.block_key)))
RETURNING serial, record_serial, project_id, change;

-- name: NoteExpiredChanges :exec
INSERT INTO feeds (project_id, last_change, expired_change)
SELECT unnest(@project_id::text[]), 0, unnest(@change::bigint[]) WHERE true
ON CONFLICT (project_id) DO UPDATE SET expired_change = excluded.expired_change WHERE excluded.expired_change > feeds.expired_change;

-- name: ExpireVerdicts :execrows
DELETE FROM verdicts WHERE block_key IN (
    SELECT v.block_key FROM verdicts v WHERE v.reported_at < @before::bigint
        AND NOT EXISTS (SELECT 1 FROM reports r WHERE r.block_key = v.block_key AND r.block_key <> 0)
    LIMIT @most::bigint);

-- name: ExpireRollups :execrows
DELETE FROM rollups WHERE (project_id, minute) IN (
    SELECT o.project_id, o.minute FROM rollups o WHERE o.minute < @before::bigint LIMIT @most::bigint);

-- name: ExpireBodies :execrows
DELETE FROM body_parts WHERE body_key IN (
    SELECT b.body_key FROM body_parts b WHERE b.stored_at < @before::bigint
        AND NOT EXISTS (SELECT 1 FROM notifications n WHERE n.body_key = b.body_key AND n.body_key <> '')
    LIMIT @most::bigint);

-- name: ExpireReplays :exec
DELETE FROM replays WHERE changed_at < @before;
