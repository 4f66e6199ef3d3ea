package chat

import (
	"bytes"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/services/dispatcher/internal/destination"
)

// mostEntries is how many of a transaction's entries are spelled out.
const mostEntries = 5

// compose writes a message for people from the v2 body. What the body lacks is left out.
func compose(m destination.Message, consoleURL string) note {
	body := gjson.ParseBytes(bytes.Join(m.Body, nil))
	var n note
	switch {
	case body.Get("item").Exists():
		n = transactionNote(body, m.IsConfirmed)
	case body.Get("deposit").Exists():
		n = depositNote(body.Get("deposit"), m.Event)
	default:
		n = eventNote(body.Get("event"), m.Event)
	}
	if body.Get("is_test").Bool() {
		n.title = slices.Concat(own("Test, not a real payment. "), n.title)
	}
	if consoleURL != "" {
		n.link = strings.TrimSuffix(consoleURL, "/") + "/p/" + url.PathEscape(m.ProjectID) + "/notifications/" + url.PathEscape(m.ID)
	}
	return n
}

func depositNote(deposit gjson.Result, event string) note {
	a := assetOf(deposit.Get("asset.gid").Str, deposit.Get("asset"))
	what := "Deposit"
	amount := a.amount(deposit.Get("amount"))
	internal := a.amountIfAny(deposit.Get("internal_amount"))
	if signOf(deposit.Get("amount")) == 0 && internal != nil {
		what, amount, internal = "Internal transfer", internal, nil
	}
	var n note
	switch {
	case deposit.Get("state").Str == "reversed":
		n.title = slices.Concat(own("Deposit reversed: "), a.name)
		n.add("State", own("corrected to nothing; take back any credit"))
	case event == "deposit.reversed":
		n.title = slices.Concat(own(what+" reversed: "), amount)
		n.add("State", own("no longer confirmed; take back any credit"))
	default:
		n.title = slices.Concat(own(what+" confirmed: "), amount)
	}
	n.add("Label", quoted(deposit.Get("label").Str))
	n.add("Chain", chainName(deposit.Get("chain_gid").Str, gjson.Result{}))
	n.add("From your own addresses, in addition", internal)
	n.add("Memo", quoted(deposit.Get("memo").Str))
	n.add("Asset", a.contract())
	n.add("Address", quoted(deposit.Get("address").Str))
	n.add("Transaction", quoted(deposit.Get("txid").Str))
	return n
}

// entry is a change to one of the project's addresses.
type entry struct {
	asset          asset
	amount         line
	address, label line
	isOut, isFee   bool
}

func (e entry) verb() string {
	switch {
	case e.isFee:
		return "Paid a fee of"
	case e.isOut:
		return "Sent"
	}
	return "Received"
}

// entriesOf returns the first of a transaction's entries, and how many it has. Fees count only if there is nothing else.
func entriesOf(item, references gjson.Result) (first []entry, count int) {
	activity := item.Get("activity").Array()
	isFee := func(e gjson.Result) bool { return e.Get("entry_kind").Str == "fee" }
	transfers := slices.DeleteFunc(slices.Clone(activity), isFee)
	if len(transfers) > 0 {
		activity = transfers
	}
	for _, e := range activity[:min(len(activity), mostEntries)] {
		gid, owner := e.Get("asset_gid").Str, e.Get("address").Str
		a := assetOf(gid, member(references.Get("tokens"), gid))
		first = append(first, entry{
			asset: a, amount: a.amount(e.Get("delta")), isOut: e.Get("direction").Str == "out", isFee: isFee(e),
			address: quoted(owner), label: quoted(member(references.Get("addresses"), owner).Str),
		})
	}
	return first, len(activity)
}

func transactionNote(body gjson.Result, isConfirmed bool) note {
	item, references := body.Get("item"), body.Get("references")
	entries, count := entriesOf(item, references)
	mishap, state := stateOf(body, isConfirmed)
	var n note
	switch {
	case mishap != "":
		n.title = own(mishap)
	case count == 1:
		n.title = slices.Concat(own(entries[0].verb()+" "), entries[0].amount, own(" ("+state+")"))
	default:
		n.title = own(fmt.Sprintf("Transaction with %d transfers (%s)", count, state))
	}
	if mishap != "" {
		n.add("State", own(state))
	}
	chainGID := item.Get("chain_gid").Str
	n.add("Chain", chainName(chainGID, member(references.Get("blockchains"), chainGID)))
	for _, e := range entries {
		switch {
		case mishap != "" && e.isFee:
			n.add("Fee", e.amount)
		case mishap != "":
			n.add("Would have "+strings.ToLower(e.verb()), e.amount)
		case count > 1:
			n.rows = append(n.rows, slices.Concat(own(e.verb()+" "), e.amount))
		}
		n.add("Label", e.label)
		n.add("Asset", e.asset.contract())
		n.add("Address", e.address)
	}
	if count > len(entries) {
		n.rows = append(n.rows, own(fmt.Sprintf("And %d more", count-len(entries))))
	}
	n.add("Memo", quoted(item.Get("details.memo").Str))
	n.add("Replaced by", quoted(body.Get("replaced_by").Str))
	if body.Get("is_rescan").Bool() {
		n.add("Found by", own("a rescan, so it may be old"))
	}
	n.add("Transaction", quoted(item.Get("txid").Str))
	return n
}

// stateOf says where a transaction stands. mishap is a title, for one that has moved nothing.
func stateOf(body gjson.Result, isConfirmed bool) (mishap, state string) {
	block := body.Get("item.details.block.block_height")
	switch {
	case isConfirmed:
		state = "confirmed"
	case block.Exists():
		state = fmt.Sprintf("in block %d", block.Uint())
	default:
		state = "in the mempool, unconfirmed"
	}
	switch body.Get("reason").Str {
	case "reorganisation":
		return "Transaction lost its block", "orphaned by a reorganisation; take back any credit"
	case "replaced":
		return "Transaction dropped", "replaced in the mempool"
	case "evicted":
		return "Transaction dropped", "evicted from the mempool"
	case "failed":
		return "Transaction failed", "mined, and moved nothing of yours"
	}
	if body.Get("item.details.is_success").Type == gjson.False {
		return "Transaction failed", state
	}
	return "", state
}
