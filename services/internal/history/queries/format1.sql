-- name: SetUpgradeProgress :exec
UPDATE upkeep SET needs_upgrade = $1, notification_serial = $2, report_sequence = $3, report_txid_key = $4;

-- name: CountFormat1Rows :one
SELECT ((SELECT COUNT(*) FROM format1_notifications n WHERE n.serial > @notification_serial::bigint) +
    (SELECT COUNT(*) FROM format1_reports r WHERE (r.sequence, r.txid_key) > (@report_sequence::bigint, @report_txid_key::bigint)))::bigint AS remaining;

-- name: HasFormat1Rows :one
SELECT (EXISTS (SELECT 1 FROM format1_notifications) OR EXISTS (SELECT 1 FROM format1_reports))::boolean AS has_rows;

-- name: Format1Notifications :many
SELECT serial, content FROM format1_notifications WHERE serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: Format1Attempts :many
SELECT message FROM format1_attempts WHERE id >= @first::bigint AND id < @stop::bigint ORDER BY id;

-- name: Format1Reports :many
SELECT sequence, txid_key, content FROM format1_reports
WHERE (sequence, txid_key) > (@sequence::bigint, @txid_key::bigint) ORDER BY sequence, txid_key LIMIT @most::bigint;

-- name: Format1Chunks :many
SELECT id, data FROM format1_chunks WHERE id = ANY(@ids::bigint[]);
