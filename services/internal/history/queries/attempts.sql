-- name: AddAttempts :copyfrom
INSERT INTO attempts (notification_serial, serial, delivery_id, channel_key, attempted_at, is_success, message)
VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: AttemptStamps :many
SELECT notification_serial, delivery_id, attempted_at FROM attempts WHERE notification_serial = ANY(@serials::bigint[]);

-- name: Attempts :many
SELECT notification_serial, message FROM attempts WHERE notification_serial = ANY(@serials::bigint[]);

-- name: NewestAttempts :many
SELECT notification_serial, serial, delivery_id, attempted_at, message FROM attempts
WHERE channel_key = @channel_key AND (attempted_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY attempted_at DESC, serial DESC LIMIT @most::bigint;

-- name: CountRepeats :one
SELECT count(*) FROM (
    SELECT 1 FROM attempts a
    WHERE a.channel_key = @channel_key AND a.attempted_at >= @since::bigint AND EXISTS (
        SELECT 1 FROM attempts b WHERE b.notification_serial = a.notification_serial AND b.attempted_at < @since::bigint)
    LIMIT @most::bigint
) AS repeats;

-- name: RecentAttempt :many
SELECT message FROM attempts WHERE (notification_serial, serial) IN (
    SELECT recent.notification_serial, recent.serial FROM (
        SELECT a.notification_serial, a.serial, a.delivery_id FROM attempts a
        WHERE a.channel_key = @channel_key ORDER BY a.attempted_at DESC LIMIT @among::bigint
    ) AS recent WHERE recent.delivery_id = @delivery_id::text);
