package balances

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/history/balances"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

const (
	// A difference is reported without its rescan once no indexer has taken a turn of the chain's rescans for
	// unattendedFor, or after longestRescan. The rescan stays queued, and may yet mend it.
	unattendedFor, longestRescan = 30 * time.Second, time.Hour
	// maxOwnRescans bounds the rescans of a project on one chain that are left queued in that way.
	maxOwnRescans = 10
)

// followUp takes each project's differences a step further. A project has one rescan at a time on a chain.
func (a *API) followUp(ctx context.Context) error {
	all, err := a.History.Balances.Differing(ctx)
	for _, d := range all {
		if d.Inquiring > 0 {
			err = errors.Join(err, a.inquire(ctx, d.ProjectID, d.ChainGID))
		}
	}
	return err
}

func (a *API) inquire(ctx context.Context, projectID, chainGID string) error {
	rescanning, err := a.History.Balances.Inquiries(ctx, projectID, chainGID, ledger.InquiryRescanning)
	if err != nil {
		return err
	}
	if err := a.Catalog.Sync(ctx); err != nil {
		return err
	}
	if len(rescanning) == 0 {
		return a.beginInquiries(ctx, projectID, chainGID)
	}
	awaited := map[string]bool{}
	for _, i := range rescanning {
		awaited[i.Inquiry.RescanID] = true
	}
	for id := range awaited {
		if a.isWorthWaitingFor(a.Catalog.Rescans.Get(id), time.Now()) {
			return nil
		}
	}
	return a.endInquiries(ctx, projectID, chainGID, rescanning)
}

func (a *API) isWorthWaitingFor(r *catalog.Rescan, now time.Time) bool {
	if r == nil || !r.IsOpen() || now.Sub(r.CreatedAt) > longestRescan {
		return false
	}
	return now.Sub(r.CreatedAt) < unattendedFor || slices.ContainsFunc(a.Catalog.Rescans.All(), func(other *catalog.Rescan) bool {
		return other.ChainGID == r.ChainGID && (now.Sub(other.TurnAt) < unattendedFor || now.Sub(other.BusyUntil) < unattendedFor)
	})
}

// review is what the producer says of some differences, once the balances have all that came before that.
type review struct {
	// lost are the steps that forget a reading whose block has left the chain, and sound are the other differences.
	lost  []balances.InquiryStep
	sound []suspect
}

type suspect struct {
	balances.Inquiry
	// trackedHeight is the first block that came after its address was tracked, if it still is.
	trackedHeight int64
	isTracked     bool
}

// review finds nothing while a gap is being filled, since that may explain them all.
func (a *API) review(ctx context.Context, projectID, chainGID string, inquiries []balances.Inquiry) (r review, err error) {
	question := &pb.BlocksQuestion{}
	suspects := make([]suspect, len(inquiries))
	for i, inquiry := range inquiries {
		tracked, isTracked := a.Catalog.Addresses.Matching(projectID, inquiry.Address)
		suspects[i] = suspect{Inquiry: inquiry, isTracked: isTracked}
		question.Blocks = append(question.Blocks, &pb.Block{Hash: inquiry.Checked.Hash, Height: uint64(inquiry.Checked.Height)})
		question.Times = append(question.Times, tracked.CreatedAt.UnixNano())
	}
	// What a rescan has found may still be on its way to the producer.
	awaiting, cancel := context.WithTimeout(ctx, longWait)
	defer cancel()
	if err := a.Broker.AwaitIngest(awaiting, chainGID); err != nil {
		return r, err
	}
	answer, err := a.askProducer(ctx, chainGID, question)
	if err != nil || isFillingGap(answer.GetStatus(), time.Now()) {
		return r, err
	}
	if err := a.awaitRecorder(ctx); err != nil {
		return r, err
	}
	for i, s := range suspects {
		if answer.GetStates()[i] != pb.BlockState_BLOCK_STATE_ORPHANED {
			s.trackedHeight = int64(answer.GetNextHeights()[i])
			r.sound = append(r.sound, s)
			continue
		}
		r.lost = append(r.lost, balances.InquiryStep{Of: s.Inquiry, Take: func(b *ledger.Balance) bool {
			if b.Checked.Hash == s.Checked.Hash {
				b.Orphan(b.Checked.Height)
			}
			return false
		}})
	}
	return r, a.History.Balances.Fold(ctx, projectID)
}

