package catalog

import (
	"slices"
	"time"
)

// The statuses of a rescan.
const (
	RescanQueued    = "queued"
	RescanRunning   = "running"
	RescanDone      = "done"
	RescanFailed    = "failed"
	RescanCancelled = "cancelled"
)

// Rescan is a project's request to have part of a chain read again. Indexers do it in turns, and all that they need to
// go on is here.
type Rescan struct {
	ID        string `json:"id"`
	ProjectID string `json:"project_id"`
	ChainGID  string `json:"chain_gid"`
	// Txid is set, or else the heights, of which both are included. NextHeight is the first that has not been read.
	Txid       string `json:"txid,omitempty"`
	FromHeight uint64 `json:"from_height,omitzero"`
	ToHeight   uint64 `json:"to_height,omitzero"`
	NextHeight uint64 `json:"next_height,omitzero"`
	// Addresses are in their one form, and sorted. None means all of the project's.
	Addresses []string `json:"addresses,omitempty"`
	// IsAutomatic is set if a difference in a balance started it. FromHeights then has the first block that counts for
	// each address: the last at which it agreed, or else the first after it was tracked.
	IsAutomatic bool     `json:"is_automatic,omitzero"`
	FromHeights []uint64 `json:"from_heights,omitempty"`

	Status string `json:"status"`
	Found  int    `json:"found,omitzero"`
	// Reason is the indexer's word on why the rescan waits or has failed.
	Reason     string    `json:"reason,omitempty"`
	CreatedAt  time.Time `json:"created_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
	// TurnAt is when its last turn began, and no other begins before BusyUntil.
	TurnAt    time.Time `json:"turn_at,omitzero"`
	BusyUntil time.Time `json:"busy_until,omitzero"`
	// RepeatsTurn is set when the turn has moved an extended key's window, which may now reach records that it passed over.
	RepeatsTurn bool `json:"repeats_turn,omitzero"`
}

// IsOpen reports whether there is still work to do.
func (r *Rescan) IsOpen() bool { return r.Status == RescanQueued || r.Status == RescanRunning }

// LooksFor reports whether the rescan is after an address's entries in a block.
func (r *Rescan) LooksFor(address string, height uint64) bool {
	place, isNamed := slices.BinarySearch(r.Addresses, address)
	if !isNamed {
		return len(r.Addresses) == 0
	}
	return place >= len(r.FromHeights) || height >= r.FromHeights[place]
}

// Finish ends the rescan with a status.
func (r *Rescan) Finish(status, reason string, now time.Time) {
	r.Status, r.Reason, r.FinishedAt = status, reason, now
}
