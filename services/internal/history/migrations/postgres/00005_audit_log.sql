-- The same table as in ../sqlite, where it is explained.

-- +goose Up

CREATE TABLE audit_log (
    id           text COLLATE "C" PRIMARY KEY,
    created_at   bigint NOT NULL,
    serial       bigint NOT NULL,
    workspace_id text COLLATE "C" NOT NULL,
    action       text COLLATE "C" NOT NULL,
    actor_id     text COLLATE "C" NOT NULL,
    object_id    text COLLATE "C" NOT NULL,
    entry        bytea NOT NULL
);
CREATE INDEX audit_log_by_time ON audit_log (created_at, serial);
CREATE INDEX audit_log_by_workspace ON audit_log (workspace_id, created_at, serial);
CREATE INDEX audit_log_by_action ON audit_log (workspace_id, action, created_at, serial);
CREATE INDEX audit_log_by_actor ON audit_log (workspace_id, actor_id, created_at, serial);
CREATE INDEX audit_log_by_object ON audit_log (workspace_id, object_id, created_at, serial);

-- A restore drops the table and leaves the function.
-- +goose StatementBegin
CREATE OR REPLACE FUNCTION audit_log_refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''the audit log only grows''; END';
-- +goose StatementEnd
CREATE TRIGGER audit_log_no_change BEFORE UPDATE OR DELETE ON audit_log FOR EACH ROW EXECUTE FUNCTION audit_log_refuse();
CREATE TRIGGER audit_log_no_truncate BEFORE TRUNCATE ON audit_log EXECUTE FUNCTION audit_log_refuse();
