-- +goose Up
-- One row, of which the broker keeps a copy: see stamp.go.
CREATE TABLE stamp (id TEXT NOT NULL, at INTEGER NOT NULL);
