package console

import (
	"cmp"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/chainbell/chainbell/internal/canonical"
	"github.com/chainbell/chainbell/services/api/internal/console/form"
	"github.com/chainbell/chainbell/services/api/internal/console/format"
	"github.com/chainbell/chainbell/services/api/internal/model"
)

// transactionFacts is what the pages use of a transaction. Its other members may be anything that an indexer published.
type transactionFacts struct {
	model.TransactionState
	Failed      bool
	BlockHeight *uint64
}

// transactionView is a transaction with what became of it.
type transactionView struct {
	transactionFacts
	// Chain is the zero value if the principal may not list chains.
	Chain     model.Blockchain
	Movements []movement
	// Matching are the movements that a list's search is about.
	Matching      []movement
	Notifications []model.Notification
}

// publishedList is a page of the API's list, with each item as it came.
type publishedList struct {
	model.List[jsontext.Value]
	References jsontext.Value `json:"references"`
}

type transactionList struct {
	Items         []transactionView
	Meta          model.Meta
	Chains        names
	Subscriptions names
	// Filters is the API's query. Untracked is set when its address is not tracked.
	Filters             url.Values
	Filtered, Untracked bool
}

// transactionFilters reads the search form.
func transactionFilters(v *visit) url.Values {
	v.Fill(v.req.URL.Query())
	filters := url.Values{}
	wallet, txid := v.readSearch()
	if wallet != "" {
		filters.Set("address", wallet)
	} else if txid != "" {
		filters.Set("txid", txid)
	}
	for _, name := range []string{"state", "direction", "chain_gid"} {
		if v.Text(name) != "" {
			filters.Set(name, v.Text(name))
		}
	}
	v.AddPeriod(filters)
	return filters
}

func transactionsPage(v *visit) (err error) {
	data := transactionList{Filters: transactionFilters(v)}
	var page publishedList
	err = v.Faults.Err()
	if err == nil {
		page, err = listAs[publishedList](v, "listTransactions", data.Filters)
	}
	if hasStatus(err, http.StatusBadRequest) {
		v.Refuse(v.explain(form.OnField("q", err)))
	} else if err != nil {
		return err
	}
	if len(page.Items) == 0 {
		v.nameMalformedAddress()
	}
	chains, err := all[model.Blockchain](v, "listBlockchains")
	if err != nil {
		return err
	}
	for _, item := range page.Items {
		view, err := viewTransaction(item, page.References, chains)
		if err == nil {
			err = view.readNotifications(v, false)
		}
		if err != nil {
			return err
		}
		view.Matching = matching(view.Movements, data.Filters.Get("address"), data.Filters.Get("direction"))
		data.Items = append(data.Items, view)
	}
	if len(data.Items) == 1 && data.Filters.Has("txid") {
		return v.redirect(v.TransactionPath(data.Items[0].ChainGID, data.Items[0].Txid), "")
	}
	_, tracked := v.cfg.Catalog.Addresses.Get(v.Project.ID, data.Filters.Get("address"))
	data.Meta = page.Meta
	data.Filtered = len(data.Filters) > 0
	data.Untracked = data.Filters.Has("address") && !tracked && v.May("getAddress")
	data.Chains, err = chainNames(v)
	if err != nil {
		return err
	}
	subscriptions, err := all[model.Subscription](v, "listSubscriptions")
	if err != nil {
		return err
	}
	data.Subscriptions = subscriptionNames(subscriptions)
	return v.renderList("transactions", "Transactions", data)
}

func subscriptionNames(subscriptions []model.Subscription) names {
	found := names{}
	for _, s := range subscriptions {
		found[s.ID] = cmp.Or(s.Name, describeTrigger(s.Trigger))
	}
	return found.distinct()
}

// TransactionPath is where a transaction's page is.
func (v *visit) TransactionPath(chainGID, txid string) string {
	return v.Base() + "/transactions/" + url.PathEscape(chainGID) + "/" + url.PathEscape(txid)
}

func exportTransactions(v *visit) error {
	return v.download("exportTransactions", transactionFilters(v))
}

