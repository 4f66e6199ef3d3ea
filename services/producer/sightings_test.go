package producer

import (
	"testing"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

func TestEpisodes(t *testing.T) {
	const minute = int64(time.Minute)
	var s sightings
	for _, step := range []struct {
		name     string
		at, want int64
		inBlock  bool
	}{
		{name: "a block starts no episode", at: 1, inBlock: true},
		{name: "the first report", at: 10, want: 10},
		{name: "exactly an hour later", at: 70, want: 10},
		{name: "a block keeps it going", at: 120, inBlock: true},
		{name: "within an hour of the block", at: 170, want: 10},
		{name: "more than an hour unreported", at: 231, want: 231},
	} {
		if step.inBlock {
			s.inBlock("tx", "block", step.at*minute)
		} else if got := s.inMempool(&pb.Report{Txid: "tx", ReportedAt: step.at * minute}, true); got != step.want*minute {
			t.Errorf("%s: episode of minute %d, want %d", step.name, got/minute, step.want)
		}
		// Each step goes on from what was stored, as after a restart.
		var restarted sightings
		for _, message := range s.take("chain", step.at*minute) {
			for _, sighting := range message.Body.(*pb.Sightings).GetSightings() {
				restarted.restore(sighting, step.at*minute)
			}
		}
		s = restarted
	}
	if s.expire(292 * minute); len(s.last) != 0 {
		t.Errorf("%d sightings outlived their episode", len(s.last))
	}
}

func TestAWaitingTransactionOutlivesItsEpisode(t *testing.T) {
	const hour = int64(time.Hour)
	var s sightings
	s.inMempool(&pb.Report{Txid: "tx", ReportedAt: hour}, false)
	s.take("chain", hour)
	for _, at := range []int64{2 * hour, 300 * hour} {
		if s.expire(at); len(s.take("chain", at)) != 1 {
			t.Errorf("at hour %d it was not stored again, though the broker is about to drop it", at/hour)
		}
	}
	if s.drop("tx", 301*hour).GetEpisode() != hour || s.drop("tx", 301*hour) != nil {
		t.Error("want exactly one drop to end the wait")
	}
}
