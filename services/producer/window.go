package producer

import (
	"encoding/base64"
	"slices"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// window recognises the notifications that a partition has made lately. It holds no pointers, so however large it is, it
// costs the garbage collector nothing.
type window struct {
	has map[uuid.UUID]struct{}
	// ids and batches are those that are stored, oldest first.
	ids     []uuid.UUID
	batches []windowBatch
	// Notifications that were made before horizon may have been forgotten.
	horizon int64
}

type windowBatch struct {
	sequence uint64
	at       int64
	ids      int
}

// add reports whether an id is new.
func (w *window) add(id uuid.UUID) bool {
	if w.has == nil {
		w.has = map[uuid.UUID]struct{}{}
	}
	before := len(w.has)
	w.has[id] = struct{}{}
	return len(w.has) > before
}

func (w *window) knows(id uuid.UUID) bool {
	_, knows := w.has[id]
	return knows
}

// windowIDOf is what the window knows a notification by.
func windowIDOf(n *pb.Notification) uuid.UUID {
	own := n.GetTransaction().GetWindowId()
	if own != nil {
		return uuid.UUID(own)
	}
	return uuid.MustParse(n.GetId())
}

// stored notes the batch that holds some of the ids that were added.
func (w *window) stored(sequence uint64, at int64, ids []uuid.UUID) {
	if len(ids) > 0 {
		w.ids = append(w.ids, ids...)
		w.batches = append(w.batches, windowBatch{sequence, at, len(ids)})
	}
}

// windowLimits say which batches may be forgotten: those before oldAt, and those before youngAt that are past the size.
// A batch from firstUnfinished on never is, since the history can't yet answer for it.
type windowLimits struct {
	oldAt, youngAt  int64
	size            int
	firstUnfinished uint64
}

func (w *window) forget(limits windowLimits) {
	for len(w.batches) > 0 {
		oldest := w.batches[0]
		isPast := oldest.at < limits.oldAt || len(w.ids) > limits.size
		if !isPast || oldest.at >= limits.youngAt || oldest.sequence >= limits.firstUnfinished {
			return
		}
		for _, id := range w.ids[:oldest.ids] {
			delete(w.has, id)
		}
		w.ids, w.batches = w.ids[oldest.ids:], w.batches[1:]
		w.horizon = max(w.horizon, oldest.at+1)
	}
}

// encodeIDs spells ids for a header, from which the next owner rebuilds the window without reading any body.
func encodeIDs(ids []uuid.UUID) string {
	raw := make([]byte, 0, len(ids)*len(uuid.UUID{}))
	for _, id := range ids {
		raw = append(raw, id[:]...)
	}
	return base64.RawStdEncoding.EncodeToString(raw)
}

func decodeIDs(header string) (ids []uuid.UUID, err error) {
	raw, err := base64.RawStdEncoding.DecodeString(header)
	if err != nil {
		return nil, err
	}
	for chunk := range slices.Chunk(raw, len(uuid.UUID{})) {
		id, err := uuid.FromBytes(chunk)
		if err != nil {
			return nil, err
		}
		ids = append(ids, id)
	}
	return ids, nil
}
