-- name: Park :exec
INSERT INTO parked (endpoint_id, sequence, due_at, data)
SELECT unnest(@endpoint_id::text[]), unnest(@sequence::bigint[]), unnest(@due_at::bigint[]), unnest(@data::bytea[]) WHERE true
ON CONFLICT DO NOTHING;

-- name: DueEndpoints :many
-- Hops from one endpoint to the next in the index, where DISTINCT would read every row.
WITH RECURSIVE endpoints AS (
    SELECT MIN(endpoint_id) AS id FROM parked
    UNION ALL
    SELECT (SELECT MIN(p.endpoint_id) FROM parked p WHERE p.endpoint_id > endpoints.id) FROM endpoints WHERE endpoints.id IS NOT NULL)
SELECT id::text AS endpoint_id FROM endpoints
WHERE (SELECT MIN(p.due_at) FROM parked p WHERE p.endpoint_id = endpoints.id) <= @now::bigint;

-- name: Due :many
SELECT sequence, due_at, data FROM parked WHERE endpoint_id = @endpoint_id AND due_at <= @now
ORDER BY due_at, sequence LIMIT @most::bigint;

-- name: Unpark :exec
DELETE FROM parked WHERE endpoint_id = @endpoint_id AND sequence = ANY(@sequences::bigint[]);

-- name: DueSequences :many
SELECT sequence FROM parked WHERE endpoint_id = @endpoint_id AND due_at <= @now ORDER BY due_at LIMIT @most::bigint;

-- name: CountParked :many
SELECT endpoint_id, COUNT(*) AS total, SUM(CASE WHEN due_at <= @now::bigint THEN 1 ELSE 0 END)::bigint AS due
FROM parked GROUP BY endpoint_id;

-- name: Replay :many
SELECT next_page, accepted, is_done FROM replays WHERE id = @id;

-- name: SetReplay :exec
INSERT INTO replays (id, next_page, accepted, is_done, changed_at) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (id) DO UPDATE SET next_page = excluded.next_page, accepted = excluded.accepted, is_done = excluded.is_done,
    changed_at = excluded.changed_at;

-- name: AddBodyParts :exec
INSERT INTO body_parts (body_key, part, parts, stored_at, data)
SELECT unnest(@body_key::text[]), unnest(@part::bigint[]), unnest(@parts::bigint[]), @stored_at::bigint, unnest(@data::bytea[]) WHERE true
ON CONFLICT (body_key, part) DO UPDATE SET stored_at = excluded.stored_at;

-- name: BodyParts :many
SELECT part, parts, data FROM body_parts WHERE body_key = @body_key ORDER BY part;
