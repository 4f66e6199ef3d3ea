package history

import (
	"cmp"
	"context"
	"maps"
	"slices"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/history/queries"
)

// movedBlock is a block's new verdict.
type movedBlock struct {
	queries.SetVerdictParams
	chainGID string
}

// findMoved sorts the transactions of blocks whose state has changed. Nearly all were included and are now confirmed,
// which no other report of theirs can alter, so it returns those ready to store, by serial. Of the rest it returns the
// txids' keys.
func findMoved(ctx context.Context, t *tx, moved map[int64]movedBlock) (confirmed map[int64]*queries.Report, others []int64, err error) {
	if len(moved) == 0 {
		return nil, nil, nil
	}
	rows, err := t.ReportsInBlocks(ctx, slices.Collect(maps.Keys(moved)))
	confirmed = make(map[int64]*queries.Report, len(rows))
	for _, r := range rows {
		if block := moved[r.BlockKey]; r.IsIncluded && pb.BlockState(block.State) == pb.BlockState_BLOCK_STATE_CONFIRMED {
			confirmed[r.Serial] = &queries.Report{
				Serial: r.Serial, ProjectID: r.ProjectID, ListKey: listKey(r.ProjectID, block.chainGID, StateConfirmed, r.Directions), TouchedAt: block.ReportedAt,
			}
		} else {
			others = append(others, r.TxidKey)
		}
	}
	return confirmed, others, err
}

func confirm(ctx context.Context, t *tx, reports []*queries.Report) error {
	if len(reports) == 0 {
		return nil
	}
	var p queries.ConfirmReportsParams
	for _, r := range reports {
		p.Serial, p.Change = append(p.Serial, r.Serial), append(p.Change, r.Change)
		p.ListKey, p.TouchedAt = append(p.ListKey, r.ListKey), append(p.TouchedAt, r.TouchedAt)
	}
	return t.ConfirmReports(ctx, p)
}

// writeUpdates stores the tips and verdicts that are news, and returns the blocks whose state has changed.
func writeUpdates(ctx context.Context, t *tx, inOrder []SequencedUpdate) (moved map[int64]movedBlock, err error) {
	tips, latest := map[int64]SequencedUpdate{}, map[int64]movedBlock{}
	for _, u := range inOrder {
		if u.GetStatus() != nil {
			tips[key(u.GetChainGid())] = u
		}
		for _, v := range u.GetVerdicts() {
			row := queries.SetVerdictParams{
				BlockKey: blockKey(u.GetChainGid(), v.GetBlockHash(), v.GetCohort()), Sequence: int64(u.Sequence), State: int64(v.GetState()), ReportedAt: u.GetReportedAt(),
			}
			switch above := v.GetHeadsAbove().(type) {
			case *pb.Verdict_Rank:
				row.Rank = &above.Rank
			case *pb.Verdict_Depth:
				row.Depth = new(int64(above.Depth))
			}
			latest[row.BlockKey] = movedBlock{row, text(u.GetChainGid())}
		}
	}
	for chain, u := range tips {
		tip := queries.SetTipParams{ChainKey: chain, Sequence: int64(u.Sequence), Rank: u.GetStatus().GetTipRank()}
		if u.GetStatus().TipRank == nil {
			tip.Rank, tip.IsHeight = int64(u.GetStatus().GetTip().GetHeight()), 1
		}
		if err := t.SetTip(ctx, tip); err != nil {
			return nil, err
		}
	}
	stored, err := loadVerdicts(ctx, t, slices.Collect(maps.Keys(latest)))
	if err != nil {
		return nil, err
	}
	moved = map[int64]movedBlock{}
	for block, row := range latest {
		if row.Sequence <= stored[block].Sequence {
			continue
		}
		if err := t.SetVerdict(ctx, row.SetVerdictParams); err != nil {
			return nil, err
		}
		// When a block was orphaned decides whether a report from the mempool came after.
		if row.State != cmp.Or(stored[block].State, int64(pb.BlockState_BLOCK_STATE_INCLUDED)) || pb.BlockState(row.State) == pb.BlockState_BLOCK_STATE_ORPHANED {
			moved[block] = row
		}
	}
	return moved, nil
}

func loadVerdicts(ctx context.Context, t *tx, blocks []int64) (map[int64]queries.Verdict, error) {
	if len(blocks) == 0 {
		return nil, nil
	}
	rows, err := t.Verdicts(ctx, blocks)
	verdicts := make(map[int64]queries.Verdict, len(rows))
	for _, v := range rows {
		verdicts[v.BlockKey] = v
	}
	return verdicts, err
}
