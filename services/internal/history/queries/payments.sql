-- name: Clocks :many
SELECT * FROM clocks;

-- name: SetClock :exec
INSERT INTO clocks (chain_gid, revision, time, read_from) VALUES ($1, $2, $3, $4)
ON CONFLICT (chain_gid) DO UPDATE SET revision = excluded.revision, time = excluded.time, read_from = excluded.read_from
WHERE excluded.revision > clocks.revision;

-- name: Watches :many
SELECT * FROM watches WHERE watch_key = ANY(@watch_keys::bigint[]);

-- name: AddWatches :exec
INSERT INTO watches (watch_key, serial) SELECT unnest(@watch_key::bigint[]), unnest(@serial::bigint[]) WHERE true
ON CONFLICT DO NOTHING;

-- name: DeleteWatches :exec
DELETE FROM watches WHERE watch_key = @watch_key;

-- name: DeleteWatchesOf :exec
DELETE FROM watches WHERE watch_key = ANY(@watch_keys::bigint[]) AND serial + 0 = ANY(@serials::bigint[]);

-- name: DeleteIdleAddressWatches :exec
DELETE FROM watches WHERE watch_key = ANY(@address_keys::bigint[])
    AND NOT EXISTS (SELECT 1 FROM invoices WHERE invoices.address_key = watches.watch_key);

-- name: AddInvoices :copyfrom
INSERT INTO invoices (serial, id, project_id, chain_gid, created_at, status, is_open, address_key, memo_key, match_key, from_height,
    due_at, state)
VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13);

-- name: ReviseInvoices :exec
UPDATE invoices SET status = u.new_status, is_open = u.new_is_open, due_at = u.new_due_at, state = u.new_state
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@status::text[]) AS new_status, unnest(@is_open::boolean[]) AS new_is_open,
    unnest(@due_at::bigint[]) AS new_due_at, unnest(@state::bytea[]) AS new_state) AS u
WHERE invoices.serial = u.serial;

-- name: Invoices :many
SELECT serial, project_id, created_at, state FROM invoices WHERE serial = ANY(@serials::bigint[]);

-- name: InvoiceOfID :many
SELECT serial, project_id, created_at, state FROM invoices WHERE id = @id;

-- name: NewestInvoices :many
SELECT serial, project_id, created_at, state FROM invoices
WHERE project_id = @project_id AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: NewestInvoicesOfStatus :many
SELECT serial, project_id, created_at, state FROM invoices
WHERE project_id = @project_id AND status = @status AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: NewestInvoicesOfAddress :many
SELECT serial, project_id, created_at, state FROM invoices
WHERE address_key = @address_key AND @status::text IN ('', status) AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: OpenInvoiceOfAddress :many
SELECT id FROM invoices WHERE is_open AND address_key = @address_key LIMIT 1;

-- name: OpenInvoiceOfMemos :many
SELECT id FROM invoices WHERE is_open AND address_key = @address_key AND memo_key = ANY(@memo_keys::bigint[]) LIMIT 1;

-- name: EarlierInvoice :many
SELECT serial FROM invoices WHERE match_key = @match_key AND created_at <= @latest::bigint AND from_height <= @height::bigint
ORDER BY created_at DESC LIMIT 1;

-- name: DueInvoices :many
SELECT serial FROM invoices
WHERE chain_gid = @chain_gid AND due_at <> 0 AND due_at < @time::bigint AND from_height >= @read_from::bigint
    AND created_at > @made_after::bigint
ORDER BY due_at LIMIT @most::bigint;

-- name: OldInvoices :many
SELECT serial, project_id, created_at, state FROM invoices WHERE serial > @after::bigint ORDER BY serial LIMIT @most::bigint;

-- name: DeleteInvoices :exec
DELETE FROM invoices WHERE serial = ANY(@serials::bigint[]);

-- name: DeleteDepositsOfInvoices :exec
DELETE FROM invoice_deposits WHERE invoice_serial = ANY(@serials::bigint[]);

-- name: InvoiceDeposits :many
SELECT * FROM invoice_deposits WHERE transaction_key = ANY(@transaction_keys::bigint[]);

-- name: SetInvoiceDeposits :exec
INSERT INTO invoice_deposits (transaction_key, deposit_key, invoice_serial, shelved)
SELECT unnest(@transaction_key::bigint[]), unnest(@deposit_key::text[]), unnest(@invoice_serial::bigint[]), unnest(@shelved::bytea[])
WHERE true
ON CONFLICT (transaction_key, deposit_key) DO UPDATE SET invoice_serial = excluded.invoice_serial, shelved = excluded.shelved;

-- name: DeleteInvoiceDeposit :exec
DELETE FROM invoice_deposits WHERE transaction_key = @transaction_key AND deposit_key = @deposit_key;

-- name: AddPayout :exec
INSERT INTO payouts (serial, id, project_id, created_at, status, due_at, state) VALUES ($1, $2, $3, $4, $5, $6, $7);

-- name: RevisePayouts :exec
UPDATE payouts SET status = u.new_status, due_at = u.new_due_at, state = u.new_state
FROM (SELECT unnest(@serial::bigint[]) AS serial, unnest(@status::text[]) AS new_status, unnest(@due_at::bigint[]) AS new_due_at,
    unnest(@state::bytea[]) AS new_state) AS u
WHERE payouts.serial = u.serial;

-- name: Payouts :many
SELECT serial, project_id, created_at, state FROM payouts WHERE serial = ANY(@serials::bigint[]);

-- name: PayoutOfID :many
SELECT serial, project_id, created_at, state FROM payouts WHERE id = @id;

-- name: NewestPayouts :many
SELECT serial, project_id, created_at, state FROM payouts
WHERE project_id = @project_id AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: NewestPayoutsOfStatus :many
SELECT serial, project_id, created_at, state FROM payouts
WHERE project_id = @project_id AND status = @status AND (created_at, serial) < (@before_at::bigint, @before_serial::bigint)
ORDER BY created_at DESC, serial DESC LIMIT @most::bigint;

-- name: DuePayouts :many
SELECT serial FROM payouts WHERE due_at <> 0 AND due_at <= @time::bigint ORDER BY due_at LIMIT @most::bigint;

-- name: OldPayouts :many
SELECT serial, project_id, created_at, state FROM payouts WHERE serial > @after::bigint ORDER BY serial LIMIT @most::bigint;

-- name: DeletePayouts :exec
DELETE FROM payouts WHERE serial = ANY(@serials::bigint[]);
