-- name: AddNotifications :copyfrom
INSERT INTO notifications (serial, id, id_key, subject_key, event_key, route_id, status, created_at, delivered_at,
    record_serial, body_serial, body, message, channel_key, attempted_at, delivery_id, attempt)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17);

-- name: SetStatuses :exec
UPDATE notifications SET status = u.new_status, delivered_at = u.new_delivered_at
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@status::text[]) AS new_status, unnest(@delivered_at::bigint[]) AS new_delivered_at) AS u
WHERE notifications.serial = u.serial;

-- name: NotificationsByID :many
SELECT serial, id, route_id, status, created_at, delivered_at FROM notifications WHERE id_key = ANY(@id_keys::bigint[]);

-- name: NotificationsBySubject :many
SELECT serial, subject_key, route_id, status, created_at FROM notifications WHERE subject_key = ANY(@subject_keys::bigint[]);

-- name: NotificationsByEvent :many
SELECT serial, subject_key, route_id, status, created_at FROM notifications WHERE event_key = @event_key AND event_key <> 0;

-- name: NewestNotifications :many
SELECT created_at, serial FROM notifications
WHERE route_id = ANY(@route_ids::bigint[]) AND status = @status::text AND created_at >= @since::bigint
    AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: Notifications :many
SELECT serial, status, delivered_at, message FROM notifications WHERE serial = ANY(@serials::bigint[]);

-- name: Bodies :many
SELECT serial, record_serial, body_serial, body FROM notifications WHERE serial = ANY(@serials::bigint[]);

-- name: RoutesOfProject :many
SELECT * FROM routes WHERE project_id = @project_id;

-- name: Routes :many
SELECT * FROM routes;

-- name: CountInRoutes :exec
INSERT INTO routes (id, project_id, channel_id, subscription_id, event_type, is_outbound, is_test, pending, failed, dead, delivered)
SELECT unnest(@id::bigint[]), unnest(@project_id::text[]), unnest(@channel_id::text[]), unnest(@subscription_id::text[]),
    unnest(@event_type::text[]), unnest(@is_outbound::boolean[]), unnest(@is_test::boolean[]),
    unnest(@pending::bigint[]), unnest(@failed::bigint[]), unnest(@dead::bigint[]), unnest(@delivered::bigint[]) WHERE true
ON CONFLICT (id) DO UPDATE SET pending = routes.pending + excluded.pending, failed = routes.failed + excluded.failed,
    dead = routes.dead + excluded.dead, delivered = routes.delivered + excluded.delivered;

-- name: AddToRollups :exec
INSERT INTO rollups (project_id, minute, succeeded, failed, duration, delivered, latency)
SELECT unnest(@project_id::text[]), unnest(@minute::bigint[]), unnest(@succeeded::bigint[]), unnest(@failed::bigint[]),
    unnest(@duration::float8[]), unnest(@delivered::bigint[]), unnest(@latency::float8[]) WHERE true
ON CONFLICT (project_id, minute) DO UPDATE SET succeeded = rollups.succeeded + excluded.succeeded,
    failed = rollups.failed + excluded.failed, duration = rollups.duration + excluded.duration,
    delivered = rollups.delivered + excluded.delivered, latency = rollups.latency + excluded.latency;

-- name: SumRollups :many
SELECT ((minute - @first::bigint) / @width::bigint)::bigint AS bucket, SUM(succeeded)::bigint AS succeeded, SUM(failed)::bigint AS failed,
    SUM(duration)::float8 AS duration, SUM(delivered)::bigint AS delivered, SUM(latency)::float8 AS latency
FROM rollups WHERE project_id = @project_id AND minute >= @first::bigint AND minute < @stop::bigint GROUP BY 1;
