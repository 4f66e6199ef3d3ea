package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/internal/gains"
	"github.com/chainbell/chainbell/services/api/internal/model"
	"github.com/chainbell/chainbell/services/internal/address"
	"github.com/chainbell/chainbell/services/internal/family"
	"github.com/chainbell/chainbell/services/internal/ledger"
	"github.com/chainbell/chainbell/services/internal/record"
)

// movement is an activity entry of a payload, with its references looked up.
type movement struct {
	Address, Label, Direction, Amount, Symbol, Token string
	// Unlisted is the contract, or else the id, of an asset whose symbol and name are only its own word.
	Unlisted string
	// IsAttempted is set if the transaction was mined without it.
	IsAttempted bool
	// IsInternal is set if it came from the project's own addresses, or from a conversion.
	IsInternal bool
	// IsReversed is set in the notification that takes a deposit back.
	IsReversed bool

	assetGID string
	token    publishedToken
}

// publishedToken is what an indexer says of an asset.
type publishedToken struct {
	Symbol   string `json:"symbol"`
	Name     string `json:"name"`
	Decimals *int   `json:"decimals"`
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
			Addresses map[string]string         `json:"addresses"`
			Tokens    map[string]publishedToken `json:"tokens"`
		} `json:"references"`
		Deposit *ledger.Deposit `json:"deposit"`
	}
	if json.Unmarshal(payload, &body, lenient) != nil {
		return nil
	}
	if body.Deposit != nil {
		found = depositMovements([]ledger.Deposit{*body.Deposit})
		for i := range found {
			found[i].IsReversed = body.Deposit.State != "confirmed"
		}
		return found
	}
	for _, entry := range body.Item.Activity {
		m := describeAmount(entry.AssetGID, entry.Delta, body.References.Tokens[entry.AssetGID])
		m.Address, m.Label, m.Direction = entry.Address, body.References.Addresses[entry.Address], entry.Direction
		found = append(found, m)
	}
	return found
}

// depositMovements has a movement for each deposit's amount, and one for its internal amount.
func depositMovements(deposits []ledger.Deposit) (found []movement) {
	for _, d := range deposits {
		add := func(q ledger.Quantity, isInternal bool) {
			if q.IsNothing() {
				return
			}
			token := publishedToken{Symbol: model.Or(d.Asset.Symbol, ""), Decimals: d.Asset.Decimals}
			m := describeAmount(d.Asset.GID, model.Amount{Base: q.Base}, token)
			m.Address = d.Address
			m.Label = d.Label
			m.Direction = "in"
			m.IsInternal = isInternal
			found = append(found, m)
		}
		add(d.Amount, false)
		add(d.InternalAmount, true)
	}
	return found
}

// markInternal marks the incoming movements of the holdings whose deposits have nothing to credit.
func markInternal(all []movement, chainGID string, deposits []ledger.Deposit) {
	byHolding := ledger.ByHolding(deposits)
	for i, m := range all {
		d := byHolding[gains.Holding{Address: address.FormOn(chainGID, m.Address), AssetGID: m.assetGID}]
		all[i].IsInternal = m.Direction == "in" && d != nil && d.Amount.IsNothing()
	}
}

func attemptedMovements(entries []model.AttemptedEntry) (found []movement) {
	for _, entry := range entries {
		m := describeAmount(entry.AssetGID, model.Amount{Base: entry.Amount}, publishedToken{})
		m.Address = entry.Address
		m.Label = entry.Label
		m.Direction = entry.Direction
		m.IsAttempted = true
		found = append(found, m)
	}
	return found
}

// describeAmount takes a listed asset's symbol and decimals from the registry, whatever was published.
func describeAmount(assetGID string, delta model.Amount, token publishedToken) movement {
	listed, isListed := family.TokenOf(canonical.Asset(assetGID))
	if isListed {
		token = publishedToken{listed.Symbol, listed.Name, &listed.Decimals}
	}
	m := movement{Amount: delta.Formatted, Symbol: token.Symbol, Token: cmp.Or(token.Name, assetGID)}
	m.assetGID = canonical.Asset(assetGID)
	m.token = token
	if !family.IsListedAsset(canonical.Asset(assetGID)) {
		m.Unlisted = cmp.Or(asset{GID: assetGID}.Contract(), assetGID)
	}
	digits := strings.TrimPrefix(delta.Base, "-")
	decimals := model.Or(token.Decimals, -1)
	switch {
	case decimals >= 0 && decimals <= record.MaxDecimals && onlyDigits.MatchString(digits):
		sign := strings.TrimSuffix(delta.Base, digits)
		m.Amount = sign + asset{Decimals: decimals}.inWholeUnits(digits)
	case m.Amount == "":
		m.Amount, m.Symbol = delta.Base, "base units"
	}
	return m
}

// matching keeps the movements that a search is about. One transaction may pay many customers.
func matching(all []movement, searched, direction string) []movement {
	spellings := address.Spellings(searched)
	return slices.DeleteFunc(slices.Clone(all), func(m movement) bool {
		return searched != "" && !slices.Contains(spellings, address.Form(m.Address)) || direction != "" && m.Direction != direction
	})
}
