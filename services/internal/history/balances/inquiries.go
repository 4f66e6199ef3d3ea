package balances

import (
	"context"

	"github.com/chainbell/chainbell/services/internal/events"
	"github.com/chainbell/chainbell/services/internal/history/outbox"
	"github.com/chainbell/chainbell/services/internal/history/queries"
	"github.com/chainbell/chainbell/services/internal/history/sqldb"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// MaxInquiries is how many differences are followed up at a time, which is as many addresses as a rescan may name.
const MaxInquiries = 1000

// Inquiry is a balance that differs, and whose cause is being looked for.
type Inquiry struct {
	ledger.Balance
	Address string
	// IsUnreliable is set if its asset is not worth a rescan.
	IsUnreliable bool
	serial       int64
}

// Inquiries lists some of a project's differences on a chain that are at a stage.
func (s *Store) Inquiries(ctx context.Context, projectID, chainGID string, stage ledger.InquiryStage) (list []Inquiry, err error) {
	err = s.db.View(ctx, func(ctx context.Context, t *sqldb.Tx) error {
		totals, err := totalsOf(ctx, t, Filter{ProjectID: projectID, ChainGID: chainGID, Status: ledger.BalanceDiffers})
		if err != nil {
			return err
		}
		serials := sqldb.Pluck(totals, func(row queries.BalanceTotal) int64 { return row.Serial })
		rows, err := t.BalancesOfInquiry(ctx, serials, int64(stage), MaxInquiries)
		if err != nil {
			return err
		}
		found, err := newBook().keep(ctx, t, rows)
		list = sqldb.Pluck(found, func(b *balance) Inquiry {
			isUnreliable := ledger.IsUnreliable(assetOf(b.total.BalanceTotal).IsListed, b.total.Reported)
			return Inquiry{b.Balance, b.address, isUnreliable, b.serial}
		})
		return err
	})
	return list, err
}

// InquiryStep is what to do about an inquiry. It may change the balance, and reports whether to publish its difference.
type InquiryStep struct {
	Of   Inquiry
	Take func(*ledger.Balance) (mustReport bool)
}

// AdvanceInquiries takes a step in some of a project's inquiries, unless one has gone to another stage meanwhile.
func (s *Store) AdvanceInquiries(ctx context.Context, projectID string, steps []InquiryStep) error {
	if len(steps) == 0 {
		return nil
	}
	return s.db.Update(ctx, []sqldb.Lock{sqldb.Stripe(projectID), sqldb.BalancesLock}, func(ctx context.Context, t *sqldb.Tx) error {
		k := newBook()
		if _, err := k.load(ctx, t, sqldb.Pluck(steps, func(step InquiryStep) int64 { return step.Of.serial })); err != nil {
			return err
		}
		var reports []outbox.Event
		for _, step := range steps {
			b, was := k.balances[step.Of.serial], step.Of.Inquiry
			if b == nil || b.Inquiry.Stage != was.Stage || b.Inquiry.RescanID != was.RescanID {
				continue
			}
			if step.Take(&b.Balance) {
				reports = append(reports, b.differsEvent())
			}
		}
		if err := outbox.Add(ctx, t, reports...); err != nil {
			return err
		}
		return k.store(ctx, t)
	})
}

func (b *balance) differsEvent() outbox.Event {
	of := b.total
	data := struct {
		ChainGID   string          `json:"chainGid"`
		Address    string          `json:"address"`
		AssetGID   string          `json:"assetGid"`
		Difference ledger.Quantity `json:"difference"`
		FromHeight int64           `json:"fromHeight"`
		ToHeight   int64           `json:"toHeight"`
	}{
		of.ChainGID, b.address, of.AssetGID, ledger.QuantityOf(b.Difference, assetOf(of.BalanceTotal).Decimals),
		b.Inquiry.FromHeight, b.Inquiry.ToHeight,
	}
	return outbox.Event{
		ProjectID: of.ProjectID, Type: events.BalanceDiffers, EntityID: b.address + ":" + of.AssetGID, Data: data,
	}
}