func viewTransaction(item, references jsontext.Value, chains []model.Blockchain) (view transactionView, err error) {
	view.transactionFacts, err = readTransaction(item)
	if err != nil {
		return view, err
	}
	view.ChainGID = canonical.Chain(view.ChainGID)
	view.Movements = movements(slices.Concat([]byte(`{"item":`), item, []byte(`,"references":`), references, []byte("}")))
	markInternal(view.Movements, view.ChainGID, view.Deposits)
	view.Movements = append(view.Movements, attemptedMovements(view.Attempted)...)
	i := slices.IndexFunc(chains, func(c model.Blockchain) bool { return c.GID == view.ChainGID })
	if i >= 0 {
		view.Chain = chains[i]
	}
	return view, nil
}

// readNotifications reads all of a transaction's, or for a list's row only the latest.
func (t *transactionView) readNotifications(v *visit, isWhole bool) (err error) {
	if !v.May("listNotifications") {
		return nil
	}
	query := url.Values{"txid": {t.Txid}, "limit": {"100"}}
	var page model.List[model.Notification]
	if isWhole {
		page.Items, err = allMatching[model.Notification](v, "listNotifications", query)
	} else {
		page, err = call[model.List[model.Notification]](v, "listNotifications", query)
	}
	t.Notifications = slices.DeleteFunc(page.Items, func(n model.Notification) bool {
		return n.SubscriptionID == nil || model.Or(n.ChainGID, "") != t.ChainGID
	})
	return err
}

func readTransaction(item jsontext.Value) (facts transactionFacts, err error) {
	var read struct {
		model.TransactionState
		// This hides the embedded one, which would refuse what Chainbell never checks.
		Details struct {
			IsSuccess *bool `json:"is_success"`
			Block     struct {
				Height *uint64 `json:"block_height"`
			} `json:"block"`
		} `json:"details"`
	}
	err = json.Unmarshal(item, &read, lenient)
	return transactionFacts{read.TransactionState, !model.Or(read.Details.IsSuccess, true), read.Details.Block.Height}, err
}

// Gains are the transaction's deposits, as they are shown.
func (t transactionView) Gains() []movement { return depositMovements(t.Deposits) }

// Progress says how far the transaction has come.
func (t transactionView) Progress() string {
	needed := t.Chain.Confirmation.AfterBlocks
	switch {
	case t.State == "mempool":
		return "Not in a block yet"
	case t.State == "orphaned":
		return "Its block was replaced"
	case t.ReplacedBy != "":
		return "Replaced by " + format.Short(t.ReplacedBy)
	case t.Depth == nil:
		return "Left the mempool"
	case t.State == "confirmed":
		return format.Plural(int(*t.Depth), "block") + " on top"
	case needed != nil && int(*t.Depth) < *needed:
		return format.Grouped(fmt.Sprint(*t.Depth)) + " of " + format.Plural(*needed, "block") + " on top"
	}
	return format.Plural(int(*t.Depth), "block") + " on top, not final yet"
}

func transactionPage(v *visit) error {
	answer, err := call[struct {
		Item       jsontext.Value `json:"item"`
		References jsontext.Value `json:"references"`
		Skips      []model.Skip   `json:"skips"`
	}](v, "getTransaction", nil, v.req.PathValue("chain"), v.id())
	if err != nil {
		return err
	}
	chains, err := all[model.Blockchain](v, "listBlockchains")
	if err != nil {
		return err
	}
	view, err := viewTransaction(answer.Item, answer.References, chains)
	if err == nil {
		err = view.readNotifications(v, true)
	}
	if err != nil {
		return err
	}
	subscriptions, err := all[model.Subscription](v, "listSubscriptions")
	if err != nil {
		return err
	}
	var silent []silence
	if v.May("listNotifications") {
		silent = silences(subscriptions, view, answer.Skips)
	}
	return v.render("transaction", "Transaction", struct {
		transactionView
		Subscriptions names
		Silent        []silence
		MoreSilent    int
		Record        string
	}{view, subscriptionNames(subscriptions), silent[:min(len(silent), maxSilences)], max(len(silent)-maxSilences, 0), string(answer.Item)})
}
