package console

import (
	"cmp"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/services/api/internal/model"
)

// movement is an activity entry of a payload, with its references looked up.
type movement struct {
	Address, Label, Direction, Amount, Symbol, Token string
}

// movements is empty for a payload that it can't read: the page shows the payload itself anyway.
func movements(payload []byte) (found []movement) {
	var body struct {
		Item struct {
			Activity []struct {
				Address   string       `json:"address"`
				AssetGID  string       `json:"asset_gid"`
				Direction string       `json:"direction"`
				Delta     model.Amount `json:"delta"`
			} `json:"activity"`
		} `json:"item"`
		References struct {
			Addresses map[string]string `json:"addresses"`
			Tokens    map[string]struct {
				Symbol string `json:"symbol"`
				Name   string `json:"name"`
			} `json:"tokens"`
		} `json:"references"`
	}
	if json.Unmarshal(payload, &body, lenient) != nil {
		return nil
	}
	for _, entry := range body.Item.Activity {
		asset := body.References.Tokens[entry.AssetGID]
		m := movement{
			Address: entry.Address, Label: body.References.Addresses[entry.Address], Direction: entry.Direction,
			Amount: entry.Delta.Formatted, Symbol: asset.Symbol, Token: cmp.Or(asset.Name, entry.AssetGID),
		}
		if m.Amount == "" {
			m.Amount, m.Symbol = entry.Delta.Base, "base units"
		}
		found = append(found, m)
	}
	return found
}
