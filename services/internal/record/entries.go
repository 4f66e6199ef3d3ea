package record

import pb "github.com/chainbell/chainbell/proto/chainbell/pipeline/v1"

// Entries returns what the activity entries at some places say, or false if there is no such place.
func (tx *Transaction) Entries(places []uint32) ([]*pb.Entry, bool) {
	entries := make([]*pb.Entry, len(places))
	for i, place := range places {
		if int(place) >= len(tx.Activity) {
			return nil, false
		}
		a := &tx.Activity[place]
		entries[i] = &pb.Entry{Address: a.Address, AssetGid: a.AssetGID, Direction: a.Direction, Kind: a.EntryKind, Amount: string(a.Amount)}
	}
	return entries, true
}
