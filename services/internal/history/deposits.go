package history

import (
	"context"
	"slices"
	"time"

	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

// A row keeps what its deposits depend on, and not the deposits, so a project that never asks for them pays nothing.

func viewOf(chainGID string, state State, t *hpb.Transaction) ledger.View {
	return ledger.View{
		ChainGID: chainGID, State: string(state), Revision: t.GetDepositRevision(), Places: t.GetEntries().GetPlaces(),
		PaysDeposit: t.GetPaysDeposit(), ChangeAddresses: t.GetChangeAddresses(),
		Eras: pluck(t.GetEras(), func(e *hpb.Era) ledger.Era {
			return ledger.Era{Addresses: e.GetAddresses(), Untracked: e.GetUntracked()}
		}),
	}
}

// shownRecord parses the record that readers are given of a revision that is settled.
func (w *factWriter) shownRecord(ctx context.Context, t *tx, r *revision) (*record.Transaction, error) {
	parsed, err := w.parseVersion(ctx, t, r, r.shown())
	if err != nil {
		return nil, err
	}
	return parsed.Transaction, nil
}

func (w *factWriter) parseVersion(ctx context.Context, t *tx, r *revision, v *hpb.Version) (*parsedRecord, error) {
	var given *pb.Record
	if brought := r.recordOf(v); brought != nil {
		given = brought.Record
	}
	return w.parser.parse(ctx, t, r.txid, v, given)
}

// deposits returns a settled revision's deposits, with no labels. It parses the record.
func (w *factWriter) deposits(ctx context.Context, t *tx, r *revision) ([]ledger.Deposit, error) {
	transaction, err := w.shownRecord(ctx, t, r)
	if err != nil {
		return nil, err
	}
	return ledger.Deposits(transaction, viewOf(r.chainGID, r.state, r.merged)), nil
}

func (r *revision) raiseDepositRevision(to int64) {
	r.merged.DepositRevision = max(r.merged.GetDepositRevision(), to)
}

// markPaysDeposit says whether a settled revision is a payout to one of the project's own customers.
func (w *factWriter) markPaysDeposit(r *revision, paysDeposit bool) {
	if paysDeposit != r.merged.GetPaysDeposit() {
		r.raiseDepositRevision(max(r.merged.GetDepositRevision()+1, ledger.Revision(time.Now().UnixNano())))
	}
	r.merged.PaysDeposit = paysDeposit
	if !paysDeposit || w.tenants == nil {
		return
	}
	// One that has been removed since is change all the same.
	was := r.merged.GetChangeAddresses()
	r.merged.ChangeAddresses = slices.DeleteFunc(slices.Clone(r.merged.GetAddresses()), func(address string) bool {
		return !slices.Contains(was, address) && !w.tenants.IsChange(r.projectID, address)
	})
}

// noteEra keeps a row's deposits as they are when a fact brings more addresses, before those are merged. named are the
// fact's, and last is the latest version before it.
func (w *factWriter) noteEra(ctx context.Context, t *tx, r *revision, last *hpb.Version, named []string) error {
	known := r.merged.GetAddresses()
	added := difference(named, known)
	if len(known) == 0 || len(added) == 0 {
		return nil
	}
	// An address that the last record didn't show may have been tracked all along.
	parsed, err := w.parseVersion(ctx, t, r, last)
	if err != nil {
		return err
	}
	shown := map[string]bool{}
	for i := range parsed.Activity {
		shown[parsed.Activity[i].Address] = true
	}
	late := slices.DeleteFunc(slices.Clone(added), func(address string) bool { return !shown[address] })
	removed := difference(known, named)
	if len(r.merged.GetEras()) == 0 {
		if len(late)+len(removed) == 0 {
			return nil
		}
		r.merged.Eras = []*hpb.Era{{Addresses: slices.Clone(known)}}
	}
	for _, era := range r.merged.GetEras() {
		era.Untracked = append(era.Untracked, late...)
		slices.Sort(era.Untracked)
	}
	r.merged.Eras = append(r.merged.Eras, &hpb.Era{Addresses: added, Untracked: removed})
	return nil
}

// difference returns the members of a that b lacks. Both are sorted.
func difference(a, b []string) (rest []string) {
	for _, member := range a {
		if _, found := slices.BinarySearch(b, member); !found {
			rest = append(rest, member)
		}
	}
	return rest
}
