package producer

import (
	"fmt"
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
		} else if got := s.inMempool(&pb.Report{Txid: "tx", ReportedAt: step.at * minute}, false); got != step.want*minute {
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
	s.expire(292*minute, 0)
	if len(s.last) != 0 {
		t.Errorf("%d sightings outlived their episode", len(s.last))
	}
}

func TestAWaitingTransactionOutlivesItsEpisode(t *testing.T) {
	const hour = int64(time.Hour)
	var s sightings
	s.inMempool(&pb.Report{Txid: "tx", ReportedAt: hour}, true)
	s.take("chain", hour)
	for _, at := range []int64{2 * hour, 300 * hour} {
		s.expire(at, 0)
		if len(s.take("chain", at)) != 1 {
			t.Errorf("at hour %d it was not stored again, though the broker is about to drop it", at/hour)
		}
	}
	if s.drop("tx", 301*hour).GetEpisode() != hour || s.drop("tx", 301*hour) != nil {
		t.Error("want exactly one drop to end the wait")
	}
}

func TestWaitingReportsKeepToTheirShareOfStorage(t *testing.T) {
	const limit = 450 * waitingShare
	var s sightings
	for i, step := range []struct {
		at   int64
		want bool
	}{{1, true}, {2, true}, {3, false}, {episodeGap + 2, true}} {
		report := &pb.Report{Txid: string(rune('a' + i)), ReportedAt: step.at, Record: make([]byte, 100)}
		got := s.admit(report, limit)
		s.inMempool(report, got)
		if got != step.want {
			t.Errorf("report %d admitted = %v, want %v", i, got, step.want)
		}
	}
	s.expire(episodeGap+2, limit)
	for txid, want := range map[string]bool{"a": false, "b": true, "c": false, "d": true} {
		if got := s.get(txid).GetReport() != nil; got != want {
			t.Errorf("%s is kept = %v, want %v", txid, got, want)
		}
	}
}

func TestOneProjectCannotTakeAllTheRoomForPendingTransactions(t *testing.T) {
	const limit = 10_000 * waitingShare
	var s sightings
	pending := func(txid string, at int64, projects ...string) bool {
		report := &pb.Report{Txid: txid, ReportedAt: at, Record: make([]byte, 100)}
		for _, id := range projects {
			report.Owners = append(report.Owners, &pb.Owner{ProjectId: id})
		}
		admitted := s.admit(report, limit)
		s.inMempool(report, admitted)
		return admitted
	}
	pending("old", 1, "quiet")
	for hour := range int64(3) {
		for i := range 1000 {
			pending(fmt.Sprint(hour, " ", i), 2+hour*(episodeGap+1), "busy")
		}
	}
	now := 2 + 2*(episodeGap+1)
	if pending("more", now, "busy") || !pending("new", now, "quiet") || !pending("shared", now, "busy", "quiet") {
		t.Error("want only the busy project's own transaction refused")
	}
	s.expire(now, limit)
	for _, txid := range []string{"old", "new", "shared"} {
		if s.get(txid).GetReport() == nil {
			t.Errorf("%s is no longer followed", txid)
		}
	}
}
