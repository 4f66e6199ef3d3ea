package ingest

import "github.com/chainbell/chainbell/services/internal/record"

// Nearly every record of a busy chain touches no tracked address. The producer needs only a stub of such a one, to end the
// wait of a transaction that it saw in the mempool. Deciding that takes a catalog that is up to date, so it is done only
// for a request above siftAbove. It is not done for a family of chains with extended keys, where a record that is still
// queued may add the address that the next one pays.
const siftAbove = 32 << 10

// mayMatter is also true of a part, which can't speak for the whole, and of a failure, whose notice shows it.
func (a *API) mayMatter(tx *record.Transaction) bool {
	return a.isLatelyTracked(tx) || tx.Failed || tx.Part.Of > 0
}

func (a *API) isLatelyTracked(tx *record.Transaction) bool {
	for i := range tx.Activity {
		if a.Catalog.Addresses.IsLatelyTracked(tx.Activity[i].Address) {
			return true
		}
	}
	return false
}
