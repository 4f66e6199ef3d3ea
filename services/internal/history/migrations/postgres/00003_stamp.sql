-- +goose Up
-- One row, of which the broker keeps a copy: see stamp.go.
CREATE TABLE stamp (id text NOT NULL, at bigint NOT NULL);
