// Package pgtest gives tests a real PostgreSQL: a fresh database on a shared server, or a server of their own.
package pgtest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/chainbell/chainbell/test/missing"
)

const serverVariable = "CHAINBELL_TEST_DATABASE_URL"

// URL creates a database on the server that CHAINBELL_TEST_DATABASE_URL names, and drops it when the test
// ends. Without the variable it skips the test.
func URL(t testing.TB) string {
	t.Helper()
	server := os.Getenv(serverVariable)
	if server == "" {
		missing.Program(t, "set %s to a postgres:// URL to run this on PostgreSQL", serverVariable)
	}
	u, err := url.Parse(server)
	if err != nil {
		t.Fatalf("%s is not a URL", serverVariable)
	}
	name := "chainbell_test_" + strings.ToLower(rand.Text())
	if err := execute(server, "CREATE DATABASE "+name); err != nil {
		t.Fatalf("create a test database: %v", err)
	}
	t.Cleanup(func() {
		if err := execute(server, "DROP DATABASE "+name+" WITH (FORCE)"); err != nil {
			t.Errorf("drop the test database: %v", err)
		}
	})
	u.Path = "/" + name
	return u.String()
}

func execute(server, statement string) error {
	// Not the test's context, which has ended by the time that clean-up runs.
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	_, err = conn.Exec(ctx, statement)
	return err
}
