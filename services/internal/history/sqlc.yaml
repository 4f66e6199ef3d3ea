# `task generate` writes queries/*.go. The queries are PostgreSQL's, and sqldb/sqlitequeries.go runs the same ones on SQLite.
version: "2"
sql:
  - engine: postgresql
    schema: migrations/postgres
    queries: queries
    gen:
      go:
        package: queries
        out: queries
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        omit_sqlc_version: true
        query_parameter_limit: 3
        initialisms: [id, gid]
