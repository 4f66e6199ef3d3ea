package integrity

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/chainbell/chainbell/services/internal/broker"
	"github.com/chainbell/chainbell/services/internal/jsapi"
	"github.com/chainbell/chainbell/services/internal/layout"
)

const (
	// unreadableKey notes how many unreadable messages of each stream the operator has accepted. The server keeps them.
	unreadableKey = "unreadable"
	readers       = 16
	// lookEvery is how many messages are read between two looks at whether their stream has changed.
	lookEvery = 128
)

var errChanged = errors.New("the stream has changed")

// ReadBack reads the streams that have up to so many messages and bytes, and returns a finding for each that gives
// fewer than it counts: a server skips a message that fails its checksum, and says nothing. A stream that changes
// meanwhile proves nothing. If a loss is accepted, those messages are not reported again.
func ReadBack(ctx context.Context, b *broker.Broker, messages, bytes uint64) (findings []string, err error) {
	accepted, found := map[string]uint64{}, map[string]uint64{}
	revision, err := ReadNote(ctx, b, unreadableKey, &accepted)
	if err != nil {
		return nil, err
	}
	// The catalog's mirror has read that one.
	isCatalog := func(name string) bool { return name == broker.StreamCatalog }
	for _, name := range slices.DeleteFunc(layout.Lasting(b.Stores.Format), isCatalog) {
		stream, err := b.LeaderStream(ctx, name)
		if err != nil {
			return nil, err
		}
		before := stream.CachedInfo().State
		read := before.Msgs
		if before.Msgs > 0 && before.Msgs <= messages && before.Bytes <= bytes {
			read, err = countReadable(ctx, b, stream, before)
			if errors.Is(err, errChanged) {
				read = before.Msgs
			} else if err != nil {
				return nil, fmt.Errorf("read %s: %w", name, err)
			}
		}
		// Reading may have made the server find damage itself.
		after, err := stream.Info(ctx)
		if err != nil {
			return nil, err
		}
		if isSame(before, after.State) && read+accepted[name] < before.Msgs {
			found[name] = before.Msgs - read
			findings = append(findings, fmt.Sprintf("%s: %d of its %d messages can't be read", name, found[name], before.Msgs))
		}
		cut, err := cutOff(ctx, b, stream)
		if err != nil {
			return nil, err
		}
		key := name + " cut"
		if cut > 0 && cut != accepted[key] {
			found[key] = cut
			findings = append(findings, name+": the server found its files damaged, and has dropped messages")
		}
	}
	if len(found) > 0 && b.Config.AcceptLoss {
		maps.Copy(accepted, found)
		err = WriteNote(ctx, b, unreadableKey, accepted, revision)
	}
	return findings, err
}

// ReadSmallStreams is the ReadBack of a start. Asking for messages is slow, so it leaves the rest to the doctor.
func ReadSmallStreams(ctx context.Context, b *broker.Broker) ([]string, error) {
	return ReadBack(ctx, b, 10_000, 32<<20)
}

// cutOff is how many bytes a single server has dropped from a stream since it started, unless those were only a write that
// it had not finished. It keeps the last sequence, so the stream's extent doesn't show this. In a cluster, peers mend it.
func cutOff(ctx context.Context, b *broker.Broker, stream jetstream.Stream) (uint64, error) {
	info := stream.CachedInfo()
	// The server tells this only with the list of every deleted sequence, which must fit one message.
	if info.Config.Replicas > 1 || info.State.NumDeleted > 50_000 {
		return 0, nil
	}
	answer, err := jsapi.Ask(
		ctx, b,
		broker.RequestTimeout,
		jetstream.DefaultAPIPrefix+"STREAM.INFO."+info.Config.Name,
		[]byte(`{"deleted_details":true}`),
	)
	if err != nil {
		return 0, err
	}
	var state struct {
		Lost struct {
			Msgs  []uint64
			Bytes uint64
		}
	}
	if err := json.Unmarshal(answer.State, &state); err != nil || state.Lost.Bytes == 0 || len(state.Lost.Msgs) > 0 {
		return state.Lost.Bytes, err
	}
	// Where messages leave in the ordinary way, the last one's absence is taken for a loss too: the server doesn't say.
	_, err = stream.GetMsg(ctx, info.State.LastSeq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return state.Lost.Bytes, nil
	}
	return 0, err
}

func isSame(a, b jetstream.StreamState) bool { return a.LastSeq == b.LastSeq && a.Msgs == b.Msgs }

// countReadable asks for each message, since a queue allows no second consumer. That is hard on a busy broker, so it
// gives up with errChanged as soon as the count can prove nothing.
func countReadable(ctx context.Context, b *broker.Broker, stream jetstream.Stream, state jetstream.StreamState) (uint64, error) {
	var count atomic.Uint64
	group, ctx := errgroup.WithContext(ctx)
	share := (state.LastSeq-state.FirstSeq)/readers + 1
	for first := state.FirstSeq; first <= state.LastSeq; first += share {
		group.Go(func() error {
			for next := first; next < first+share; {
				m, err := stream.GetMsg(ctx, next, jetstream.WithGetMsgSubject(">"))
				if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && m.Sequence >= first+share {
					return nil
				}
				if err != nil {
					return err
				}
				next = m.Sequence + 1
				if count.Add(1)%lookEvery != 0 {
					continue
				}
				now, err := b.Info(ctx, stream.CachedInfo().Config.Name)
				if err != nil || !isSame(state, now) {
					return cmp.Or(err, errChanged)
				}
			}
			return nil
		})
	}
	err := group.Wait()
	return count.Load(), err
}
