-- name: Upkeep :one
SELECT * FROM upkeep;

-- name: NoteExpiry :exec
UPDATE upkeep SET expired_before = @before WHERE expired_before < @before;

-- name: OldNotifications :many
SELECT serial, route_id, status, created_at,
    (CASE WHEN EXISTS (SELECT 1 FROM parked WHERE parked.notification_id = notifications.id) THEN 1 ELSE 0 END)::bigint AS is_parked
FROM notifications WHERE notifications.serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: DeleteNotifications :many
DELETE FROM notifications WHERE serial = ANY(@serials::bigint[]) RETURNING route_id, status, record_serial, body_serial;

-- name: DeleteAttempts :exec
DELETE FROM attempts WHERE notification_serial = ANY(@serials::bigint[]);

-- name: DeleteEmptyRoutes :exec
DELETE FROM routes WHERE id = ANY(@ids::bigint[]) AND pending + failed + dead + delivered = 0;

-- name: OldTransactions :many
SELECT serial, project_id, txid, revision FROM transactions WHERE serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: NotifiedSubjects :many
SELECT DISTINCT subject_key FROM notifications WHERE subject_key = ANY(@subject_keys::bigint[]);

-- name: ExpireTransactions :many
-- One that deepens with its chain stays, since a block's fact alone may yet confirm it. So does one that the balances
-- have yet to take in.
DELETE FROM transactions WHERE serial = ANY(@serials::bigint[])
    AND change <= COALESCE((SELECT f.folded_change FROM balance_folds f WHERE f.project_id = transactions.project_id), 0)
    AND NOT (transactions.state = 'included' AND EXISTS (SELECT 1 FROM blocks b WHERE b.block_key = transactions.block_key AND b.has_rank))
RETURNING serial, project_id, change, created_at, facts;

-- name: NoteExpiredChanges :exec
INSERT INTO feeds (project_id, last_change, expired_change)
SELECT unnest(@project_id::text[]), 0, unnest(@change::bigint[]) WHERE true
ON CONFLICT (project_id) DO UPDATE SET expired_change = excluded.expired_change WHERE excluded.expired_change > feeds.expired_change;

-- name: ExpireBlocks :execrows
DELETE FROM blocks WHERE block_key IN (
    SELECT b.block_key FROM blocks b WHERE b.revision < @before::bigint
        AND NOT EXISTS (SELECT 1 FROM transactions t WHERE t.block_key = b.block_key AND t.block_key <> 0)
    LIMIT @most::bigint);

-- name: ExpireRollups :execrows
DELETE FROM rollups WHERE (project_id, minute) IN (
    SELECT o.project_id, o.minute FROM rollups o WHERE o.minute < @before::bigint LIMIT @most::bigint);

-- name: ExpireRecords :execrows
DELETE FROM records WHERE serial IN (SELECT r.serial FROM records r WHERE r.uses <= 0 LIMIT @most::bigint);

-- name: ExpireRecordParts :execrows
DELETE FROM record_parts WHERE parts_key IN (
    SELECT p.parts_key FROM record_parts p WHERE p.stored_at < @before::bigint
        AND NOT EXISTS (SELECT 1 FROM records r WHERE r.parts_key = p.parts_key AND r.parts_key <> '')
    LIMIT @most::bigint);

-- name: ExpireReplays :exec
DELETE FROM replays WHERE changed_at < @before;
