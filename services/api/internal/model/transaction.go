package model

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/services/internal/ledger"
)

// TransactionFilter narrows a list or an export of transactions.
type TransactionFilter struct {
	ChainGID  string    `query:"chain_gid" doc:"Only this chain's."`
	Txid      string    `query:"txid" doc:"Only those with this id, with or without its 0x."`
	Address   string    `query:"address" doc:"Only those with an entry on this address. One entry must pass address, asset_gid and direction."`
	AssetGID  string    `query:"asset_gid" doc:"Only those with an entry in this asset."`
	Direction string    `query:"direction" enum:"in,out" doc:"Only those with an entry in this direction."`
	State     string    `query:"state" enum:"mempool,included,confirmed,orphaned,dropped" doc:"Only those in this state now."`
	Since     time.Time `query:"since" doc:"Only those whose created_at is at or after this time. A time before what is kept is 410."`
	Until     time.Time `query:"until" doc:"Only those whose created_at is before this time."`
}

// TransactionQuery selects a page of transactions.
type TransactionQuery struct {
	Paging
	TransactionFilter
}

// ExportQuery selects what an export holds.
type ExportQuery struct {
	TransactionFilter
	Rows string `query:"rows" enum:"entries,deposits" default:"entries" doc:"What each row is: an activity entry, or a deposit."`
}

// ChangesQuery selects a page of the feed.
type ChangesQuery struct {
	After string `query:"after" doc:"The next_cursor of the page before. Without it, the feed starts at the oldest change that is kept."`
	Limit int    `query:"limit" minimum:"1" maximum:"1000" default:"20" doc:"The most items to return. A page of very large transactions has fewer."`
}

// Size is the limit, or its default.
func (q ChangesQuery) Size() int { return cmp.Or(q.Limit, 20) }

// TransactionView is a transaction as one project sees it.
type TransactionView struct {
	Item       TransactionState `json:"item" doc:"The transaction as published, with only the project's own activity."`
	References jsontext.Value   `json:"references" doc:"tokens, blockchains and addresses, as in a notification."`
	Skips      []Skip           `json:"skips" doc:"Why subscriptions whose trigger was met did not notify, newest first. At most 16 are recorded at a time, those that failed a filter first, and 64 are kept."`
}

// Skip says why a subscription passed over a transaction.
type Skip struct {
	SubscriptionID string    `json:"subscription_id" doc:"The subscription, which may have been changed or deleted since."`
	Reason         string    `json:"reason" doc:"By its settings at that time: paused, no_activity, no_deposit, internal, or the filter that the closest entry failed, such as min_amount."`
	Detail         string    `json:"detail,omitzero" doc:"The direction or the minimum that the filter asked for, or the asset or the kind that it left out."`
	SkippedAt      time.Time `json:"skipped_at" doc:"When it last passed the transaction over."`
}

// AttemptedEntry is a movement that did not happen.
type AttemptedEntry struct {
	Address   string `json:"address" doc:"The project's address, in its one form."`
	Label     string `json:"label" doc:"That address's label."`
	AssetGID  string `json:"asset_gid" doc:"The asset."`
	Direction string `json:"direction" enum:"in,out" doc:"The way that it would have gone."`
	Amount    string `json:"attempted_amount" doc:"In base units."`
}

// TransactionState is a published transaction and where it stands.
type TransactionState struct {
	_ struct{} `additionalProperties:"true"`
	Transaction
	State      string           `json:"state" enum:"mempool,included,confirmed,orphaned,dropped" doc:"Where it stands on its chain."`
	Depth      *uint64          `json:"depth" doc:"Linked heads on top of its block; null unless it is included or confirmed."`
	ReplacedBy string           `json:"replaced_by,omitzero" doc:"The transaction that a dropped one gave way to."`
	Attempted  []AttemptedEntry `json:"attempted,omitempty" doc:"Entries that it had in the mempool and was mined without, as when it reverts. They moved nothing: never credit them."`
	Deposits   []ledger.Deposit `json:"deposits" doc:"What each of the project's addresses gained, in each asset. One that a correction removed is left out."`
	// Published is what is sent in the place of Transaction, which only describes it.
	Published []byte `json:"-"`
}

// Verbatim returns the JSON.
func (v TransactionView) Verbatim() ([]byte, error) {
	item, err := v.Item.appendTo([]byte(`{"item":`))
	if err != nil {
		return nil, err
	}
	skips, err := Encode(v.Skips)
	return slices.Concat(item, []byte(`,"references":`), v.References, []byte(`,"skips":`), skips, []byte("}")), err
}

