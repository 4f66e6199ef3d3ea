package history_test

import (
	"testing"

	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history"
	"github.com/chainbell/chainbell/services/internal/history/outbox"
	"github.com/chainbell/chainbell/services/internal/telemetry"
)

// waitingEvents returns the events that wait, as the producer would read them.
func waitingEvents(t tester, store *history.Store) (rows []outbox.Waiting, parsed []*events.Event) {
	t.Helper()
	rows, err := store.Outbox.Oldest(t.Context(), 10_000)
	check(t, err)
	for _, row := range rows {
		event, err := events.ParseQueued(nil, row.Record)
		check(t, err)
		parsed = append(parsed, event)
	}
	return rows, parsed
}

func TestOutboxKeepsCommittedEventsInOrder(t *testing.T) {
	t.Parallel()
	onEachDatabase(t, func(t *testing.T, store *history.Store) {
		trace := telemetry.Trace{Parent: "00-" + traceID + "-00f067aa0ba902b7-01", State: "a=b"}
		check(t, store.AddStalls(t.Context(), project, trace, true, "c", "a"))
		if store.AddStalls(t.Context(), project, trace, false, "lost") == nil {
			t.Fatal("the transaction did not fail")
		}
		check(t, store.AddStalls(t.Context(), project, telemetry.Trace{}, true, "b"))
		equal(t, "signals", len(store.OutboxFilled()), 1)

		rows, first := waitingEvents(t, store)
		var entities []string
		ids := map[string]bool{}
		for _, event := range first {
			entities = append(entities, event.EntityID)
			ids[event.EventID] = true
		}
		equal(t, "entities", entities, []string{"c", "a", "b"})
		equal(t, "distinct ids", len(ids), 3)
		equal(t, "traces", []telemetry.Trace{rows[0].Trace, rows[2].Trace}, []telemetry.Trace{trace, {}})

		check(t, store.Outbox.Remove(t.Context(), rows[:2]))
		_, left := waitingEvents(t, store)
		equal(t, "what is left, with the same id", left, first[2:])
	})
}
