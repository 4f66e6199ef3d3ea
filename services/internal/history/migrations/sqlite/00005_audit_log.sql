-- +goose Up

-- entry is the JSON of an audit.Entry, and the other columns find it. serial only breaks ties of time.
CREATE TABLE audit_log (
    id           TEXT PRIMARY KEY,
    created_at   INTEGER NOT NULL,
    serial       INTEGER NOT NULL,
    workspace_id TEXT NOT NULL,
    action       TEXT NOT NULL,
    actor_id     TEXT NOT NULL,
    object_id    TEXT NOT NULL,
    entry        BLOB NOT NULL
);
CREATE INDEX audit_log_by_time ON audit_log (created_at, serial);
CREATE INDEX audit_log_by_workspace ON audit_log (workspace_id, created_at, serial);
CREATE INDEX audit_log_by_action ON audit_log (workspace_id, action, created_at, serial);
CREATE INDEX audit_log_by_actor ON audit_log (workspace_id, actor_id, created_at, serial);
CREATE INDEX audit_log_by_object ON audit_log (workspace_id, object_id, created_at, serial);

-- +goose StatementBegin
CREATE TRIGGER audit_log_no_update BEFORE UPDATE ON audit_log BEGIN SELECT RAISE(ABORT, 'the audit log only grows'); END;
-- +goose StatementEnd
-- +goose StatementBegin
CREATE TRIGGER audit_log_no_delete BEFORE DELETE ON audit_log BEGIN SELECT RAISE(ABORT, 'the audit log only grows'); END;
-- +goose StatementEnd
