-- name: Feeds :many
SELECT * FROM feeds WHERE project_id = ANY(@project_ids::text[]);

-- name: MoveFeeds :exec
INSERT INTO feeds (project_id, last_change, writer_id, writer_writes)
SELECT unnest(@project_id::text[]), unnest(@last_change::bigint[]), @writer_id::bigint, @writer_writes::bigint WHERE true
ON CONFLICT (project_id) DO UPDATE SET last_change = excluded.last_change, writer_id = excluded.writer_id,
    writer_writes = excluded.writer_writes;

-- name: AddWriter :exec
INSERT INTO writers (id, writes) VALUES ($1, 1);

-- name: CountWrite :execrows
UPDATE writers SET writes = writes + 1 WHERE id = @id AND writes = @writes;

-- name: Timeline :one
SELECT expired_before, (SELECT COALESCE(MAX(restored_at), 0) FROM restores)::bigint AS restored_at,
    (SELECT COALESCE(MAX(w.writes), 0) FROM writers w WHERE w.id = @writer_id::bigint)::bigint AS writes
FROM upkeep;

-- name: Changes :many
SELECT change, serial FROM transactions WHERE feed_key = @feed_key AND change > @after::bigint ORDER BY change LIMIT @most::bigint;
