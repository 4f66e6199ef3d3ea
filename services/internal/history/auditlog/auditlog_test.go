package auditlog_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/history/auditlog"
	"github.com/chainbell/chainbell/services/internal/history/historytest"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
)

var auditDatabases = map[string]func(testing.TB) string{"SQLite": historytest.SQLiteURL, "PostgreSQL": historytest.PostgresURL}

func openWithAudit(t testing.TB, url, workspace string, entries int) *auditlog.Store {
	db, err := sqldb.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	s := auditlog.New(db)
	rows := make([]auditlog.Row, entries)
	for i := range rows {
		id := fmt.Sprint(workspace, i)
		// Pairs share a time.
		rows[i] = auditlog.Row{ID: id, At: time.Unix(int64(1+i/2), 0), WorkspaceID: workspace, Action: "a.b", ActorID: "c", ObjectID: id, Entry: []byte(id)}
	}
	if err := s.Write(t.Context(), rows); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheAuditLogOnlyGrows(t *testing.T) {
	for name, database := range auditDatabases {
		t.Run(name, func(t *testing.T) {
			url := database(t)
			openWithAudit(t, url, "theirs", 3)
			s := openWithAudit(t, url, "ours", 7)
			if err := s.Write(t.Context(), []auditlog.Row{{ID: "ours0", WorkspaceID: "ours", Entry: []byte("forged")}}); err != nil {
				t.Fatal(err)
			}
			for _, statement := range []string{"UPDATE audit_log SET action = ''", "DELETE FROM audit_log"} {
				err := s.ExecOnAudit(t.Context(), statement)
				if err == nil || !strings.Contains(err.Error(), "only grows") {
					t.Errorf("%s gave %v", statement, err)
				}
			}
			seen := map[string]int{}
			for page, more := (sqldb.Page{Limit: 2}), true; more; more = page.Cursor != "" {
				entries, next, err := s.List(t.Context(), auditlog.Filter{WorkspaceID: "ours"}, page)
				if err != nil {
					t.Fatal(err)
				}
				for _, entry := range entries {
					seen[string(entry)]++
				}
				page.Cursor = next
			}
			if got := fmt.Sprint(seen); got != "map[ours0:1 ours1:1 ours2:1 ours3:1 ours4:1 ours5:1 ours6:1]" {
				t.Errorf("the pages hold %s", got)
			}
		})
	}
}

// BenchmarkAuditPage reads a small workspace's log beside a neighbour's later entries.
func BenchmarkAuditPage(b *testing.B) {
	for name, database := range auditDatabases {
		for _, theirs := range []int{0, 100_000} {
			b.Run(fmt.Sprint(name, "/", theirs), func(b *testing.B) {
				url := database(b)
				openWithAudit(b, url, "theirs", theirs)
				s := openWithAudit(b, url, "ours", 100)
				for b.Loop() {
					entries, _, err := s.List(b.Context(), auditlog.Filter{WorkspaceID: "ours", Action: "a.b"}, sqldb.Page{Limit: 25})
					if err != nil || len(entries) != 25 {
						b.Fatal(len(entries), err)
					}
				}
			})
		}
	}
}
