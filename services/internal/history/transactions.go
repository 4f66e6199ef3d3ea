package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
)

// mempool is the block key of a report with no block.
const mempool = 0

func blockKey(chainGID, blockHash string) int64 {
	if blockHash == "" {
		return mempool
	}
	return key(chainGID, blockHash)
}

// reportID is the primary key of the reports table.
type reportID struct {
	sequence, txidKey int64
}

func (id *reportID) fields() []any { return []any{&id.sequence, &id.txidKey} }

// writeReports only ever appends. Transaction picks the report that counts, so writing needs no lookup by txid.
func writeReports(t *tx, chunks *packer, x *index, messages []SequencedReports) error {
	if len(messages) == 0 {
		return nil
	}
	sequences := make([]int64, len(messages))
	for i, m := range messages {
		sequences[i] = int64(m.Sequence)
	}
	stored, err := collect(t, (*reportID).fields, `SELECT sequence, txid_key FROM reports WHERE sequence IN list($1)`, sequences)
	if err != nil {
		return err
	}
	seen := make(map[reportID]bool, len(stored))
	for _, id := range stored {
		seen[id] = true
	}

	rows := insertion{table: "reports", columns: []string{"sequence", "txid_key", "chain_key", "block_key", "reported_at", "content"}}
	for _, m := range messages {
		chain, block := key(m.GetChainGid()), blockKey(m.GetChainGid(), m.GetBlockHash())
		single := &pb.Reports{ChainGid: m.GetChainGid(), BlockHash: m.GetBlockHash(), BlockHeight: m.GetBlockHeight(), Reports: make([]*pb.Report, 1)}
		// Backwards, so that of two reports of a transaction in one message the later is kept.
		for _, report := range slices.Backward(m.GetReports()) {
			id := reportID{int64(m.Sequence), key(report.GetTxid())}
			if seen[id] {
				continue
			}
			seen[id] = true
			single.Reports[0] = report
			content, err := chunks.add(single)
			if err != nil {
				return err
			}
			rows.add(id.sequence, id.txidKey, chain, block, report.GetReportedAt(), content)
			x.add(id.txidKey, reportRef(id.sequence))
		}
	}
	return t.insert(&rows)
}

func writeUpdates(t *tx, updates []SequencedUpdate) error {
	// PostgreSQL refuses to change a row twice in a statement, so only the latest for each key is sent.
	latestTips, latestVerdicts := map[int64][]any{}, map[int64][]any{}
	inOrder := slices.SortedFunc(slices.Values(updates), func(a, b SequencedUpdate) int { return cmp.Compare(a.Sequence, b.Sequence) })
	for _, u := range inOrder {
		if status := u.GetStatus(); status != nil {
			chain := key(u.GetChainGid())
			latestTips[chain] = []any{chain, int64(u.Sequence), flag(status.GetTip() != nil), int64(status.GetTip().GetHeight())}
		}
		for _, v := range u.GetVerdicts() {
			block := key(u.GetChainGid(), v.GetBlockHash())
			latestVerdicts[block] = []any{block, int64(u.Sequence), int64(v.GetState()), u.GetReportedAt()}
		}
	}
	return t.insert(&insertion{
		table:   "tips",
		columns: []string{"chain_key", "sequence", "has_tip", "height"},
		onConflict: `ON CONFLICT (chain_key) DO UPDATE SET sequence = excluded.sequence, has_tip = excluded.has_tip,
			height = excluded.height WHERE excluded.sequence > tips.sequence`,
		values: slices.Concat(slices.Collect(maps.Values(latestTips))...),
	}, &insertion{
		table:   "verdicts",
		columns: []string{"block_key", "sequence", "state", "reported_at"},
		onConflict: `ON CONFLICT (block_key) DO UPDATE SET sequence = excluded.sequence, state = excluded.state,
			reported_at = excluded.reported_at WHERE excluded.sequence > verdicts.sequence`,
		values: slices.Concat(slices.Collect(maps.Values(latestVerdicts))...),
	})
}

// sighting is a report with the latest verdict on its block, if there is one.
type sighting struct {
	sequence, blockKey, content int64
	verdict                     pb.BlockState
	verdictSequence             int64
}

func (s sighting) state() State {
	switch {
	case s.blockKey == mempool:
		return StateMempool
	case s.verdict == pb.BlockState_BLOCK_STATE_CONFIRMED:
		return StateConfirmed
	case s.verdict == pb.BlockState_BLOCK_STATE_ORPHANED:
		return StateOrphaned
	}
	return StateIncluded
}

// choose picks the sighting that describes a transaction now, from at least one, oldest first.
func choose(sightings []sighting) sighting {
	latest := map[State]sighting{}
	var orphanedAt int64
	for _, s := range sightings {
		latest[s.state()] = s
		if s.state() == StateOrphaned {
			orphanedAt = max(orphanedAt, s.sequence, s.verdictSequence)
		}
	}
	// A stay in the mempool that was reported before the reorganisation may be the one that the block ended.
	if latest[StateMempool].sequence > orphanedAt {
		delete(latest, StateOrphaned)
	}
	for _, state := range []State{StateConfirmed, StateIncluded, StateOrphaned} {
		if s, ok := latest[state]; ok {
			return s
		}
	}
	return latest[StateMempool]
}

// Transaction returns where a transaction stands, or ErrNotFound. txid must be normalised already.
func (s *Store) Transaction(ctx context.Context, chainGID, txid string) (Transaction, error) {
	var found Transaction
	err := s.read(ctx, func(t *tx) error {
		refs, err := lookUp(t, key(txid))
		if err != nil {
			return err
		}
		var sequences []int64
		for _, ref := range refs {
			if ref < 0 {
				sequences = append(sequences, reportRef(ref))
			}
		}
		sightings, err := collect(t, func(s *sighting) []any {
			return []any{&s.sequence, &s.blockKey, &s.content, &s.verdict, &s.verdictSequence}
		}, `SELECT r.sequence, r.block_key, r.content, COALESCE(v.state, 0), COALESCE(v.sequence, 0)
			FROM reports r LEFT JOIN verdicts v ON v.block_key = r.block_key
			WHERE r.sequence IN list($1) AND r.txid_key = $2 AND r.chain_key = $3`, sequences, key(txid), key(chainGID))
		if err != nil {
			return err
		}
		if len(sightings) == 0 {
			return ErrNotFound
		}
		slices.SortFunc(sightings, func(a, b sighting) int { return cmp.Compare(a.sequence, b.sequence) })
		chosen := choose(sightings)
		var single pb.Reports
		err = unpack(t, []int64{chosen.content}, func(_ int, message []byte) error { return proto.Unmarshal(message, &single) })
		if err != nil {
			return err
		}
		if len(single.GetReports()) != 1 || single.GetReports()[0].GetTxid() != validText(txid) {
			return ErrNotFound
		}
		found = Transaction{
			Record:      single.GetReports()[0].GetRecord(),
			State:       chosen.state(),
			BlockHash:   single.GetBlockHash(),
			BlockHeight: single.GetBlockHeight(),
		}
		tip, err := t.integers(`SELECT height FROM tips WHERE chain_key = $1 AND has_tip = 1`, key(chainGID))
		if len(tip) > 0 {
			found.TipHeight = new(uint64(tip[0]))
		}
		return err
	})
	return found, err
}
