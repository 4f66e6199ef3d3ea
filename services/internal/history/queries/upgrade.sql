-- name: SetUpgradeProgress :exec
UPDATE upkeep SET needs_upgrade = $1, upgrade_stage = $2, upgrade_serial = $3;

-- name: Format2Upkeep :one
SELECT * FROM format2_upkeep;

-- name: HasFormat2Rows :one
SELECT (EXISTS (SELECT 1 FROM format2_notifications) OR EXISTS (SELECT 1 FROM format2_reports)
    OR EXISTS (SELECT 1 FROM format2_parked) OR EXISTS (SELECT 1 FROM format2_body_parts))::boolean AS has_rows;

-- name: CountFormat2Rows :one
SELECT ((SELECT COUNT(*) FROM format2_notifications) + (SELECT COUNT(*) FROM format2_reports)
    + (SELECT COUNT(*) FROM format2_parked) + (SELECT COUNT(*) FROM format2_body_parts))::bigint AS remaining;

-- name: Format2Reports :many
SELECT * FROM format2_reports WHERE serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: Format2Records :many
SELECT serial, data FROM format2_records WHERE serial = ANY(@serials::bigint[]);

-- name: Format2Verdicts :many
SELECT * FROM format2_verdicts WHERE block_key = ANY(@block_keys::bigint[]);

-- name: Format2Tips :many
SELECT * FROM format2_tips;

-- name: Format2Notifications :many
SELECT serial, message FROM format2_notifications WHERE serial > @after ORDER BY serial LIMIT @most::bigint;

-- name: Format2Attempts :many
SELECT message FROM format2_attempts WHERE notification_serial > @after::bigint AND notification_serial <= @last::bigint
ORDER BY notification_serial, serial;

-- name: FirstFormat2Body :many
SELECT * FROM format2_body_parts WHERE body_key = (SELECT MIN(b.body_key) FROM format2_body_parts b) ORDER BY part;

-- name: Format2Parked :many
SELECT * FROM format2_parked ORDER BY endpoint_id, sequence LIMIT @most::bigint;

-- name: DeleteFormat2Parked :exec
DELETE FROM format2_parked WHERE (endpoint_id, sequence) IN (SELECT unnest(@endpoint_id::text[]), unnest(@sequence::bigint[]));

-- name: SetFormat1Progress :exec
UPDATE format2_upkeep SET notification_serial = $1, report_sequence = $2, report_txid_key = $3;

-- name: CountFormat1Rows :one
SELECT ((SELECT COUNT(*) FROM format1_notifications) + (SELECT COUNT(*) FROM format1_reports))::bigint AS remaining;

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

-- name: DeleteFormat2Body :exec
DELETE FROM format2_body_parts WHERE body_key = @body_key;
