-- name: AddToOutbox :copyfrom
INSERT INTO outbox (serial, project_id, record, traceparent, tracestate) VALUES ($1, $2, $3, $4, $5);

-- name: OldestOfOutbox :many
SELECT * FROM outbox ORDER BY serial LIMIT @most::bigint;

-- name: DeleteFromOutbox :exec
DELETE FROM outbox WHERE serial = ANY(@serials::bigint[]);
