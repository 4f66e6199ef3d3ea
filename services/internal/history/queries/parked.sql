-- name: Park :exec
INSERT INTO parked (serial, channel_id, notification_id, attempt, resend_key, version, due_at, channel_epoch, parked_at, claimed_until)
SELECT unnest(@serial::bigint[]), unnest(@channel_id::text[]), unnest(@notification_id::text[]), unnest(@attempt::bigint[]),
    unnest(@resend_key::bigint[]), unnest(@version::text[]), unnest(@due_at::bigint[]), unnest(@channel_epoch::bigint[]),
    @parked_at::bigint, 0 WHERE true
ON CONFLICT DO NOTHING;

-- name: FinishParked :exec
DELETE FROM parked WHERE (notification_id, attempt, resend_key) IN (
    SELECT unnest(@notification_id::text[]), unnest(@attempt::bigint[]), unnest(@resend_key::bigint[]));

-- name: ReleaseParked :exec
UPDATE parked SET claimed_until = 0 WHERE (notification_id, attempt, resend_key) IN (
    SELECT unnest(@notification_id::text[]), unnest(@attempt::bigint[]), unnest(@resend_key::bigint[]));

-- name: DueEndpoints :many
-- Hops from one endpoint to the next in the index, where DISTINCT would read every row.
WITH RECURSIVE endpoints AS (
    SELECT MIN(channel_id) AS id FROM parked
    UNION ALL
    SELECT (SELECT MIN(p.channel_id) FROM parked p WHERE p.channel_id > endpoints.id) FROM endpoints WHERE endpoints.id IS NOT NULL)
SELECT id::text AS channel_id FROM endpoints
WHERE (SELECT p.due_at FROM parked p
    WHERE p.channel_id = endpoints.id AND p.due_at <= @now::bigint AND p.claimed_until < @lapsed_before::bigint
    ORDER BY p.due_at LIMIT 1) IS NOT NULL;

-- name: Due :many
SELECT serial, notification_id, attempt, resend_key, version, due_at, parked_at FROM parked
WHERE channel_id = @channel_id AND due_at <= @now::bigint AND claimed_until < @lapsed_before::bigint
    AND (due_at, serial) > (@after_at::bigint, @after_serial::bigint)
ORDER BY due_at, serial LIMIT @most::bigint;

-- name: ClaimParked :exec
UPDATE parked SET claimed_until = @claimed_until WHERE serial = ANY(@serials::bigint[]);

-- name: DeleteParked :exec
DELETE FROM parked WHERE serial = ANY(@serials::bigint[]);

-- name: DropDue :execrows
DELETE FROM parked WHERE serial IN (
    SELECT p.serial FROM parked p WHERE p.channel_id = @channel_id AND p.due_at <= @due_by::bigint ORDER BY p.due_at LIMIT @most::bigint);

-- name: Hasten :execrows
UPDATE parked SET due_at = @now::bigint WHERE serial IN (
    SELECT p.serial FROM parked p WHERE p.channel_id = @channel_id AND p.due_at > @now::bigint AND p.channel_epoch < @epoch::bigint
    ORDER BY p.due_at LIMIT @most::bigint);

-- name: CountParked :many
SELECT channel_id, COUNT(*) AS total, SUM(CASE WHEN due_at <= @now::bigint THEN 1 ELSE 0 END)::bigint AS due
FROM parked GROUP BY channel_id;

-- name: Replay :many
SELECT next_page, accepted, is_done FROM replays WHERE id = @id;

-- name: SetReplay :exec
INSERT INTO replays (id, next_page, accepted, is_done, changed_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (id) DO UPDATE SET next_page = excluded.next_page, accepted = excluded.accepted, is_done = excluded.is_done,
    changed_at = excluded.changed_at;
