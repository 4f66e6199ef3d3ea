package migrate

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/integrity"
)

// The old recorder worked a transaction's state out from the chains' reports and verdicts. Those that it had not read
// become facts. Their messages stay, since the producer needs them.

// factsNote says how far that conversion has come.
type factsNote struct {
	Through uint64 `json:"through"`
	IsDone  bool   `json:"is_done"`
}

const factsNoteKey = "upgrade-3-facts"

func (c *converter) convertUnrecorded(ctx context.Context) error {
	var note factsNote
	noted, err := integrity.ReadNote(ctx, c.broker, factsNoteKey, &note)
	if err != nil || note.IsDone {
		return err
	}
	save := func() error {
		if err := integrity.WriteNote(ctx, c.broker, factsNoteKey, note, noted); err != nil {
			return err
		}
		noted, err = integrity.ReadNote(ctx, c.broker, factsNoteKey, new(factsNote))
		return err
	}
	state, err1 := c.broker.Info(ctx, broker.StreamChains)
	recorded, err2 := c.floorOf(ctx, oldChainRecorder)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	if recorded < state.LastSeq {
		err = c.tellFacts(ctx, recorded, note.Through, func(through uint64) error {
			note.Through = through
			return save()
		})
	}
	if err != nil {
		return err
	}
	note.IsDone = true
	return save()
}

// tellFacts converts what lies above both recorded and told, and calls stored after each step.
func (c *converter) tellFacts(ctx context.Context, recorded, told uint64, stored func(through uint64) error) error {
	t, err := c.newTeller(ctx, recorded)
	if err != nil {
		return err
	}
	out := new(output)
	err = c.broker.Replay(ctx, broker.StreamChains, broker.PrefixChain+">", func(msg *jetstream.RawStreamMsg) error {
		t.noteRecords(msg)
		if msg.Sequence <= max(recorded, told) {
			return nil
		}
		if err := c.convertOrSetAside(ctx, out, msg, t.tell); err != nil || out.bytes < stepBytes {
			return err
		}
		if err := t.publish(ctx, out); err != nil {
			return err
		}
		out = new(output)
		return stored(msg.Sequence)
	})
	if err != nil {
		return err
	}
	return t.publish(ctx, out)
}
