-- These take the place of the queries of the same names and parameters in queries/. Each merges many ranges of one
-- index. SQLite leaves a range as soon as a row is too old for the page; PostgreSQL must be told to.

-- name: NewestNotifications :many
-- A page of n rows lies within the n routes that have the newest first rows, and is no older than the last of those.
WITH firsts AS (
    SELECT routes.id AS first_route, created_at AS first_at FROM unnest($1::bigint[]) routes (id), LATERAL (
        SELECT created_at, serial FROM notifications
        WHERE route_id = routes.id AND status = $2::text AND created_at BETWEEN $3::bigint AND $4::bigint
            AND (created_at, serial) < ($4::bigint, $5::bigint)
        ORDER BY created_at DESC, serial DESC LIMIT 1) first
    ORDER BY created_at DESC, serial DESC LIMIT $6::bigint)
SELECT page.* FROM firsts, LATERAL (
    SELECT created_at, serial FROM notifications
    WHERE route_id = first_route AND status = $2::text AND created_at <= $4::bigint AND (created_at, serial) < ($4::bigint, $5::bigint)
        AND created_at >= (SELECT CASE WHEN COUNT(*) = $6::bigint THEN MIN(first_at) ELSE $3::bigint END FROM firsts)
    ORDER BY created_at DESC, serial DESC LIMIT $6::bigint) page
ORDER BY created_at DESC, serial DESC LIMIT $6::bigint;

-- name: NewestTransactions :many
SELECT page.* FROM unnest($1::bigint[]) keys (value), LATERAL (
    SELECT created_at, serial FROM transactions
    WHERE list_key = keys.value AND created_at >= $2::bigint AND (created_at, serial) < ($3::bigint, $4::bigint)
    ORDER BY created_at DESC, serial DESC LIMIT $5::bigint) page
ORDER BY created_at DESC, serial DESC LIMIT $5::bigint;

-- name: NewestOfActivity :many
SELECT page.* FROM unnest($1::bigint[]) keys (value), LATERAL (
    SELECT created_at, transaction_serial AS serial FROM activity
    WHERE activity_key = keys.value AND created_at >= $2::bigint AND (created_at, transaction_serial) < ($3::bigint, $4::bigint)
    ORDER BY created_at DESC, transaction_serial DESC LIMIT $5::bigint) page
ORDER BY created_at DESC, serial DESC LIMIT $5::bigint;