func (s TransactionState) appendTo(out []byte) (_ []byte, err error) {
	item, ours := s.Published, []string{"state", "depth", "deposits"}
	if s.ReplacedBy != "" {
		ours = append(ours, "replaced_by")
	}
	if len(s.Attempted) > 0 {
		ours = append(ours, "attempted")
	}
	// Few records name any of these, so few are read again.
	if slices.ContainsFunc(append(ours, `\u`), func(name string) bool { return bytes.Contains(item, []byte(name)) }) {
		item, err = withoutMembers(item, ours...)
		if err != nil {
			return nil, err
		}
	}
	out = fmt.Appendf(append(out, item[:len(item)-1]...), `,"state":"%s","depth":`, s.State)
	if s.Depth == nil {
		out = append(out, "null"...)
	} else {
		out = strconv.AppendUint(out, *s.Depth, 10)
	}
	deposits, err := Encode(s.Deposits)
	if err != nil {
		return nil, err
	}
	out = append(out, `,"deposits":`...)
	out = append(out, deposits...)
	if s.ReplacedBy != "" {
		out, err = jsontext.AppendQuote(append(out, `,"replaced_by":`...), s.ReplacedBy)
	}
	if err == nil && len(s.Attempted) > 0 {
		var attempted []byte
		attempted, err = Encode(s.Attempted)
		out = append(append(out, `,"attempted":`...), attempted...)
	}
	return append(out, '}'), err
}

// TransactionPage is some transactions, with the references of all of them.
type TransactionPage struct {
	Items      []TransactionState `json:"items" doc:"Each as published, with only the project's own activity."`
	References PageReferences     `json:"references" doc:"What the items name."`
}

// PageReferences joins the references of a page's transactions.
type PageReferences struct {
	Tokens      map[string]jsontext.Value `json:"tokens" doc:"By asset id, as published."`
	Blockchains map[string]jsontext.Value `json:"blockchains" doc:"By chain id."`
	Addresses   map[string]jsontext.Value `json:"addresses" doc:"The project's label for each address, spelled as in the items."`
}

// Add appends a transaction.
func (p *TransactionPage) Add(v TransactionView) error {
	p.Items = append(p.Items, v.Item)
	return json.Unmarshal(v.References, &p.References, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
}

func (p TransactionPage) verbatim(meta any) (out []byte, err error) {
	size := 0
	for _, item := range p.Items {
		size += len(item.Published) + 256
	}
	out = append(make([]byte, 0, size), `{"items":[`...)
	for i, item := range p.Items {
		if i > 0 {
			out = append(out, ',')
		}
		out, err = item.appendTo(out)
		if err != nil {
			return nil, err
		}
	}
	rest, err := Encode(struct {
		Meta       any            `json:"meta"`
		References PageReferences `json:"references"`
	}{meta, p.References})
	return append(append(out, "],"...), bytes.TrimPrefix(rest, []byte("{"))...), err
}

// TransactionList is a page of the list.
type TransactionList struct {
	TransactionPage
	Meta Meta `json:"meta" doc:"How to go on."`
}

// Verbatim returns the JSON.
func (l TransactionList) Verbatim() ([]byte, error) { return l.verbatim(l.Meta) }

// TransactionChanges is a page of the feed.
type TransactionChanges struct {
	TransactionPage
	Meta FeedMeta `json:"meta" doc:"How to go on."`
}

// FeedMeta leads to what comes next.
type FeedMeta struct {
	NextCursor string `json:"next_cursor" doc:"Never null. Store it with the page's effects, even after an empty page, and send it as after."`
}

// Verbatim returns the JSON.
func (c TransactionChanges) Verbatim() ([]byte, error) { return c.verbatim(c.Meta) }

// withoutMembers cuts members out of an object, so that a publisher's can't stand beside ours of the same name.
func withoutMembers(object []byte, names ...string) ([]byte, error) {
	var kept [][]byte
	dec := jsontext.NewDecoder(bytes.NewReader(object), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	if _, err := dec.ReadToken(); err != nil {
		return nil, err
	}
	for dec.PeekKind() != '}' {
		start := dec.InputOffset()
		name, err := dec.ReadToken()
		if err != nil {
			return nil, err
		}
		isKept := !slices.Contains(names, name.String())
		if err := dec.SkipValue(); err != nil {
			return nil, err
		}
		if isKept {
			kept = append(kept, bytes.TrimPrefix(object[start:dec.InputOffset()], commaAt(object[start:])))
		}
	}
	return slices.Concat([]byte("{"), bytes.Join(kept, []byte(",")), []byte("}")), nil
}

// commaAt returns the text up to and with the comma that comes before a member's name, if there is one.
func commaAt(member []byte) []byte {
	return member[:bytes.IndexByte(member[:bytes.IndexByte(member, '"')], ',')+1]
}
