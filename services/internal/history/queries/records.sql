-- name: AddRecords :copyfrom
INSERT INTO records (serial, uses, parts_key, size, data) VALUES ($1, $2, $3, $4, $5);

-- name: CountRecordUses :exec
UPDATE records SET uses = uses + @more::bigint WHERE serial = ANY(@serials::bigint[]);

-- name: Records :many
SELECT serial, parts_key, size, data FROM records WHERE serial = ANY(@serials::bigint[]);

-- name: AddRecordPart :exec
INSERT INTO record_parts (parts_key, part, parts, stored_at, data) VALUES ($1, $2, $3, $4, $5)
ON CONFLICT (parts_key, part) DO UPDATE SET stored_at = excluded.stored_at;

-- name: RecordParts :many
SELECT parts, data FROM record_parts WHERE parts_key = @parts_key ORDER BY part;

-- name: RecordPart :many
SELECT parts, data FROM record_parts WHERE parts_key = @parts_key AND part = @part;
