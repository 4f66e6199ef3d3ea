package history

import (
	"context"
	"slices"
	"time"
)

// Hold keeps deliveries that the broker has no room for. Holding a sequence again changes nothing.
func (s *Store) Hold(ctx context.Context, channelID string, held []Held) error {
	rows := insertion{
		table:      "held",
		columns:    []string{"channel_key", "sequence", "created_at", "channel_id", "data"},
		onConflict: "ON CONFLICT DO NOTHING",
	}
	for _, h := range held {
		if h.Data == nil {
			h.Data = []byte{}
		}
		rows.add(key(channelID), int64(h.Sequence), nanos(h.CreatedAt), []byte(channelID), h.Data)
	}
	return s.write(ctx, func(t *tx) error { return t.insert(&rows) })
}

// HeldChannels returns the ids of the channels that have held deliveries, sorted.
func (s *Store) HeldChannels(ctx context.Context) ([]string, error) {
	var ids []string
	err := s.read(ctx, func(t *tx) (err error) {
		// Hops from one channel to the next in the index, where DISTINCT would read every row.
		ids, err = collect(t, func(id *string) []any { return []any{id} }, `WITH RECURSIVE channels (found) AS (
				SELECT MIN(channel_key) FROM held
				UNION ALL
				SELECT (SELECT MIN(channel_key) FROM held WHERE channel_key > found) FROM channels WHERE found IS NOT NULL)
			SELECT (SELECT channel_id FROM held WHERE channel_key = found LIMIT 1) FROM channels WHERE found IS NOT NULL`)
		return err
	})
	slices.Sort(ids)
	return ids, err
}

// Held returns up to limit of a channel's held deliveries, oldest first: by CreatedAt, then by Sequence.
func (s *Store) Held(ctx context.Context, channelID string, limit int) ([]Held, error) {
	var held []Held
	err := s.read(ctx, func(t *tx) error {
		var sequence, createdAt int64
		var data []byte
		return t.scan(`SELECT sequence, created_at, data FROM held WHERE channel_key = $1 ORDER BY created_at, sequence LIMIT $2`,
			[]any{key(channelID), max(0, limit)}, []any{&sequence, &createdAt, &data}, func() error {
				held = append(held, Held{Sequence: uint64(sequence), CreatedAt: time.Unix(0, createdAt).UTC(), Data: data})
				return nil
			})
	})
	return held, err
}

// Release forgets held deliveries that are back in the broker.
func (s *Store) Release(ctx context.Context, channelID string, sequences []uint64) error {
	list := make([]int64, len(sequences))
	for i, sequence := range sequences {
		list[i] = int64(sequence)
	}
	return s.write(ctx, func(t *tx) error { return deleteHeld(t, key(channelID), list) })
}

// DropHeld forgets all of a channel's held deliveries, in steps, so that other writers get their turn.
func (s *Store) DropHeld(ctx context.Context, channelID string) error {
	return s.expireHeld(ctx, key(channelID), endOfTime)
}

func (s *Store) expireHeld(ctx context.Context, channelKey, before int64) error {
	return s.inSteps(ctx, func(t *tx) (bool, error) {
		old, err := t.integers(`SELECT sequence FROM held WHERE channel_key = $1 AND created_at < $2 ORDER BY created_at LIMIT $3`,
			channelKey, before, stepSize)
		if err != nil {
			return false, err
		}
		return len(old) == stepSize, deleteHeld(t, channelKey, old)
	})
}

func deleteHeld(t *tx, channelKey int64, sequences []int64) error {
	return t.exec(`DELETE FROM held WHERE channel_key = $1 AND sequence IN list($2)`, channelKey, sequences)
}
