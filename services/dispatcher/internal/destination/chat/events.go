package chat

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/internal/catalog"
	"github.com/chainbell/chainbell/services/internal/events"
)

// mostFields is how much is shown of an event that has no form of its own.
const mostFields = 12

var disabledReasons = map[string]string{
	catalog.DisabledExhausted: "a notification failed on every one of its attempts",
	catalog.DisabledGone:      "its destination says that it is gone",
}

// statuses are those of invoices and payouts.
var statuses = []string{
	"pending", "underpaid", "paid", "overpaid", "confirmed", "expired", "cancelled",
	"unseen", "mempool", "included", "failed", "replaced",
}

func eventNote(event gjson.Result, name string) note {
	data := event.Get("data")
	switch name {
	case events.ChannelDisabled:
		return disabledNote(data)
	case events.ChainStalled, events.ChainResumed:
		return chainNote(data, name == events.ChainStalled)
	case "balance.differs":
		return balanceNote(data)
	case "invoice.updated", "invoice.reversed":
		return invoiceNote(event, name == "invoice.reversed")
	case "payout.updated":
		return payoutNote(data)
	}
	n := note{title: slices.Concat(own("Event "), quoted(name))}
	n.add("About", quoted(event.Get("entityType").Str+" "+event.Get("entityId").Str))
	n.addFields("", data)
	return n
}

// addFields adds a row for each value, under its path.
func (n *note) addFields(path string, object gjson.Result) {
	object.ForEach(func(key, value gjson.Result) bool {
		name := path + key.String()
		switch {
		case len(n.rows) > mostFields:
			return false
		case value.IsObject() || value.IsArray():
			n.addFields(name+".", value)
		case value.String() != "":
			// A number is shown as it was written, since a float would round it.
			n.rows = append(n.rows, slices.Concat(quoted(name), own(": "), quoted(cmp.Or(value.Str, value.Raw))))
		}
		return true
	})
}

func disabledNote(data gjson.Result) note {
	n := note{title: slices.Concat(own("Channel disabled: "), quoted(cmp.Or(data.Get("name").Str, data.Get("channelId").Str)))}
	reason := data.Get("reason").Str
	if known, ok := disabledReasons[reason]; ok {
		n.add("Reason", own(known))
	} else {
		n.add("Reason", quoted(reason))
	}
	n.rows = append(n.rows, own("Its notifications are held until you enable it."))
	return n
}

func chainNote(data gjson.Result, isStalled bool) note {
	chain := chainName(data.Get("chainGid").Str, gjson.Result{})
	n := note{title: slices.Concat(own("Chain up to date again: "), chain)}
	if isStalled {
		n = note{title: slices.Concat(own("Chain stalled: "), chain), rows: []line{own("Its deposits are delayed.")}}
	}
	n.add("Reason", quoted(data.Get("reason").Str))
	n.add("Block", quoted(data.Get("blockHeight").String()))
	return n
}

func balanceNote(data gjson.Result) note {
	a := assetOf(data.Get("assetGid").Str, gjson.Result{})
	difference := data.Get("difference")
	direction := " more"
	if signOf(difference) < 0 {
		direction = " less"
	}
	n := note{title: slices.Concat(own("Balance differs: the chain has "), a.amount(difference), own(direction))}
	n.add("Chain", chainName(data.Get("chainGid").Str, gjson.Result{}))
	n.add("Asset", a.contract())
	n.add("Address", quoted(data.Get("address").Str))
	from, to := data.Get("fromHeight"), data.Get("toHeight")
	if from.Type == gjson.Number && to.Type == gjson.Number {
		n.add("Blocks", own(fmt.Sprintf("%d to %d", from.Uint(), to.Uint())))
	}
	return n
}

func invoiceNote(event gjson.Result, isReversed bool) note {
	invoice := event.Get("data")
	gid := invoice.Get("asset_gid").Str
	a := assetOf(gid, invoice.Get("deposits.0.asset"))
	n := note{title: slices.Concat(own("Invoice "), statusOf(invoice), own(": "), a.amount(invoice.Get("amount")))}
	if isReversed {
		n.title = slices.Concat(own("Invoice reversed: "), a.amount(invoice.Get("amount")))
		n.add("State", own("a confirmed payment has lost its block"))
	}
	n.add("Received", a.amount(invoice.Get("received_amount")))
	n.add("Received late", a.amountIfAny(invoice.Get("late_amount")))
	n.add("Label", quoted(invoice.Get("deposits.0.label").Str))
	n.add("Chain", chainName(canonical.AssetChain(gid), gjson.Result{}))
	n.add("Memo", quoted(invoice.Get("memo").Str))
	n.add("Asset", a.contract())
	n.add("Address", quoted(invoice.Get("address").Str))
	n.add("Invoice", quoted(event.Get("entityId").Str))
	return n
}

func payoutNote(payout gjson.Result) note {
	n := note{title: slices.Concat(own("Payout "), statusOf(payout))}
	if payout.Get("is_stuck").Bool() {
		n.title = own("Payout stuck")
		n.add("State", slices.Concat(statusOf(payout), own(", and in no block yet")))
	}
	n.add("Reference", quoted(payout.Get("reference").Str))
	n.add("Chain", chainName(payout.Get("chain_gid").Str, gjson.Result{}))
	n.add("Replaced by", quoted(payout.Get("replaced_by").Str))
	n.add("Transaction", quoted(payout.Get("txid").Str))
	return n
}

func statusOf(item gjson.Result) line {
	status := item.Get("status").Str
	switch {
	case status == "mempool":
		return own("in the mempool")
	case slices.Contains(statuses, status):
		return own(status)
	default:
		return quoted(status)
	}
}
