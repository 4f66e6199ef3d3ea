package txdata

import (
	hpb "github.com/chainbell/chainbell/proto/chainbell/history/v1"
	"github.com/chainbell/chainbell/services/internal/ledger"
)

// A row keeps what its deposits depend on, and not the deposits, so a project that never asks for them pays nothing.

// ViewOf gives what a row's deposits depend on.
func ViewOf(chainGID string, state State, t *hpb.Transaction) ledger.View {
	return ledger.View{
		ChainGID: chainGID, State: string(state), Revision: t.GetDepositRevision(), Places: t.GetEntries().GetPlaces(),
		PaysDeposit: t.GetPaysDeposit(), ChangeAddresses: t.GetChangeAddresses(), Eras: erasOf(t),
	}
}

// wasOwn reports whether an address was the project's at another's first fact.
func wasOwn(address, other *hpb.Naming) bool {
	then := other.GetFirstRevision()
	if address.GetFirstRevision() <= then {
		return address.GetLastRevision() >= then
	}
	// That fact's record may have lacked it, as one from the mempool lacks what contracts do.
	return address.GetRecordDigest() != other.GetRecordDigest() && address.GetTrackedAt() != 0 && address.GetTrackedAt() <= then
}

// erasOf is empty if all of a row's addresses were named by the same facts.
func erasOf(t *hpb.Transaction) (eras []ledger.Era) {
	if len(t.GetNamings()) < 2 {
		return nil
	}
	placeOf := map[int64]int{}
	hasUntracked := false
	for i, naming := range t.GetNamings() {
		place, isKnown := placeOf[naming.GetFirstRevision()]
		if !isKnown {
			place = len(eras)
			placeOf[naming.GetFirstRevision()] = place
			eras = append(eras, ledger.Era{Untracked: untrackedAt(t, naming)})
			hasUntracked = hasUntracked || len(eras[place].Untracked) > 0
		}
		eras[place].Addresses = append(eras[place].Addresses, t.GetAddresses()[i])
	}
	if !hasUntracked {
		return nil
	}
	return eras
}

func untrackedAt(t *hpb.Transaction, first *hpb.Naming) (addresses []string) {
	for place, naming := range t.GetNamings() {
		if !wasOwn(naming, first) {
			addresses = append(addresses, t.GetAddresses()[place])
		}
	}
	return addresses
}
