-- name: AddAttempts :copyfrom
INSERT INTO attempts (notification_serial, serial, channel_key, attempted_at, delivery_id, attempt)
VALUES ($1, $2, $3, $4, $5, $6);

-- name: AttemptStamps :many
SELECT a.notification_serial, a.delivery_id, a.attempted_at FROM attempts a WHERE a.notification_serial = ANY(@serials::bigint[])
UNION ALL
SELECT n.serial, n.delivery_id, n.attempted_at FROM notifications n WHERE n.serial = ANY(@serials::bigint[]) AND n.channel_key + 0 <> 0;

-- name: Attempts :many
SELECT a.notification_serial, a.attempt FROM attempts a WHERE a.notification_serial = ANY(@serials::bigint[])
UNION ALL
SELECT n.serial, n.attempt FROM notifications n WHERE n.serial = ANY(@serials::bigint[]) AND n.channel_key + 0 <> 0;

-- name: InnerAttempts :many
SELECT serial, channel_key, attempted_at, delivery_id, attempt FROM notifications WHERE serial = ANY(@serials::bigint[]);

-- name: NewestAttempts :many
SELECT notification_serial, serial, attempted_at, attempt FROM attempts
WHERE channel_key = @channel_key AND (attempted_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY attempted_at DESC, serial DESC LIMIT @most::bigint;

-- name: NewestInnerAttempts :many
SELECT serial AS notification_serial, serial, attempted_at, attempt FROM notifications
WHERE channel_key = @channel_key AND channel_key <> 0 AND (attempted_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY attempted_at DESC, serial DESC LIMIT @most::bigint;

-- name: CountRepeats :one
SELECT count(*) FROM (
    SELECT 1 FROM attempts a
    WHERE a.channel_key = @channel_key AND a.attempted_at >= @since::bigint AND (
        EXISTS (SELECT 1 FROM notifications n
            WHERE n.serial = a.notification_serial AND n.channel_key + 0 <> 0 AND n.attempted_at < @since::bigint)
        OR EXISTS (SELECT 1 FROM attempts b WHERE b.notification_serial = a.notification_serial AND b.attempted_at < @since::bigint))
    LIMIT @most::bigint
) AS repeats;

-- name: NotificationOfRecentAttempt :many
SELECT id FROM notifications WHERE serial IN (
    SELECT later.notification_serial FROM (
        SELECT a.notification_serial, a.delivery_id FROM attempts a
        WHERE a.channel_key = @channel_key::bigint ORDER BY a.attempted_at DESC LIMIT @among::bigint
    ) AS later WHERE later.delivery_id = @delivery_id::text
    UNION ALL
    SELECT inside.serial FROM (
        SELECT n.serial, n.delivery_id FROM notifications n
        WHERE n.channel_key = @channel_key::bigint AND n.channel_key <> 0 ORDER BY n.attempted_at DESC LIMIT @among::bigint
    ) AS inside WHERE inside.delivery_id = @delivery_id::text);
