package audit

import (
	"bufio"
	"encoding/csv"
	"io"
	"time"

	"github.com/chainbell/chainbell/services/internal/spreadsheet"
)

// CSV writes entries as rows.
type CSV struct{ out *csv.Writer }

// NewCSV starts with the header. It holds the first rows back, so that an early error can still be answered as one.
func NewCSV(w io.Writer) CSV {
	out := csv.NewWriter(bufio.NewWriterSize(w, 64<<10))
	_ = out.Write([]string{ // The writer keeps its error.
		"id", "at", "actor_type", "actor_id", "actor_name", "ip", "action", "object_id", "workspace_id", "project_id", "before", "after",
	})
	return CSV{out}
}

// Write adds an entry.
func (c CSV) Write(e Entry) error {
	row := []string{
		e.ID, e.At.Format(time.RFC3339Nano), e.Actor.Type, e.Actor.ID, spreadsheet.Label(e.Actor.Name), e.IP, e.Action,
		spreadsheet.Inert(e.ObjectID), e.WorkspaceID, e.ProjectID,
	}
	for _, side := range []string{string(e.Before), string(e.After)} {
		if side == "null" {
			side = ""
		}
		row = append(row, side)
	}
	return c.out.Write(row)
}

// Close writes what is held back.
func (c CSV) Close() error {
	c.out.Flush()
	return c.out.Error()
}
