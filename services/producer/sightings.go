package producer

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

const (
	// episodeGap is how long a transaction must go unreported for its return to the mempool to notify again.
	episodeGap = int64(time.Hour)
	// A transaction's report is kept for its notice until it has been mined or dropped, within these limits. A Bitcoin
	// node keeps one for 14 days.
	maxWait, maxWaitingBytes = int64(14 * 24 * time.Hour), 256 << 20
)

// sightings follows tracked transactions through the mempool. All times are the broker's.
type sightings struct {
	last map[string]*sighting
	// unstored holds the txids whose sighting has changed.
	unstored []string
	// admitted has the reports kept since a time.
	admitted      allowance
	admittedSince int64
}

type sighting struct {
	// It has a Report while the transaction waits for a block, and never changes.
	*pb.Sighting
	// storedAt is when it was last stored, or 0.
	storedAt int64
}

func (s *sightings) get(txid string) *pb.Sighting {
	last := s.last[txid]
	if last != nil {
		return last.Sighting
	}
	return nil
}

// isAfter reports whether something later than a time has been applied, which makes a record of that time a repeat.
func (s *sightings) isAfter(txid string, at int64) bool { return s.get(txid).GetSeenAt() > at }

func (s *sightings) wasDropped(txid string) bool { return s.get(txid).GetDropped() }

// episodeAt is the stay that a report at a time belongs to, or 0 if the last one is over.
func (s *sightings) episodeAt(txid string, at int64) int64 {
	last := s.get(txid)
	if last != nil && at-last.GetSeenAt() <= episodeGap {
		return last.GetEpisode()
	}
	return 0
}

// admit reports whether a report fits the hour's share of a storage limit. A limit of 0 is none.
func (s *sightings) admit(report *pb.Report, limit int64) bool {
	at := report.GetReportedAt()
	if at-s.admittedSince > episodeGap {
		s.admitted, s.admittedSince = allowance{}, at
	}
	return s.admitted.take(report, waitingRoom(limit))
}

// inMempool notes a report with no block, and returns its episode. The report is kept if the transaction waits.
func (s *sightings) inMempool(report *pb.Report, waits bool) int64 {
	txid, at := report.GetTxid(), report.GetReportedAt()
	next := &pb.Sighting{Txid: txid, Episode: cmp.Or(s.episodeAt(txid, at), at), SeenAt: at}
	if waits {
		next.Report = report
	}
	s.note(next)
	return next.GetEpisode()
}

// inBlock notes a report in a block, which keeps an episode going but starts none. It returns the wait that it ends.
func (s *sightings) inBlock(txid, blockHash string, at int64) *pb.Sighting {
	last := s.get(txid)
	if last == nil || last.GetSeenAt() > at {
		return nil
	}
	s.note(&pb.Sighting{Txid: txid, Episode: s.episodeAt(txid, at), SeenAt: at, BlockHash: blockHash})
	return last
}

// drop returns the wait that a drop ends, or nil.
func (s *sightings) drop(txid string, at int64) *pb.Sighting {
	last := s.get(txid)
	if last.GetReport() == nil {
		return nil
	}
	s.note(&pb.Sighting{Txid: txid, Episode: s.episodeAt(txid, at), SeenAt: at, Dropped: true})
	return last
}

func (s *sightings) note(next *pb.Sighting) {
	last := s.last[next.GetTxid()]
	if last == nil || last.storedAt != 0 {
		s.unstored = append(s.unstored, next.GetTxid())
	}
	s.restore(next, 0)
}

func (s *sightings) restore(stored *pb.Sighting, storedAt int64) {
	if s.last == nil {
		s.last = map[string]*sighting{}
	}
	if stored.GetSeenAt() >= s.get(stored.GetTxid()).GetSeenAt() {
		s.last[stored.GetTxid()] = &sighting{stored, storedAt}
	}
}

// take returns the messages that store the changed sightings.
func (s *sightings) take(gid string, at int64) (messages []broker.Message) {
	var open *pb.Sightings
	var filled int
	for _, txid := range s.unstored {
		last := s.last[txid]
		if last == nil {
			continue
		}
		size := proto.Size(last.Sighting) + 8
		if open == nil || filled+size > broker.BatchBytes {
			open, filled = new(pb.Sightings), 0
			messages = append(messages, broker.Message{Subject: broker.SubjectSightings(gid), Body: open})
		}
		open.Sightings = append(open.Sightings, last.Sighting)
		filled += size
		last.storedAt = max(at, 1)
	}
	s.unstored = nil
	return messages
}

// storeAll marks every sighting as changed.
func (s *sightings) storeAll() { s.unstored = slices.Collect(maps.Keys(s.last)) }

// expire forgets the episodes that are over at a time. The broker keeps a sighting for no longer than that, so those
// that still wait are marked to be stored again.
func (s *sightings) expire(at, limit int64) {
	var waiting []*sighting
	for txid, last := range s.last {
		age := at - last.GetSeenAt()
		switch {
		case last.GetReport() != nil && age <= maxWait:
			waiting = append(waiting, last)
		case age > episodeGap:
			delete(s.last, txid)
		}
	}
	slices.SortFunc(waiting, func(a, b *sighting) int { return cmp.Compare(b.GetSeenAt(), a.GetSeenAt()) })
	var kept allowance
	for _, last := range waiting {
		if !kept.take(last.GetReport(), min(maxWaitingBytes, waitingRoom(limit))) {
			s.note(&pb.Sighting{Txid: last.GetTxid(), Episode: last.GetEpisode(), SeenAt: last.GetSeenAt()})
		} else if at-last.storedAt > episodeGap/2 {
			s.note(last.Sighting)
		}
	}
}
