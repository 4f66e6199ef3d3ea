package producer

import (
	"maps"
	"slices"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/broker"
)

// episodeGap is how long a transaction must go unreported for its return to the mempool to notify again.
const episodeGap = int64(time.Hour)

// sightings tells one stay in the mempool from the next. All times are the broker's.
type sightings struct {
	last     map[string]*pb.Sighting
	unstored []*pb.Sighting
}

// inMempool notes a report with no block, and returns its episode.
func (s *sightings) inMempool(txid string, at int64) int64 {
	episode := at
	if last := s.recent(txid, at); last != nil {
		episode = last.GetEpisode()
	}
	s.note(&pb.Sighting{Txid: txid, Episode: episode, SeenAt: at})
	return episode
}

// inBlock notes a report in a block, which keeps an episode going but starts none.
func (s *sightings) inBlock(txid string, at int64) {
	if s.recent(txid, at) != nil {
		s.inMempool(txid, at)
	}
}

func (s *sightings) recent(txid string, at int64) *pb.Sighting {
	if last := s.last[txid]; last != nil && at-last.GetSeenAt() <= episodeGap {
		return last
	}
	return nil
}

func (s *sightings) note(sighting *pb.Sighting) {
	s.restore(sighting)
	s.unstored = append(s.unstored, sighting)
}

func (s *sightings) restore(sighting *pb.Sighting) {
	if s.last == nil {
		s.last = map[string]*pb.Sighting{}
	}
	if sighting.GetSeenAt() >= s.last[sighting.GetTxid()].GetSeenAt() {
		s.last[sighting.GetTxid()] = sighting
	}
}

// take returns the messages that store the new sightings.
func (s *sightings) take(gid string) []broker.Message {
	var messages []broker.Message
	for chunk := range slices.Chunk(s.unstored, 2048) {
		messages = append(messages, broker.Message{Subject: broker.SubjectSightings(gid), Body: &pb.Sightings{Sightings: chunk}})
	}
	s.unstored = nil
	return messages
}

// expire forgets the episodes that are over at a time.
func (s *sightings) expire(at int64) {
	maps.DeleteFunc(s.last, func(txid string, _ *pb.Sighting) bool { return s.recent(txid, at) == nil })
}