func (a *API) endInquiries(ctx context.Context, projectID, chainGID string, rescanned []balances.Inquiry) error {
	r, err := a.review(ctx, projectID, chainGID, rescanned)
	if err != nil {
		return err
	}
	steps := r.lost
	for _, s := range r.sound {
		steps = append(steps, balances.InquiryStep{Of: s.Inquiry, Take: (*ledger.Balance).EndRescan})
	}
	return a.History.Balances.AdvanceInquiries(ctx, projectID, steps)
}

// beginInquiries starts one rescan for the differences that are worth it, and reports the others.
func (a *API) beginInquiries(ctx context.Context, projectID, chainGID string) error {
	open, err := a.History.Balances.Inquiries(ctx, projectID, chainGID, ledger.InquiryOpen)
	if err != nil || len(open) == 0 {
		return err
	}
	r, err := a.review(ctx, projectID, chainGID, open)
	if err != nil {
		return err
	}
	steps := r.lost
	plan := rescanPlan{fromHeights: map[string]int64{}}
	mayRescan := a.ownRescans(projectID, chainGID) < maxOwnRescans
	for _, s := range r.sound {
		from, to, isWorthRescan := s.Suspects(s.trackedHeight)
		switch {
		case !isWorthRescan || !mayRescan || !s.isTracked || s.IsUnreliable:
			steps = append(steps, balances.InquiryStep{Of: s.Inquiry, Take: func(b *ledger.Balance) bool {
				b.GiveUp(from)
				// Nobody follows an address that has been removed, so it is bound to differ.
				return s.isTracked
			}})
		case plan.add(s.Address, from, to):
			steps = append(steps, balances.InquiryStep{Of: s.Inquiry, Take: func(b *ledger.Balance) bool {
				b.BeginRescan(plan.id, from, s.Balance)
				return false
			}})
		}
	}
	if len(plan.fromHeights) > 0 {
		rescan := plan.rescan(projectID, chainGID, r.sound)
		plan.id = rescan.ID
		if err := a.Rescans.Add(ctx, rescan); err != nil {
			return err
		}
	}
	return a.History.Balances.AdvanceInquiries(ctx, projectID, steps)
}

func (a *API) ownRescans(projectID, chainGID string) (open int) {
	for _, r := range a.Catalog.Rescans.Of(projectID) {
		if r.IsAutomatic && r.IsOpen() && r.ChainGID == chainGID {
			open++
		}
	}
	return open
}

// rescanPlan gathers the blocks that one rescan reads, and from which of them it looks for each address.
type rescanPlan struct {
	id          string
	from, to    int64
	fromHeights map[string]int64
}

// add takes in an address's blocks, unless they are far from the others. It then waits for the next rescan.
func (p *rescanPlan) add(address string, from, to int64) bool {
	if len(p.fromHeights) == 0 {
		p.from = from
		p.to = to
	}
	if max(p.to, to)-min(p.from, from) > ledger.MaxInquiryBlocks {
		return false
	}
	p.from = min(p.from, from)
	p.to = max(p.to, to)
	if earlier, has := p.fromHeights[address]; has {
		from = min(from, earlier)
	}
	p.fromHeights[address] = from
	return true
}

// rescan has an id that follows from its cause, so that two replicas make one rescan between them.
func (p *rescanPlan) rescan(projectID, chainGID string, cause []suspect) *catalog.Rescan {
	name := fmt.Append(nil, projectID, chainGID)
	for _, s := range cause {
		name = fmt.Append(name, s.Address, s.AgreedHeight, s.Checked.At.UnixNano())
	}
	r := &catalog.Rescan{
		ID: uuid.NewSHA1(uuid.Nil, name).String(), ProjectID: projectID, ChainGID: chainGID, Status: catalog.RescanQueued,
		FromHeight: uint64(p.from), NextHeight: uint64(p.from), ToHeight: uint64(p.to),
		Addresses: slices.Sorted(maps.Keys(p.fromHeights)), IsAutomatic: true, CreatedAt: time.Now().UTC(),
	}
	for _, address := range r.Addresses {
		r.FromHeights = append(r.FromHeights, uint64(p.fromHeights[address]))
	}
	return r
}
