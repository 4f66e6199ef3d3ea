package test_test

import (
	"database/sql"
	"path/filepath"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/chainbell/chainbell/test/harness"
)

func TestARowThatTheDatabaseRefusesHoldsBackNoOther(t *testing.T) {
	t.Parallel()
	in := harness.Serve(t)
	db, err := sql.Open("sqlite", filepath.Join(in.DataDir, "history.db")+"?_pragma=busy_timeout(30000)")
	equal(t, "opening the history", err, nil)
	defer db.Close()
	_, err = db.ExecContext(t.Context(), `CREATE TRIGGER picky BEFORE INSERT ON transactions WHEN new.txid = '`+harness.Txid(2)+`' BEGIN SELECT RAISE(ABORT, 'not this one'); END`)
	equal(t, "adding a trigger", err, nil)

	in.API().Track("mine", harness.Address(1))
	in.Ingest().Publish(harness.Deposits(1, 4, harness.Address(1))...)
	in.Settle()
	equal(t, "the feed", summary(in.API().Must(200, "GET", "/transactions/changes", "")), "1:included 3:included")
	sh := shellBeside(t, in)
	sh.says(sh.ok("aside", "list"), "not this one")

	_, err = db.ExecContext(t.Context(), `DROP TRIGGER picky`)
	equal(t, "dropping the trigger", err, nil)
	sh.ok("aside", "requeue", "--all")
	in.Settle()
	equal(t, "after a requeue", summary(in.API().Must(200, "GET", "/transactions/changes", "")), "1:included 3:included 2:included")
}
