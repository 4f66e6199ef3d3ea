package history

import (
	"context"
	"time"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// bodyGrace keeps a body for the notifications that name it and are still on their way to the history.
const bodyGrace = 2 * time.Hour

func writeBodies(ctx context.Context, t *tx, parts []*pb.BodyPart) error {
	type name struct {
		key   string
		index uint32
	}
	// PostgreSQL refuses to change a row twice in a statement.
	seen := map[name]bool{}
	p := queries.AddBodyPartsParams{StoredAt: time.Now().UnixNano()}
	for _, part := range parts {
		if n := (name{text(part.GetKey()), part.GetIndex()}); !seen[n] && n.index < part.GetCount() {
			seen[n] = true
			p.BodyKey, p.Part = append(p.BodyKey, n.key), append(p.Part, int64(n.index))
			p.Parts, p.Data = append(p.Parts, int64(part.GetCount())), append(p.Data, notNull(part.GetData()))
		}
	}
	if len(seen) == 0 {
		return nil
	}
	return t.AddBodyParts(ctx, p)
}

// Body returns a body's parts in order, or ErrNotFound unless all of them are there.
func (s *Store) Body(ctx context.Context, bodyKey string) (parts []*pb.BodyPart, err error) {
	err = s.read(ctx, func(ctx context.Context, t *tx) error {
		rows, err := t.BodyParts(ctx, text(bodyKey))
		if err != nil {
			return err
		}
		if len(rows) == 0 || int64(len(rows)) != rows[0].Parts {
			return ErrNotFound
		}
		for _, r := range rows {
			parts = append(parts, &pb.BodyPart{Key: bodyKey, Index: uint32(r.Part), Count: uint32(r.Parts), Data: r.Data})
		}
		return nil
	})
	return parts, err
}
