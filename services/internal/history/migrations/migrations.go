// Package migrations holds the history's schema, as the steps that build it.
package migrations

import "embed"

// Files has a directory of scripts for each database: postgres and sqlite.
//
//go:embed postgres sqlite
var Files embed.FS
