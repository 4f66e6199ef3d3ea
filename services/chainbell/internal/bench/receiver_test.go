package bench

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chainbell/chainbell/services/internal/record"
)

func TestTheLoadIsAValidTwoKilobytes(t *testing.T) {
	line := appendRecord(nil, 1, 2, 3, time.Now())
	if tx, err := record.ParseTransaction(line); err != nil || len(line) < 2000 || len(line) > 2200 || tx.Activity[2].Address != address(2) {
		t.Errorf("%d bytes, %v: %s", len(line), err, line)
	}
}

func TestTheTallyTellsRepeatsFromWrongDeliveries(t *testing.T) {
	verify := func(header http.Header, _ []byte, secret string) (string, bool) {
		return header.Get("Id"), secret == "right"
	}
	tally := newTally(10, 3, verify, func(sequence int) int { return sequence % 2 })
	for _, step := range []struct {
		name               string
		sequence, endpoint int
		id, secret, want   string
	}{
		{"a delivery", 10, 0, "a", "right", "1 0 0"},
		{"a repeat", 10, 0, "a", "right", "1 1 0"},
		{"a repeat under another id", 10, 0, "b", "right", "1 1 1"},
		{"a bad signature", 11, 1, "c", "wrong", "1 1 2"},
		{"another channel", 11, 0, "c", "right", "1 1 3"},
		{"one never published", 13, 1, "d", "right", "1 1 4"},
	} {
		tally.count(step.endpoint, http.Header{"Id": {step.id}}, appendRecord(nil, step.sequence, 0, 1, time.Now()), step.secret)
		if got := fmt.Sprint(tally.received.Load(), tally.repeated.Load(), tally.wrong.Load()); got != step.want {
			t.Errorf("after %s: received, repeated and wrong are %s, want %s", step.name, got, step.want)
		}
	}
}
