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
